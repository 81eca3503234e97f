/* The constants of the elementary functions, as coefficients.py derives them. A *_TERMS array is a
 * polynomial, lowest power first, that interpolates its function at Chebyshev points. */
#ifndef KARAT_OPS_MATH_COEFFICIENTS_H
#define KARAT_OPS_MATH_COEFFICIENTS_H

#include <stdint.h>

/* pi, as the sum of two doubles */
static const double PI_HIGH = 0x1.921fb54442d18p+1, PI_LOW = 0x1.1a62633145c07p-53;

/* log(2). The high part times any exponent is exact. */
static const double LN2_HIGH = 0x1.62e42fefa4000p-1, LN2_LOW = -0x1.8432a1b0e2634p-43;

/* (exp(x) - 1 - x) / x^2, for |x| <= log(2) / 2 */
static const double EXP_TERMS[] = {
    0x1.0000000000000p-1,  0x1.5555555555555p-3,  0x1.5555555555557p-5,  0x1.1111111111111p-7,
    0x1.6c16c16c15a5fp-10, 0x1.a01a01a0196a7p-13, 0x1.a01a01a9ed901p-16, 0x1.71de3a5aa9dc9p-19,
    0x1.27e4d40eb84dfp-22, 0x1.ae642c777eecbp-26, 0x1.1f7f3b37e9a58p-29, 0x1.61bfbf339abc9p-33};

/* (atanh(x) - x - x^3 / 3) / x^5 in x^2, for |x| <= 0.172 */
static const double LOG_TERMS[] = {0x1.999999999999ap-3, 0x1.2492492492527p-3, 0x1.c71c71c6e91fbp-4,
                                   0x1.745d177bea624p-4, 0x1.3b139544633a1p-4, 0x1.1118e5ed0d63ep-4,
                                   0x1.df76845d93944p-5, 0x1.e06fd19bd1121p-5};

/* (tanh(x) - x) / x^3 in x^2, for |x| <= 0.75 */
static const double TANH_TERMS[] = {
    -0x1.5555555555555p-2,  0x1.1111111111103p-3,  -0x1.ba1ba1ba1a001p-5,  0x1.664f48822bc19p-6,
    -0x1.226e35427f1f0p-7,  0x1.d6d3ca9a4b65bp-9,  -0x1.7da2eed58880ap-10, 0x1.355247eac059ap-11,
    -0x1.f51452378072ap-13, 0x1.93de1956393abp-14, -0x1.3d7f57a0f2649p-15, 0x1.c865f66fe3a53p-17,
    -0x1.014490058d5afp-18, 0x1.4156b4ea8824ep-21};

/* (erf(x) - x) / x in x^2, for |x| <= 0.75 */
static const double ERF_TERMS[] = {
    0x1.06eba8214db69p-3,  -0x1.812746b0379e7p-2,  0x1.ce2f21a042bc6p-4,  -0x1.b82ce31287ce6p-6,
    0x1.565bcd0e2c679p-8,  -0x1.c02db3ec9fd99p-11, 0x1.f9a32306e0932p-14, -0x1.f4d1d6286861cp-17,
    0x1.b9dae461077e7p-20, -0x1.5ec0e0bec99f7p-23, 0x1.ef41d2b29a3a8p-27, -0x1.05364c48fa2d3p-30};

/* (sin(x) - x + x^3 / 6) / x^5 in x^2, for |x| <= 0.786 */
static const double SIN_TERMS[] = {0x1.1111111111111p-7,  -0x1.a01a01a019ed4p-13,
                                   0x1.71de3a550c1fbp-19, -0x1.ae6455329cb89p-26,
                                   0x1.612259a41002bp-33, -0x1.ab92d674f0cf3p-41};

/* (cos(x) - 1 + x^2 / 2) / x^4 in x^2, for |x| <= 0.786 */
static const double COS_TERMS[] = {
    0x1.5555555555555p-5,  -0x1.6c16c16c16c17p-10, 0x1.a01a01a01a019p-16, -0x1.27e4fb7789d94p-22,
    0x1.1eed8eff32de7p-29, -0x1.93974952d9fe4p-37, 0x1.ae7ce70c98ad2p-45, -0x1.65d1d7289a0ecp-53};

/* (atan(x) - x) / x^3 in x^2, for |x| <= 0.1 */
static const double ATAN_TERMS[] = {-0x1.5555555555555p-2, 0x1.9999999997978p-3,
                                    -0x1.2492491b69f22p-3, 0x1.c71c533664d6dp-4,
                                    -0x1.744601bef0a01p-4, 0x1.3304c5b857745p-4};

/* log(x erfc(x)) + x^2 + 5/8 in 1 / (1 + x) - 1/4, for 3/4 <= x <= 28 */
static const double ERFC_TERMS[] = {
    0x1.a9e2a083bb61cp-9,   -0x1.e4a205419b048p-2,  -0x1.6c0b2418c446dp+0,  -0x1.42923610970c7p+0,
    0x1.651cd66335a3dp-4,   -0x1.4160c7eb6091fp-1,  -0x1.7f3ae91f35fbdp+1,  0x1.3501faf975b1fp-1,
    0x1.24c24b85a3971p+1,   -0x1.68af4f22061b4p+3,  0x1.de1ab544269a7p+0,   0x1.85096c048e0bbp+4,
    -0x1.e9fdd0d5e5c66p+5,  0x1.3ee8decd97d9ep+3,   0x1.76ee8193fcb92p+7,   -0x1.bee629013453bp+8,
    0x1.730ba1085579fp+7,   0x1.588bf56d57a3ep+10,  -0x1.f7c49939eaeb3p+11, 0x1.813813f1b031dp+11,
    0x1.55842ed63c2ccp+13,  -0x1.0ef92c1477741p+15, 0x1.5c9745be648d4p+14,  0x1.03d55a1d06d3dp+16,
    -0x1.1709a30197e8ep+17, 0x1.4f48c9ae92f8fp+16};

/* The bits of 2 / pi, from 64 before the binary point */
static const uint32_t TWO_OVER_PI[] = {
    0x00000000, 0x00000000, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041,
    0xfe5163ab, 0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c, 0xfe1deb1c, 0xb129a73e,
    0xe88235f5, 0x2ebb4484, 0xe99c7026, 0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b,
    0x1ff897ff, 0xde05980f, 0xef2f118b, 0x5a0a6d1f, 0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d,
    0x7527bac7, 0xebe5f17b, 0x3d0739f7, 0x8a5292ea, 0x6bfb5fb1, 0x1f8d5d08, 0x56033046, 0xfc7b6bab};

#endif
