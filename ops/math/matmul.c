/* MatMul and Gemm: products of matrices.
 *
 *     MatMul   y[i][j] = sum over k of a[i][k] * b[k][j]
 *     Gemm     Y = alpha * A B + beta * C, where A and B may be stored transposed, and C broadcasts
 *
 * MatMul follows NumPy. The axes before the last two are a batch, and broadcast. A vector is taken
 * as one row on the left and as one column on the right, and that axis is left out of the result.
 * From opset 29, Gemm's A may be such a batch or vector too. */
#include "ops/math/matmul.h"

#include <inttypes.h>

#include "ops/math/integers.h"
#include "ops/math/runs.h"

void vector_times_matrix(double *restrict y, const double *a, int64_t a_step, const double *b,
                         MatrixSteps b_steps, int64_t depth, int64_t columns)
{
    /* Both orders of the loops make the same sums. Take the one that reads B as it is stored. */
    if (b_steps.column != 1) {
        for (int64_t j = 0; j < columns; j++) {
            double sum = 0;
            for (int64_t k = 0; k < depth; k++)
                sum += a[k * a_step] * b[k * b_steps.row + j * b_steps.column];
            y[j] = sum;
        }
        return;
    }
    for (int64_t j = 0; j < columns; j++)
        y[j] = 0;
    for (int64_t k = 0; k < depth; k++) {
        double factor = a[k * a_step];
#pragma omp simd
        for (int64_t j = 0; j < columns; j++)
            y[j] += factor * b[k * b_steps.row + j];
    }
}

MatMulTask matmul_task(const MatMul *p, int64_t task)
{
    int64_t pieces = divide_up(p->columns, MATMUL_TASK_COLUMNS);
    int64_t column = task % pieces * MATMUL_TASK_COLUMNS;
    int64_t row = task / pieces % p->rows, matrix = task / pieces / p->rows;
    return (MatMulTask){
        .first = (matrix * p->rows + row) * p->columns + column,
        .columns = min_int(MATMUL_TASK_COLUMNS, p->columns - column),
        .a = strided_offset(&p->batch, &p->a_batch, matrix) + row * p->a.row,
        .b = strided_offset(&p->batch, &p->b_batch, matrix) + column * p->b.column,
        .c = strided_offset(&p->batch, &p->c_batch, matrix) + row * p->c.row + column * p->c.column,
    };
}

void matmul_kernel(const Call *call, Tasks tasks)
{
    const MatMul *p = call->state;
    const double *a = input_reals(call, 0), *b = input_reals(call, 1), *c = input_reals(call, 2);
    for (int64_t t = tasks.begin; t < tasks.end; t++) {
        MatMulTask task = matmul_task(p, t);
        double *y = output_reals(call, 0) + task.first;
        vector_times_matrix(y, a + task.a, p->a.column, b + task.b, p->b, p->depth, task.columns);
        for (int64_t j = 0; j < task.columns; j++) {
            y[j] *= p->alpha;
            if (p->beta != 0)
                y[j] += p->beta * c[task.c + j * p->c.column];
        }
    }
}

/* For an alpha of 1, and a beta of 0 or 1. */
static void integer_kernel(const Call *call, Tasks tasks)
{
    const MatMul *p = call->state;
    const int64_t *a = input_integers(call, 0), *b = input_integers(call, 1);
    for (int64_t t = tasks.begin; t < tasks.end; t++) {
        MatMulTask task = matmul_task(p, t);
        for (int64_t j = 0; j < task.columns; j++) {
            int64_t sum = p->beta != 0 ? input_integers(call, 2)[task.c + j * p->c.column] : 0;
            for (int64_t k = 0; k < p->depth; k++)
                sum = wrapping_add(sum,
                                   wrapping_multiply(a[task.a + k * p->a.column],
                                                     b[task.b + k * p->b.row + j * p->b.column]));
            output_integers(call, 0)[task.first + j] = sum;
        }
    }
}

/* ---- Shapes */

static Shape batch_of(const Shape *shape)
{
    Shape batch = *shape;
    batch.rank = (int)max_int(shape->rank - 2, 0);
    return batch;
}

Status matmul_geometry_of_views(const Shape *a, const Strides *a_strides, const Shape *b,
                                const Strides *b_strides, MatMul *p)
{
    REQUIRE(a->rank > 0 && b->rank > 0, "a scalar cannot be a factor of a matrix product");
    int a_last = a->rank - 1, b_last = b->rank - 1, b_depth_axis = b_last > 0 ? b_last - 1 : 0;
    *p = (MatMul){
        .rows = a_last > 0 ? a->dims[a_last - 1] : 1,
        .depth = a->dims[a_last],
        .columns = b_last > 0 ? b->dims[b_last] : 1,
        .a = {a_last > 0 ? a_strides->step[a_last - 1] : 0, a_strides->step[a_last]},
        .b = {b_strides->step[b_depth_axis], b_last > 0 ? b_strides->step[b_last] : 0},
        .alpha = 1,
    };
    REQUIRE(b->dims[b_depth_axis] == p->depth,
            "cannot multiply %s by %s: the first has %" PRId64 " columns, and the second %" PRId64
            " rows",
            shape_text(a).text, shape_text(b).text, p->depth, b->dims[b_depth_axis]);

    Shape a_batch = batch_of(a), b_batch = batch_of(b);
    TRY(shape_broadcast(&a_batch, &b_batch, &p->batch));
    p->output = p->batch;
    if (a_last > 0)
        TRY(shape_append(&p->output, p->rows));
    if (b_last > 0)
        TRY(shape_append(&p->output, p->columns));
    TRY(shape_check(&p->output));

    p->batch_count = shape_count(&p->batch);
    p->a_batch = strides_broadcast(&a_batch, a_strides, &p->batch);
    p->b_batch = strides_broadcast(&b_batch, b_strides, &p->batch);
    return STATUS_OK;
}

Status matmul_geometry(const Shape *a, const Shape *b, MatMul *product)
{
    Strides a_strides = strides_dense(a), b_strides = strides_dense(b);
    return matmul_geometry_of_views(a, &a_strides, b, &b_strides, product);
}

Status matmul_prepare_tasks(Call *call)
{
    const MatMul *p = call->state;
    Type type = call->in[0]->type;
    TRY(expect_same_type(call->in[1], call->in[0], "the second factor"));
    set_output(call, 0, type, &p->output);
    call->task_count = p->batch_count * p->rows * divide_up(p->columns, MATMUL_TASK_COLUMNS);
    call->task_cost = (p->depth + 1) * min_int(p->columns, MATMUL_TASK_COLUMNS);
    call->multiply_adds = (double)shape_count(&p->output) * (double)p->depth;
    if (!type_is_float(type) && p->alpha == 1 && (p->beta == 0 || p->beta == 1)) {
        call->elements = ELEMENTS_WIDE;
        call->kernel = integer_kernel;
    }
    return STATUS_OK;
}

static Status matmul_prepare(Call *call)
{
    TRY(matmul_geometry(&call->in[0]->shape, &call->in[1]->shape, call->state));
    return matmul_prepare_tasks(call);
}

/* A factor of Gemm, with its last two axes swapped if it is stored `transposed`. */
static void view_factor(const Shape *stored, bool transposed, Shape *shape, Strides *strides)
{
    Strides dense = strides_dense(stored);
    *shape = *stored;
    *strides = dense;
    for (int k = 1; transposed && k <= 2; k++) {
        int axis = stored->rank - k, other = stored->rank - (3 - k);
        shape->dims[axis] = stored->dims[other];
        strides->step[axis] = dense.step[other];
    }
}

static Status prepare_addend(Call *call, const Tensor *c, MatMul *p)
{
    TRY(expect_same_type(c, call->in[0], "the addend"));
    REQUIRE(shape_broadcasts_to(&c->shape, &p->output),
            "the addend has shape %s, which does not broadcast to the product's %s",
            shape_text(&c->shape).text, shape_text(&p->output).text);
    int last = p->output.rank - 1;
    p->c_batch = dense_broadcast(&c->shape, &p->output);
    p->c = (MatrixSteps){.row = last > 0 ? p->c_batch.step[last - 1] : 0,
                         .column = p->c_batch.step[last]};
    p->beta = attribute_float(call, "beta", 1);
    return STATUS_OK;
}

Status gemm_prepare(Call *call)
{
    bool any_rank = call->opset >= 29;
    TRY(expect_rank(call->in[0], any_rank ? 1 : 2, any_rank ? MAX_RANK : 2, "the first factor"));
    TRY(expect_rank(call->in[1], 2, 2, "the second factor"));
    bool transpose_a = attribute_int(call, "transA", 0) && call->in[0]->shape.rank > 1;
    bool transpose_b = attribute_int(call, "transB", 0);
    Shape a, b;
    Strides a_strides, b_strides;
    view_factor(&call->in[0]->shape, transpose_a, &a, &a_strides);
    view_factor(&call->in[1]->shape, transpose_b, &b, &b_strides);

    MatMul *p = call->state;
    TRY(matmul_geometry_of_views(&a, &a_strides, &b, &b_strides, p));
    p->transpose_a = transpose_a;
    p->transpose_b = transpose_b;
    p->alpha = attribute_float(call, "alpha", 1);
    if (optional_input(call, 2))
        TRY(prepare_addend(call, call->in[2], p));
    return matmul_prepare_tasks(call);
}

#define PRODUCT(op_name, most_inputs, prepare_function)                                      \
    {                                                                                        \
        .name = (op_name), .since = 1, .inputs = {2, most_inputs}, .outputs = {1, 1},        \
        .types = TYPES_NUMBER, .elements = ELEMENTS_REAL, .flags = OP_PRODUCT,               \
        .state_size = sizeof(MatMul), .prepare = (prepare_function), .kernel = matmul_kernel \
    }

static const Operator operators[] = {
    PRODUCT("MatMul", 2, matmul_prepare),
    PRODUCT("Gemm", 3, gemm_prepare),
};
OPERATOR_FILE(matmul, operators);
