/* Walks a Loop in runs: stretches of its last axis, along which each operand has a fixed step. */
#ifndef KARAT_OPS_MATH_RUNS_H
#define KARAT_OPS_MATH_RUNS_H

#include "core/operator.h"

enum { MAX_RUN_OPERANDS = 3 };

/* Element `first + i` of the loop is element offset[k] + i * step[k] of operand k. */
typedef struct {
    int64_t first, length;
    int64_t offset[MAX_RUN_OPERANDS], step[MAX_RUN_OPERANDS];
} Run;

/* Takes the first run off `elements`, a range of the loop. Returns false if that is empty. */
bool next_run(const Loop *loop, Tasks *elements, Run *run);

/* The loop over `to` that reads dense operands of the given shapes, each of which broadcasts to it.
 */
Loop broadcast_loop(const Shape *to, const Shape *const *operands, int operand_count);

/* The strides that read a dense tensor of shape `from` as if it had the shape `to`. */
Strides dense_broadcast(const Shape *from, const Shape *to);

#endif
