/* The pools, for the operators built on them and for the fast path. */
#ifndef KARAT_OPS_NN_POOL_H
#define KARAT_OPS_NN_POOL_H

#include "ops/nn/window.h"

typedef enum { POOL_MAX, POOL_AVERAGE, POOL_LP } PoolKind;

/* The state of every pool. The window of a global one is the whole plane. */
typedef struct {
    PoolKind kind;
    Window window;
    int64_t batch, channels;
    bool count_include_pad; /* AveragePool */
    bool column_major;      /* MaxPool's indices */
    double p;               /* LpPool */
} Pooling;

/* Checks an input of shape (N, C, D1, ...) against the attributes of a pool. */
Status pooling_create(Call *call, PoolKind kind, bool global, const Shape *input, Pooling *pooling);

/* Output `position` of one plane. */
double pooling_result(const Pooling *pooling, const double *plane, int64_t position);

#endif
