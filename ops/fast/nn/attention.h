/* Attention as one step: softmax(scale * queries keys' + mask) values. */
#ifndef KARAT_OPS_FAST_NN_ATTENTION_H
#define KARAT_OPS_FAST_NN_ATTENTION_H

#include "ops/fast/lowering.h"

/* Float views of one rank, whose axes before the last two count the heads and are the same in all:
 *
 *     queries (..., M, D)    keys (..., D, N)    values (..., N, E)
 *     mask (..., M, N)       output (..., M, E)
 *
 * The last axis of the queries, the mask and the output is gapless. */
typedef struct {
    View queries, keys, values, mask, output;
    double scale, flops;
    bool has_mask;
    bool causal;            /* query i sees keys 0 to i */
    bool hidden_rows_are_0; /* a query that sees no key gives zeros, and not NaN */
} AttentionViews;

Status plan_attention(Plan *plan, const AttentionViews *views);

/* For a MatMul. If it begins attention as exporters spell it out, postpones it and what follows; if
 * it ends that, plans the whole. */
Status try_attention(Plan *plan, Call *call, bool *taken);

#endif
