/* Runs a graph several times over, a node at a time, so that the runs can be compared and changed
 * as they go. Each run is a *lane*; a value is dropped from all of them after its last reader. */
#ifndef KARAT_API_DIFF_LANES_H
#define KARAT_API_DIFF_LANES_H

#include "api/subject.h"

typedef struct {
    Runtime *runtime;
    const Graph *graph;
    int count;
    bool *fed;    /* for each value */
    bool *needed; /* for each node: those to run, in order */

    Tensor *inputs; /* of the node that lanes_run runs */
    int input_count;
    Tensor *values;
    int *last_reader;
    Buffer *workspace;
    Pool pool;
} Lanes;

/* Every lane starts with the feeds and the initializers. `wanted` has an entry for each value.
 * Call lanes_release whatever the result. */
Status lanes_create(Lanes *lanes, int count, const Subject *subject, const bool *wanted);
void lanes_release(Lanes *lanes);

static inline Tensor *lane_value(const Lanes *lanes, int lane, int value)
{
    return &lanes->values[(size_t)value * (size_t)lanes->count + (size_t)lane];
}

/* Whether an output of a node is stored: it is not left out, and no feed stands in its place. */
static inline bool lanes_make(const Lanes *lanes, int value)
{
    return value != NO_VALUE && !lanes->fed[value];
}

/* Puts another reference to `tensor` in the place of what `place` holds. */
void replace_tensor(Tensor *place, const Tensor *tensor);

/* Sets lanes->inputs to what the node reads in `lane`. The caller may replace any of them. */
void lanes_load(Lanes *lanes, int lane, const Node *node);

/* False if an input that was loaded is missing, because its node failed in that lane. */
bool lanes_can_run(const Lanes *lanes, const Node *node);

/* Runs the node on lanes->inputs, and stores its outputs in `lane`. */
Status lanes_run(Lanes *lanes, int lane, const Node *node, Precision precision);

/* Drops what no node after number `node` reads. */
void lanes_retire(Lanes *lanes, int node);

/* Whether a node failed for the numbers that it was given, and not for want of memory or time. */
static inline bool is_refusal(Status status)
{
    return status == STATUS_INVALID || status == STATUS_BAD_INPUT || status == STATUS_UNSUPPORTED;
}

#endif
