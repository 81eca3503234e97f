#ifndef KARAT_OPS_NN_SOFTMAX_H
#define KARAT_OPS_NN_SOFTMAX_H

#include <stdint.h>

/* The state of Softmax and its relatives: the input seen as (outer, length, inner), with each row
 * running along the middle axis. */
typedef struct {
    int64_t outer, length, inner;
} SoftmaxRows;

/* `y` may be `x`. */
void softmax_row(const double *x, double *y, int64_t length, int64_t stride);
void log_softmax_row(const double *x, double *y, int64_t length, int64_t stride);

/* After log_softmax_row, with another `y` than `x`. Where one score is far above the rest, its
 * result is -log(1 + a tiny sum), and is off by up to 1e-16. That is nothing beside the precision
 * of float32; for a float64 output, this works it out again with log1p. */
void log_softmax_refine(const double *x, double *y, int64_t length, int64_t stride);

#endif
