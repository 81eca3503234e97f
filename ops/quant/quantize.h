/* The arithmetic of linear quantisation, and the state of QuantizeLinear and DequantizeLinear. */
#ifndef KARAT_OPS_QUANT_QUANTIZE_H
#define KARAT_OPS_QUANT_QUANTIZE_H

#include <math.h>

#include "core/operator.h"

/* The types that hold quantised values. */
#define TYPES_STORED                       \
    ((TYPES_INTEGER | TYPES_SMALL_FLOAT) & \
     ~(TYPE_BIT(TYPE_INT64) | TYPE_BIT(TYPE_UINT64) | TYPE_BIT(TYPE_FLOAT8E8M0)))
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

/* PER_BLOCK, or with a `block_size` of 0, PER_AXIS. */
Quantization quantization_along(const Shape *shape, int axis, int64_t block_size);

/* The position of the scale and the zero point of element `i`. */
static inline int64_t parameter_index(const Quantization *q, int64_t i)
{
    if (q->granularity == PER_TENSOR)
        return 0;
    int64_t along_axis = i / q->inner % q->length;
    if (q->granularity == PER_AXIS)
        return along_axis;

    /* The scales have the shape (outer, blocks, inner). */
    int64_t outer = i / q->inner / q->length, blocks = divide_up(q->length, q->block_size);
    return (outer * blocks + along_axis / q->block_size) * q->inner + i % q->inner;
}

/* The values that a quantised tensor can hold. */
typedef struct {
    double lowest, highest;
    bool integers; /* a small float is rounded later, like any output */
} StoredRange;

StoredRange stored_range(Type type, bool saturate);

/* What is stored for a value that is `steps` scales away from 0. The order matters: rounding half
 * to even after adding an odd zero point would send ties the other way. */
static inline double quantize_steps(double steps, double zero_point, StoredRange range)
{
    double q = (range.integers ? rint(steps) : steps) + zero_point;
    return q < range.lowest ? range.lowest : q > range.highest ? range.highest : q;
}

/* What DynamicQuantizeLinear chooses for `count` values, and what it then stores for one. */
typedef struct {
    float scale, zero_point;
} DynamicRange;

DynamicRange dynamic_range(const double *x, int64_t count);

static inline double dynamic_quantize(DynamicRange range, double x)
{
    return quantize_steps((float)x / range.scale, range.zero_point,
                          (StoredRange){0, UINT8_MAX, true});
}

#endif
