#ifndef KARAT_OPS_MATH_MATMUL_H
#define KARAT_OPS_MATH_MATMUL_H

#include "core/operator.h"

/* Element (i, j) of a matrix lies i * row + j * column elements from its first. */
typedef struct {
    int64_t row, column;
} MatrixSteps;

/* The state of MatMul and Gemm: for each position in `batch`,
 *
 *     Y (rows, columns) = alpha * A (rows, depth) B (depth, columns) + beta * C
 *
 * Y is dense. Matrix number n of A starts at strided_offset(&batch, &a_batch, n), and so for B
 * and C. */
typedef struct {
    int64_t rows, depth, columns;
    Shape batch; /* rank 0 for a single product */
    int64_t batch_count;
    Strides a_batch, b_batch, c_batch; /* 0 along an axis that is broadcast */
    MatrixSteps a, b, c; /* after any transposition; C's are 0 where it is broadcast */
    bool transpose_a, transpose_b;
    double alpha, beta; /* beta is 0 where there is no C, which is otherwise input 2 */
    Shape output;
} MatMul;

/* The product of two dense tensors by NumPy's rules, with alpha 1 and beta 0. */
Status matmul_geometry(const Shape *a, const Shape *b, MatMul *product);

/* The same for two strided views. */
Status matmul_geometry_of_views(const Shape *a, const Strides *a_strides, const Shape *b,
                                const Strides *b_strides, MatMul *product);

/* y (columns) = a (depth) B (depth, columns). Each sum starts at 0 and goes by rising depth. */
void vector_times_matrix(double *restrict y, const double *a, int64_t a_step, const double *b,
                         MatrixSteps b_steps, int64_t depth, int64_t columns);

/* For operators whose state begins with a MatMul. The first, called once that is filled in, sets
 * the output, the tasks and the kernel. The second does all of Gemm's prepare. */
Status matmul_prepare_tasks(Call *call);
Status gemm_prepare(Call *call);

/* A task is a piece of one row of Y: up to MATMUL_TASK_COLUMNS elements, from element `first`.
 * That many sums stay in the first cache, and one wide row still gives several threads work. */
enum { MATMUL_TASK_COLUMNS = 256 };
typedef struct {
    int64_t first, columns;
    int64_t a, b, c; /* where it starts to read each operand */
} MatMulTask;

MatMulTask matmul_task(const MatMul *product, int64_t task);
void matmul_kernel(const Call *call, Tasks tasks); /* for floats */

#endif
