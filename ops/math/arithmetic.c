/* Add, Sub, Mul, Div, Mod, Pow and PRelu, on tensors that broadcast (see binary.c).
 *
 * Integers wrap around, and their quotients are truncated towards zero. The specification leaves
 * an integer divided by zero open: here the quotient and the remainder are 0. */
#include <math.h>

#include "ops/math/binary.h"
#include "ops/math/elementary.h"
#include "ops/math/integers.h"
#include "ops/nn/cost.h"

/* In C, INT64_MIN / -1 and INT64_MIN % -1 are undefined too. */
static int64_t quotient(int64_t a, int64_t b)
{
    return b == 0 || b == -1 ? wrapping_multiply(a, b) : a / b;
}

static int64_t remainder_like_dividend(int64_t a, int64_t b)
{
    return b == 0 || b == -1 ? 0 : a % b;
}

static int64_t remainder_like_divisor(int64_t a, int64_t b)
{
    int64_t rest = remainder_like_dividend(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static double real_remainder_like_divisor(double a, double b)
{
    double rest = fmod(a, b);
    return rest == 0 ? copysign(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

/* The cube is worth a short cut: it is in every Gelu that an exporter spells out with tanh. */
static double real_power(double base, double exponent)
{
    return exponent == 3 ? base * base * base : exact_pow(base, exponent);
}

/* By repeated squaring. */
static uint64_t whole_power(uint64_t base, uint64_t exponent)
{
    uint64_t power = 1;
    for (; exponent; exponent /= 2, base *= base)
        if (exponent % 2)
            power *= base;
    return power;
}

/* A negative exponent makes a fraction, which is truncated to 0, unless the base is 1 or -1. */
static int64_t signed_power(int64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    return (int64_t)whole_power((uint64_t)base, (uint64_t)exponent);
}

/* Unsigned sums and products have the same bits as signed ones. */
BINARY_RUN(add_reals, double, double, a + b)
BINARY_RUN(add_integers, uint64_t, uint64_t, a + b)
BINARY_RUN(subtract_reals, double, double, a - b)
BINARY_RUN(subtract_integers, uint64_t, uint64_t, a - b)
BINARY_RUN(multiply_reals, double, double, (a * b))
BINARY_RUN(multiply_integers, uint64_t, uint64_t, (a * b))
BINARY_RUN(divide_reals, double, double, a / b)
BINARY_RUN(divide_signed, int64_t, int64_t, quotient(a, b))
BINARY_RUN(divide_unsigned, uint64_t, uint64_t, b ? a / b : 0)
BINARY_RUN(fmod_reals, double, double, fmod(a, b))
BINARY_RUN(fmod_signed, int64_t, int64_t, remainder_like_dividend(a, b))
BINARY_RUN(mod_reals, double, double, real_remainder_like_divisor(a, b))
BINARY_RUN(mod_signed, int64_t, int64_t, remainder_like_divisor(a, b))
BINARY_RUN(mod_unsigned, uint64_t, uint64_t, b ? a % b : 0)
BINARY_RUN(power_reals, double, double, real_power(a, b))
BINARY_RUN(power_signed, int64_t, int64_t, signed_power(a, b))
BINARY_RUN(power_unsigned, uint64_t, uint64_t, whole_power(a, b))
BINARY_RUN(prelu_reals, double, double, a < 0 ? a * b : a)
BINARY_RUN(prelu_signed, int64_t, int64_t, a < 0 ? wrapping_multiply(a, b) : a)
BINARY_RUN(prelu_unsigned, uint64_t, uint64_t, ((void)b, a))

/* The remainder has the sign of the divisor, as in Python; with `fmod`, of the dividend, as in C.
 */
static Status prepare_mod(Call *call)
{
    static const BinaryFormula as_in_c = {fmod_reals, fmod_signed, mod_unsigned};
    call->task_cost = CYCLES_DIVIDE;
    return attribute_int(call, "fmod", 0) ? binary_prepare_formula(call, &as_in_c)
                                          : binary_prepare(call);
}

/* The exponent has a type of its own. If either operand is a float, both are taken as floats. */
static Status prepare_pow(Call *call)
{
    Type base = call->in[0]->type, exponent = call->in[1]->type;
    Shape exponent_shape;
    TRY(expect_type(call->in[1], TYPES_NUMBER, "the exponent"));
    TRY(binary_aligned_shape(call, &exponent_shape));
    if (type_is_float(base) || type_is_float(exponent))
        call->elements = ELEMENTS_REAL;
    call->task_cost = CYCLES_POW;
    BinaryRun *apply =
        binary_run_for(call->node->op->details, type_is_float(base) ? base : exponent);
    return binary_prepare_with(call, &exponent_shape, base, apply);
}

/* PRelu is LeakyRelu with a tensor of slopes. Until opset 7 a vector of them is one per channel. */
static Status prepare_prelu(Call *call)
{
    const Tensor *x = call->in[0];
    Shape slope = call->in[1]->shape;
    TRY(expect_same_type(call->in[1], x, "the slope"));
    if (call->opset < 7 && slope.rank == 1 && x->shape.rank > 1 &&
        slope.dims[0] == x->shape.dims[1])
        while (slope.rank < x->shape.rank - 1)
            slope.dims[slope.rank++] = 1;
    REQUIRE(shape_broadcasts_to(&slope, &x->shape),
            "the slope has shape %s, which does not broadcast to the input's %s",
            shape_text(&call->in[1]->shape).text, shape_text(&x->shape).text);
    return binary_prepare_with(call, &slope, x->type,
                               binary_run_for(call->node->op->details, x->type));
}

static const Operator operators[] = {
    BINARY_OPERATOR("Add", 1, TYPES_NUMBER, binary_prepare, add_reals, add_integers, add_integers),
    BINARY_OPERATOR("Sub", 1, TYPES_NUMBER, binary_prepare, subtract_reals, subtract_integers,
                    subtract_integers),
    BINARY_OPERATOR("Mul", 1, TYPES_NUMBER, binary_prepare, multiply_reals, multiply_integers,
                    multiply_integers),
    BINARY_OPERATOR("Div", 1, TYPES_NUMBER, binary_prepare, divide_reals, divide_signed,
                    divide_unsigned),
    BINARY_OPERATOR("Mod", 10, TYPES_NUMBER, prepare_mod, mod_reals, mod_signed, mod_unsigned),
    BINARY_OPERATOR("Pow", 1, TYPES_FLOAT | TYPES_SIGNED, prepare_pow, power_reals, power_signed,
                    power_unsigned),
    BINARY_OPERATOR("PRelu", 1, TYPES_NUMBER, prepare_prelu, prelu_reals, prelu_signed,
                    prelu_unsigned),
};
OPERATOR_FILE(arithmetic, operators);
