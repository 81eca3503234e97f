/* Softmax and the layer normalisations, as one step over rows. */
#ifndef KARAT_OPS_FAST_NN_NORM_H
#define KARAT_OPS_FAST_NN_NORM_H

#include "ops/fast/lowering.h"

typedef struct {
    int input, output, scale, bias; /* values; the last two may be NO_VALUE */
    int64_t length, inner;          /* the rows are the middle of (outer, length, inner) */
    bool softmax, logarithms, centred;
    double epsilon;
} RowJob;

Status plan_rows(Plan *plan, const RowJob *job);

/* For a ReduceMean: if it begins a layer normalisation as exporters spell it out, plans the whole.
 */
Status try_spelled_out_norm(Plan *plan, Call *mean, bool *taken);

/* What `call` squares, by Mul or by Pow; or NO_VALUE. */
int squared_value(const Plan *plan, const Call *call);

#endif
