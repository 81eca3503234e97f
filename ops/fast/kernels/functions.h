/* Elementary functions and activations on vectors, to within a few units in the last place.
 * The polynomials are minimax fits over the ranges stated. */
#ifndef KARAT_OPS_FAST_KERNELS_FUNCTIONS_H
#define KARAT_OPS_FAST_KERNELS_FUNCTIONS_H

#include "ops/fast/kernels/vector.h"

#define LOG2_E 1.44269504F

/* c[0] + c[1] x + c[2] x^2 + ... */
INLINE Vector polynomial(Vector x, const float *c, int count)
{
    Vector sum = splat(c[count - 1]);
    UNROLLED
    for (int i = count - 2; i >= 0; i--)
        sum = multiply_add(sum, x, splat(c[i]));
    return sum;
}

/* 2^f for |f| <= 1/2, to 1e-7. */
INLINE Vector exp2_fraction(Vector f)
{
    static const float c[] = {
        1, 0.693146978F, 0.240222421F, 0.0555073374F, 0.00967151265F, 0.00132647271F};
    return polynomial(f, c, 6);
}

/* t = whole + fraction, with |fraction| <= 1/2. AVX-512 has instructions to split t so, and to
 * multiply by 2^whole. Elsewhere that power is built in a float's exponent field, where -127 and
 * 128 spell 0 and infinity, so t must be kept between those. */
typedef struct {
    Vector fraction, whole;
} Exponent;

#ifdef KERNEL_AVX512
enum { EXPONENTS_NEED_BOUNDS = false };

INLINE Exponent split_exponent(Vector t)
{
    Vector fraction = _mm512_reduce_ps(t, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    return (Exponent){fraction, t - fraction};
}

INLINE Vector times_whole_power(Vector x, Exponent e)
{
    return _mm512_scalef_ps(x, e.whole);
}

INLINE Vector times_whole_power_plus(Vector x, Exponent e, Vector addend)
{
    return times_whole_power(x, e) + addend;
}
#else
enum { EXPONENTS_NEED_BOUNDS = true };

INLINE Exponent split_exponent(Vector t)
{
    const float shift = ROUNDING_SHIFT + 127; /* with the exponent's bias */
    Vector shifted = t + shift;
    return (Exponent){t - (shifted - shift), (Vector)((Bits)shifted << 23)};
}

INLINE Vector times_whole_power(Vector x, Exponent e)
{
    return x * e.whole;
}

INLINE Vector times_whole_power_plus(Vector x, Exponent e, Vector addend)
{
    return multiply_add(e.whole, x, addend);
}
#endif

INLINE Vector exp2_of_negative(Vector t)
{
    Exponent e = split_exponent(EXPONENTS_NEED_BOUNDS ? maximum(splat(-127), t) : t);
    return times_whole_power(exp2_fraction(e.fraction), e);
}

/* 1 / (1 + 2^t). The one division also serves for 2^f = (even + f) / (even - f), good to 5e-7. */
INLINE Vector logistic(Vector t)
{
    Exponent e = split_exponent(EXPONENTS_NEED_BOUNDS ? clamp(t, -126, 128) : t);
    Vector f = e.fraction, even = multiply_add(f * f, splat(0.115236028F), splat(2.88540813F));
    return (even - f) / times_whole_power_plus(even + f, e, even - f);
}

/* Accurate over the whole range: ln 2 is taken off in two parts, and 2^n applied in two halves if
 * it must fit in a float. */
INLINE Vector exponential(Vector x)
{
    x = clamp(x, -105, 89);
    Vector n = multiply_add(x, splat(LOG2_E), splat(ROUNDING_SHIFT)) - ROUNDING_SHIFT;
    Vector rest = multiply_add(n, splat(2.12194440e-4F), multiply_add(n, splat(-0.693359375F), x));
    if (!EXPONENTS_NEED_BOUNDS)
        return times_whole_power(exp2_fraction(rest * LOG2_E), (Exponent){.whole = n});
    Vector half = (n * 0.5F + ROUNDING_SHIFT) - ROUNDING_SHIFT;
    return times_whole_power(times_whole_power(exp2_fraction(rest * LOG2_E), split_exponent(half)),
                             split_exponent(n - half));
}

/* log2 erfc(z) for 0 <= z <= ERFC_END, beyond which erfc is under 2e-8. */
#define ERFC_END 4.0F
INLINE Exponent erfc_exponent(Vector z)
{
    static const float c[] = {-1.62793918F, -0.917999476F,   -0.15028287F,
                              0.031725723F, -0.00416276608F, 0.000246009013F};
    return split_exponent(polynomial(z, c, 6) * z);
}

INLINE Vector with_sign_of(Vector magnitude, Vector x)
{
    return (Vector)((Ints)magnitude | ((Ints)x & INT32_MIN));
}

/* Near 0 the formulas for these two would cancel, so an odd polynomial serves for |x| < 1/2. */
INLINE Vector error_function(Vector x)
{
    static const float c[] = {1.12837902F, -0.376107762F, 0.112460763F, -0.0244011977F};
    Exponent tail = erfc_exponent(minimum(splat(ERFC_END), absolute(x)));
    return choose(absolute(x) < 0.5F, x * polynomial(x * x, c, 4),
                  with_sign_of(1 - times_whole_power(exp2_fraction(tail.fraction), tail), x));
}

INLINE Vector hyperbolic_tangent(Vector x)
{
    static const float c[] = {1, -0.333330758F, 0.13324907F, -0.0529942313F, 0.0171512992F};
    Vector large = 1 - 2 * logistic(absolute(x) * (2 * LOG2_E));
    return choose(absolute(x) < 0.5F, x * polynomial(x * x, c, 5), with_sign_of(large, x));
}

/* max(x, 0) + log(1 + u), with u = exp(-|x|) and log(1 + u) = 2 atanh(u / (2 + u)) as a series. */
INLINE Vector softplus(Vector x)
{
    static const float c[] = {2, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9, 2.0F / 11, 2.0F / 13};
    Vector u = exp2_of_negative(absolute(x) * -LOG2_E), s = u / (2 + u);
    return multiply_add(s, polynomial(s * s, c, 7), maximum(splat(0), x));
}

/* `kind` is a constant where this is called, so only one case is compiled there. */
INLINE Vector activate(ActivationKind kind, float a, float b, Vector x)
{
    switch (kind) {
    case ACTIVATION_CLIP:
        return clamp(x, a, b);
    case ACTIVATION_LEAKY:
        return choose(x < 0, x * a, x);
    case ACTIVATION_SILU:
        return x * logistic(x * (-LOG2_E * a));
    case ACTIVATION_GELU: { /* max(x, 0) - |x| erfc(a |x|) / 2 */
        Vector z = minimum(splat(ERFC_END), absolute(x) * a);
        Exponent tail = erfc_exponent(z);
        return multiply_add(exp2_fraction(tail.fraction), times_whole_power(z * (-0.5F / a), tail),
                            maximum(splat(0), x));
    }
    case ACTIVATION_GELU_TANH:
        return x * logistic(x * multiply_add(x * x, splat(-LOG2_E * b), splat(-LOG2_E * a)));
    case ACTIVATION_HARD_SWISH:
        return x * clamp(multiply_add(x, splat(a), splat(b)), 0, 1);
    case ACTIVATION_HARD_SIGMOID:
        return clamp(multiply_add(x, splat(a), splat(b)), 0, 1);
    case ACTIVATION_SIGMOID:
        return logistic(x * -LOG2_E);
    case ACTIVATION_TANH:
        return hyperbolic_tangent(x);
    case ACTIVATION_SOFTPLUS:
        return softplus(x);
    default:
        return x;
    }
}

/* The quantised value, as a float, of x that is `steps` scales from 0. A NaN gives the lowest. */
INLINE Vector quantize_steps(const Quantizer *q, Vector steps)
{
    steps = minimum(maximum(steps, splat(q->lowest - q->zero_point)),
                    splat(q->highest - q->zero_point));
    return (steps + ROUNDING_SHIFT) - (ROUNDING_SHIFT - q->zero_point);
}

#endif
