/* The arithmetic of linear quantisation, and the state of QuantizeLinear and DequantizeLinear. */
#ifndef KARAT_OPS_QUANT_QUANTIZE_H
#define KARAT_OPS_QUANT_QUANTIZE_H

#include <math.h>

#include "core/operator.h"

#define TYPES_BYTE (TYPE_BIT(TYPE_INT8) | TYPE_BIT(TYPE_UINT8))

/* Which elements share a scale and a zero point. */
typedef enum {
    PER_TENSOR, /* all of them */
    PER_AXIS,   /* those at one position along `axis`: usually an output channel of the weights */
    PER_BLOCK   /* `block_size` neighbours along `axis` */
} Granularity;

typedef struct {
    Granularity granularity;

    /* Unless PER_TENSOR: the tensor seen as (outer, length, inner), with `axis` in the middle. */
    int axis;
    int64_t length, inner;
    int64_t block_size;

    /* For QuantizeLinear. */
    Type division_type;
    bool saturate; /* integers always do; a float8 may overflow to infinity or NaN instead */
} Quantization;

/* Lets a NaN through. */
static inline double saturate_to(Type type, double x)
{
    double lowest = type_lowest(type), highest = type_highest(type);
    return x < lowest ? lowest : x > highest ? highest : x;
}

/* The integer of `type` for a value that is `steps` scales away from 0. The order matters: rounding
 * half to even after adding an odd zero point would send ties the other way. */
static inline double quantize_steps(double steps, double zero_point, Type type)
{
    return saturate_to(type, rint(steps) + zero_point);
}

static inline double dequantize(double q, double scale, double zero_point)
{
    return (q - zero_point) * scale;
}

#endif
