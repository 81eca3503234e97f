/* What MinGW's C library lacks, or gets wrong. These take the place of its own at link time. */
#include <locale.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "core/system/decimal.h"

char *strcasestr(const char *text, const char *part)
{
    for (size_t length = strlen(part); _strnicmp(text, part, length) != 0; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

/* strtod gets a copy with the locale's mark for each point, which ends at any mark of its own. */
Status read_decimal(const char *text, char **end, double *value)
{
    char copy[512] = "", *stop, mark = *localeconv()->decimal_point;
    for (size_t i = 0; i + 1 < sizeof copy && text[i] && (text[i] != mark || mark == '.'); i++)
        copy[i] = text[i] == '.' ? mark : text[i];
    *value = strtod(copy, &stop);
    *end = (char *)text + (stop - copy);
    return STATUS_OK;
}

/* ---- fma. MinGW's rounds more than once, which would change the bits of `exact`. */

double fma_in_software(double a, double b, double c); /* for its test too */

/* The number digits * 2^exponent, with its top bit at TOP_BIT unless it is zero. */
typedef struct {
    unsigned __int128 digits;
    int exponent;
    bool negative;
} Term;

enum { TOP_BIT = 125, DIGITS = 53, LEAST_EXPONENT = -1074 };

static int top_bit(unsigned __int128 digits)
{
    uint64_t high = (uint64_t)(digits >> 64);
    return high ? 127 - __builtin_clzll(high) : 63 - __builtin_clzll((uint64_t)digits);
}

static Term product_of(double a, double b)
{
    int a_exponent, b_exponent;
    uint64_t a_digits = (uint64_t)(fabs(frexp(a, &a_exponent)) * 0x1p53);
    uint64_t b_digits = (uint64_t)(fabs(frexp(b, &b_exponent)) * 0x1p53);
    unsigned __int128 digits = (unsigned __int128)a_digits * b_digits;
    int shift = TOP_BIT - top_bit(digits);
    return (Term){digits << shift, a_exponent + b_exponent - 2 * DIGITS - shift,
                  (a < 0) != (b < 0)};
}

/* The lowest bit of the result is set if any that fell off was. */
static unsigned __int128 shift_down(unsigned __int128 digits, int by)
{
    return by > TOP_BIT + 1 ? 1 : digits >> by | ((digits >> by << by) != digits);
}

double fma_in_software(double a, double b, double c)
{
    if (isfinite(a) && isfinite(b) && !isfinite(c))
        return c;
    if (!isfinite(a) || !isfinite(b) || a == 0 || b == 0)
        return a * b + c;
    if (c == 0)
        return a * b;

    Term one = product_of(a, b), other = product_of(c, 1);
    bool ordered =
        one.exponent != other.exponent ? one.exponent > other.exponent : one.digits > other.digits;
    Term large = ordered ? one : other, small = ordered ? other : one;
    unsigned __int128 aligned = shift_down(small.digits, large.exponent - small.exponent);
    unsigned __int128 sum =
        large.negative == small.negative ? large.digits + aligned : large.digits - aligned;
    if (sum == 0)
        return 0;

    /* Keep two bits more than the result has, and round by them, ties to even. */
    int exponent = large.exponent + top_bit(sum) + 1 - DIGITS;
    exponent = exponent < LEAST_EXPONENT ? LEAST_EXPONENT : exponent;
    int dropped = exponent - 2 - large.exponent;
    uint64_t kept = (uint64_t)(dropped > 0 ? shift_down(sum, dropped) : sum << -dropped);
    double size = ldexp((double)((kept + 1 + (kept >> 2 & 1)) >> 2), exponent);
    return large.negative ? -size : size;
}

__attribute__((target("fma"))) static double fma_in_hardware(double a, double b, double c)
{
    __asm__("vfmadd231sd %2, %1, %0" : "+x"(c) : "x"(a), "x"(b));
    return c;
}

double fma(double a, double b, double c)
{
    return __builtin_cpu_supports("fma") ? fma_in_hardware(a, b, c) : fma_in_software(a, b, c);
}
