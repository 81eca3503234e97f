/* A code is a sign, an exponent e and a mantissa m of M bits. It stands for
 *
 *     (1 + m / 2^M) * 2^(e - bias)     or, when e is 0,     (m / 2^M) * 2^(1 - bias)
 *
 * The formats differ in their sizes and in the codes that they set aside for NaN and infinity.
 * float8e8m0 is the odd one: an exponent alone, with no sign and no zero. */
#include "core/minifloat.h"

#include <math.h>
#include <string.h>

typedef struct {
    int mantissa_bits, bias;
    uint32_t sign;     /* the sign bit */
    uint32_t largest;  /* the code of the largest finite value */
    uint32_t overflow; /* what anything larger becomes */
    uint32_t nan;      /* equal to `sign` where NaN takes the place of minus zero */
} Format;

static const Format formats[TYPE_COUNT] = {
    /* clang-format off */
    /*                   mantissa  bias  sign    largest overflow nan */
    [TYPE_FLOAT16] =        {10,   15,   0x8000, 0x7bff, 0x7c00,  0x7e00},
    [TYPE_BFLOAT16] =       {7,    127,  0x8000, 0x7f7f, 0x7f80,  0x7fc0},
    [TYPE_FLOAT8E4M3FN] =   {3,    7,    0x80,   0x7e,   0x7f,    0x7f},
    [TYPE_FLOAT8E4M3FNUZ] = {3,    8,    0x80,   0x7f,   0x80,    0x80},
    [TYPE_FLOAT8E5M2] =     {2,    15,   0x80,   0x7b,   0x7c,    0x7e},
    [TYPE_FLOAT8E5M2FNUZ] = {2,    16,   0x80,   0x7f,   0x80,    0x80},
    /* These saturate, and have no NaN. */
    [TYPE_FLOAT6E2M3] =     {3,    1,    0x20,   0x1f,   0x1f,    0x0},
    [TYPE_FLOAT6E3M2] =     {2,    3,    0x20,   0x1f,   0x1f,    0x0},
    [TYPE_FLOAT4E2M1] =     {1,    1,    0x8,    0x7,    0x7,     0x0},
    /* clang-format on */
};

enum { DOUBLE_BIAS = 1023, DOUBLE_MANTISSA_BITS = 52, E8M0_BIAS = 127, E8M0_NAN = 0xff };

static double power_of_two(int exponent)
{
    uint64_t bits = (uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_MANTISSA_BITS;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* floor(log2(x)), for x >= 0; very negative for zero, very large for infinity. */
static int exponent_of(double x)
{
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return (int)(bits >> DOUBLE_MANTISSA_BITS) - DOUBLE_BIAS;
}

double minifloat_decode(Type type, uint32_t code)
{
    if (type == TYPE_FLOAT8E8M0)
        return code == E8M0_NAN ? NAN : power_of_two((int)code - E8M0_BIAS);

    const Format *format = &formats[type];
    uint32_t magnitude = code & (format->sign - 1), one = 1U << format->mantissa_bits;
    double sign = code & format->sign ? -1 : 1;
    if (code == format->sign && format->nan == format->sign)
        return NAN;
    if (magnitude > format->largest)
        return magnitude == format->overflow && magnitude != format->nan ? sign * INFINITY : NAN;

    int exponent = (int)(magnitude >> format->mantissa_bits);
    uint32_t steps = exponent == 0 ? magnitude : one + magnitude % one;
    return sign * steps *
           power_of_two((exponent == 0 ? 1 : exponent) - format->bias - format->mantissa_bits);
}

static uint32_t encode_e8m0(double x)
{
    int exponent = exponent_of(fabs(x));
    if (exponent < -E8M0_BIAS)
        return 0;
    if (exponent > E8M0_BIAS)
        return E8M0_NAN;
    return (uint32_t)(exponent + E8M0_BIAS) + (fabs(x) >= 1.5 * power_of_two(exponent));
}

uint32_t minifloat_encode(Type type, double x)
{
    if (type == TYPE_FLOAT8E8M0)
        return encode_e8m0(x);
    const Format *format = &formats[type];
    if (isnan(x))
        return format->nan;

    /* Subnormals share the spacing of the smallest exponent. Counting in steps of that spacing,
     * a mantissa that rounds up to the next power of two carries into the exponent by itself. */
    const int smallest = 1 - format->bias, beyond_any_format = 256;
    int exponent = exponent_of(fabs(x));
    exponent = exponent < smallest ? smallest : exponent;
    uint32_t code = format->overflow;
    if (exponent < beyond_any_format) {
        uint32_t steps = (uint32_t)rint(fabs(x) * power_of_two(format->mantissa_bits - exponent));
        code = ((uint32_t)(exponent - smallest) << format->mantissa_bits) + steps;
        code = code > format->largest ? format->overflow : code;
    }
    bool has_minus_zero = format->nan != format->sign;
    return signbit(x) && (code != 0 || has_minus_zero) ? code | format->sign : code;
}
