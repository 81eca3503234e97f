/* The way into a graph or a subgraph, in either mode. */
#include "core/runtime.h"

#include "core/operator.h"
#include "core/plan.h"
#include "core/system/float_mode.h"
#include "core/system/threads.h"

Status runtime_poll(Runtime *runtime)
{
    if (runtime->cancelled)
        return fail(STATUS_CANCELLED, "the run was cancelled");
    if (runtime->deadline > 0 && clock_seconds() > runtime->deadline)
        return fail(STATUS_LIMIT, "the run passed its time limit");
    return STATUS_OK;
}

void runtime_release(Runtime *runtime)
{
    plan_cache_free(runtime->plans);
    runtime->plans = NULL;
}

static Status execute(Runtime *runtime, const Graph *graph, const Binding *given, int given_count,
                      Binding *wanted, int wanted_count)
{
    if (runtime->mode == MODE_FAST)
        return run_planned(runtime, graph, given, given_count, wanted, wanted_count);
    return interpret(runtime, graph, given, given_count, wanted, wanted_count);
}

Status run_graph(Runtime *runtime, const Graph *graph, const Binding *given, int given_count,
                 Binding *wanted, int wanted_count)
{
    FloatMode callers = float_mode_enter(false);
    const Interruption interruption = {&runtime->cancelled, runtime->deadline};
    const Interruption *outer = interrupt_loops_by(&interruption);
    Status status = execute(runtime, graph, given, given_count, wanted, wanted_count);
    interrupt_loops_by(outer);
    float_mode_restore(callers);
    return status;
}

Status run_subgraph(const Call *call, const Graph *graph, const Tensor *inputs, Tensor *outputs)
{
    int given_count = graph->input_count + graph->capture_count;
    Binding *given;
    TRY_ALLOCATE(given, memory_allocate_zeroed((size_t)given_count + (size_t)graph->output_count,
                                               sizeof *given));
    Binding *wanted = given + given_count;

    /* A loop's inputs change from turn to turn, even if they start as constants. */
    for (int i = 0; i < graph->input_count; i++) {
        given[i] = (Binding){graph->inputs[i], inputs[i]};
        given[i].tensor.identity = 0;
    }
    for (int i = 0; i < graph->capture_count; i++)
        given[graph->input_count + i] =
            (Binding){graph->captures[i].value, *call->in[graph->captures[i].slot]};
    for (int i = 0; i < graph->output_count; i++)
        wanted[i].value = graph->outputs[i];

    call->runtime->depth++;
    Status status = execute(call->runtime, graph, given, given_count, wanted, graph->output_count);
    call->runtime->depth--;
    for (int i = 0; i < graph->output_count; i++)
        outputs[i] = wanted[i].tensor;
    memory_free(given);
    return status;
}
