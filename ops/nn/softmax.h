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

#endif
