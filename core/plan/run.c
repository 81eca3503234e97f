/* Running one plan: its regions get their addresses, and its steps run in order. */
#include <string.h>

#include "core/plan/internal.h"
#include "core/system/float_mode.h"

static Status reserve_arena(PlanCache *cache, size_t bytes)
{
    if (cache->arena && cache->arena->bytes >= bytes)
        return STATUS_OK;
    size_t spare =
        cache->arena && bytes < 2 * cache->arena->bytes ? bytes / 8 : 0; /* it may creep on */
    buffer_release(cache->arena);
    TRY_ALLOCATE(cache->arena, buffer_create(bytes + spare));
    return STATUS_OK;
}

static bool is_computed(const PlanValue *value)
{
    return value->returned && value->given == NOT_GIVEN && !value->tensor.identity;
}

static bool is_offered(const Plan *plan, const Binding *wanted)
{
    const PlanValue *value = plan->values[wanted->value];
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
            plan->regions[plan->values[wanted.items[i].value]->region].address =
                wanted.items[i].tensor.data;

    for (int i = 0; i < plan->region_count; i++) {
        Region *region = &plan->regions[i];
        if (region->kind != REGION_RESULT || region->address)
            continue;
        TRY(results_take(cache, region->bytes, &region->result));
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
    bool timed = runtime->observer.step;
    for (int i = 0; i < plan->step_count; i++) {
        const Step *step = &plan->steps[i];
        double start = timed ? clock_seconds() : 0;
        FloatMode mode = float_mode_enter(step->flushes_subnormals);
        Status status = step->run(step->parameters, plan->threads);
        float_mode_restore(mode);
        TRY(runtime_poll(runtime));
        if (status != STATUS_OK)
            return status == STATUS_CANCELLED ? status
                                              : node_error(plan->source, step->node, status);
        if (timed)
            runtime_report_step(runtime, (StepReport){.node_name = step->node->name,
                                                      .op_type = step->node->op_type,
                                                      .kernel = step->kernel,
                                                      .reference = step->reference,
                                                      .flops = step->flops,
                                                      .seconds = clock_seconds() - start});
    }
    return STATUS_OK;
}

Tensor plan_result(const Plan *plan, const Binding *given, int index)
{
    const PlanValue *value = plan->values[index];
    if (!is_computed(value))
        return tensor_share(value->given != NOT_GIVEN ? &given[value->given].tensor
                                                      : &value->tensor);
    const Region *region = &plan->regions[value->region];
    return (Tensor){.type = value->tensor.type,
                    .shape = value->tensor.shape,
                    .data = region->address,
                    .storage = buffer_retain(region->result)};
}

static Status collect_results(const Plan *plan, const Binding *given, Bindings wanted)
{
    for (int i = 0; i < wanted.count; i++)
        wanted.items[i].tensor = (Tensor){0};
    for (int i = 0; i < wanted.count; i++) {
        const PlanValue *value = plan->values[wanted.items[i].value];
        Tensor *result = &wanted.items[i].tensor;
        if (value->given != NOT_GIVEN)
            TRY(tensor_keep(&given[value->given].tensor, result));
        else if (value->returned)
            *result = plan_result(plan, given, wanted.items[i].value);
        result->identity = 0;
    }
    return STATUS_OK;
}

Status plan_run(Plan *plan, const Binding *given, Bindings wanted)
{
    TRY(locate_regions(plan, given, wanted));
    TRY(run_steps(plan));
    return collect_results(plan, given, wanted);
}

void plan_end_run(Plan *plan)
{
    for (int i = 0; i < plan->region_count; i++)
        if (plan->regions[i].result) {
            buffer_release(plan->regions[i].result);
            plan->regions[i].result = NULL;
        }
}
