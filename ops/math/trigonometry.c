/* The circular functions and their inverses, worked in pairs. */
#include "ops/math/approximation.h"
#include "ops/math/elementary.h"

/* Below this, f(x) = x + O(x^3) rounds to x. */
static const double TINY = 0x1p-27;

/* The angle quadrant * pi/2 + rest, where |rest| <= pi/4. */
typedef struct {
    unsigned quadrant;
    Pair rest;
} Angle;

static uint32_t two_over_pi_word(int first_bit)
{
    const uint32_t *words = TWO_OVER_PI + first_bit / 32;
    return (uint32_t)(((uint64_t)words[0] << 32 | words[1]) >> (32 - first_bit % 32));
}

/* Payne and Hanek's reduction, for a finite x >= 0. With x = mantissa * 2^exponent, the early bits
 * of 2/pi add only whole turns to x * 2/pi, and the late ones add next to nothing. So however large
 * x is, a window of them is enough. */
static Angle reduce(double x)
{
    if (x <= PI_HIGH / 4)
        return (Angle){0, pair(x)};

    /* No double is nearer than 2^-62 to a multiple of pi/2, so this leaves over 70 good bits. */
    enum { WORDS = 6 };
    int exponent;
    uint64_t mantissa = (uint64_t)(frexp(x, &exponent) * 0x1p53);
    int first_bit = 64 + (exponent - 53) - 2;

    /* Long multiplication. The product has its high word first, and two bits before its point. */
    uint32_t product[WORDS] = {0};
    for (int half = 0; half < 2; half++) {
        uint64_t factor = (uint32_t)(mantissa >> 32 * half), carry = 0;
        for (int i = WORDS - 1; i >= half; i--) {
            carry += factor * two_over_pi_word(first_bit + 32 * i) + product[i - half];
            product[i - half] = (uint32_t)carry;
            carry >>= 32;
        }
    }

    double quarters = product[0] * 0x1p-30, nearest = floor(quarters + 0.5), weight = 0x1p-30;
    Pair fraction = pair(quarters - nearest);
    for (int i = 1; i < WORDS; i++) {
        weight *= 0x1p-32;
        fraction = pair_add(fraction, pair(product[i] * weight));
    }
    return (Angle){(unsigned)nearest, pair_multiply(fraction, (Pair){PI_HIGH / 2, PI_LOW / 2})};
}

static Pair sine(Angle angle)
{
    Pair r = angle.rest, square = pair_multiply(r, r), y;
    double z = square.high;
    if (angle.quadrant % 2) {
        y = pair_add(pair(1), pair_scale(square, -0.5));
        y = pair_add(y, pair(z * z * POLYNOMIAL(COS_TERMS, z)));
    } else {
        y = pair_add(r, pair_divide(pair_multiply(square, r), pair(-6)));
        y = pair_add(y, pair(r.high * z * z * POLYNOMIAL(SIN_TERMS, z)));
    }
    return pair_scale(y, angle.quadrant & 2 ? -1 : 1);
}

static Pair cosine(Angle angle)
{
    angle.quadrant++;
    return sine(angle);
}

double exact_sin(double x)
{
    if (fabs(x) < TINY)
        return x;
    return isfinite(x) ? copysign(1, x) * sine(reduce(fabs(x))).high : NAN;
}

double exact_cos(double x)
{
    return isfinite(x) ? cosine(reduce(fabs(x))).high : NAN;
}

double exact_tan(double x)
{
    if (fabs(x) < TINY)
        return x;
    if (!isfinite(x))
        return NAN;
    Angle angle = reduce(fabs(x));
    return copysign(1, x) * pair_divide(sine(angle), cosine(angle)).high;
}

/* The angle of the point (x, y), for x >= 0. Moving a point to the right by its distance from the
 * origin halves its angle; after four such moves a short polynomial will do. */
static Pair angle_of(Pair x, Pair y)
{
    Pair y_square = pair_multiply(y, y);
    for (int i = 0; i < 4; i++)
        x = pair_add(x, pair_sqrt(pair_add(pair_multiply(x, x), y_square)));
    Pair slope = pair_divide(y, x);
    double z = slope.high * slope.high;
    return pair_scale(pair_add(slope, pair(slope.high * z * POLYNOMIAL(ATAN_TERMS, z))), 16);
}

/* sqrt(1 - x^2); NaN beyond |x| = 1. */
static Pair other_leg(double x)
{
    return pair_sqrt(pair_subtract(pair(1), full_product(x, x)));
}

double exact_asin(double x)
{
    return fabs(x) < TINY ? x : angle_of(other_leg(x), pair(x)).high;
}

double exact_acos(double x)
{
    Pair angle = angle_of(pair(fabs(x)), other_leg(x));
    return x < 0 ? pair_subtract((Pair){PI_HIGH, PI_LOW}, angle).high : angle.high;
}

double exact_atan(double x)
{
    if (fabs(x) < TINY)
        return x;
    return fabs(x) > 0x1p60 ? copysign(PI_HIGH / 2, x) : angle_of(pair(1), pair(x)).high;
}
