/* One instruction of an elementwise program, over a block that lies in the first-level cache. */
#include "ops/fast/kernels/declarations.h"
#include "ops/fast/kernels/elementary.h"
#include "ops/fast/kernels/functions.h"

INLINE Vector result_of(Operation operation, const Quantizer *quantizer, Vector x, Vector y,
                        Vector z)
{
    switch (operation) {
    case DO_ADD:
        return x + y;
    case DO_SUBTRACT:
        return x - y;
    case DO_MULTIPLY:
        return x * y;
    case DO_DIVIDE:
        return x / y;
    case DO_MAXIMUM:
        return maximum_or_nan(x, y);
    case DO_MINIMUM:
        return -maximum_or_nan(-x, -y);
    case DO_PRELU:
        return choose(x < 0, x * y, x);
    case DO_POWER:
        return power(x, y);
    case DO_LESS:
        return choose(x < y, splat(1), splat(0));
    case DO_AT_MOST:
        return choose(x <= y, splat(1), splat(0));
    case DO_EQUAL:
        return choose(x == y, splat(1), splat(0));
    case DO_MULTIPLY_ADD:
        return multiply_add(x, y, z);
    case DO_SELECT:
        return choose(x != 0, y, z);
    case DO_QUANTIZE:
        return choose(x == x, quantize_steps(quantizer, x / quantizer->scale),
                      splat(quantizer->nan));
    case DO_DEQUANTIZE:
        return (x - quantizer->zero_point) * quantizer->scale;
    case DO_NEGATE:
        return -x;
    case DO_ABS:
        return absolute(x);
    case DO_SQRT:
        return square_root(x);
    case DO_RECIPROCAL:
        return 1 / x;
    case DO_EXP:
        return exponential(x);
    case DO_LOG:
        return logarithm(x);
    case DO_SIN:
        return sine_or_cosine(x, false);
    case DO_COS:
        return sine_or_cosine(x, true);
    case DO_FLOOR:
        return round_down(x);
    case DO_ATAN:
        return arc_tangent(x);
    case DO_IS_NAN:
        return choose(x != x, splat(1), splat(0));
    case DO_IS_INFINITE:
        return choose(absolute(x) == INFINITY, splat(1), splat(0));
    case DO_CEIL:
        return -round_down(-x);
    case DO_ROUND:
        return round_to_even(x);
    case DO_SIGN: /* by its bits, so that a subnormal counts */
        return choose(((Ints)absolute(x) == 0) | (x != x), absolute(x), with_sign_of(splat(1), x));
    default:
        return error_function(x);
    }
}

/* Operands that the operation does not have repeat the first; their loads are optimised away. */
INLINE void map(Operation operation, Quantizer quantizer, float *result,
                const float *const *operands, int64_t count)
{
    const float *x = operands[0], *y = operands[1], *z = operands[2];
    int64_t i = 0;
#pragma GCC unroll 2
    for (; i + LANES <= count; i += LANES)
        store(result + i, result_of(operation, &quantizer, load(x + i), load(y + i), load(z + i)));
    int rest = (int)(count - i);
    if (rest > 0)
        store_some(result + i,
                   result_of(operation, &quantizer, load_some(x + i, rest), load_some(y + i, rest),
                             load_some(z + i, rest)),
                   rest);
}

/* Four vectors, of which those past `count` are left out. */
INLINE void look_up_some(const Instruction *instruction, float *y, const float *x, int64_t count)
{
    Ints q[4] = {0};
    UNROLLED
    for (int64_t v = 0; v < 4; v++)
        if (v * LANES < count)
            q[v] = to_ints(load_up_to(x + v * LANES, count - v * LANES) -
                           instruction->quantizer.lowest);
    look_up_four(instruction->table, q);
    UNROLLED
    for (int64_t v = 0; v < 4; v++)
        if (v * LANES < count)
            store_up_to(y + v * LANES, to_floats(q[v]) + instruction->quantizer.zero_point,
                        count - v * LANES);
}

static void look_up(const Instruction *given, float *y, const float *x, int64_t count)
{
    const Instruction instruction = *given;
    const int64_t together = (int64_t)4 * LANES;
    int64_t i = 0;
    for (; i + together <= count; i += together)
        look_up_some(&instruction, y + i, x + i, together);
    if (i < count)
        look_up_some(&instruction, y + i, x + i, count - i);
}

/* While the quotient is small, float64 finds its whole part, and the rest, without rounding. */
static void remainders(float *z, const float *x, const float *y, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        double quotient = (double)x[i] / y[i];
        z[i] = fabs(quotient) < 0x1p26 && isfinite(y[i])
                   ? copysignf((float)(x[i] - (double)(int32_t)quotient * y[i]), x[i])
                   : fmodf(x[i], y[i]);
    }
}

/* For the functions that models rarely use. */
static void call_library(Operation operation, float *y, const float *x, int64_t count)
{
    static float (*const functions[])(float) = {
        [DO_TAN] = tanf,     [DO_SINH] = sinhf,   [DO_COSH] = coshf,
        [DO_ASINH] = asinhf, [DO_ACOSH] = acoshf, [DO_ATANH] = atanhf};
    for (int64_t i = 0; i < count; i++)
        y[i] = functions[operation](x[i]);
}

void KERNEL(execute)(const Instruction *instruction, float *y, const float *const *x, int64_t count)
{
#define OPERATION_CASE(operation)                            \
    case operation:                                          \
        map(operation, instruction->quantizer, y, x, count); \
        break
    switch (instruction->operation) {
        OPERATION_CASE(DO_ADD);
        OPERATION_CASE(DO_SUBTRACT);
        OPERATION_CASE(DO_MULTIPLY);
        OPERATION_CASE(DO_DIVIDE);
        OPERATION_CASE(DO_MAXIMUM);
        OPERATION_CASE(DO_MINIMUM);
        OPERATION_CASE(DO_PRELU);
        OPERATION_CASE(DO_POWER);
        OPERATION_CASE(DO_LESS);
        OPERATION_CASE(DO_AT_MOST);
        OPERATION_CASE(DO_EQUAL);
        OPERATION_CASE(DO_MULTIPLY_ADD);
        OPERATION_CASE(DO_SELECT);
        OPERATION_CASE(DO_QUANTIZE);
        OPERATION_CASE(DO_DEQUANTIZE);
        OPERATION_CASE(DO_NEGATE);
        OPERATION_CASE(DO_ABS);
        OPERATION_CASE(DO_SQRT);
        OPERATION_CASE(DO_RECIPROCAL);
        OPERATION_CASE(DO_EXP);
        OPERATION_CASE(DO_LOG);
        OPERATION_CASE(DO_SIN);
        OPERATION_CASE(DO_COS);
        OPERATION_CASE(DO_FLOOR);
        OPERATION_CASE(DO_CEIL);
        OPERATION_CASE(DO_ROUND);
        OPERATION_CASE(DO_SIGN);
        OPERATION_CASE(DO_ERF);
        OPERATION_CASE(DO_ATAN);
        OPERATION_CASE(DO_IS_NAN);
        OPERATION_CASE(DO_IS_INFINITE);
    case DO_REMAINDER:
        remainders(y, x[0], x[1], count);
        break;
    case DO_LOOK_UP:
        look_up(instruction, y, x[0], count);
        break;
    case DO_ACTIVATION:
        KERNEL(apply_activation)(&instruction->activation, y, x[0], count);
        break;
    default:
        call_library(instruction->operation, y, x[0], count);
    }
}
