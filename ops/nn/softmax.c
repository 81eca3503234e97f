/* Softmax: turns each row of scores into probabilities.
 *
 *     Softmax      y[i] = exp(x[i]) / sum over j of exp(x[j])
 *     LogSoftmax   the logarithm of that
 *     Hardmax      1 at the first largest score, 0 elsewhere
 *
 * From opset 13 a row runs along `axis`. Before that, it is every axis from `axis` on. */
#include "ops/nn/softmax.h"

#include <math.h>

#include "core/operator.h"
#include "ops/math/elementary.h"
#include "ops/nn/cost.h"

static int64_t first_largest(const double *x, int64_t length, int64_t stride)
{
    int64_t best = 0;
    for (int64_t i = 1; i < length; i++)
        if (x[i * stride] > x[best * stride])
            best = i;
    return best;
}

void softmax_row(const double *x, double *y, int64_t length, int64_t stride)
{
    /* Shifting by the maximum leaves the quotient alone and keeps exp from overflowing. */
    double largest = x[first_largest(x, length, stride) * stride];

    double total = 0;
    for (int64_t i = 0; i < length; i++) {
        y[i * stride] = exact_exp(x[i * stride] - largest);
        total += y[i * stride];
    }
    for (int64_t i = 0; i < length; i++)
        y[i * stride] /= total;
}

void log_softmax_row(const double *x, double *y, int64_t length, int64_t stride)
{
    double largest = x[first_largest(x, length, stride) * stride];

    double total = 0;
    for (int64_t i = 0; i < length; i++)
        total += exact_exp(x[i * stride] - largest);
    double log_total = exact_log(total);
    for (int64_t i = 0; i < length; i++)
        y[i * stride] = x[i * stride] - largest - log_total;
}

void log_softmax_refine(const double *x, double *y, int64_t length, int64_t stride)
{
    const double lost_beside_one = 0x1p-43; /* 1 + this keeps only three of its digits */
    int64_t best = first_largest(x, length, stride);
    if (!(y[best * stride] > -lost_beside_one))
        return;
    double others = 0;
    for (int64_t i = 0; i < length; i++)
        others += i == best ? 0 : exact_exp(x[i * stride] - x[best * stride]);
    y[best * stride] = 0 - exact_log1p(others);
}

static void hardmax_row(const double *x, double *y, int64_t length, int64_t stride)
{
    int64_t best = first_largest(x, length, stride);
    for (int64_t i = 0; i < length; i++)
        y[i * stride] = i == best;
}

typedef struct {
    void (*row)(const double *x, double *y, int64_t length, int64_t stride);
} Formula;

static Status prepare(Call *call)
{
    const Shape *shape = &call->in[0]->shape;
    bool along_one_axis = call->opset >= 13;
    int axis;
    TRY(resolve_axis(attribute_int(call, "axis", along_one_axis ? -1 : 1), shape->rank, &axis));
    int end = along_one_axis ? axis + 1 : shape->rank;

    SoftmaxRows *rows = call->state;
    rows->outer = shape_product(shape, 0, axis);
    rows->length = shape_product(shape, axis, end);
    rows->inner = shape_product(shape, end, shape->rank);

    set_output(call, 0, call->in[0]->type, shape);
    call->task_count = rows->outer * rows->inner;
    call->task_cost = CYCLES_EXP * rows->length;
    return STATUS_OK;
}

/* A task is one row. */
static void kernel(const Call *call, Tasks tasks)
{
    const SoftmaxRows *rows = call->state;
    const Formula *formula = call->node->op->details;
    for (int64_t row = tasks.begin; row < tasks.end; row++) {
        int64_t start = row / rows->inner * rows->length * rows->inner + row % rows->inner;
        formula->row(input_reals(call, 0) + start, output_reals(call, 0) + start, rows->length,
                     rows->inner);
        if (formula->row == log_softmax_row && call->out[0].type == TYPE_FLOAT64)
            log_softmax_refine(input_reals(call, 0) + start, output_reals(call, 0) + start,
                               rows->length, rows->inner);
    }
}

#define ROW_OPERATOR(op_name, row_function)                                                       \
    {                                                                                             \
        .name = (op_name), .since = 1, .inputs = {1, 1}, .outputs = {1, 1}, .types = TYPES_FLOAT, \
        .elements = ELEMENTS_REAL, .state_size = sizeof(SoftmaxRows),                             \
        .details = &(const Formula){row_function}, .prepare = prepare, .kernel = kernel           \
    }

static const Operator operators[] = {
    ROW_OPERATOR("Softmax", softmax_row),
    ROW_OPERATOR("LogSoftmax", log_softmax_row),
    ROW_OPERATOR("Hardmax", hardmax_row),
};
OPERATOR_FILE(softmax, operators);
