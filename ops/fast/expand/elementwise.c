/* Elementwise operators that programs have no instruction for. Their parts still make one pass. */
#include <math.h>

#include "ops/fast/elementwise/program.h"
#include "ops/fast/expand/parts.h"
#include "ops/math/activation.h"

/* exp(x) - 1 for x <= 0, as 2 t / (1 - t) with t = tanh(x / 2), which does not cancel near 0. */
static int scaled_expm1(const Expansion *e, int x, double inside, double outside)
{
    int t = apply(e, "Tanh", OF(apply(e, "Mul", OF(x, real(e, inside / 2)))));
    int quotient = apply(e, "Div", OF(t, apply(e, "Sub", OF(real(e, 1), t))));
    return apply(e, "Mul", OF(quotient, real(e, 2 * outside)));
}

/* As arc tangents, in forms that lose nothing near the ends. */
void expand_arc(const Expansion *e)
{
    if (!is_single(e->call->out[0].type))
        return;
    int x = widened(e, input(e, 0)), below = apply(e, "Sub", OF(real(e, 1), x)),
        above = plus(e, x, real(e, 1));
    bool sine = call_is(e->call, "Asin");
    int root = apply(e, "Sqrt", OF(apply(e, sine ? "Mul" : "Div", OF(below, above))));
    int angle = apply(e, "Atan", OF(sine ? apply(e, "Div", OF(x, root)) : root));
    replace(e, sine ? angle : apply(e, "Mul", OF(angle, real(e, 2))));
}

void expand_activation(const Expansion *e)
{
    const Activation *activation = e->call->state;
    bool celu = call_is(e->call, "Celu");
    if (!is_single(e->call->out[0].type) || (celu && !(activation->alpha > 0)))
        return;
    int x = widened(e, input(e, 0)), y;
    if (call_is(e->call, "Mish")) {
        y = apply(e, "Mul", OF(x, apply(e, "Tanh", OF(apply(e, "Softplus", OF(x))))));
    } else if (call_is(e->call, "ThresholdedRelu")) {
        y = apply(e, "Where",
                  OF(apply(e, "Greater", OF(x, real(e, activation->alpha))), x, real(e, 0)));
    } else if (call_is(e->call, "Shrink")) {
        int above = apply(e, "Greater", OF(x, real(e, activation->beta)));
        y = apply(e, "Where", OF(above, plus(e, x, real(e, -activation->alpha)), real(e, 0)));
        int below = apply(e, "Less", OF(x, real(e, -activation->beta)));
        y = apply(e, "Where", OF(below, plus(e, x, real(e, activation->alpha)), y));
    } else if (call_is(e->call, "Softsign")) {
        y = apply(e, "Div", OF(x, plus(e, apply(e, "Abs", OF(x)), real(e, 1))));
    } else {
        int negative = apply(e, "Min", OF(x, real(e, 0)));
        y = scaled_expm1(e, negative, celu ? 1 / activation->alpha : 1, activation->alpha);
        y = plus(e, y, apply(e, "Relu", OF(x)));
    }
    replace(e, call_is(e->call, "Selu") ? apply(e, "Mul", OF(y, real(e, activation->beta))) : y);
}

/* Both parts can then go into the epilogue of the product before them. */
void expand_bias_gelu(const Expansion *e)
{
    const Tensor *bias = optional_input(e->call, 1);
    if (!bias || !is_single(bias->type))
        return;
    bool exact = ((const Activation *)e->call->state)->function == gelu_erf;
    int sum = plus(e, input(e, 0), reshaped(e, input(e, 1), &(Shape){1, {tensor_count(bias)}}));
    replace(e, apply(e, exact ? "com.microsoft.Gelu" : "com.microsoft.FastGelu", OF(sum)));
}

void expand_mean(const Expansion *e)
{
    const Node *node = e->call->node;
    if (!is_single(e->call->out[0].type) || node->input_count > MOST_INPUTS)
        return;
    int sum = apply(e, "Sum", (Operands){node->inputs, node->input_count});
    replace(e, apply(e, "Div", OF(widened(e, sum), real(e, node->input_count))));
}

/* A small whole power is a few products. */
void expand_power(const Expansion *e)
{
    const double largest_exponent = 4; /* each product rounds once more */
    double exponent;
    if (!is_single(e->call->out[0].type) || !plan_scalar(e->plan, input(e, 1), &exponent) ||
        exponent != floor(exponent) || exponent == 2 || exponent == 3 ||
        !(fabs(exponent) <= largest_exponent) || exponent == 0)
        return;
    int x = widened(e, input(e, 0)), y = x;
    for (int factors = 1; factors < (int)fabs(exponent); factors++)
        y = apply(e, "Mul", OF(y, x));
    replace(e, exponent < 0 ? apply(e, "Reciprocal", OF(y)) : y);
}
