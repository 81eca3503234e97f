/* Layers that the drivers would refuse for one operand, such as a bias that is not a constant. */
#include "ops/fast/expand/parts.h"
#include "ops/fast/match/affine.h"
#include "ops/math/matmul.h"
#include "ops/nn/batch_norm.h"
#include "ops/nn/causal_conv.h"

enum { ADDEND = 2 };

static int without_addend(const Expansion *e)
{
    Node part = *e->call->node;
    part.input_count = ADDEND;
    return plan_add_part(e->plan, e->call, &part);
}

static int by_channel(const Expansion *e, int vector)
{
    Shape shape = e->call->out[0].shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis == 1 ? shape.dims[axis] : 1;
    return reshaped(e, vector, &shape);
}

void expand_conv(const Expansion *e)
{
    int bias = input(e, ADDEND);
    if (bias == NO_VALUE || plan_is_constant(e->plan, bias)) {
        expand_resized_conv(e);
    } else if (is_single(e->call->out[0].type)) {
        int sums = without_addend(e);
        replace(e, plus(e, sums, by_channel(e, bias)));
    }
}

void expand_gemm(const Expansion *e)
{
    const MatMul *g = e->call->state;
    const Tensor *addend = optional_input(e->call, ADDEND), *output = &e->call->out[0];
    if (!is_single(output->type) || !addend || g->beta == 0 ||
        (plan_is_constant(e->plan, input(e, ADDEND)) &&
         varies_by_channel(&addend->shape, &output->shape, 1)))
        return;
    int term = input(e, ADDEND);
    if (g->beta != 1)
        term = apply(e, "Mul", OF(widened(e, term), real(e, g->beta)));
    int sums = without_addend(e);
    replace(e, plus(e, g->beta != 1 ? widened(e, sums) : sums, term));
}

/* A vector on the right is a matrix of one column. */
void expand_matmul(const Expansion *e)
{
    const Shape *right = &e->call->in[1]->shape;
    if (is_single(e->call->out[0].type) && right->rank == 1)
        replace(e,
                apply(e, "MatMul",
                      OF(input(e, 0), reshaped(e, input(e, 1), &(Shape){2, {right->dims[0], 1}}))));
}

void expand_batch_norm(const Expansion *e)
{
    const BatchNorm *norm = e->call->state;
    const Shape *shape = &e->call->in[0]->shape;
    if (!is_single(e->call->out[0].type) || is_constant_batch_norm(e->plan, e->call) ||
        norm->training || shape->rank < 2 || norm->channels != shape->dims[1])
        return;
    int in[BATCH_NORM_VARIANCE + 1] = {widened(e, input(e, 0))};
    for (int i = BATCH_NORM_SCALE; i <= BATCH_NORM_VARIANCE; i++)
        in[i] = by_channel(e, widened(e, input(e, i)));
    int deviation = apply(e, "Sqrt", OF(plus(e, in[BATCH_NORM_VARIANCE], real(e, norm->epsilon))));
    int centred = apply(e, "Sub", OF(in[0], in[BATCH_NORM_MEAN]));
    int standard = apply(e, "Div", OF(centred, deviation));
    replace(e, plus(e, apply(e, "Mul", OF(standard, in[BATCH_NORM_SCALE])), in[BATCH_NORM_BIAS]));
}

/* (batch, channels, time), from the layout of a CausalConvWithState. */
static int as_lines(const Expansion *e, int x, int64_t length)
{
    const CausalConv *conv = e->call->state;
    if (!conv->channels_last)
        return x;
    Shape shape = {3, {e->call->in[0]->shape.dims[0], length, conv->channels}};
    return transposed(e, reshaped(e, x, &shape), (int64_t[]){0, 2, 1}, 3);
}

static int from_lines(const Expansion *e, int lines, int output)
{
    if (((const CausalConv *)e->call->state)->channels_last)
        lines = transposed(e, lines, (int64_t[]){0, 2, 1}, 3);
    return reshaped(e, lines, &e->call->out[output].shape);
}

/* A depthwise Conv over the past and the input, end to end. */
void expand_causal_conv(const Expansion *e)
{
    const CausalConv *conv = e->call->state;
    if (!is_single(e->call->out[0].type))
        return;
    int x = as_lines(e, input(e, 0), conv->length), past = input(e, CAUSAL_PAST);
    int lines =
        past == NO_VALUE
            ? apply(e, "Pad", OF(x, integers(e, (int64_t[]){0, 0, conv->kept, 0, 0, 0}, 6)))
            : apply_with(e, "Concat", OF(as_lines(e, past, conv->kept), x), WITH_INT("axis", 2));

    Attribute attributes[] = {WITH_INT("group", conv->channels),
                              {"dilations", ATTRIBUTE_INTS, 1, .ints = &conv->dilation}};
    const int inputs[] = {lines, input(e, CAUSAL_WEIGHTS), input(e, CAUSAL_BIAS)};
    Node part = part_named("Conv", (Operands){inputs, 3});
    part.attributes = attributes;
    part.attribute_count = 2;
    int y = plan_add_part(e->plan, e->call, &part);
    if (conv->silu)
        y = apply(e, "Mul", OF(y, apply(e, "Sigmoid", OF(y))));
    int results[2] = {from_lines(e, y, 0)};
    results[1] = from_lines(e, sliced(e, lines, 2, conv->length, conv->kept), CAUSAL_PRESENT);
    plan_replace(e->plan, e->call, results);
}
