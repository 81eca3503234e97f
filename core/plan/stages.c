/* Running a graph in `fast`. Most graphs are one plan. Where shapes depend on data, the run goes in
 * stages: a plan for all that is known, the interpreter for the nodes at the frontier, and then a
 * new plan from the shapes that those gave. */
#include "core/plan/internal.h"

/* Each stage plans over the whole graph. Past this much of that, the interpreter does the rest. */
enum { MOST_STAGES = 200, MOST_STAGED_NODES = 400000 };

static void release_bindings(Bindings bindings)
{
    for (int i = 0; bindings.items && i < bindings.count; i++)
        tensor_release(&bindings.items[i].tensor);
}

/* Adds the node's outputs to `next`. */
static Status run_frontier_node(const Plan *plan, const Binding *given, int index, Bindings *next,
                                Buffer **workspace)
{
    const Node *node = &plan->source->nodes[index];
    Tensor *inputs;
    TRY_ALLOCATE(inputs, memory_allocate_zeroed((size_t)node_reads(node), sizeof *inputs));
    for (int i = 0; i < node_reads(node); i++)
        if (node->inputs[i] != NO_VALUE)
            inputs[i] = plan_result(plan, given, node->inputs[i]);
    Call call = {0};
    Status status = interpret_node(plan->runtime, plan->source, index, inputs, &call, workspace);
    for (int i = 0; i < node->output_count && status == STATUS_OK; i++)
        if (node->outputs[i] != NO_VALUE && !plan_is_given(plan, node->outputs[i]))
            next->items[next->count++] = (Binding){node->outputs[i], tensor_share(&call.out[i])};
    call_release(&call);
    for (int i = 0; i < node_reads(node); i++)
        tensor_release(&inputs[i]);
    memory_free(inputs);
    return status;
}

/* What the next stage is given: the carried values, the given constants and the frontier's outputs.
 */
static Status run_frontier(const Plan *plan, Bindings given, Bindings *next)
{
    for (int i = 0; i < plan->carried.count; i++) {
        int value = plan->carried.items[i];
        next->items[next->count++] = (Binding){value, plan_result(plan, given.items, value)};
    }
    for (int i = 0; i < given.count; i++)
        if (given.items[i].tensor.identity)
            next->items[next->count++] =
                (Binding){given.items[i].value, tensor_share(&given.items[i].tensor)};
    Buffer *workspace = NULL;
    Status status = STATUS_OK;
    for (int i = 0; i < plan->frontier.count && status == STATUS_OK; i++)
        status = run_frontier_node(plan, given.items, plan->frontier.items[i], next, &workspace);
    buffer_release(workspace);
    return status;
}

static Status run_stage(Runtime *runtime, const Graph *graph, Bindings given, Bindings wanted,
                        int stage);

/* `rest` has room for all that is wanted. */
static Status run_later_stages(const Plan *plan, Bindings next, Bindings wanted, Bindings rest,
                               int stage)
{
    for (int i = 0; i < wanted.count; i++)
        if (wanted.items[i].tensor.type == TYPE_UNDEFINED)
            rest.items[rest.count++].value = wanted.items[i].value;
    TRY(run_stage(plan->runtime, plan->source, next, rest, stage + 1));
    for (int i = 0, taken = 0; i < wanted.count; i++)
        if (wanted.items[i].tensor.type == TYPE_UNDEFINED)
            wanted.items[i] = rest.items[taken++];
    return STATUS_OK;
}

static Status run_from_plan(Plan *plan, Bindings given, Bindings wanted, int stage)
{
    TRY(plan_run(plan, given.items, wanted));
    if (plan->frontier.count == 0)
        return STATUS_OK;

    size_t room =
        (size_t)plan->carried.count + (size_t)given.count + (size_t)plan->frontier_outputs;
    Bindings next = {0};
    TRY_ALLOCATE(next.items, memory_allocate_zeroed(room + (size_t)wanted.count, sizeof(Binding)));
    Status status = run_frontier(plan, given, &next);
    if (status == STATUS_OK)
        status = run_later_stages(plan, next, wanted, (Bindings){next.items + room, 0}, stage);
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
    Status status = plan_cache_get(runtime, graph, given, wanted, &plan);
    if (status == STATUS_OK) {
        status = run_from_plan(plan, given, wanted, stage);
        plan_end_run(plan);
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
    Status status = plan_cache_create(runtime);
    for (int i = 0; i < wanted_count; i++) {
        wanted[i].tensor.storage = NULL; /* offered memory is only borrowed */
        if (status != STATUS_OK)
            wanted[i].tensor = (Tensor){0};
    }
    TRY(status);
    if (runtime->depth == 0) {
        PlanCache *cache = runtime->plans;
        cache->run++;
        cache->inputs = given;
        cache->input_count = given_count;
        cache->may_mix_pixels = NOT_ASKED;
        results_start_run(cache);
    }
    return run_stage(runtime, graph, (Bindings){(Binding *)given, given_count},
                     (Bindings){wanted, wanted_count}, 0);
}
