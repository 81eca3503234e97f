/* Layers that the drivers would refuse for one operand, such as a bias that is not a constant. */
#include "ops/fast/expand/parts.h"
#include "ops/fast/match/affine.h"
#include "ops/math/matmul.h"
#include "ops/nn/batch_norm.h"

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
    if (!is_single(e->call->out[0].type) || bias == NO_VALUE || plan_is_constant(e->plan, bias))
        return;
    int sums = without_addend(e);
    replace(e, plus(e, sums, by_channel(e, bias)));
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
    int factor = apply(e, "Div", OF(in[BATCH_NORM_SCALE], deviation));
    int centred = apply(e, "Sub", OF(in[0], in[BATCH_NORM_MEAN]));
    replace(e, plus(e, apply(e, "Mul", OF(centred, factor)), in[BATCH_NORM_BIAS]));
}
