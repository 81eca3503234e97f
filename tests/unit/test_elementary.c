/* The elementary functions against libm's long double ones, which have at least 11 more bits. */
#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "ops/math/elementary.h"

enum { SAMPLES = 20000 };

static long double sigmoidl(long double x)
{
    return 1 / (1 + expl(-x));
}

typedef struct {
    const char *name;
    double (*ours)(double);
    long double (*truth)(long double);
    double reach; /* the interesting arguments lie within this */
    double most_ulps;
} Function;

#define FUNCTION(name, reach, most_ulps)               \
    {                                                  \
#name, exact_##name, name##l, reach, most_ulps \
    }

static const Function functions[] = {
    FUNCTION(exp, 750, 1),  FUNCTION(expm1, 750, 1),     FUNCTION(log, 4, 1),
    FUNCTION(log1p, 2, 1),  FUNCTION(sigmoid, 750, 2.5), FUNCTION(erf, 7, 1.5),
    FUNCTION(erfc, 28, 3),  FUNCTION(tanh, 20, 1.5),     FUNCTION(sin, 100, 1),
    FUNCTION(cos, 100, 1),  FUNCTION(tan, 100, 1),       FUNCTION(asin, 1, 1),
    FUNCTION(acos, 1, 1),   FUNCTION(atan, 10, 1),       FUNCTION(sinh, 720, 1),
    FUNCTION(cosh, 720, 1), FUNCTION(asinh, 10, 1),      FUNCTION(acosh, 10, 1),
    FUNCTION(atanh, 1, 1),
};
enum { FUNCTION_COUNT = sizeof functions / sizeof functions[0] };

static const double special_values[] = {0,      DBL_TRUE_MIN, DBL_MIN,  0.5,   1,     2,
                                        3,      709.78,       710.47,   745.1, 745.2, 0x1p53 - 1,
                                        0x1p53, DBL_MAX,      INFINITY, NAN};
enum { SPECIAL_COUNT = 2 * sizeof special_values / sizeof special_values[0] };

static double special(int index)
{
    return index % 2 ? -special_values[index / 2] : special_values[index / 2];
}

/* From -1 to 1. */
static double draw(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (double)(int64_t)*state * 0x1p-63;
}

/* Infinite where a NaN, an infinity or the sign of a zero is wrong. */
static double ulps_between(double ours, long double truth)
{
    double rounded = (double)truth;
    if (isnan(rounded) || isnan(ours))
        return isnan(rounded) && isnan(ours) ? 0 : INFINITY;
    if (!signbit(ours) != !signbit(rounded))
        return INFINITY;
    if (isinf(rounded) || truth == 0)
        return ours == rounded ? 0 : INFINITY;
    double ulp = fmax(ldexp(1, ilogbl(truth) - 52), DBL_TRUE_MIN);
    return (double)(fabsl(ours - truth) / ulp);
}

static void check(const Function *f, double x)
{
    double ulps = ulps_between(f->ours(x), f->truth(x));
    if (!(ulps <= f->most_ulps))
        fail_msg("%s(%a) is %a, off by %g ulp", f->name, x, f->ours(x), ulps);
}

static void check_pow(double x, double y)
{
    double ulps = ulps_between(exact_pow(x, y), powl(x, y));
    if (!(ulps <= 1))
        fail_msg("pow(%a, %a) is %a, off by %g ulp", x, y, exact_pow(x, y), ulps);
}

static int needs_long_double(void **state)
{
    (void)state;
    return LDBL_MANT_DIG >= 64 ? 0 : -1;
}

static void functions_are_accurate_at_every_scale(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (const Function *f = functions; f < functions + FUNCTION_COUNT; f++)
        for (int i = 0; i < SAMPLES; i++) {
            check(f, f->reach * draw(&seed));
            check(f, 2 * draw(&seed));
            double mantissa = draw(&seed), scale = draw(&seed);
            check(f, ldexp(mantissa, (int)(1070 * scale)));
            check(f, ldexp(mantissa, (int)(64 * scale)));
            check(f, 1 + ldexp(mantissa, -(int)fabs(53 * scale)));
        }
}

static void special_values_are_those_of_c(void **state)
{
    (void)state;
    for (int i = 0; i < SPECIAL_COUNT; i++) {
        for (const Function *f = functions; f < functions + FUNCTION_COUNT; f++)
            check(f, special(i));
        for (int j = 0; j < SPECIAL_COUNT; j++)
            check_pow(special(i), special(j));
    }
}

static void circular_functions_are_accurate_next_to_their_zeros(void **state)
{
    (void)state;
    for (const Function *f = functions; f < functions + FUNCTION_COUNT; f++)
        if (f->ours == exact_sin || f->ours == exact_cos || f->ours == exact_tan) {
            check(f, 6381956970095103 * 0x1p797); /* the double nearest to a multiple of pi/2 */
            for (int i = 1; i < SAMPLES; i++)
                check(f, (double)(i * acosl(0)));
        }
}

static void pow_is_accurate_up_to_overflow(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int i = 0; i < 5 * SAMPLES; i++) {
        double mantissa = fabs(draw(&seed));
        double x = i % 2 ? 2 * mantissa : ldexp(mantissa, (int)(1000 * draw(&seed)));
        check_pow(x, 740 * draw(&seed) / log(x));
        check_pow(-x, rint(9 * draw(&seed)));
    }
}

/* An integer Pow with a float exponent truncates, so 124.999... would not do for 5^3. */
static void pow_is_exact_where_the_result_is_a_double(void **state)
{
    (void)state;
    for (int base = 2; base < 2000; base++) {
        int64_t power = 1;
        for (int exponent = 0; power < (int64_t)1 << 52; exponent++, power *= base)
            assert_true(exact_pow(base, exponent) == (double)power);
        assert_true(exact_pow(base * base, 0.5) == base);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_are_accurate_at_every_scale),
        cmocka_unit_test(special_values_are_those_of_c),
        cmocka_unit_test(circular_functions_are_accurate_next_to_their_zeros),
        cmocka_unit_test(pow_is_accurate_up_to_overflow),
        cmocka_unit_test(pow_is_exact_where_the_result_is_a_double),
    };
    return cmocka_run_group_tests(tests, needs_long_double, NULL);
}
