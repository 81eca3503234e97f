#ifndef KARAT_OPS_NN_LAYER_NORM_H
#define KARAT_OPS_NN_LAYER_NORM_H

#include "core/strided.h"

/* The state of LayerNormalization and RMSNormalization: the input seen as (rows, length). */
typedef struct {
    int64_t rows, length;
    double epsilon;
    bool centred; /* false in RMSNormalization, which leaves the mean in */

    /* As a rule the scale and the bias have `length` elements, which serve every row. If not, they
     * are broadcast to the input's shape by these strides. */
    bool per_column;
    Strides scale_strides, bias_strides;
} LayerNorm;

/* What standardize_row did: y = (x - mean) * inverse_deviation. */
typedef struct {
    double mean, inverse_deviation;
} RowStatistics;

/* The first stage, before the scale and the bias. `y` may be `x`. */
RowStatistics standardize_row(const double *x, double *y, int64_t length, double epsilon,
                              bool centred);

#endif
