/* Attention as one step: softmax(scale * queries keys' + mask) values. */
#ifndef KARAT_OPS_FAST_NN_ATTENTION_H
#define KARAT_OPS_FAST_NN_ATTENTION_H

#include "ops/fast/lowering.h"
#include "ops/nn/heads.h"

/* The keys that a query sees, in the sequence that is number `batch` along the first axis. Neither
 * end falls from one query to the next, unless the range is empty. It is asked in each run. */
typedef KeyRange VisibleKeys(const void *context, int64_t batch, int64_t query);

/* Where a quantised graph rounds. */
typedef enum { ROUND_SCORES, ROUND_MASKED, ROUND_WEIGHTS, ATTENTION_ROUNDINGS } AttentionRounding;

/* Float views of one rank, whose axes before the last two count the heads:
 *
 *     queries (..., M, D)    keys (..., D, N)    values (..., N, E)
 *     masks (..., M, N)       output (..., M, E)
 *
 * Along the last of those axes, `sharing` heads of queries have one head of keys and values. The
 * last axis of the queries, the masks and the output is gapless. */
typedef struct {
    View queries, keys, values, masks[MOST_MASKS], output;
    int64_t sharing;
    double scale, flops;
    int mask_count;
    VisibleKeys *visible; /* NULL if each query sees all */
    const void *context;
    bool hidden_rows_are_0; /* a query that sees no key gives zeros, and not NaN */

    /* Each is left out if its scale is 0. With ROUND_MASKED there is one mask, and `scale` is 1. */
    Rounding roundings[ATTENTION_ROUNDINGS];
} AttentionViews;

Status plan_attention(Plan *plan, const AttentionViews *views);

/* The value as floats, with its last axis gapless if `gapless`. */
Status float_view(Plan *plan, int value, bool gapless, View *view);

/* A tensor of rank 3 or 4 as (batch, heads, tokens, size). */
View heads_view(const View *whole, const Heads *heads);

/* Makes and defines the view of the node's output. */
Status attention_output(Plan *plan, const Call *call, View *view);

/* For a MatMul. If it begins attention as exporters spell it out, postpones it and what follows; if
 * it ends that, plans the whole. */
Status try_attention(Plan *plan, Call *call, bool *taken);

#endif
