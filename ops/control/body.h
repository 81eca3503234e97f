/* A subgraph that runs again and again: the body of Loop, Scan or SequenceMap. */
#ifndef KARAT_OPS_CONTROL_BODY_H
#define KARAT_OPS_CONTROL_BODY_H

#include "core/operator.h"

/* All of its tensors hold references, which go when the work is over, however it ends. */
typedef struct {
    Call *call;
    const Graph *graph;
    Tensor *inputs, *outputs;
    uint64_t turns; /* so far */

    /* For each output, its values so far along a new first axis, with room to spare. */
    Tensor *stacks;
} Body;

/* Finds the attribute "body", checks that it takes `input_count` inputs, and calls `work`. */
Status with_body(Call *call, int input_count, Status (*work)(Body *body));

/* One turn, from `inputs` to `outputs`. Fails if the run is cancelled or out of time. */
Status body_run(Body *body);

/* Replaces `*to` by `*from`, and zeroes that. */
void move_value(Tensor *to, Tensor *from);

/* Makes output `output` of the last turn row `row` of its stack. */
Status body_stack(Body *body, int output, int64_t row);

/* The first `count` rows of a stack; those that were never written are 0. */
Status body_stacked(Body *body, int output, int64_t count, Tensor *result);

#endif
