#include "api/diff/replay.h"

#include <stdlib.h>

#include "api/diff/lanes.h"
#include "api/diff/quantized.h"
#include "api/diff/sampling.h"
#include "core/precision.h"

struct Replay {
    Manner manner;
    Tensor *values;
    bool *done; /* for each node */
    int *held;  /* the values that it holds, and some that it no longer does */
    int held_count;
    Replay *next;
    Pool pool;
};

static Status list_readers(Stage *stage)
{
    const Graph *graph = stage->graph;
    int *first, total = 0, most = 0;
    TRY_ALLOCATE(first, pool_allocate(&stage->pool, (size_t)graph->value_count + 1, sizeof(int)));
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        most = (int)max_int(most, node_reads(node));
        for (int i = 0; i < node_reads(node); i++)
            if (node->inputs[i] != NO_VALUE)
                first[node->inputs[i]]++;
    }
    for (int value = 0; value <= graph->value_count; value++)
        first[value] = total += first[value];
    TRY_ALLOCATE(stage->readers, pool_allocate(&stage->pool, (size_t)total, sizeof(int)));
    for (int n = graph->node_count; n-- > 0;)
        for (int i = 0; i < node_reads(&graph->nodes[n]); i++)
            if (graph->nodes[n].inputs[i] != NO_VALUE)
                stage->readers[--first[graph->nodes[n].inputs[i]]] = n;
    stage->first_reader = first;
    TRY_ALLOCATE(stage->inputs, pool_allocate(&stage->pool, (size_t)most + 1, sizeof(Tensor)));
    return STATUS_OK;
}

Status stage_create(Stage *stage, const Subject *subject)
{
    const Graph *graph = subject->graph;
    *stage = (Stage){.runtime = subject->runtime, .graph = graph};
    Pool *pool = &stage->pool;
    TRY_ALLOCATE(stage->marks, pool_allocate(pool, (size_t)graph->value_count, sizeof(Mark)));
    TRY_ALLOCATE(stage->horizon, pool_allocate(pool, (size_t)graph->node_count, sizeof(int)));
    TRY_ALLOCATE(stage->pending, pool_allocate(pool, (size_t)graph->node_count, sizeof(int)));
    TRY_ALLOCATE(stage->dice, pool_allocate(pool, 1, sizeof(Dice)));
    dice_fill(stage->dice);
    for (int value = 0; value < graph->value_count; value++)
        stage->marks[value].tensor = graph->values[value].constant;
    for (int i = 0; i < subject->feed_count; i++)
        stage->marks[subject->feeds[i].value].tensor = subject->feeds[i].tensor;
    return list_readers(stage);
}

static void replay_free(Replay *run)
{
    for (int i = 0; i < run->held_count; i++)
        tensor_release(&run->values[run->held[i]]);
    pool_free(&run->pool);
    memory_free(run);
}

static void forget(Stage *stage)
{
    for (Replay *run = stage->replays, *next; run; run = next) {
        next = run->next;
        replay_free(run);
    }
    stage->replays = NULL;
    for (int value = 0; stage->marks && value < stage->graph->value_count; value++)
        tensor_release(&stage->marks[value].wide);
}

void stage_release(Stage *stage)
{
    forget(stage);
    buffer_release(stage->workspace);
    pool_free(&stage->pool);
    *stage = (Stage){0};
}

static bool is_given(const Stage *stage, int value)
{
    return stage->marks[value].tensor.type != TYPE_UNDEFINED;
}

void stage_rewind(Stage *stage)
{
    forget(stage);
    stage->now = 0;
    for (int n = stage->graph->node_count; n-- > 0;) {
        const Node *node = &stage->graph->nodes[n];
        int last = NO_NODE;
        for (int i = 0; i < node->output_count; i++) {
            int value = node->outputs[i];
            if (value == NO_VALUE)
                continue;
            last = (int)max_int(last, stage->marks[value].wanted ? n : NO_NODE);
            for (int r = stage->first_reader[value];
                 !is_given(stage, value) && r < stage->first_reader[value + 1]; r++)
                last = (int)max_int(last, stage->horizon[stage->readers[r]]);
        }
        stage->horizon[n] = last;
    }
}

/* Whether a node may yet run that reads the value; in any replay, if `run` is NULL. */
static bool will_be_read(const Stage *stage, const Replay *run, int value)
{
    for (int r = stage->first_reader[value]; r < stage->first_reader[value + 1]; r++)
        if (stage->horizon[stage->readers[r]] >= stage->now &&
            !(run && run->done[stage->readers[r]]))
            return true;
    return false;
}

static void retire(const Stage *stage, Replay *run, int value)
{
    if (value == NO_VALUE ||
        (stage->marks[value].wanted && stage->graph->values[value].producer >= stage->now))
        return;
    if (is_given(stage, value) || !will_be_read(stage, run, value))
        tensor_release(&run->values[value]);
}

/* A replay that starts late widens again what it needs, so a copy goes after its last reader. */
void stage_advance(Stage *stage, int node)
{
    for (int n = stage->now; n < node; n++)
        for (int i = 0; i < node_reads(&stage->graph->nodes[n]); i++)
            if (stage->graph->nodes[n].inputs[i] != NO_VALUE)
                tensor_release(&stage->marks[stage->graph->nodes[n].inputs[i]].wide);
    stage->now = node;
    for (Replay *run = stage->replays; run; run = run->next) {
        int count = 0;
        for (int i = 0; i < run->held_count; i++) {
            retire(stage, run, run->held[i]);
            if (run->values[run->held[i]].type)
                run->held[count++] = run->held[i];
        }
        run->held_count = count;
    }
}

/* ---- Running */

static Status load_input(Stage *stage, const Replay *run, int index, int value, Tensor *input)
{
    Mark *mark = &stage->marks[value];
    const Tensor *source = is_given(stage, value) ? &mark->tensor : &run->values[value];
    if (!source->type)
        return fail(STATUS_BAD_INPUT, "no tensor was given for \"%s\"",
                    stage->graph->values[value].name);
    bool narrow = source == &mark->tensor && !source->identity && source->type != TYPE_FLOAT64 &&
                  type_in(source->type, TYPES_FLOAT) &&
                  !(stage->graph->nodes[index].op->flags & OP_READS_SHAPE);
    if (narrow && !mark->wide.type && index < stage->now)
        return widen(source, input);
    if (narrow && !mark->wide.type)
        TRY(widen(source, &mark->wide));
    *input = tensor_share(narrow ? &mark->wide : source);
    return STATUS_OK;
}

static bool yields_unrounded(const Stage *stage, const Manner *manner, const Node *node)
{
    int value = node->output_count ? node->outputs[0] : NO_VALUE;
    return role_of(node) == ROLE_QUANTIZE && value != NO_VALUE && !manner->tamper &&
           stage->marks[value].wanted && type_in(stage->marks[value].tensor.type, TYPES_INTEGER);
}

static Status compute(Stage *stage, Replay *run, int index, Call *call)
{
    const Manner *manner = &run->manner;
    Node node = stage->graph->nodes[index];
    Tensor *inputs = stage->inputs;
    for (int i = 0; i < node_reads(&node); i++)
        if (node.inputs[i] != NO_VALUE)
            TRY(load_input(stage, run, index, node.inputs[i], &inputs[i]));
    if (manner->tamper)
        TRY(manner->tamper(manner->context, index, &node, inputs));
    if (yields_unrounded(stage, manner, &node)) {
        run->held[run->held_count++] = node.outputs[0];
        return quantize_unrounded(stage->runtime, &node, inputs, &run->values[node.outputs[0]]);
    }

    Manner own = *manner;
    if (manner->spared && manner->spared[index])
        own.arithmetic = AS_F32;
    TRY(disturb_inputs(stage, &own, &node, inputs));
    stage->runtime->precision = PRECISION_F64; /* for subgraphs */
    const Backend *backend = stage->runtime->backend;
    SampleRounding rounding = sample_rounding((RoundMode)own.sample);
    if (own.kind == MANNER_ROUNDED && own.arithmetic == AS_TF32 && is_deformable(&node))
        stage->runtime->backend = &rounding.backend;
    Status status =
        call_at_precision(call, stage->runtime, &node, inputs, PRECISION_F64, &stage->workspace);
    stage->runtime->backend = backend;
    for (int i = 0; status == STATUS_OK && i < node.output_count; i++) {
        int value = node.outputs[i];
        if (value == NO_VALUE)
            continue;
        run->held[run->held_count++] = value;
        run->values[value] = call->out[i];
        call->out[i] = (Tensor){0};
        status = disturb_output(stage, &own, &node, value, &run->values[value]);
    }
    call_release(call);
    return status;
}

static Status run_node(Stage *stage, Replay *run, int index)
{
    const Node *node = &stage->graph->nodes[index];
    Call call;
    Status status = runtime_poll(stage->runtime);
    if (status == STATUS_OK)
        status = compute(stage, run, index, &call);
    for (int i = 0; i < node_reads(node); i++)
        tensor_release(&stage->inputs[i]);
    run->done[index] = true;
    for (int i = 0; i < node_reads(node); i++)
        retire(stage, run, node->inputs[i]);
    return node_error(stage->graph, node, status);
}

static int ascending(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

/* A node that fails is done, and so makes those that read from it fail in their turn. */
static Status run_up_to(Stage *stage, Replay *run, int last)
{
    const Graph *graph = stage->graph;
    int *pending = stage->pending, count = 0;
    if (!run->done[last])
        pending[count++] = last;
    for (int next = 0; next < count; next++) {
        const Node *node = &graph->nodes[pending[next]];
        for (int i = 0; i < node_reads(node); i++) {
            int value = node->inputs[i];
            int producer = value == NO_VALUE ? NO_NODE : graph->values[value].producer;
            if (producer != NO_NODE && !is_given(stage, value) && !run->done[producer]) {
                run->done[producer] = true; /* for now, that it is listed */
                pending[count++] = producer;
            }
        }
    }
    for (int i = 0; i < count; i++)
        run->done[pending[i]] = false;
    qsort(pending, (size_t)count, sizeof *pending, ascending);
    for (int i = 0; i < count; i++)
        TRY(run_node(stage, run, pending[i]));
    return runtime_poll(stage->runtime);
}

static Status fetch(Stage *stage, Replay *run, int value, Tensor *result)
{
    const Value *own = &stage->graph->values[value];
    const Tensor *made = &stage->marks[value].tensor;
    if (own->producer != NO_NODE) {
        TRY(run_up_to(stage, run, own->producer));
        made = &run->values[value];
    }
    if (!made->type)
        return fail(STATUS_BAD_INPUT, "\"%s\" cannot be computed from these tensors", own->name);
    *result = tensor_share(made);
    return STATUS_OK;
}

static Status replay_allocate(const Graph *graph, Replay *run)
{
    size_t values = (size_t)graph->value_count;
    TRY_ALLOCATE(run->values, pool_allocate(&run->pool, values, sizeof(Tensor)));
    TRY_ALLOCATE(run->held, pool_allocate(&run->pool, values, sizeof(int)));
    TRY_ALLOCATE(run->done, pool_allocate(&run->pool, (size_t)graph->node_count, sizeof(bool)));
    return STATUS_OK;
}

static Status replay_create(const Stage *stage, const Manner *manner, Replay **run)
{
    TRY_ALLOCATE(*run, memory_allocate_zeroed(1, sizeof **run));
    (*run)->manner = *manner;
    Status status = replay_allocate(stage->graph, *run);
    if (status != STATUS_OK)
        replay_free(*run);
    return status;
}

static Status replay_once(Stage *stage, const Manner *manner, const int *values, int count,
                          Tensor *results)
{
    Replay *run;
    TRY(replay_create(stage, manner, &run));
    Status status = STATUS_OK;
    for (int i = 0; i < count; i++)
        results[i] = (Tensor){0};
    for (int i = 0; i < count && status == STATUS_OK; i++)
        status = fetch(stage, run, values[i], &results[i]);
    for (int i = 0; i < count && status != STATUS_OK; i++)
        tensor_release(&results[i]);
    replay_free(run);
    return status;
}

Status replay_outputs(Stage *stage, const Manner *manner, Tensor *results)
{
    return replay_once(stage, manner, stage->graph->outputs, stage->graph->output_count, results);
}

static bool same_manner(const Manner *a, const Manner *b)
{
    return a->kind == b->kind && a->arithmetic == b->arithmetic && a->sample == b->sample &&
           a->habits == b->habits;
}

Status replay(Stage *stage, const Manner *manner, int value, Tensor *result)
{
    if (manner->spared || manner->tamper)
        return replay_once(stage, manner, &value, 1, result);
    Replay *run = stage->replays;
    while (run && !same_manner(&run->manner, manner))
        run = run->next;
    if (!run) {
        TRY(replay_create(stage, manner, &run));
        run->next = stage->replays;
        stage->replays = run;
    }
    return fetch(stage, run, value, result);
}
