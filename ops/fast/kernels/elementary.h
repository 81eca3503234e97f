/* The functions on vectors that only elementwise programs need. */
#ifndef KARAT_OPS_FAST_KERNELS_ELEMENTARY_H
#define KARAT_OPS_FAST_KERNELS_ELEMENTARY_H

#include <float.h>
#include <math.h>

#include "ops/fast/kernels/functions.h"

/* x = 2^n m, with m between the roots of 1/2 and 2; log m = 2 atanh((m - 1) / (m + 1)). */
INLINE Vector logarithm(Vector x)
{
    static const float c[] = {2, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9};
    const uint32_t root_of_half = 0x3F3504F3;
    Ints subnormal = x < FLT_MIN;
    Bits bits = (Bits)choose(subnormal, x * 0x1p24F, x);
    Ints n = (Ints)(bits - root_of_half) >> 23;
    Vector m = (Vector)(bits - ((Bits)n << 23)), s = (m - 1) / (m + 1);
    Vector y = multiply_add(to_floats(n - (subnormal & 24)), splat(0.693147181F),
                            s * polynomial(s * s, c, 5));
    Vector special = choose(x == 0, splat(-INFINITY), choose(x < 0, splat(NAN), x));
    return choose((x > 0) & (x < INFINITY), y, special);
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
    UNROLLED for (int i = 0; i < 4; i++) r = multiply_add(k, splat(-parts[i]), r);
    Vector y = (Vector)((Bits)(r * polynomial(r * r, series, 7)) ^ (Bits)shifted << 31);

    Ints far = absolute(x) > longest_reach;
    if (sum_of_lanes(to_floats(far)) != 0)
        for (int i = 0; i < LANES; i++)
            if (far[i])
                y[i] = cosine ? cosf(x[i]) : sinf(x[i]);
    return y;
}

INLINE Vector round_down(Vector x)
{
    Vector nearest = with_sign_of((absolute(x) + 0x1p23F) - 0x1p23F, x);
    return choose(absolute(x) < 0x1p23F, choose(nearest > x, nearest - 1, nearest), x);
}

#endif
