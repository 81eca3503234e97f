#ifndef KARAT_OPS_QUANT_QLINEAR_MATMUL_H
#define KARAT_OPS_QUANT_QLINEAR_MATMUL_H

#include "ops/quant/wrapped.h"

/* The state of the matrix products in integers. The operands are A, B and, for QGemm, C; the inner
 * state is a MatMul. */
typedef struct {
    Wrapped wrapped;
    double alpha; /* multiplies the whole sum, with C */
    int bias;     /* the input of floats that are added to each row in the end, or ABSENT */
} IntegerProduct;

#endif
