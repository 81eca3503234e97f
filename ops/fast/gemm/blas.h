/* All the calls to OpenBLAS. In a build with BLAS=0, or where it would not find room, these do
 * without it. */
#ifndef KARAT_OPS_FAST_GEMM_BLAS_H
#define KARAT_OPS_FAST_GEMM_BLAS_H

#include "ops/fast/kernels.h"

/* Makes sgemm the product of floats in `kernels`. */
void blas_add_kernels(Kernels *kernels);

/* y (rows, columns) = a (rows, depth) b (depth, columns). Each operand's steps go along a row and a
 * column of it as written here, so a transposed one has them swapped. */
typedef struct {
    int64_t rows, depth, columns;
    const double *a, *b;
    int64_t a_row_step, a_column_step, b_row_step, b_column_step;
    double *y;
    int64_t y_pitch;
} DoubleGemm;

/* Returns false, having done nothing, if OpenBLAS cannot take it. */
bool blas_multiply_doubles(const DoubleGemm *gemm);

#endif
