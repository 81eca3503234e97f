#include "api/diff/lanes.h"

#include "core/system/threads.h"

#include "core/precision.h"

void replace_tensor(Tensor *place, const Tensor *tensor)
{
    Tensor shared = tensor_share(tensor);
    tensor_release(place);
    *place = shared;
}

static Status allocate(Lanes *lanes)
{
    const Graph *graph = lanes->graph;
    Pool *pool = &lanes->pool;
    size_t values = (size_t)graph->value_count;
    int64_t most = 0;
    for (int n = 0; n < graph->node_count; n++)
        most = max_int(most, node_reads(&graph->nodes[n]));

    TRY_ALLOCATE(lanes->fed, pool_allocate(pool, values, sizeof(bool)));
    TRY_ALLOCATE(lanes->needed, pool_allocate(pool, (size_t)graph->node_count, sizeof(bool)));
    TRY_ALLOCATE(lanes->last_reader, pool_allocate(pool, values, sizeof(int)));
    TRY_ALLOCATE(lanes->inputs, pool_allocate(pool, (size_t)most, sizeof(Tensor)));
    TRY_ALLOCATE(lanes->values, pool_allocate(pool, values * (size_t)lanes->count, sizeof(Tensor)));
    return STATUS_OK;
}

static void set_all_lanes(Lanes *lanes, int value, const Tensor *tensor)
{
    for (int lane = 0; lane < lanes->count; lane++)
        replace_tensor(lane_value(lanes, lane, value), tensor);
}

Status lanes_create(Lanes *lanes, int count, const Subject *subject, const bool *wanted)
{
    const Graph *graph = subject->graph;
    *lanes = (Lanes){.runtime = subject->runtime, .graph = graph, .count = count};
    TRY(allocate(lanes));

    for (int value = 0; value < graph->value_count; value++)
        set_all_lanes(lanes, value, &graph->values[value].constant);
    for (int i = 0; i < subject->feed_count; i++) {
        set_all_lanes(lanes, subject->feeds[i].value, &subject->feeds[i].tensor);
        lanes->fed[subject->feeds[i].value] = true;
    }

    graph_mark_needed(graph, lanes->fed, wanted, lanes->needed);
    for (int n = 0; n < graph->node_count; n++) {
        const Node *node = &graph->nodes[n];
        for (int i = 0; lanes->needed[n] && i < node_reads(node); i++) {
            int value = node->inputs[i];
            if (value == NO_VALUE)
                continue;
            if (graph->values[value].producer == NO_NODE && !lane_value(lanes, 0, value)->type)
                return fail(STATUS_BAD_INPUT, "no tensor was given for \"%s\"",
                            graph->values[value].name);
            lanes->last_reader[value] = n;
        }
    }
    return STATUS_OK;
}

static void drop_inputs(Lanes *lanes)
{
    for (; lanes->input_count > 0; lanes->input_count--)
        tensor_release(&lanes->inputs[lanes->input_count - 1]);
}

void lanes_release(Lanes *lanes)
{
    drop_inputs(lanes);
    for (int value = 0; lanes->values && value < lanes->graph->value_count; value++)
        set_all_lanes(lanes, value, &(Tensor){0});
    buffer_release(lanes->workspace);
    pool_free(&lanes->pool);
}

void lanes_load(Lanes *lanes, int lane, const Node *node)
{
    drop_inputs(lanes);
    lanes->input_count = node_reads(node);
    for (int i = 0; i < lanes->input_count; i++)
        if (node->inputs[i] != NO_VALUE)
            lanes->inputs[i] = tensor_share(lane_value(lanes, lane, node->inputs[i]));
}

bool lanes_can_run(const Lanes *lanes, const Node *node)
{
    for (int i = 0; i < node_reads(node); i++)
        if (node->inputs[i] != NO_VALUE && !lanes->inputs[i].type)
            return false;
    return true;
}

Status lanes_run(Lanes *lanes, int lane, const Node *node, Precision precision)
{
    TRY(runtime_poll(lanes->runtime));
    lanes->runtime->precision = precision; /* for subgraphs */
    Call call;
    const Interruption interruption = {&lanes->runtime->cancelled, lanes->runtime->deadline};
    const Interruption *outer = interrupt_loops_by(&interruption);
    Status status =
        call_at_precision(&call, lanes->runtime, node, lanes->inputs, precision, &lanes->workspace);
    interrupt_loops_by(outer);
    Status interrupted = runtime_poll(lanes->runtime); /* its outputs are then unfinished */
    status = interrupted != STATUS_OK ? interrupted : status;
    for (int i = 0; status == STATUS_OK && i < node->output_count; i++)
        if (lanes_make(lanes, node->outputs[i]))
            replace_tensor(lane_value(lanes, lane, node->outputs[i]), &call.out[i]);
    call_release(&call);
    return node_error(lanes->graph, node, status);
}

static void retire_values(Lanes *lanes, int node, const int *values, int count)
{
    for (int i = 0; i < count; i++)
        if (values[i] != NO_VALUE && lanes->last_reader[values[i]] <= node)
            set_all_lanes(lanes, values[i], &(Tensor){0});
}

void lanes_retire(Lanes *lanes, int node)
{
    const Node *done = &lanes->graph->nodes[node];
    drop_inputs(lanes);
    retire_values(lanes, node, done->inputs, node_reads(done));
    retire_values(lanes, node, done->outputs, done->output_count);
}
