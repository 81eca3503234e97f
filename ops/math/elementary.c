/* exp, tanh, erf and their relatives: the elementary functions that networks call by the million.
 *
 * They use only +, -, *, / and choices between two values, in the order written, so vector code
 * that does the same gets the same bits. The others are in logarithm.c and trigonometry.c. */
#include "ops/math/elementary.h"

#include <string.h>

#include "ops/math/approximation.h"

/* Added to a small number, this rounds it to an integer, which is then the sum's lowest bits. */
static const double ROUNDER = 0x1.8p52;

static inline double nearest_integer(double x)
{
    return (x + ROUNDER) - ROUNDER;
}

/* 2^n for an integer n from -1022 to 1023. */
static inline double power_of_two(double n)
{
    double biased = n + (ROUNDER + 1023), power;
    uint64_t bits;
    memcpy(&bits, &biased, sizeof bits);
    bits <<= 52;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* exp(x + tail) = 2^n exp(r), where x + tail = n log(2) + r and |r| <= log(2) / 2. `x` is from -746
 * to 746, or NaN, and the tail is below 1. */
static inline double exp_of_sum(double x, double tail)
{
    double n = nearest_integer((x + tail) * M_LOG2E);
    double r_high = x - n * LN2_HIGH, r_low = tail - n * LN2_LOW, r = r_high + r_low;
    double exp_r = 1 + (r_high + (r_low + r * r * POLYNOMIAL(EXP_TERMS, r)));

    /* In two steps, since 2^n may be out of range where the result is not. */
    double half = nearest_integer(0.5 * n);
    return exp_r * power_of_two(half) * power_of_two(n - half);
}

double exact_exp(double x)
{
    /* Beyond these bounds the result is 0 or infinite anyway. */
    x = x < -746 ? -746 : x;
    x = x > 710 ? 710 : x;
    return exp_of_sum(x, 0);
}

/* 1 / (1 + exp(-x)), arranged so that exp cannot overflow. */
double exact_sigmoid(double x)
{
    double small = exact_exp(-fabs(x));
    const double numerators[2] = {1, small}; /* a branch on the sign would be mispredicted */
    return numerators[x < 0] / (1 + small);
}

double exact_tanh(double x)
{
    double a = fabs(x), square = a * a;
    double y =
        a < 0.75 ? a + a * square * POLYNOMIAL(TANH_TERMS, square) : 1 - 2 / (exact_exp(2 * a) + 1);
    return copysign(y, x);
}

/* erf(x) - x, for |x| <= 3/4. */
static inline double erf_excess(double x)
{
    return x * POLYNOMIAL(ERF_TERMS, x * x);
}

/* erfc(x) = exp(-x^2 + a slowly changing term) / x, for x >= 3/4. */
static inline double erfc_of_large(double x)
{
    x = x > 27.3 ? 27.3 : x; /* the result is 0 from here on */

    /* exp would magnify the rounding of x^2. The square of a short `head` of x is exact. */
    double head = (x + 0x1p32) - 0x1p32;
    double slow = POLYNOMIAL(ERFC_TERMS, 1 / (1 + x) - 0.25);
    return exp_of_sum(-0.625 - head * head, (head - x) * (head + x) + slow) / x;
}

double exact_erf(double x)
{
    double a = fabs(x);
    return copysign(a < 0.75 ? a + erf_excess(a) : 1 - erfc_of_large(a), x);
}

double exact_erfc(double x)
{
    double a = fabs(x);
    if (a < 0.75)
        return (1 - x) - erf_excess(x);
    double tail = erfc_of_large(a);
    return x < 0 ? 2 - tail : tail;
}
