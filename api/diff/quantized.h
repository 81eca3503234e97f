/* Quantisation turns the least noise into a whole step, so it is judged on the value before it. */
#ifndef KARAT_API_DIFF_QUANTIZED_H
#define KARAT_API_DIFF_QUANTIZED_H

#include "core/runtime.h"

/* What a QuantizeLinear to integers makes of `inputs`, saturated but not rounded, in float64. */
Status quantize_unrounded(Runtime *runtime, const Node *node, const Tensor *inputs, Tensor *result);

/* Shifts the input of a QuantizeLinear by a share of its size, up or down. Random noise would
 * miss some of the values that lie near a tie; a shift each way flips them all. A `computed` input
 * may be off by the rounding of values larger than itself. */
Status nudge_towards_tie(Tensor *input, double shift, bool computed);

/* By how many steps the result of a hidden requantisation may be off: 1 if few are, and else 0. */
double requantization_slack(const Tensor *theirs, const Tensor *expected);

/* How they rounded the values that lay exactly between two integers. */
typedef struct {
    bool looked;
    int64_t seen, to_odd;
} Ties;

void count_ties(const Tensor *unrounded, const Tensor *ours, const Tensor *theirs, Ties *ties);

#endif
