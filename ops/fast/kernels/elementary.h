/* The functions on vectors that only elementwise programs need. */
#ifndef KARAT_OPS_FAST_KERNELS_ELEMENTARY_H
#define KARAT_OPS_FAST_KERNELS_ELEMENTARY_H

#include <float.h>
#include <math.h>

#include "ops/fast/kernels/functions.h"

/* Subnormals are told by their bits, since arithmetic counts them as zero. */
enum { LEAST_NORMAL_BITS = 1 << 23 };

/* |x| = 2^n m, with m between the roots of 1/2 and 2. */
typedef struct {
    Vector m;
    Ints n;
} Decomposed;

INLINE Decomposed decompose(Vector x)
{
    const uint32_t root_of_half = 0x3F3504F3;
    Ints magnitude = (Ints)absolute(x), subnormal = magnitude < LEAST_NORMAL_BITS;
    Bits bits = (Bits)choose(subnormal, to_floats(magnitude), absolute(x)); /* 2^149 times it */
    Ints n = (Ints)(bits - root_of_half) >> 23;
    return (Decomposed){(Vector)(bits - ((Bits)n << 23)), n - (subnormal & 149)};
}

/* log m = 2 atanh((m - 1) / (m + 1)) */
INLINE Vector logarithm(Vector x)
{
    static const float c[] = {2, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9};
    Decomposed d = decompose(x);
    Vector s = (d.m - 1) / (d.m + 1);
    Vector y = multiply_add(to_floats(d.n), splat(0.693147181F), s * polynomial(s * s, c, 5));
    Vector special =
        choose((Ints)absolute(x) == 0, splat(-INFINITY), choose((Ints)x < 0, splat(NAN), x));
    return choose(((Ints)x > 0) & (x < INFINITY), y, special);
}

/* x = k pi / 2 + r, for an even k (the sine) or an odd one (the cosine), so the result is sin r
 * but for its sign. pi / 2 comes in parts short enough for their products with k to be exact. */
INLINE Vector sine_or_cosine(Vector x, bool cosine)
{
    static const float parts[] = {0x1.92p0F, 0x1.fb4p-12F, 0x1.444p-24F, 0x1.68c234p-39F};
    static const float series[] = {1,
                                   -1.0F / 6,
                                   1.0F / 120,
                                   -1.0F / 5040,
                                   1.0F / 362880,
                                   -1.0F / 39916800,
                                   1.0F / 6227020800.0F};
    const float longest_reach = 8000;
    Vector shifted =
        multiply_add(x, splat(0.318309886F), splat(cosine ? 0.5F : 0)) + ROUNDING_SHIFT;
    Vector k = 2 * (shifted - ROUNDING_SHIFT) - (cosine ? 1.0F : 0.0F), r = x;
    UNROLLED
    for (int i = 0; i < 4; i++)
        r = multiply_add(k, splat(-parts[i]), r);
    Vector y = (Vector)((Bits)(r * polynomial(r * r, series, 7)) ^ (Bits)shifted << 31);

    Ints far = absolute(x) > longest_reach;
    if (sum_of_lanes(to_floats(far)) != 0)
        for (int i = 0; i < LANES; i++)
            if (far[i])
                y[i] = cosine ? cosf(x[i]) : sinf(x[i]);
    return y;
}

/* atan x = pi / 4 + atan((x - 1) / (x + 1)) = pi / 2 - atan(1 / x). One of the three arguments is
 * under tan(pi / 8), where the series soon ends. */
INLINE Vector arc_tangent(Vector x)
{
    static const float series[] = {1,          -1.0F / 3, 1.0F / 5,   -1.0F / 7, 1.0F / 9,
                                   -1.0F / 11, 1.0F / 13, -1.0F / 15, 1.0F / 17};
    const float near = 0.414213562F, quarter = 0.785398163F;
    Vector a = absolute(x);
    Ints small = a<near, large = a> 1 / near;
    Vector t = choose(small, a, choose(large, splat(-1), a - 1)) /
               choose(small, splat(1), choose(large, a, a + 1));
    Vector base = choose(small, splat(0), choose(large, splat(2 * quarter), splat(quarter)));
    return with_sign_of(multiply_add(t, polynomial(t * t, series, 9), base), x);
}

/* |x|^y = 2^(y log2 |x|). The product magnifies the logarithm's error, so this works in float64, to
 * about 1e-10. A power that float32 can hold, such as 10^3, then comes out exactly. */
INLINE Vector power_of_magnitude(Vector x, Vector y)
{
    typedef double Wide __attribute__((vector_size(2 * sizeof(Vector))));
    typedef uint64_t WideBits __attribute__((vector_size(2 * sizeof(Vector))));
    const double rounding_shift = 0x1.8p52 + 1023; /* with the exponent's bias */

    /* As in `logarithm`. */
    Decomposed d = decompose(x);
    Wide m = __builtin_convertvector(d.m, Wide);
    Wide s = (m - 1) / (m + 1), series = {0};
    UNROLLED
    for (int i = 15; i > 0; i -= 2)
        series = series * (s * s) + 2 * M_LOG2E / i;
    Wide t = (s * series + __builtin_convertvector(d.n, Wide)) * __builtin_convertvector(y, Wide);

    /* 2^t = 2^whole e^f, with the second by its Taylor series. */
    Wide shifted = t + rounding_shift, f = (t - (shifted - rounding_shift)) * M_LN2, sum = {0};
    double factorial = 3628800;
    UNROLLED
    for (int i = 10; i >= 0; factorial /= i > 0 ? i : 1, i--)
        sum = sum * f + 1 / factorial;
    Vector result = __builtin_convertvector(sum * (Wide)((WideBits)shifted << 52), Vector);
    Vector size = __builtin_convertvector(t, Vector);
    return choose(size > 200, splat(INFINITY), choose(size < -200, splat(0), result));
}

INLINE Vector round_to_even(Vector x)
{
    return choose(absolute(x) < 0x1p23F, with_sign_of((absolute(x) + 0x1p23F) - 0x1p23F, x), x);
}

INLINE Vector round_down(Vector x)
{
    Vector nearest = round_to_even(x);
    Ints rounded_up = (nearest > x) | (((Bits)x - 0x80000001U) < LEAST_NORMAL_BITS - 1);
    return choose(rounded_up, nearest - 1, nearest);
}

/* As powf. */
INLINE Vector power(Vector x, Vector y)
{
    Vector result = power_of_magnitude(x, y);
    Ints whole = round_down(y) == y, odd = whole & (round_down(y * 0.5F) != y * 0.5F);
    result = choose((Ints)absolute(x) == 0, choose(y < 0, splat(INFINITY), splat(0)), result);
    result = choose((x < 0) & ~whole, splat(NAN), choose(odd, with_sign_of(result, x), result));

    Ints special = ~((absolute(x) < INFINITY) & (absolute(y) < INFINITY));
    if (sum_of_lanes(to_floats(special)) != 0)
        for (int i = 0; i < LANES; i++)
            if (special[i])
                result[i] = powf(x[i], y[i]);
    return choose(y == 0, splat(1), result);
}

#endif
