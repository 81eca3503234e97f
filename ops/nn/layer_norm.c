/* LayerNormalization: brings each row to mean 0 and variance 1, then scales and shifts it.
 * A row is every axis from `axis` on; in a transformer, the features of one token.
 *
 *     LayerNormalization   y = (x - mean(x)) / sqrt(variance(x) + epsilon) * scale + bias
 *     RMSNormalization     y =  x            / sqrt(mean(x^2)   + epsilon) * scale
 *
 * Unlike BatchNormalization it measures its own input at every run, so it cannot be folded away. */
#include "ops/nn/layer_norm.h"

#include <math.h>

#include "core/operator.h"
#include "ops/nn/cost.h"
#include "ops/nn/moments.h"

enum { SCALE = 1, BIAS };             /* inputs */
enum { MEAN = 1, INVERSE_DEVIATION }; /* outputs */

static Moments moments_about_zero(const double *x, int64_t length)
{
    double squares = 0;
    for (int64_t i = 0; i < length; i++)
        squares += x[i] * x[i];
    return (Moments){.mean = 0, .variance = squares / (double)length};
}

RowStatistics standardize_row(const double *x, double *y, int64_t length, double epsilon,
                              bool centred)
{
    Moments moments = centred ? moments_of(x, length) : moments_about_zero(x, length);
    double inverse_deviation = 1 / sqrt(moments.variance + epsilon);
    for (int64_t i = 0; i < length; i++)
        y[i] = (x[i] - moments.mean) * inverse_deviation;
    return (RowStatistics){moments.mean, inverse_deviation};
}

/* Which element of the scale or the bias belongs to an element of the input. */
static inline int64_t parameter_index(const Call *call, const Strides *strides, int64_t row,
                                      int64_t column)
{
    const LayerNorm *norm = call->state;
    if (norm->per_column)
        return column;
    return strided_offset(&call->in[0]->shape, strides, row * norm->length + column);
}

/* A task is one row. */
static void kernel(const Call *call, Tasks tasks)
{
    const LayerNorm *norm = call->state;
    const double *scale = input_reals(call, SCALE), *bias = input_reals(call, BIAS);

    for (int64_t row = tasks.begin; row < tasks.end; row++) {
        const double *x = input_reals(call, 0) + row * norm->length;
        double *y = output_reals(call, 0) + row * norm->length;
        RowStatistics statistics =
            standardize_row(x, y, norm->length, norm->epsilon, norm->centred);

        for (int64_t i = 0; i < norm->length; i++) {
            y[i] *= scale[parameter_index(call, &norm->scale_strides, row, i)];
            if (bias)
                y[i] += bias[parameter_index(call, &norm->bias_strides, row, i)];
        }
        if (has_output(call, MEAN))
            output_reals(call, MEAN)[row] = statistics.mean;
        if (has_output(call, INVERSE_DEVIATION))
            output_reals(call, INVERSE_DEVIATION)[row] = statistics.inverse_deviation;
    }
}

static Status prepare_parameter(Call *call, int index, int axis, const char *role, Strides *strides)
{
    const Tensor *parameter = optional_input(call, index);
    if (!parameter)
        return STATUS_OK;
    const Shape *from = &parameter->shape, *to = &call->in[0]->shape;
    TRY(expect_type(parameter, TYPES_FLOAT, role));
    REQUIRE(shape_broadcasts_to(from, to),
            "%s has shape %s, which does not broadcast to the input's %s", role,
            shape_text(from).text, shape_text(to).text);
    Strides dense = strides_dense(from);
    *strides = strides_broadcast(from, &dense, to);

    LayerNorm *norm = call->state;
    int row_begins = (int)max_int(from->rank - (to->rank - axis), 0);
    if (shape_product(from, 0, row_begins) != 1 || shape_count(from) != norm->length)
        norm->per_column = false;
    return STATUS_OK;
}

/* Mean and InvStdDev have the input's shape with each row shrunk to one element. */
static Status prepare_statistics(Call *call, int axis)
{
    Shape shape = call->in[0]->shape;
    for (int i = axis; i < shape.rank; i++)
        shape.dims[i] = 1;
    int64_t type = attribute_int(call, "stash_type", TYPE_FLOAT32);
    REQUIRE(type_in(type, TYPES_FLOAT), "stash_type must name a floating-point type");
    for (int output = MEAN; output <= INVERSE_DEVIATION; output++)
        if (has_output(call, output))
            set_output(call, output, (Type)type, &shape);
    return STATUS_OK;
}

static Status prepare(Call *call, bool centred)
{
    const Shape *shape = &call->in[0]->shape;
    int axis;
    TRY(resolve_axis(attribute_int(call, "axis", -1), shape->rank, &axis));

    LayerNorm *norm = call->state;
    *norm = (LayerNorm){.rows = shape_product(shape, 0, axis),
                        .length = shape_product(shape, axis, shape->rank),
                        .epsilon = attribute_float(call, "epsilon", 1e-5F),
                        .centred = centred,
                        .per_column = true};
    TRY(prepare_parameter(call, SCALE, axis, "the scale", &norm->scale_strides));
    TRY(prepare_parameter(call, BIAS, axis, "the bias", &norm->bias_strides));

    /* RMSNormalization gives the type of its scale. */
    set_output(call, 0, call->in[centred ? 0 : SCALE]->type, shape);
    call->task_count = norm->rows;
    call->task_cost = 3 * CYCLES_CHAINED * norm->length;
    return prepare_statistics(call, axis);
}

static Status prepare_layer_norm(Call *call)
{
    return prepare(call, true);
}

static Status prepare_rms_norm(Call *call)
{
    return prepare(call, false);
}

static const Operator operators[] = {
    /* Standard from opset 17. ONNX Runtime's optimiser writes it into older files too. */
    {.name = "LayerNormalization",
     .since = 1,
     .inputs = {2, 3},
     .outputs = {1, 3},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .state_size = sizeof(LayerNorm),
     .prepare = prepare_layer_norm,
     .kernel = kernel},
    {.name = "RMSNormalization",
     .since = 23,
     .inputs = {2, 2},
     .outputs = {1, 1},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .state_size = sizeof(LayerNorm),
     .prepare = prepare_rms_norm,
     .kernel = kernel},
    /* ONNX Runtime's name for it, which its optimiser writes without a domain. */
    {.name = "SimplifiedLayerNormalization",
     .since = 1,
     .inputs = {2, 2},
     .outputs = {1, 1},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .state_size = sizeof(LayerNorm),
     .prepare = prepare_rms_norm,
     .kernel = kernel},
};
OPERATOR_FILE(layer_norm, operators);
