/* Logarithms, powers and the hyperbolic functions: each its textbook formula, worked in pairs. */
#include <stdbool.h>

#include "ops/math/approximation.h"
#include "ops/math/elementary.h"

/* Below this, f(x) = x + O(x^2) rounds to x. Above the other, x^2 + 1 is as good as x^2. */
static const double TINY = 0x1p-54, LARGE = 0x1p40;

/* Beyond these sizes of x: exp(-x) is lost beside exp(x); exp(x) nears the largest double; and
 * exp(x) is 0 or infinite, even when halved. */
static const double ONE_SIDED = 40, NEAR_OVERFLOW = 700, OUT_OF_RANGE = 1000;

/* With x = 2^n m and m near 1, log(x) = n log(2) + 2 atanh(s), where s = (m - 1) / (m + 1). */
static Pair pair_log(Pair x)
{
    int n;
    if (frexp(x.high, &n) < M_SQRT1_2)
        n--;
    Pair m = {ldexp(x.high, -n), ldexp(x.low, -n)};
    Pair s = pair_divide(pair_add(m, pair(-1)), pair_add(m, pair(1)));

    Pair square = pair_multiply(s, s), cube = pair_multiply(square, s);
    double rest = cube.high * square.high * POLYNOMIAL(LOG_TERMS, square.high);
    Pair atanh_s = pair_add(s, pair_add(pair_divide(cube, pair(3)), pair(rest)));
    return pair_add(full_sum(n * LN2_HIGH, n * LN2_LOW), pair_scale(atanh_s, 2));
}

/* exp(x) = 2^n (1 + the result), for |x| < 1000. */
static Pair reduced_expm1(Pair x, int *n)
{
    double turns = rint(x.high * M_LOG2E);
    *n = (int)turns;
    Pair r = full_sum(x.high - turns * LN2_HIGH, x.low - turns * LN2_LOW);
    return pair_add(r, pair_multiply(pair_multiply(r, r), pair(POLYNOMIAL(EXP_TERMS, r.high))));
}

/* 2^shift exp(x), for any x but NaN. */
static double shifted_exp(Pair x, int shift)
{
    if (fabs(x.high) >= OUT_OF_RANGE)
        return x.high < 0 ? 0 : INFINITY;
    int n;
    Pair fraction = reduced_expm1(x, &n);
    return ldexp(pair_add(pair(1), fraction).high, n + shift);
}

/* For |x| < NEAR_OVERFLOW. */
static Pair pair_expm1(double x)
{
    int n;
    Pair fraction = reduced_expm1(pair(x), &n);
    double power = ldexp(1, n);
    return pair_add(full_sum(power, -1), pair_scale(fraction, power));
}

double exact_expm1(double x)
{
    if (isnan(x) || fabs(x) < TINY)
        return x;
    return fabs(x) < NEAR_OVERFLOW ? pair_expm1(x).high : shifted_exp(pair(x), 0) - 1;
}

double exact_log(double x)
{
    if (x > 0)
        return isinf(x) ? x : pair_log(pair(x)).high;
    return x == 0 ? -INFINITY : NAN;
}

double exact_log1p(double x)
{
    if (fabs(x) < TINY)
        return x;
    return x > -1 && isfinite(x) ? pair_log(full_sum(1, x)).high : exact_log(1 + x);
}

/* x^y for x >= 0 and y != 0. */
static double power_of_magnitude(double x, double y)
{
    if (x == 1)
        return 1;
    if (x == 0 || isinf(x) || fabs(y) > 0x1p70)
        return (x > 1) == (y > 0) ? INFINITY : 0;
    return shifted_exp(pair_multiply(pair_log(pair(x)), pair(y)), 0);
}

/* The special cases are those of C's pow. */
double exact_pow(double x, double y)
{
    if (y == 2)
        return x * x;
    if (y == 0 || x == 1)
        return 1;
    bool whole = y == floor(y), odd = whole && 0.5 * y != floor(0.5 * y);
    if (isnan(x) || isnan(y) || (x < 0 && isfinite(x) && !whole))
        return NAN;
    double magnitude = power_of_magnitude(fabs(x), y);
    return odd ? copysign(magnitude, x) : magnitude;
}

/* With u = exp(x) - 1, sinh(x) = (u + u / (u + 1)) / 2. */
double exact_sinh(double x)
{
    double a = fabs(x);
    if (isnan(x) || a < TINY)
        return x;
    if (a > ONE_SIDED)
        return copysign(shifted_exp(pair(a), -1), x);
    Pair u = pair_expm1(a);
    return copysign(0.5 * pair_add(u, pair_divide(u, pair_add(u, pair(1)))).high, x);
}

double exact_cosh(double x)
{
    double a = fabs(x);
    if (isnan(x))
        return x;
    if (a > ONE_SIDED)
        return shifted_exp(pair(a), -1);
    Pair growing = pair_add(pair_expm1(a), pair(1));
    return 0.5 * pair_add(growing, pair_divide(pair(1), growing)).high;
}

/* log(x + sqrt(x^2 + one)), for x > 0 and `one` either 1 or -1. */
static double area_function(double x, double one)
{
    if (!isfinite(x))
        return x;
    if (x > LARGE)
        return pair_add(pair_log(pair(x)), full_sum(LN2_HIGH, LN2_LOW)).high;
    Pair root = pair_sqrt(pair_add(full_product(x, x), pair(one)));
    return pair_log(pair_add(pair(x), root)).high;
}

double exact_asinh(double x)
{
    return x * x < TINY ? x : copysign(area_function(fabs(x), 1), x);
}

double exact_acosh(double x)
{
    return x < 1 ? NAN : area_function(x, -1);
}

double exact_atanh(double x)
{
    if (x * x < TINY)
        return x;
    if (fabs(x) < 1)
        return 0.5 * pair_log(pair_divide(full_sum(1, x), full_sum(1, -x))).high;
    return fabs(x) == 1 ? x * INFINITY : NAN;
}
