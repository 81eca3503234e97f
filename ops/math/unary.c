/* Functions of one number, applied to each element: Abs, Exp, Floor, Not, Sin, Sqrt and the like.
 * Round takes halves to the even neighbour. Those with parameters are in activation.c. */
#include <math.h>

#include "core/operator.h"
#include "ops/math/elementary.h"
#include "ops/math/integers.h"

typedef struct {
    double (*real)(double x);
    int64_t (*signed_integer)(int64_t x); /* if NULL, `real` serves */
    int64_t (*unsigned_integer)(int64_t x);
    int64_t cost; /* rough cycles for one element */
} Formula;

static double negate(double x)
{
    return -x;
}

static double reciprocal(double x)
{
    return 1 / x;
}

static double sign(double x)
{
    return isnan(x) ? x : (x > 0) - (x < 0);
}

static int64_t unchanged(int64_t x)
{
    return x;
}

static int64_t negate_integer(int64_t x)
{
    return wrapping_subtract(0, x);
}

static int64_t invert_bits(int64_t x)
{
    return ~x;
}

static int64_t invert_truth(int64_t x)
{
    return !x;
}

static void real_kernel(const Call *call, Tasks tasks)
{
    const Formula *formula = call->node->op->details;
    const double *x = input_reals(call, 0);
    double *y = output_reals(call, 0);
    for (int64_t i = tasks.begin; i < tasks.end; i++)
        y[i] = formula->real(x[i]);
}

static void integer_kernel(const Call *call, Tasks tasks)
{
    const Formula *formula = call->node->op->details;
    int64_t (*function)(int64_t) = type_in(call->in[0]->type, TYPES_SIGNED)
                                       ? formula->signed_integer
                                       : formula->unsigned_integer;
    const int64_t *x = input_integers(call, 0);
    int64_t *y = output_integers(call, 0);
    for (int64_t i = tasks.begin; i < tasks.end; i++)
        y[i] = function(x[i]);
}

static Status prepare(Call *call)
{
    const Formula *formula = call->node->op->details;
    const Tensor *x = call->in[0];
    if (formula->signed_integer && !type_is_float(x->type)) {
        call->elements = ELEMENTS_WIDE;
        call->kernel = integer_kernel;
    }
    set_output(call, 0, x->type, &x->shape);
    call->task_cost = formula->cost;
    return STATUS_OK;
}

#define UNARY(op_name, first_opset, type_set, ...)                                                \
    {                                                                                             \
        .name = (op_name), .since = (first_opset), .inputs = {1, 1}, .outputs = {1, 1},           \
        .types = (type_set), .elements = ELEMENTS_REAL, .details = &(const Formula){__VA_ARGS__}, \
        .prepare = prepare, .kernel = real_kernel                                                 \
    }

static const Operator operators[] = {
    UNARY("Abs", 1, TYPES_NUMBER, fabs, wrapping_abs, unchanged, .cost = 3),
    UNARY("Neg", 1, TYPES_FLOAT | TYPES_SIGNED, negate, negate_integer, .cost = 3),
    UNARY("Sign", 9, TYPES_NUMBER, sign, .cost = 3),
    UNARY("Not", 1, TYPES_BOOL, NULL, invert_truth, invert_truth, .cost = 3),
    UNARY("BitwiseNot", 18, TYPES_INTEGER, NULL, invert_bits, invert_bits, .cost = 3),
    UNARY("Ceil", 1, TYPES_FLOAT, ceil, .cost = 5),
    UNARY("Floor", 1, TYPES_FLOAT, floor, .cost = 5),
    UNARY("Round", 11, TYPES_FLOAT, rint, .cost = 5),
    UNARY("Reciprocal", 1, TYPES_FLOAT, reciprocal, .cost = 5),
    UNARY("Sqrt", 1, TYPES_FLOAT, sqrt, .cost = 10),
    UNARY("Exp", 1, TYPES_FLOAT, exact_exp, .cost = 25),
    UNARY("Log", 1, TYPES_FLOAT, exact_log, .cost = 200),
    UNARY("Expm1", 29, TYPES_FLOAT, exact_expm1, .cost = 25),
    UNARY("Log1p", 29, TYPES_FLOAT, exact_log1p, .cost = 200),
    UNARY("Erf", 9, TYPES_NUMBER, exact_erf, .cost = 50),
    UNARY("Sin", 7, TYPES_FLOAT, exact_sin, .cost = 250),
    UNARY("Cos", 7, TYPES_FLOAT, exact_cos, .cost = 250),
    UNARY("Tan", 7, TYPES_FLOAT, exact_tan, .cost = 300),
    UNARY("Asin", 7, TYPES_FLOAT, exact_asin, .cost = 600),
    UNARY("Acos", 7, TYPES_FLOAT, exact_acos, .cost = 600),
    UNARY("Atan", 7, TYPES_FLOAT, exact_atan, .cost = 600),
    UNARY("Sinh", 9, TYPES_FLOAT, exact_sinh, .cost = 200),
    UNARY("Cosh", 9, TYPES_FLOAT, exact_cosh, .cost = 200),
    UNARY("Asinh", 9, TYPES_FLOAT, exact_asinh, .cost = 300),
    UNARY("Acosh", 9, TYPES_FLOAT, exact_acosh, .cost = 300),
    UNARY("Atanh", 9, TYPES_FLOAT, exact_atanh, .cost = 300),
};
OPERATOR_FILE(unary, operators);
