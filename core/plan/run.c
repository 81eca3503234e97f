/* Running a graph in `fast`. Most graphs are one plan. Where shapes depend on data, the run goes in
 * stages: a plan for all that is known, the interpreter for the nodes at the frontier, and then a
 * new plan from the shapes that those gave. */
#include <string.h>

#include "core/plan/internal.h"
#include "core/system/float_mode.h"

/* Each stage plans over the whole graph. Past this much of that, the interpreter does the rest. */
enum { MOST_STAGES = 200, MOST_STAGED_NODES = 400000 };

typedef struct {
    Binding *items;
    int count;
} Bindings;

static Status reserve_arena(PlanCache *cache, size_t bytes)
{
    if (cache->arena && cache->arena->bytes >= bytes)
        return STATUS_OK;
    buffer_release(cache->arena);
    TRY_ALLOCATE(cache->arena, buffer_create(bytes));
    return STATUS_OK;
}

static bool is_computed(const PlanValue *value)
{
    return value->returned && value->given == NOT_GIVEN && !value->tensor.identity;
}

static bool is_offered(const Plan *plan, const Binding *wanted)
{
    const PlanValue *value = &plan->values[wanted->value];
    return wanted->tensor.data && is_computed(value) && wanted->tensor.type == value->tensor.type &&
           shape_equal(&wanted->tensor.shape, &value->tensor.shape);
}

static Status locate_regions(Plan *plan, const Binding *given, Bindings wanted)
{
    PlanCache *cache = plan->runtime->plans;
    TRY(reserve_arena(cache, plan->arena_bytes));
    for (int i = 0; i < plan->region_count; i++) {
        Region *region = &plan->regions[i];
        if (region->kind == REGION_GIVEN)
            region->address = given[region->given].tensor.data;
        else if (region->kind == REGION_RESULT)
            region->address = NULL;
    }

    /* With a later stage to come, a result must be the plan's own, to be carried there. */
    for (int i = 0; i < wanted.count && plan->frontier.count == 0; i++)
        if (is_offered(plan, &wanted.items[i]))
            plan->regions[plan->values[wanted.items[i].value].region].address =
                wanted.items[i].tensor.data;

    for (int i = 0; i < plan->region_count; i++) {
        Region *region = &plan->regions[i];
        if (region->kind != REGION_RESULT || region->address)
            continue;
        if (!region->result || region->result->references > 1) {
            buffer_release(region->result);
            TRY_ALLOCATE(region->result, buffer_create(region->bytes));
        }
        region->address = region->result->data;
    }

    for (int i = 0; i < plan->region_count; i++) {
        Region *region = &plan->regions[i];
        if (region->kind != REGION_ARENA)
            continue;
        char *start =
            region->alias == NO_ALIAS ? cache->arena->data : plan->regions[region->alias].address;
        region->address = start + -(uintptr_t)start % CACHE_LINE + region->arena_offset;
    }

    for (int i = 0; i < plan->relocation_count; i++) {
        const Relocation *relocation = &plan->relocations[i];
        char *address = plan->regions[relocation->region].address;
        address = address ? address + relocation->offset : NULL;
        memcpy(relocation->pointer, &address, sizeof address);
    }
    return STATUS_OK;
}

static Status run_steps(const Plan *plan)
{
    Runtime *runtime = plan->runtime;
    const Observer *observer = &runtime->observer;
    bool timed = observer->step && runtime->depth == 0;
    for (int i = 0; i < plan->step_count; i++) {
        const Step *step = &plan->steps[i];
        double start = timed ? clock_seconds() : 0;
        FloatMode mode = float_mode_enter(step->flushes_subnormals);
        Status status = step->run(step->parameters, plan->threads);
        float_mode_restore(mode);
        TRY(runtime_poll(runtime));
        if (status != STATUS_OK)
            return status == STATUS_CANCELLED ? status
                                              : node_error(plan->graph, step->node, status);
        if (timed)
            observer->step(observer->context,
                           &(StepReport){step->node->name, step->node->op_type, step->kernel,
                                         step->reference, step->flops, clock_seconds() - start});
    }
    return STATUS_OK;
}

/* A reference to a value that the plan returns. It may borrow from what was given or offered. */
static Tensor result_of(const Plan *plan, const Binding *given, int index)
{
    const PlanValue *value = &plan->values[index];
    if (!is_computed(value))
        return tensor_share(value->given != NOT_GIVEN ? &given[value->given].tensor
                                                      : &value->tensor);
    const Region *region = &plan->regions[value->region];
    bool own = region->result && region->address == region->result->data;
    return (Tensor){.type = value->tensor.type,
                    .shape = value->tensor.shape,
                    .data = region->address,
                    .storage = own ? buffer_retain(region->result) : NULL};
}

static void release_bindings(Bindings bindings)
{
    for (int i = 0; bindings.items && i < bindings.count; i++)
        tensor_release(&bindings.items[i].tensor);
}

static Status collect_results(const Plan *plan, const Binding *given, Bindings wanted)
{
    for (int i = 0; i < wanted.count; i++)
        wanted.items[i].tensor = (Tensor){0};
    for (int i = 0; i < wanted.count; i++) {
        const PlanValue *value = &plan->values[wanted.items[i].value];
        Tensor *result = &wanted.items[i].tensor;
        if (value->given != NOT_GIVEN)
            TRY(tensor_keep(&given[value->given].tensor, result));
        else if (value->returned)
            *result = result_of(plan, given, wanted.items[i].value);
        result->identity = 0;
    }
    return STATUS_OK;
}

static Status run_stage(Runtime *runtime, const Graph *graph, Bindings given, Bindings wanted,
                        int stage);

/* `next` has room for the carried values, the given constants and the frontier; `rest` for all that
 * is wanted. Both are filled in here, and released by the caller. */
static Status run_later_stages(const Plan *plan, Bindings given, Bindings wanted, int stage,
                               Bindings *next, Bindings rest)
{
    for (int i = 0; i < plan->carried.count; i++) {
        int value = plan->carried.items[i];
        next->items[next->count++] = (Binding){value, result_of(plan, given.items, value)};
    }
    for (int i = 0; i < given.count; i++)
        if (given.items[i].tensor.identity)
            next->items[next->count++] =
                (Binding){given.items[i].value, tensor_share(&given.items[i].tensor)};

    Binding *frontier = next->items + next->count;
    for (int i = 0; i < plan->frontier.count; i++)
        frontier[i].value = plan->frontier.items[i];
    TRY(interpret(plan->runtime, plan->source, next->items, next->count, frontier,
                  plan->frontier.count));
    next->count += plan->frontier.count;

    for (int i = 0; i < wanted.count; i++)
        if (wanted.items[i].tensor.type == TYPE_UNDEFINED)
            rest.items[rest.count++].value = wanted.items[i].value;
    TRY(run_stage(plan->runtime, plan->source, *next, rest, stage + 1));
    for (int i = 0, taken = 0; i < wanted.count; i++)
        if (wanted.items[i].tensor.type == TYPE_UNDEFINED)
            wanted.items[i] = rest.items[taken++];
    return STATUS_OK;
}

static Status run_plan(Plan *plan, Bindings given, Bindings wanted, int stage)
{
    TRY(locate_regions(plan, given.items, wanted));
    TRY(run_steps(plan));
    TRY(collect_results(plan, given.items, wanted));
    if (plan->frontier.count == 0)
        return STATUS_OK;

    size_t room = (size_t)plan->carried.count + (size_t)given.count + (size_t)plan->frontier.count;
    Bindings next = {0};
    TRY_ALLOCATE(next.items, memory_allocate_zeroed(room + (size_t)wanted.count, sizeof(Binding)));
    Status status =
        run_later_stages(plan, given, wanted, stage, &next, (Bindings){next.items + room, 0});
    release_bindings(next);
    memory_free(next.items);
    return status;
}

static Status run_stage(Runtime *runtime, const Graph *graph, Bindings given, Bindings wanted,
                        int stage)
{
    if (stage >= MOST_STAGES ||
        (stage > 1 && (int64_t)stage * graph->node_count > MOST_STAGED_NODES))
        return interpret(runtime, graph, given.items, given.count, wanted.items, wanted.count);

    Plan *plan;
    Status status =
        plan_cache_get(runtime, graph, given.items, given.count, wanted.items, wanted.count, &plan);
    if (status == STATUS_OK) {
        status = run_plan(plan, given, wanted, stage);
        plan->users--;
    }
    if (status != STATUS_OK)
        release_bindings(wanted);
    return status;
}

Status run_planned(Runtime *runtime, const Graph *graph, const Binding *given, int given_count,
                   Binding *wanted, int wanted_count)
{
    if (!runtime->backend)
        return interpret(runtime, graph, given, given_count, wanted, wanted_count);
    if (!runtime->plans)
        runtime->plans = memory_allocate_zeroed(1, sizeof(PlanCache));
    for (int i = 0; i < wanted_count; i++) {
        wanted[i].tensor.storage = NULL; /* offered memory is only borrowed */
        if (!runtime->plans)
            wanted[i].tensor = (Tensor){0};
    }
    if (!runtime->plans)
        return STATUS_NO_MEMORY;
    if (runtime->depth == 0) {
        runtime->plans->run++;
        runtime->plans->inputs = given;
        runtime->plans->input_count = given_count;
        runtime->plans->may_mix_pixels = NOT_ASKED;
    }
    return run_stage(runtime, graph, (Bindings){(Binding *)given, given_count},
                     (Bindings){wanted, wanted_count}, 0);
}
