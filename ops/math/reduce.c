/* The Reduce operators: each output sums up all the elements that differ only along `axes`, taken
 * in row-major order. `keepdims` leaves those axes in the shape, with length 1.
 *
 * No axes means all of them, or none with `noop_with_empty_axes`. A reduction of no elements gives
 * its identity: 0 for a sum, 1 for a product, the lowest value for a maximum. */
#include "ops/math/reduce.h"

#include <math.h>
#include <string.h>

#include "ops/math/elementary.h"
#include "ops/math/integers.h"
#include "ops/math/runs.h"
#include "ops/nn/cost.h"

/* Defines a function that starts `y` at `identity` and sets it to `step` for each element `x`. */
#define FOLD(name, Element, identity, step)                 \
    static Element name(const Element *all, int64_t length) \
    {                                                       \
        Element y = (identity);                             \
        for (int64_t i = 0; i < length; i++) {              \
            Element x = all[i];                             \
            y = (step);                                     \
        }                                                   \
        return y;                                           \
    }

FOLD(sum, double, 0, y + x)
FOLD(sum_of_magnitudes, double, 0, y + fabs(x))
FOLD(sum_of_squares, double, 0, y + x * x)
FOLD(product, double, 1, (y * x))
FOLD(maximum, double, -INFINITY, x > y || isnan(x) ? x : y)
FOLD(minimum, double, INFINITY, x < y || isnan(x) ? x : y)

FOLD(integer_sum, int64_t, 0, wrapping_add(y, x))
FOLD(integer_sum_of_squares, int64_t, 0, wrapping_add(y, wrapping_multiply(x, x)))
FOLD(integer_product, int64_t, 1, wrapping_multiply(y, x))
FOLD(signed_sum_of_magnitudes, int64_t, 0, wrapping_add(y, wrapping_abs(x)))
FOLD(signed_maximum, int64_t, INT64_MIN, max_int(y, x))
FOLD(signed_minimum, int64_t, INT64_MAX, min_int(y, x))
FOLD(unsigned_maximum, int64_t, 0, (uint64_t)x > (uint64_t)y ? x : y)
FOLD(unsigned_minimum, int64_t, -1, (uint64_t)x < (uint64_t)y ? x : y)

static double mean(const double *x, int64_t length)
{
    return sum(x, length) / (double)length;
}

static double euclidean_norm(const double *x, int64_t length)
{
    return sqrt(sum_of_squares(x, length));
}

static double log_sum(const double *x, int64_t length)
{
    return exact_log(sum(x, length));
}

/* Shifting by the maximum keeps exp from overflowing. */
static double log_sum_exp(const double *x, int64_t length)
{
    double largest = maximum(x, length), total = 0;
    if (!isfinite(largest))
        return largest;
    for (int64_t i = 0; i < length; i++)
        total += exact_exp(x[i] - largest);
    return largest + exact_log(total);
}

typedef struct {
    double (*real)(const double *x, int64_t length);
    int64_t (*signed_integer)(const int64_t *x, int64_t length); /* if NULL, `real` serves */
    int64_t (*unsigned_integer)(const int64_t *x, int64_t length);
    int axes_input_since;
} Formula;

/* ---- The kernels. A task is one output. */

static bool is_contiguous(const Reduction *reduction)
{
    const Loop *loop = &reduction->elements;
    return reduction->length <= 1 || (loop->shape.rank == 1 && loop->strides[0].step[0] == 1);
}

/* The widened elements of one output, side by side. */
static const void *elements_of(const Call *call, int64_t output, void *scratch)
{
    const Reduction *reduction = call->state;
    const Loop *outputs = &reduction->outputs;
    if (reduction->length == 0)
        return scratch;
    const int64_t *x =
        input_integers(call, 0) + strided_offset(&outputs->shape, &outputs->strides[0], output);
    if (is_contiguous(reduction))
        return x;

    Tasks all = {.end = reduction->length};
    for (Run run; next_run(&reduction->elements, &all, &run);)
        for (int64_t i = 0; i < run.length; i++)
            memcpy((int64_t *)scratch + run.first + i, x + run.offset[0] + i * run.step[0],
                   sizeof *x);
    return scratch;
}

static void real_kernel(const Call *call, Tasks tasks)
{
    const Reduction *reduction = call->state;
    const Formula *formula = call->node->op->details;
    for (int64_t i = tasks.begin; i < tasks.end; i++)
        output_reals(call, 0)[i] =
            formula->real(elements_of(call, i, tasks.scratch), reduction->length);
}

static void integer_kernel(const Call *call, Tasks tasks)
{
    const Reduction *reduction = call->state;
    const Formula *formula = call->node->op->details;
    int64_t (*fold)(const int64_t *, int64_t) = type_in(call->in[0]->type, TYPES_SIGNED)
                                                    ? formula->signed_integer
                                                    : formula->unsigned_integer;
    for (int64_t i = tasks.begin; i < tasks.end; i++)
        output_integers(call, 0)[i] = fold(elements_of(call, i, tasks.scratch), reduction->length);
}

/* ---- Shapes */

static Status read_axes(Call *call, bool *reduced)
{
    const Formula *formula = call->node->op->details;
    int rank = call->in[0]->shape.rank;
    IntList axes;
    TRY(ints_from_attribute_or_input(call, "axes", formula->axes_input_since, 1, &axes));
    bool all = axes.count == 0 && !attribute_int(call, "noop_with_empty_axes", 0);
    for (int axis = 0; axis < rank; axis++)
        reduced[axis] = all;
    for (int64_t i = 0; i < axes.count; i++) {
        int axis;
        TRY(resolve_axis(axes.values[i], rank, &axis));
        reduced[axis] = true;
    }
    return STATUS_OK;
}

static Status prepare(Call *call)
{
    const Tensor *x = call->in[0];
    Reduction *reduction = call->state;
    TRY(read_axes(call, reduction->reduced));
    reduction->keep_dims = attribute_int(call, "keepdims", 1);

    Shape outputs = x->shape, elements = x->shape, shape = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        (reduction->reduced[axis] ? &outputs : &elements)->dims[axis] = 1;
        if (!reduction->reduced[axis] || reduction->keep_dims)
            shape.dims[shape.rank++] = outputs.dims[axis];
    }
    set_output(call, 0, x->type, &shape);

    Strides strides = strides_dense(&x->shape);
    reduction->outputs = loop_create(&outputs, &strides, 1);
    reduction->elements = loop_create(&elements, &strides, 1);
    reduction->length = shape_count(&elements);
    call->task_cost = CYCLES_DIVIDE + CYCLES_CHAINED * reduction->length;
    if (!is_contiguous(reduction))
        call->task_scratch_bytes = reduction->length * (int64_t)sizeof(double);

    /* The maximum of no signed integers is their type's lowest, to which -infinity saturates. */
    const Formula *formula = call->node->op->details;
    bool needs_saturation = reduction->length == 0 && type_in(x->type, TYPES_SIGNED);
    if (formula->signed_integer && !type_is_float(x->type) && !needs_saturation) {
        call->elements = ELEMENTS_WIDE;
        call->kernel = integer_kernel;
    }
    return STATUS_OK;
}

#define REDUCE(op_name, type_set, ...)                                                           \
    {                                                                                            \
        .name = (op_name), .since = 1, .inputs = {1, 2}, .outputs = {1, 1}, .types = (type_set), \
        .elements = ELEMENTS_REAL, .state_size = sizeof(Reduction),                              \
        .details = &(const Formula){__VA_ARGS__}, .prepare = prepare, .kernel = real_kernel      \
    }

static const Operator operators[] = {
    REDUCE("ReduceSum", TYPES_NUMBER, sum, integer_sum, integer_sum, 13),
    REDUCE("ReduceMean", TYPES_NUMBER, mean, NULL, NULL, 18),
    REDUCE("ReduceProd", TYPES_NUMBER, product, integer_product, integer_product, 18),
    REDUCE("ReduceMax", TYPES_NUMBER | TYPES_BOOL, maximum, signed_maximum, unsigned_maximum, 18),
    REDUCE("ReduceMin", TYPES_NUMBER | TYPES_BOOL, minimum, signed_minimum, unsigned_minimum, 18),
    REDUCE("ReduceL1", TYPES_NUMBER, sum_of_magnitudes, signed_sum_of_magnitudes, integer_sum, 18),
    REDUCE("ReduceL2", TYPES_NUMBER, euclidean_norm, NULL, NULL, 18),
    REDUCE("ReduceSumSquare", TYPES_NUMBER, sum_of_squares, integer_sum_of_squares,
           integer_sum_of_squares, 18),
    REDUCE("ReduceLogSum", TYPES_NUMBER, log_sum, NULL, NULL, 18),
    REDUCE("ReduceLogSumExp", TYPES_NUMBER, log_sum_exp, NULL, NULL, 18),
};
OPERATOR_FILE(reduce, operators);
