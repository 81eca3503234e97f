/* Conversion between element types. Every type is read into, and written from, one of two wide
 * forms: double for floats, int64_t for integers and bool. Other pairs pass through those. */
#include <math.h>
#include <string.h>

#include "core/minifloat.h"
#include "core/types.h"

/* Weights in a mapped file may lie at any address. */
#define DECLARE_UNALIGNED(type, name) typedef type name __attribute__((aligned(1), may_alias))
DECLARE_UNALIGNED(double, AnyDouble);
DECLARE_UNALIGNED(float, AnyFloat);
DECLARE_UNALIGNED(int64_t, AnyInt64);
DECLARE_UNALIGNED(int32_t, AnyInt32);
DECLARE_UNALIGNED(uint32_t, AnyUint32);
DECLARE_UNALIGNED(int16_t, AnyInt16);
DECLARE_UNALIGNED(uint16_t, AnyUint16);

enum {
    BLOCK = 256
}; /* elements that pass through the stack at a time: 4 KiB, in the first cache */

#define EACH(statement)                 \
    for (int64_t i = 0; i < count; i++) \
    statement

static void read_reals(AnyDouble *wide, Type type, const void *source, int64_t count)
{
    if (type == TYPE_FLOAT32)
        EACH(wide[i] = ((const AnyFloat *)source)[i]);
    else if (type == TYPE_FLOAT64)
        memcpy(wide, source, (size_t)count * sizeof(double));
    else if (type_size(type) == 2)
        EACH(wide[i] = minifloat_decode(type, ((const AnyUint16 *)source)[i]));
    else
        EACH(wide[i] = minifloat_decode(type, ((const uint8_t *)source)[i]));
}

static float one_nan_float(float x)
{
    return x == x ? x : NAN;
}

static void write_reals(Type type, void *destination, const AnyDouble *wide, int64_t count)
{
    if (type == TYPE_FLOAT32)
        EACH(((AnyFloat *)destination)[i] = one_nan_float((float)wide[i]));
    else if (type == TYPE_FLOAT64)
        EACH(((AnyDouble *)destination)[i] = wide[i] == wide[i] ? wide[i] : (double)NAN);
    else if (type_size(type) == 2)
        EACH(((AnyUint16 *)destination)[i] = (uint16_t)minifloat_encode(type, wide[i]));
    else
        EACH(((uint8_t *)destination)[i] = (uint8_t)minifloat_encode(type, wide[i]));
}

static void read_integers(int64_t *wide, Type type, const void *source, int64_t count)
{
    bool is_signed = type_in(type, TYPES_SIGNED);
    if (type == TYPE_BOOL)
        EACH(wide[i] = ((const uint8_t *)source)[i] != 0);
    else if (type_size(type) == 1 && is_signed)
        EACH(wide[i] = (int64_t)((const int8_t *)source)[i]);
    else if (type_size(type) == 1)
        EACH(wide[i] = ((const uint8_t *)source)[i]);
    else if (type_size(type) == 2)
        EACH(wide[i] = is_signed ? ((const AnyInt16 *)source)[i] : ((const AnyUint16 *)source)[i]);
    else if (type == TYPE_INT32)
        EACH(wide[i] = ((const AnyInt32 *)source)[i]);
    else if (type == TYPE_UINT32)
        EACH(wide[i] = ((const AnyUint32 *)source)[i]);
    else
        memcpy(wide, source, (size_t)count * sizeof(int64_t));
}

static void write_integers(Type type, void *destination, const int64_t *wide, int64_t count)
{
    if (type == TYPE_BOOL) {
        EACH(((uint8_t *)destination)[i] = wide[i] != 0);
    } else if (type_size(type) == 1) {
        /* Keep the low bits, and extend the sign of a type under a byte. */
        int mask = (1 << type_bits(type)) - 1;
        int sign = type_in(type, TYPES_SIGNED) ? 1 << (type_bits(type) - 1) : 0;
        EACH(((uint8_t *)destination)[i] = (uint8_t)(((wide[i] & mask) ^ sign) - sign));
    } else if (type_size(type) == 2) {
        EACH(((AnyUint16 *)destination)[i] = (uint16_t)wide[i]);
    } else if (type_size(type) == 4) {
        EACH(((AnyUint32 *)destination)[i] = (uint32_t)wide[i]);
    } else {
        memcpy(destination, wide, (size_t)count * sizeof(int64_t));
    }
}

static void reals_to_integers(Type to, int64_t *integers, const double *reals, int64_t count)
{
    double lowest = type_lowest(to), highest = type_highest(to);
    /* As doubles, the two 64-bit maxima have rounded up, out of their types. */
    int64_t greatest = to == TYPE_UINT64 ? -1 : to == TYPE_INT64 ? INT64_MAX : (int64_t)highest;
    for (int64_t i = 0; i < count; i++) {
        double x = reals[i];
        if (to == TYPE_BOOL)
            integers[i] = x != 0;
        else if (isnan(x))
            integers[i] = 0;
        else if (x >= highest)
            integers[i] = greatest;
        else if (x <= lowest)
            integers[i] = (int64_t)lowest;
        else
            integers[i] = to == TYPE_UINT64 ? (int64_t)(uint64_t)x : (int64_t)x;
    }
}

static double integer_to_real(Type to, Type from, int64_t x)
{
    bool negative = x < 0 && from != TYPE_UINT64;
    uint64_t magnitude = negative ? -(uint64_t)x : (uint64_t)x;

    /* Rounding to double and then to a narrower type could round twice. Folding the bits that a
     * double has no room for into one that it keeps leaves a single rounding. */
    const uint64_t kept_bit = 1 << 11;
    if (to != TYPE_FLOAT64 && magnitude >> 53 && magnitude % kept_bit)
        magnitude = (magnitude - magnitude % kept_bit) | kept_bit;
    return negative ? -(double)magnitude : (double)magnitude;
}

static void convert_block(Type to, void *destination, Type from, const void *source, int64_t count)
{
    double reals[BLOCK];
    int64_t integers[BLOCK];
    if (type_is_float(from))
        read_reals(reals, from, source, count);
    else
        read_integers(integers, from, source, count);

    if (type_is_float(from) && !type_is_float(to))
        reals_to_integers(to, integers, reals, count);
    if (!type_is_float(from) && type_is_float(to))
        for (int64_t i = 0; i < count; i++)
            reals[i] = integer_to_real(to, from, integers[i]);

    if (type_is_float(to))
        write_reals(to, destination, reals, count);
    else
        write_integers(to, destination, integers, count);
}

void convert_elements(Type to, void *destination, Type from, const void *source, int64_t count)
{
    if (count <= 0)
        return;
    if (to == from) {
        memmove(destination, source, (size_t)count * type_size(to));
    } else if (from == TYPE_FLOAT64 && type_is_float(to)) {
        write_reals(to, destination, source, count);
    } else {
        size_t to_size = type_size(to), from_size = type_size(from);
        for (int64_t i = 0; i < count; i += BLOCK)
            convert_block(to, (char *)destination + i * to_size, from,
                          (const char *)source + i * from_size,
                          count - i < BLOCK ? count - i : BLOCK);
    }
}

void round_elements(Type to, void *destination, const double *source, int64_t count)
{
    if (to == TYPE_FLOAT64)
        write_reals(to, destination, source, count);
    else
        convert_elements(to, destination, TYPE_FLOAT64, source, count);
}

double round_to_type(Type type, double x)
{
    if (type == TYPE_FLOAT32 || type == TYPE_FLOAT64)
        return type == TYPE_FLOAT32 ? (float)x : x;
    if (type_is_float(type))
        return minifloat_decode(type, minifloat_encode(type, x));
    int64_t stored;
    convert_elements(type, &stored, TYPE_FLOAT64, &x, 1);
    convert_elements(TYPE_FLOAT64, &x, type, &stored, 1);
    return x;
}
