/* Integer arithmetic with a defined result for every operand. It wraps at 64 bits, and an output
 * keeps the low bits, so a narrower type wraps at its own width. */
#ifndef KARAT_OPS_MATH_INTEGERS_H
#define KARAT_OPS_MATH_INTEGERS_H

#include "core/types.h"

static inline int64_t wrapping_add(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t wrapping_subtract(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

static inline int64_t wrapping_multiply(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

static inline int64_t wrapping_abs(int64_t a)
{
    return a < 0 ? wrapping_subtract(0, a) : a;
}

/* A kernel holds a uint64 by its bits. Elements of `type` are in the order of `x ^ order_flip`. */
static inline int64_t order_flip(Type type)
{
    return type == TYPE_UINT64 ? INT64_MIN : 0;
}

#endif
