/* Reductions and normalisations, as sums and elementwise arithmetic in whatever layout they meet.
 */
#include "ops/contrib/sum_norm.h"
#include "ops/fast/elementwise/program.h"
#include "ops/fast/expand/parts.h"
#include "ops/math/reduce.h"
#include "ops/nn/softmax.h"

void expand_reduction(const Expansion *e)
{
    const Tensor *x = e->call->in[0];
    if (!is_single(x->type))
        return;
    int term = call_is(e->call, "ReduceL1") ? apply(e, "Abs", OF(input(e, 0)))
                                            : apply(e, "Mul", OF(input(e, 0), input(e, 0)));
    const Reduction *reduction = e->call->state;
    int sum = reduced(e, "ReduceSum", term, reduction->reduced, x->shape.rank);
    replace(e, call_is(e->call, "ReduceL2") ? apply(e, "Sqrt", OF(sum)) : sum);
}

void expand_log_softmax(const Expansion *e)
{
    const SoftmaxRows *rows = e->call->state;
    const Shape *shape = &e->call->in[0]->shape;
    if (!is_single(e->call->out[0].type))
        return;
    bool axes[MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t step = shape_product(shape, axis + 1, shape->rank);
        axes[axis] = step >= rows->inner && step < rows->inner * rows->length;
    }
    int x = input(e, 0),
        shifted = apply(e, "Sub", OF(x, reduced(e, "ReduceMax", x, axes, shape->rank)));
    int total = reduced(e, "ReduceSum", apply(e, "Exp", OF(shifted)), axes, shape->rank);
    replace(e, apply(e, "Sub", OF(shifted, apply(e, "Log", OF(total)))));
}

/* The bias comes first, so that the product before it can take both it and the skip. */
void expand_skip_norm(const Expansion *e)
{
    enum { SKIP = 1, SUM = 3 }; /* an input, and an output */
    const SumNorm *norm = e->call->state;
    if (!is_single(e->call->out[0].type) || has_output(e->call, 1) || has_output(e->call, 2))
        return;
    const Shape row = {1, {norm->length}};
    int sum =
        plus(e, plus(e, input(e, 0), reshaped(e, input(e, norm->bias), &row)), input(e, SKIP));
    int scale = reshaped(e, input(e, norm->scale), &row);
    int y = apply_with(e, norm->centred ? "LayerNormalization" : "RMSNormalization",
                       OF(sum, scale, reshaped(e, input(e, norm->shift), &row)),
                       WITH_FLOAT("epsilon", norm->epsilon));
    plan_replace(e->plan, e->call, (int[]){y, NO_VALUE, NO_VALUE, [SUM] = sum});
}

/* The mean of each group, repeated for each of its channels. */
static int group_means(const Expansion *e, int x, int64_t groups)
{
    Shape shape = e->call->in[0]->shape;
    bool spatial[MAX_RANK] = {0};
    for (int axis = 2; axis < shape.rank; axis++) {
        spatial[axis] = true;
        shape.dims[axis] = 1;
    }
    int means = reduced(e, "ReduceMean", x, spatial, shape.rank);
    if (groups == shape.dims[1])
        return means;
    Shape grouped = {3, {shape.dims[0], groups, shape.dims[1] / groups}};
    means = reduced(e, "ReduceMean", reshaped(e, means, &grouped), (bool[]){false, false, true}, 3);
    return reshaped(e, apply(e, "Expand", OF(means, integers(e, grouped.dims, 3))), &shape);
}

void expand_group_norm(const Expansion *e)
{
    Call *call = e->call;
    Shape channels = call->in[0]->shape;
    if (!is_single(call->out[0].type) || tensor_count(call->in[1]) != channels.dims[1])
        return;
    for (int axis = 0; axis < channels.rank; axis++)
        channels.dims[axis] = axis == 1 ? channels.dims[axis] : 1;
    int64_t groups = call_is(call, "GroupNormalization") ? attribute_int(call, "num_groups", 0)
                                                         : channels.dims[1];

    /* The difference is taken twice, which costs less than storing it. */
    int x = widened(e, input(e, 0)), mean = group_means(e, x, groups);
    int square = apply(e, "Pow", OF(apply(e, "Sub", OF(x, mean)), real(e, 2)));
    int variance =
        plus(e, group_means(e, square, groups), real(e, attribute_float(call, "epsilon", 1e-5F)));
    int scale = reshaped(e, widened(e, input(e, 1)), &channels);
    int deviation = apply(e, "Sqrt", OF(variance));
    int standard = apply(e, "Div", OF(apply(e, "Sub", OF(x, mean)), deviation));
    int y = apply(e, "Mul", OF(standard, scale));
    replace(e, plus(e, y, reshaped(e, widened(e, input(e, 2)), &channels)));
}

void expand_lrn(const Expansion *e)
{
    Call *call = e->call;
    const Shape *shape = &call->in[0]->shape;
    int64_t size = attribute_int(call, "size", 0), pads[2 * MAX_RANK] = {0};
    if (!is_single(call->out[0].type) || size > MOST_INPUTS)
        return;
    pads[1] = (size - 1) / 2;
    pads[shape->rank + 1] = size / 2;
    int x = widened(e, input(e, 0)), neighbours[MOST_INPUTS];
    int squares =
        apply(e, "Pad", OF(apply(e, "Mul", OF(x, x)), integers(e, pads, 2 * shape->rank)));
    for (int i = 0; i < size; i++)
        neighbours[i] = sliced(e, squares, 1, i, shape->dims[1]);

    int sum = apply(e, "Sum", (Operands){neighbours, (int)size});
    sum = apply(e, "Mul", OF(sum, real(e, attribute_float(call, "alpha", 1e-4F) / (double)size)));
    sum = plus(e, sum, real(e, attribute_float(call, "bias", 1)));
    int power = apply(e, "Pow", OF(sum, real(e, -attribute_float(call, "beta", 0.75F))));
    replace(e, apply(e, "Mul", OF(x, power)));
}
