/* Elementary functions in plain double arithmetic. The last bit of libm varies between machines,
 * so reference kernels use these. Of libm they call only what IEEE 754 defines exactly: sqrt, fabs,
 * floor, ceil, trunc, rint, fmod, copysign, ldexp, frexp and fma.
 *
 * tests/unit/test_elementary.c holds each to 1 ulp, but for erf and tanh (1.5), sigmoid (2.5) and
 * erfc (3). Infinities, NaN and the signs of zeros are as in C. */
#ifndef KARAT_OPS_MATH_ELEMENTARY_H
#define KARAT_OPS_MATH_ELEMENTARY_H

double exact_exp(double x);
double exact_expm1(double x);
double exact_log(double x);
double exact_log1p(double x);
double exact_pow(double x, double y);
double exact_sigmoid(double x);
double exact_erf(double x);
double exact_erfc(double x);

double exact_sin(double x);
double exact_cos(double x);
double exact_tan(double x);
double exact_asin(double x);
double exact_acos(double x);
double exact_atan(double x);

double exact_sinh(double x);
double exact_cosh(double x);
double exact_tanh(double x);
double exact_asinh(double x);
double exact_acosh(double x);
double exact_atanh(double x);

#endif
