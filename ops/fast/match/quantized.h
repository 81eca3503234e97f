/* Quantised values in a fast plan.
 *
 * An 8-bit activation is stored in the type that the CPU multiplies best: int16 for pairs, or the
 * byte type of its dot product. An int8 value held as uint8 is raised by 128, and the reverse is
 * lowered by 128, which moves only its zero point. One that only a depthwise convolution reads is
 * held as float32. */
#ifndef KARAT_OPS_FAST_MATCH_QUANTIZED_H
#define KARAT_OPS_FAST_MATCH_QUANTIZED_H

#include "ops/fast/lowering.h"
#include "ops/quant/wrapped.h"

/* The values that hold a tensor and its parameters, each NO_VALUE if there is none. */
typedef struct {
    int values, scale, zero_point;
    int axis; /* along which the parameters vary, if they do */
} Quantized;

static inline Quantized unquantized(int value)
{
    return (Quantized){value, NO_VALUE, NO_VALUE, 0};
}

static inline int storage_offset(Type type, Type stored)
{
    return !is_byte(type) || !is_byte(stored) || type == stored ? 0
           : type == TYPE_INT8                                  ? 128
                                                                : -128;
}

/* What stands for the lowest value of an 8-bit type. */
static inline int lowest_as_stored(Type type, Type stored)
{
    return (int)type_lowest(type) + storage_offset(type, stored);
}

/* Whether the kernels multiply an 8-bit value with this zero point as bytes, and not as pairs. */
bool multiplies_bytes(const Plan *plan, int value, int zero_point);

/* The type in which a step should store the 8-bit `value`. */
Type storage_type(const Plan *plan, int value);

/* Whether `call` is a DequantizeLinear per tensor or per axis; if so, what it reads. */
bool is_dequantize(const Call *call, Quantized *source);

/* Whether it is one from 8 bits to float32, with constant parameters: see below. */
bool is_plain_dequantize(const Plan *plan, const Call *call, Quantized *source);

/* An operand of a QLinear operator, and its output. */
Quantized wrapped_operand(const Call *call, int index);
Quantized wrapped_output(const Call *call);

/* Whether there is one constant scale, which is an ordinary positive number, and zero point. */
bool constant_parameters(const Plan *plan, const Quantized *q, double *scale, double *zero_point);

/* Whether both have such parameters, and the same. */
bool same_parameters(const Plan *plan, const Quantized *a, const Quantized *b);

/* Whether `call` is a QuantizeLinear to 8 bits with such parameters; if so, what it writes. */
bool is_quantize(const Plan *plan, const Call *call, Quantized *target);

/* How to round to `target`, which has constant parameters, when it is stored as `stored`. */
Quantizer quantizer_for(const Plan *plan, const Quantized *target, Type stored);

#endif
