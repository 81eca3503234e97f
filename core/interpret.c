/* The `exact` executor: the file's nodes, one by one, each on its reference kernel. */
#include "core/precision.h"
#include <math.h>

typedef struct {
    Runtime *runtime;
    const Graph *graph;
    Pool pool;
    Tensor *values;    /* one for each of the graph's; each holds a reference */
    int *readers_left; /* a value is released when this reaches 0 */
    bool *needed;      /* for each node */
    Buffer *workspace;
} Frame;

static Status frame_create(Frame *frame, const Binding *given, int given_count,
                           const Binding *wanted, int wanted_count)
{
    const Graph *graph = frame->graph;
    size_t count = (size_t)graph->value_count;
    bool *is_given, *is_wanted;
    TRY_ALLOCATE(frame->values, pool_allocate(&frame->pool, count, sizeof *frame->values));
    TRY_ALLOCATE(frame->readers_left, pool_allocate(&frame->pool, count, sizeof(int)));
    TRY_ALLOCATE(frame->needed,
                 pool_allocate(&frame->pool, (size_t)graph->node_count, sizeof(bool)));
    TRY_ALLOCATE(is_given, pool_allocate(&frame->pool, 2 * count, sizeof(bool)));
    is_wanted = is_given + count;

    for (int i = 0; i < given_count; i++) {
        tensor_release(&frame->values[given[i].value]);
        frame->values[given[i].value] = tensor_share(&given[i].tensor);
        is_given[given[i].value] = true;
    }
    for (int i = 0; i < wanted_count; i++) {
        is_wanted[wanted[i].value] = true;
        frame->readers_left[wanted[i].value]++;
    }
    graph_mark_needed(graph, is_given, is_wanted, frame->needed);
    for (int n = 0; n < graph->node_count; n++)
        for (int i = 0; frame->needed[n] && i < node_reads(&graph->nodes[n]); i++)
            if (graph->nodes[n].inputs[i] != NO_VALUE)
                frame->readers_left[graph->nodes[n].inputs[i]]++;
    return STATUS_OK;
}

static void frame_release(Frame *frame)
{
    for (int v = 0; frame->values && v < frame->graph->value_count; v++)
        tensor_release(&frame->values[v]);
    buffer_release(frame->workspace);
    pool_free(&frame->pool);
}

/* Makes sure that frame->values[value] is there. */
static Status fetch(Frame *frame, int value)
{
    const Value *source = &frame->graph->values[value];
    if (frame->values[value].type != TYPE_UNDEFINED)
        return STATUS_OK;
    if (source->constant.type == TYPE_UNDEFINED)
        return fail(STATUS_BAD_INPUT, "no tensor was given for \"%s\"", source->name);
    return tensor_keep(&source->constant, &frame->values[value]);
}

static Status show(const Runtime *runtime, int node, int value, const Tensor *tensor)
{
    Tensor exported;
    TRY(precision_export(runtime->precision, tensor, &exported));
    Status status = runtime->observer.value(runtime->observer.context, node, value, &exported);
    tensor_release(&exported);
    return status;
}

void runtime_report_step(Runtime *runtime, StepReport report)
{
    report.depth = runtime->depth;
    runtime->reported_seconds += report.seconds;
    runtime->observer.step(runtime->observer.context, &report);
}

Status interpret_node(Runtime *runtime, const Graph *graph, int index, const Tensor *inputs,
                      Call *call, Buffer **workspace)
{
    const Node *node = &graph->nodes[index];
    const Observer *observer = runtime->depth == 0 ? &runtime->observer : &(Observer){0};
    TRY(runtime_poll(runtime));
    /* A node with a subgraph reports the time that the steps inside it have not. */
    double start = runtime->observer.step ? clock_seconds() - runtime->reported_seconds : 0;
    Status status = call_at_precision(call, runtime, node, inputs, runtime->precision, workspace);
    Status interrupted = runtime_poll(runtime);
    TRY(node_error(graph, node, interrupted != STATUS_OK ? interrupted : status));

    /* In `fast`, a subgraph has a plan of its own. */
    bool planned = runtime->mode == MODE_FAST && node_has_subgraph(node);
    if (runtime->observer.step)
        runtime_report_step(
            runtime,
            (StepReport){.node_name = node->name,
                         .op_type = node->op_type,
                         .kernel = planned ? "subgraph" : "reference",
                         .reference = !planned,
                         .flops = 2 * call->multiply_adds,
                         .seconds = fmax(clock_seconds() - runtime->reported_seconds - start, 0)});
    for (int i = 0; observer->value && i < node->output_count; i++)
        if (node->outputs[i] != NO_VALUE)
            TRY(show(runtime, index, node->outputs[i], &call->out[i]));
    return STATUS_OK;
}

/* Moves the outputs into the frame, and lets go of the inputs that nothing else will read. */
static void finish_call(Frame *frame, const Node *node, const Call *call)
{
    for (int i = 0; i < node->output_count; i++) {
        int value = node->outputs[i];
        if (value != NO_VALUE && frame->readers_left[value] > 0 &&
            frame->values[value].type == TYPE_UNDEFINED)
            frame->values[value] = tensor_share(&call->out[i]);
    }
    for (int i = 0; i < node_reads(node); i++)
        if (node->inputs[i] != NO_VALUE && --frame->readers_left[node->inputs[i]] == 0)
            tensor_release(&frame->values[node->inputs[i]]);
}

static Status run_node(Frame *frame, int index)
{
    const Node *node = &frame->graph->nodes[index];
    Tensor *inputs;
    TRY_ALLOCATE(inputs, memory_allocate_zeroed((size_t)node_reads(node), sizeof *inputs));
    Status status = STATUS_OK;
    for (int i = 0; i < node_reads(node) && status == STATUS_OK; i++)
        if (node->inputs[i] != NO_VALUE) {
            status = node_error(frame->graph, node, fetch(frame, node->inputs[i]));
            inputs[i] = frame->values[node->inputs[i]];
        }
    Call call = {0};
    if (status == STATUS_OK)
        status =
            interpret_node(frame->runtime, frame->graph, index, inputs, &call, &frame->workspace);
    if (status == STATUS_OK)
        finish_call(frame, node, &call);
    call_release(&call);
    memory_free(inputs);
    return status;
}

Status interpret(Runtime *runtime, const Graph *graph, const Binding *given, int given_count,
                 Binding *wanted, int wanted_count)
{
    for (int i = 0; i < wanted_count; i++)
        wanted[i].tensor = (Tensor){0};
    Frame frame = {.runtime = runtime, .graph = graph};
    Status status = frame_create(&frame, given, given_count, wanted, wanted_count);
    for (int n = 0; n < graph->node_count && status == STATUS_OK; n++)
        if (frame.needed[n])
            status = run_node(&frame, n);

    /* What a subgraph returns stays in the working type. */
    Precision exported = runtime->depth == 0 ? runtime->precision : PRECISION_MODEL;
    for (int i = 0; i < wanted_count && status == STATUS_OK; i++) {
        status = fetch(&frame, wanted[i].value);
        if (status == STATUS_OK)
            status = precision_export(exported, &frame.values[wanted[i].value], &wanted[i].tensor);
    }
    for (int i = 0; i < wanted_count && status != STATUS_OK; i++)
        tensor_release(&wanted[i].tensor);
    frame_release(&frame);
    return status;
}
