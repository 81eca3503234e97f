#include "ops/fast/match/quantized.h"

#include <math.h>
#include <string.h>

/* In either domain: ONNX Runtime has twins of both operators. */
static bool has_name(const Call *call, const char *name)
{
    return call && strcmp(call->node->op->name, name) == 0;
}

static bool goes_to_depthwise(const Plan *plan, int value)
{
    Call *reader = plan_sole_reader(plan, value);
    if (has_name(reader, "DequantizeLinear"))
        reader = plan_sole_reader(plan, value = output_value(reader));
    if (!(call_is(reader, "Conv") || call_is(reader, "QLinearConv")) ||
        input_value(reader, 0) != value)
        return false;
    const Shape *weights = &reader->in[call_is(reader, "Conv") ? 1 : 3]->shape;
    return weights->dims[0] > 1 && weights->dims[0] == attribute_int(reader, "group", 1) &&
           weights->dims[1] == 1;
}

/* Values gather around their zero point, so with a low one most are small. */
bool multiplies_bytes(const Plan *plan, int value, int zero_point)
{
    const Kernels *kernels = plan_kernels(plan);
    const double highest_zero_point = 32;
    double zero = 0;
    return kernels->gemm[WORD_QUAD] &&
           (!kernels->quads_saturate ||
            ((zero_point == NO_VALUE || plan_scalar(plan, zero_point, &zero)) &&
             zero - type_lowest(plan_tensor(plan, value)->type) <= highest_zero_point));
}

/* The zero point with which the value is read, perhaps after a few nodes that only move it. */
static int zero_point_of(const Plan *plan, int value)
{
    enum { FARTHEST = 4, ZERO_POINT = 2 };
    for (int distance = 0;
         distance < FARTHEST && value != NO_VALUE && plan_reader_count(plan, value) > 0;
         distance++) {
        const Call *reader = plan_reader(plan, value, 0);
        const Tensor *third = optional_input(reader, ZERO_POINT);
        if (third && is_byte(third->type) && tensor_count(third) == 1)
            return input_value(reader, ZERO_POINT);
        value = is_byte(reader->out[0].type) ? output_value(reader) : NO_VALUE;
    }
    return NO_VALUE;
}

Type storage_type(const Plan *plan, int value)
{
    const Kernels *kernels = plan_kernels(plan);
    if (plan_reader_count(plan, value) == 0)
        return plan_tensor(plan, value)->type;
    if (goes_to_depthwise(plan, value))
        return TYPE_FLOAT32;
    return multiplies_bytes(plan, value, zero_point_of(plan, value)) ? kernels->quad_type
                                                                     : TYPE_INT16;
}

bool is_dequantize(const Call *call, Quantized *source)
{
    if (!has_name(call, "DequantizeLinear"))
        return false;
    const Quantization *q = call->state;
    *source =
        (Quantized){input_value(call, 0), input_value(call, 1), input_value(call, 2), q->axis};
    return q->granularity != PER_BLOCK;
}

bool is_plain_dequantize(const Plan *plan, const Call *call, Quantized *source)
{
    double scale, zero_point;
    return is_dequantize(call, source) && is_byte(call->in[0]->type) &&
           call->out[0].type == TYPE_FLOAT32 &&
           constant_parameters(plan, source, &scale, &zero_point);
}

Quantized wrapped_operand(const Call *call, int index)
{
    const Wrapped *wrapped = call->state;
    if (index >= wrapped->operand_count)
        return unquantized(NO_VALUE);
    const Operand *operand = &wrapped->operands[index];
    bool in_blocks =
        operand->scales.granularity == PER_BLOCK || operand->zero_points.granularity == PER_BLOCK;
    int axis =
        operand->scales.granularity == PER_AXIS ? operand->scales.axis : operand->zero_points.axis;
    return (Quantized){input_value(call, operand->values), input_value(call, operand->scale),
                       input_value(call, operand->zero_point), in_blocks ? -1 : axis};
}

Quantized wrapped_output(const Call *call)
{
    const Wrapped *wrapped = call->state;
    if (wrapped->scale == ABSENT)
        return unquantized(output_value(call));
    return (Quantized){output_value(call), input_value(call, wrapped->scale),
                       input_value(call, wrapped->zero_point), 0};
}

bool constant_parameters(const Plan *plan, const Quantized *q, double *scale, double *zero_point)
{
    *scale = 1;
    *zero_point = 0;
    return (q->scale == NO_VALUE || plan_scalar(plan, q->scale, scale)) && *scale > 0 &&
           isnormal((float)*scale) &&
           (q->zero_point == NO_VALUE || plan_scalar(plan, q->zero_point, zero_point));
}

bool same_parameters(const Plan *plan, const Quantized *a, const Quantized *b)
{
    double scales[2], zero_points[2];
    return constant_parameters(plan, a, &scales[0], &zero_points[0]) &&
           constant_parameters(plan, b, &scales[1], &zero_points[1]) && scales[0] == scales[1] &&
           zero_points[0] == zero_points[1];
}

bool is_quantize(const Plan *plan, const Call *call, Quantized *target)
{
    if (!has_name(call, "QuantizeLinear") || !is_byte(call->out[0].type) ||
        !is_single(call->in[0]->type))
        return false;
    *target = (Quantized){output_value(call), input_value(call, 1), input_value(call, 2), 0};
    double scale, zero_point;
    return ((const Quantization *)call->state)->division_type == TYPE_FLOAT32 &&
           constant_parameters(plan, target, &scale, &zero_point);
}

Quantizer quantizer_for(const Plan *plan, const Quantized *target, Type stored)
{
    Type type = plan_tensor(plan, target->values)->type;
    double scale, zero_point, offset = storage_offset(type, stored);
    constant_parameters(plan, target, &scale, &zero_point);
    return (Quantizer){(float)scale, (float)(zero_point + offset),
                       (float)(type_lowest(type) + offset), (float)(type_highest(type) + offset),
                       (float)offset};
}
