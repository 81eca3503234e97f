/* The part of the graph that a dumped tensor answers for. */
#include <stdlib.h>

#include "api/diff/diff.h"

Status segment_create(Segment *segment, const Graph *graph, Pool *pool)
{
    size_t values = (size_t)graph->value_count;
    *segment = (Segment){0};
    TRY_ALLOCATE(segment->nodes, pool_allocate(pool, (size_t)graph->node_count, sizeof(int)));
    TRY_ALLOCATE(segment->inputs, pool_allocate(pool, values, sizeof(int)));
    TRY_ALLOCATE(segment->marks,
                 pool_allocate(pool, values + (size_t)graph->node_count, sizeof(int)));
    return STATUS_OK;
}

/* Values are marked under their own numbers, and nodes after them. */
static bool first_visit(Segment *segment, int entry)
{
    bool first = segment->marks[entry] != segment->mark;
    segment->marks[entry] = segment->mark;
    return first;
}

static void reach(Segment *segment, const karat_diff *diff, int value, bool go_on)
{
    const Graph *graph = diff->subject.graph;
    int producer = graph->values[value].producer;
    if (!first_visit(segment, value))
        return;
    if (!go_on || producer == NO_NODE || subject_find_feed(&diff->subject, value))
        segment->inputs[segment->input_count++] = value;
    else if (first_visit(segment, graph->value_count + producer))
        segment->nodes[segment->count++] = producer;
}

static int ascending(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

void segment_find(Segment *segment, const karat_diff *diff, int value, bool with_constants)
{
    const Graph *graph = diff->subject.graph;
    segment->mark++;
    segment->count = segment->input_count = 0;
    reach(segment, diff, value, true);
    for (int next = 0; next < segment->count; next++) {
        const Node *node = &graph->nodes[segment->nodes[next]];
        for (int i = 0; i < node_reads(node); i++) {
            int input = node->inputs[i];
            if (input == NO_VALUE)
                continue;
            int producer = graph->values[input].producer;
            bool from_shape =
                producer != NO_NODE && graph->nodes[producer].op->flags & OP_READS_SHAPE;
            bool wanted = varies(diff, input) || (with_constants && !from_shape);
            const Dumped *dumped = diff->dump.of_value[input];
            reach(segment, diff, input, wanted && (!dumped || dumped->folded));
        }
    }
    qsort(segment->nodes, (size_t)segment->count, sizeof(int), ascending);
    qsort(segment->inputs, (size_t)segment->input_count, sizeof(int), ascending);
}
