/* Quantisation turns the least noise into a whole step, so it is judged on the value before it. */
#ifndef KARAT_API_DIFF_QUANTIZED_H
#define KARAT_API_DIFF_QUANTIZED_H

#include "api/diff/replay.h"

/* What a QuantizeLinear to integers makes of `inputs`, saturated but not rounded, in float64. */
Status quantize_unrounded(Runtime *runtime, const Node *node, const Tensor *inputs, Tensor *result);

/* By how many steps the result of a hidden requantisation may be off: 1 if few are, and else 0. */
double requantization_slack(const Tensor *theirs, const Tensor *expected);

/* How they rounded the values that lay exactly between two integers. */
typedef struct {
    bool looked;
    int64_t seen, to_odd;
} Ties;

/* Of a QuantizeLinear whose input is given. */
Status count_ties(Stage *stage, const Node *node, const Tensor *unrounded, const Tensor *theirs,
                  Ties *ties);

#endif
