/* GroupedMatMul: the product of a mixture of experts. Each token picks a few of many weight
 * matrices, and is multiplied by each of those:
 *
 *     y[token, pick] = x[token] weights[group] + bias[group]     where group = indices[token, pick]
 *
 * With `transB`, each matrix is stored transposed. */
#include "ops/nn/cost.h"
#include "ops/shape/indexing.h"

enum { WEIGHTS = 1, INDICES, BIAS }; /* inputs */

typedef struct {
    int64_t groups, picks, depth, columns;
    bool transposed;
} GroupedMatMul;

/* y (columns) = x (depth) times one matrix. Each sum starts at 0 and goes by rising depth. Most
 * matrices are never picked, so they stay as stored, and `row` is room to widen one row. */
static void multiply(const GroupedMatMul *p, const double *x, const Tensor *weights, int64_t group,
                     double *row, double *y)
{
    for (int64_t j = 0; j < p->columns; j++)
        y[j] = 0;
    if (p->transposed) {
        for (int64_t j = 0; j < p->columns && p->depth > 0; j++) {
            widen_row(weights, group * p->columns + j, p->depth, row);
            for (int64_t k = 0; k < p->depth; k++)
                y[j] += x[k] * row[k];
        }
        return;
    }
    for (int64_t k = 0; k < p->depth; k++) {
        widen_row(weights, group * p->depth + k, p->columns, row);
#pragma omp simd
        for (int64_t j = 0; j < p->columns; j++)
            y[j] += x[k] * row[j];
    }
}

/* A task is one pick of one token. */
static void kernel(const Call *call, Tasks tasks)
{
    const GroupedMatMul *p = call->state;
    const double *bias = input_reals(call, BIAS);
    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        int64_t group = index_at(call->in[INDICES], task);
        double *y = output_reals(call, 0) + task * p->columns;
        multiply(p, input_reals(call, 0) + task / p->picks * p->depth, call->in[WEIGHTS], group,
                 tasks.scratch, y);
        for (int64_t j = 0; bias && j < p->columns; j++)
            y[j] += bias[group * p->columns + j];
    }
}

static Status check_groups(const Call *call)
{
    const GroupedMatMul *p = call->state;
    return check_range(call->in[INDICES], 0, p->groups - 1, "the group index");
}

static Status prepare(Call *call)
{
    const Tensor *x = call->in[0], *weights = call->in[WEIGHTS], *indices = call->in[INDICES];
    TRY(expect_rank(x, 2, 2, "the input"));
    TRY(expect_rank(weights, 3, 3, "the weights"));
    TRY(expect_rank(indices, 2, 2, "the group indices"));
    TRY(expect_type(indices, TYPES_INDEX, "the group indices"));

    GroupedMatMul *p = call->state;
    bool transposed = attribute_int(call, "transB", 0);
    *p = (GroupedMatMul){.groups = weights->shape.dims[0],
                         .picks = indices->shape.dims[1],
                         .depth = x->shape.dims[1],
                         .columns = weights->shape.dims[transposed ? 1 : 2],
                         .transposed = transposed};
    int64_t tokens = x->shape.dims[0];
    Shape stack = weights->shape, output = {3, {tokens, p->picks, p->columns}};
    stack.dims[transposed ? 2 : 1] = p->depth;
    TRY(expect_operand(call, WEIGHTS, &stack, "the weights"));
    TRY(expect_shape(indices, &(Shape){2, {tokens, p->picks}}, "the group indices"));
    TRY(expect_operand(call, BIAS, &(Shape){2, {p->groups, p->columns}}, "the bias"));
    TRY(shape_check(&output));

    set_output(call, 0, x->type, &output);
    call->raw_inputs = 1U << WEIGHTS | 1U << INDICES;
    call->multiply_adds = (double)shape_count(&output) * (double)p->depth;
    call->task_count = tokens * p->picks;
    call->task_cost = task_cost_of(p->columns, p->depth + 1);
    call->task_scratch_bytes = stack.dims[2] * (int64_t)sizeof(double);
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "GroupedMatMul",
     .since = 29,
     .inputs = {3, 4},
     .outputs = {1, 1},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .flags = OP_PRODUCT,
     .state_size = sizeof(GroupedMatMul),
     .prepare = prepare,
     .run = check_groups,
     .kernel = kernel},
};
OPERATOR_FILE(grouped_matmul, operators);
