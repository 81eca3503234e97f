/* QuantizeLinear and DequantizeLinear: real numbers stored as small integers.
 *
 *     QuantizeLinear     q = saturate(round(x / scale) + zero_point)
 *     DequantizeLinear   x = (q - zero_point) * scale
 *
 * The scale is the distance between neighbouring values, and the zero point is the integer that
 * stands for 0. With scale 0.5 and zero point 10, in uint8:
 *
 *     x             -9    0    1.2   1.25   1.75   200
 *     x / scale    -18    0    2.4   2.5    3.5    400
 *     q              0   10   12    12     14      255     ties go to the even number
 *     x again       -5    0    1     1      2      122.5
 *
 * A "QDQ" model is a float model with such a pair wherever a value may be stored in integers. Run
 * node by node, as here, the pair just adds the rounding error. An engine that sees
 * DequantizeLinear in front of a Conv can multiply the integers instead: see qlinear_conv.c.
 *
 * The stored type may also be a small float, which is then rounded to its own nearest value. */
#include "ops/quant/quantize.h"

#include <inttypes.h>

#include "ops/math/arguments.h"
#include "ops/nn/cost.h"

/* `count` values that share a scale and a zero point, to integers from `lowest` to `highest`.
 *
 * One bit of the quotient can decide which integer is nearest. So the division is done in float32,
 * as the specification has it, and not in float64 like other arithmetic. */
static void quantize(const double *x, double *q, int64_t count, float scale, double zero_point,
                     double lowest, double highest)
{
    for (int64_t i = 0; i < count; i++) {
        double nearest = rintf((float)x[i] / scale) + zero_point;
        q[i] = nearest < lowest ? lowest : nearest > highest ? highest : nearest;
    }
}

static void dequantize(const double *q, double *x, int64_t count, double scale, double zero_point)
{
    for (int64_t i = 0; i < count; i++)
        x[i] = (q[i] - zero_point) * scale;
}

/* As quantize, for a division in any type, and for small floats too. */
static void quantize_any(const double *x, double *q, int64_t count, Type division, double scale,
                         double zero_point, StoredRange range)
{
    scale = round_to_type(division, scale);
    for (int64_t i = 0; i < count; i++) {
        double steps = round_to_type(division, round_to_type(division, x[i]) / scale);
        q[i] = quantize_steps(steps, zero_point, range);
    }
}

/* ---- The kernels, which cut a tensor into runs that share a scale. A task is one element. */

/* How many elements from `i` on, and before `end`, share the scale of element `i`. */
static int64_t run_length(const Quantization *q, int64_t i, int64_t end)
{
    if (q->granularity == PER_TENSOR)
        return end - i;
    if (q->granularity == PER_AXIS)
        return q->inner == 1 ? 1 : min_int(end - i, q->inner - i % q->inner);
    if (q->inner > 1)
        return 1; /* the neighbours are in other blocks */
    int64_t place = i % q->length;
    return min_int(end - i, min_int(q->length - place, q->block_size - place % q->block_size));
}

static void quantize_kernel(const Call *call, Tasks tasks)
{
    const Quantization *q = call->state;
    const double *x = input_reals(call, 0), *scales = input_reals(call, 1);
    const double *zero_points = input_reals(call, 2);
    double *y = output_reals(call, 0);
    StoredRange range = stored_range(call->out[0].type, q->saturate);

    for (int64_t i = tasks.begin, count; i < tasks.end; i += count) {
        int64_t p = parameter_index(q, i);
        double zero_point = zero_points ? zero_points[p] : 0;
        count = run_length(q, i, tasks.end);
        if (q->division_type == TYPE_FLOAT32 && range.integers)
            quantize(x + i, y + i, count, (float)scales[p], zero_point, range.lowest,
                     range.highest);
        else
            quantize_any(x + i, y + i, count, q->division_type, scales[p], zero_point, range);
    }
}

static void dequantize_kernel(const Call *call, Tasks tasks)
{
    const double *x = input_reals(call, 0), *scales = input_reals(call, 1);
    const double *zero_points = input_reals(call, 2);
    double *y = output_reals(call, 0);

    for (int64_t i = tasks.begin, count; i < tasks.end; i += count) {
        int64_t p = parameter_index(call->state, i);
        count = run_length(call->state, i, tasks.end);
        dequantize(x + i, y + i, count, scales[p], zero_points ? zero_points[p] : 0);
    }
}

/* ---- Checks and shapes */

#define TYPES_SCALE (TYPES_FLOAT | TYPE_BIT(TYPE_FLOAT8E8M0))

StoredRange stored_range(Type type, bool saturate)
{
    if (type_is_float(type) && !saturate)
        return (StoredRange){-INFINITY, INFINITY, false};
    return (StoredRange){type_lowest(type), type_highest(type), !type_is_float(type)};
}

Quantization quantization_along(const Shape *shape, int axis, int64_t block_size)
{
    return (Quantization){.granularity = block_size > 0 ? PER_BLOCK : PER_AXIS,
                          .axis = axis,
                          .length = shape->dims[axis],
                          .inner = shape_product(shape, axis + 1, shape->rank),
                          .block_size = block_size};
}

/* The shape of the scale tells the granularity. */
static Status prepare_granularity(Call *call)
{
    const Tensor *x = call->in[0], *scale = call->in[1], *zero_point = optional_input(call, 2);
    Quantization *q = call->state;
    call->task_cost = CYCLES_DIVIDE;
    if (tensor_count(scale) == 1) {
        q->granularity = PER_TENSOR;
        return zero_point ? expect_count(zero_point, 1, "the zero point") : STATUS_OK;
    }

    /* Quantisers leave the default axis on a bias, which has only one. */
    int axis;
    TRY(resolve_axis(x->shape.rank == 1 ? 0 : attribute_int(call, "axis", 1), x->shape.rank,
                     &axis));
    int64_t block_size = attribute_int(call, "block_size", 0);
    REQUIRE(block_size >= 0 && block_size <= MAX_ELEMENTS, "block_size %" PRId64 " is out of range",
            block_size);
    *q = quantization_along(&x->shape, axis, block_size);

    Shape expected = {1, {q->length}};
    if (q->granularity == PER_BLOCK) {
        expected = x->shape;
        expected.dims[q->axis] = divide_up(q->length, q->block_size);
    }
    TRY(expect_shape(scale, &expected, "the scale"));
    return zero_point ? expect_shape(zero_point, &expected, "the zero point") : STATUS_OK;
}

/* Here a type attribute of 0 also means "not given". */
static Status optional_type(Call *call, const char *name, Type fallback, TypeSet allowed,
                            Type *type)
{
    *type = fallback;
    return attribute_int(call, name, 0) == 0 ? STATUS_OK
                                             : attribute_type(call, name, fallback, allowed, type);
}

static Status prepare_quantize(Call *call)
{
    const Tensor *scale = call->in[1], *zero_point = optional_input(call, 2);
    TRY(expect_type(scale, TYPES_SCALE | TYPE_BIT(TYPE_INT32), "the scale"));
    TRY(prepare_granularity(call));

    Quantization *q = call->state;
    Type natural = type_in(scale->type, TYPES_FLOAT) ? scale->type : TYPE_FLOAT64;
    TRY(optional_type(call, "precision", natural, TYPES_FLOAT, &q->division_type));
    q->saturate = attribute_int(call, "saturate", 1) != 0;

    Type type;
    TRY(optional_type(call, "output_dtype", zero_point ? zero_point->type : TYPE_UINT8,
                      TYPES_STORED, &type));
    if (zero_point)
        TRY(expect_type(zero_point, TYPES_STORED & TYPE_BIT(type), "the zero point"));
    set_output(call, 0, type, &call->in[0]->shape);
    return STATUS_OK;
}

static Status prepare_dequantize(Call *call)
{
    const Tensor *x = call->in[0], *scale = call->in[1], *zero_point = optional_input(call, 2);
    TRY(expect_type(scale, TYPES_SCALE, "the scale"));
    if (zero_point)
        TRY(expect_same_type(zero_point, x, "the zero point"));
    TRY(prepare_granularity(call));

    Type type, natural = type_in(scale->type, TYPES_FLOAT) ? scale->type : TYPE_FLOAT32;
    TRY(optional_type(call, "output_dtype", natural, TYPES_FLOAT, &type));
    set_output(call, 0, type, &x->shape);
    return STATUS_OK;
}

#define LINEAR(op_name, op_domain, first_opset, input_types, direction)                           \
    {                                                                                             \
        .name = (op_name), .domain = (op_domain), .since = (first_opset), .inputs = {2, 3},       \
        .outputs = {1, 1}, .types = (input_types), .elements = ELEMENTS_REAL,                     \
        .flags = OP_SETTINGS, .state_size = sizeof(Quantization), .prepare = prepare_##direction, \
        .kernel = direction##_kernel                                                              \
    }

/* ONNX Runtime's own pair had 16-bit and 4-bit integers before the standard did. */
static const Operator operators[] = {
    LINEAR("QuantizeLinear", NULL, 10, TYPES_FLOAT | TYPE_BIT(TYPE_INT32), quantize),
    LINEAR("DequantizeLinear", NULL, 10, TYPES_STORED, dequantize),
    LINEAR("QuantizeLinear", "com.microsoft", 1, TYPES_FLOAT, quantize),
    LINEAR("DequantizeLinear", "com.microsoft", 1, TYPES_STORED, dequantize),
};
OPERATOR_FILE(quantize, operators);
