/* What the elementary functions are built from: polynomials, and numbers of about 106 bits. */
#ifndef KARAT_OPS_MATH_APPROXIMATION_H
#define KARAT_OPS_MATH_APPROXIMATION_H

#include <math.h>

#include "ops/math/coefficients.h"

/* Horner's rule on the even and the odd terms apart, so that the CPU works on both at once.
 * `count` is even. */
static inline double polynomial(const double *terms, int count, double x)
{
    double square = x * x, even = terms[count - 2], odd = terms[count - 1];
#pragma GCC unroll 16
    for (int i = count - 4; i >= 0; i -= 2) {
        even = even * square + terms[i];
        odd = odd * square + terms[i + 1];
    }
    return even + x * odd;
}

#define POLYNOMIAL(terms, x) polynomial(terms, (int)(sizeof(terms) / sizeof((terms)[0])), x)

/* The finite number high + low, where `high` is that sum rounded to a double. A textbook formula
 * worked in pairs keeps a full double's accuracy through its cancellations. */
typedef struct {
    double high, low;
} Pair;

static inline Pair pair(double x)
{
    return (Pair){x, 0};
}

/* a + b and a * b, with nothing lost. */
static inline Pair full_sum(double a, double b)
{
    double sum = a + b, b_part = sum - a;
    return (Pair){sum, (a - (sum - b_part)) + (b - b_part)};
}

static inline Pair full_product(double a, double b)
{
    double product = a * b;
    return (Pair){product, fma(a, b, -product)};
}

/* Exact where `factor` is a power of two, or the negative of one. */
static inline Pair pair_scale(Pair a, double factor)
{
    return (Pair){a.high * factor, a.low * factor};
}

static inline Pair pair_add(Pair a, Pair b)
{
    Pair sum = full_sum(a.high, b.high);
    return full_sum(sum.high, sum.low + (a.low + b.low));
}

static inline Pair pair_subtract(Pair a, Pair b)
{
    return pair_add(a, pair_scale(b, -1));
}

static inline Pair pair_multiply(Pair a, Pair b)
{
    Pair product = full_product(a.high, b.high);
    return full_sum(product.high, product.low + (a.high * b.low + a.low * b.high));
}

static inline Pair pair_divide(Pair a, Pair b)
{
    double quotient = a.high / b.high;
    double remainder = fma(-quotient, b.high, a.high) + (a.low - quotient * b.low);
    return full_sum(quotient, remainder / b.high);
}

static inline Pair pair_sqrt(Pair a)
{
    double root = sqrt(a.high);
    if (root == 0)
        return a;
    return full_sum(root, (fma(-root, root, a.high) + a.low) / (2 * root));
}

#endif
