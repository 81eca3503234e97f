/* Normalisations with nothing learned. Each treats the elements along some axes as one vector:
 *
 *     LpNormalization             y = x / |x|, in the 1-norm or the 2-norm; zeros stay zeros
 *     MeanVarianceNormalization   y = (x - mean(x)) / (sqrt(variance(x)) + epsilon)
 *
 * Before opset 9 the second was an experiment, with switches in place of a list of axes. It is run
 * as ONNX Runtime runs it, whose statistics always cover the whole batch. */
#include "ops/nn/axis_norm.h"

#include <inttypes.h>
#include <math.h>

#include "ops/nn/cost.h"
#include "ops/nn/moments.h"

/* The input's shape in two parts, each with 1 in the place of the other's axes. */
static void divide_unless_zero(double *vector, int64_t length, double norm)
{
    for (int64_t i = 0; i < length; i++)
        vector[i] = norm == 0 ? 0 : vector[i] / norm;
}

static void normalize_l1(double *vector, int64_t length, const AxisNorm *unused)
{
    (void)unused;
    double sum = 0;
    for (int64_t i = 0; i < length; i++)
        sum += fabs(vector[i]);
    divide_unless_zero(vector, length, sum);
}

static void normalize_l2(double *vector, int64_t length, const AxisNorm *unused)
{
    (void)unused;
    double squares = 0;
    for (int64_t i = 0; i < length; i++)
        squares += vector[i] * vector[i];
    divide_unless_zero(vector, length, sqrt(squares));
}

static void normalize_mean_variance(double *vector, int64_t length, const AxisNorm *norm)
{
    Moments moments = moments_of(vector, length);
    double deviation = norm->keeps_variance ? 1 : sqrt(moments.variance) + norm->epsilon;
    for (int64_t i = 0; i < length; i++)
        vector[i] = (vector[i] - moments.mean) / deviation;
}

/* A task is one vector, which is gathered, normalised and put back. */
static void kernel(const Call *call, Tasks tasks)
{
    const AxisNorm *norm = call->state;
    Strides dense = strides_dense(&norm->along);
    double *vector = tasks.scratch;
    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        int64_t start = strided_offset(&norm->across, &norm->strides, task);
        strided_copy(&norm->along, sizeof *vector, vector, &dense, input_reals(call, 0) + start,
                     &norm->strides);
        norm->normalize(vector, shape_count(&norm->along), norm);
        strided_copy(&norm->along, sizeof *vector, output_reals(call, 0) + start, &norm->strides,
                     vector, &dense);
    }
}

static Status prepare_axes(Call *call, const int64_t *axes, int64_t count)
{
    const Shape *shape = &call->in[0]->shape;
    AxisNorm *norm = call->state;
    norm->strides = strides_dense(shape);
    norm->across = norm->along = *shape;
    for (int axis = 0; axis < shape->rank; axis++)
        norm->along.dims[axis] = 1;
    for (int64_t i = 0; i < count; i++) {
        int axis;
        TRY(resolve_axis(axes[i], shape->rank, &axis));
        norm->along.dims[axis] = shape->dims[axis];
        norm->across.dims[axis] = 1;
    }

    set_output(call, 0, call->in[0]->type, shape);
    call->task_count = shape_count(&norm->across);
    call->task_cost = 2 * CYCLES_LOCATE + 3 * CYCLES_CHAINED * shape_count(&norm->along);
    call->task_scratch_bytes = shape_count(&norm->along) * (int64_t)sizeof(double);
    return STATUS_OK;
}

static Status prepare_lp(Call *call)
{
    int64_t p = attribute_int(call, "p", 2), axis = attribute_int(call, "axis", -1);
    REQUIRE(p == 1 || p == 2, "p is %" PRId64 ", and must be 1 or 2", p);
    ((AxisNorm *)call->state)->normalize = p == 1 ? normalize_l1 : normalize_l2;
    return prepare_axes(call, &axis, 1);
}

static Status prepare_mean_variance(Call *call)
{
    static const int64_t all_but_the_channels[] = {0, 2, 3};
    const float usual_epsilon = 1e-9F; /* the only one until opset 29 */
    bool early = call->opset < 9;
    AxisNorm *norm = call->state;
    norm->normalize = normalize_mean_variance;
    norm->epsilon =
        call->opset >= 29 ? attribute_float(call, "epsilon", usual_epsilon) : usual_epsilon;
    norm->keeps_variance = early && !attribute_int(call, "normalize_variance", 1);

    IntList axes = attribute_ints(call, "axes");
    if (axes.count > 0)
        return prepare_axes(call, axes.values, axes.count);
    if (!axes.present && !(early && attribute_int(call, "across_channels", 0)))
        return prepare_axes(call, all_but_the_channels, 3);

    int64_t all[MAX_RANK];
    for (int axis = 0; axis < MAX_RANK; axis++)
        all[axis] = axis;
    return prepare_axes(call, all, call->in[0]->shape.rank);
}

#define AXIS_OPERATOR(op_name, opset, prepare_function)                                  \
    {                                                                                    \
        .name = (op_name), .since = (opset), .inputs = {1, 1}, .outputs = {1, 1},        \
        .types = TYPES_FLOAT, .elements = ELEMENTS_REAL, .state_size = sizeof(AxisNorm), \
        .prepare = (prepare_function), .kernel = kernel                                  \
    }

static const Operator operators[] = {
    AXIS_OPERATOR("LpNormalization", 1, prepare_lp),
    AXIS_OPERATOR("MeanVarianceNormalization", 1, prepare_mean_variance),
};
OPERATOR_FILE(axis_norm, operators);
