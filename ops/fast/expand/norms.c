/* Reductions and normalisations, as sums and elementwise arithmetic in whatever layout they meet.
 */
#include "ops/contrib/sum_norm.h"
#include <float.h>

#include "ops/fast/elementwise/program.h"
#include "ops/fast/expand/parts.h"
#include "ops/math/reduce.h"
#include "ops/nn/axis_norm.h"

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

/* Taking out the largest keeps exp from overflowing. An infinite one would leave NaN. */
void expand_log_sum_exp(const Expansion *e)
{
    const bool *axes = ((const Reduction *)e->call->state)->reduced;
    int rank = e->call->in[0]->shape.rank;
    if (!is_single(e->call->out[0].type))
        return;
    int x = widened(e, input(e, 0));
    int shift = apply(
        e, "Clip", OF(reduced(e, "ReduceMax", x, axes, rank), real(e, -FLT_MAX), real(e, FLT_MAX)));
    int total =
        reduced(e, "ReduceSum", apply(e, "Exp", OF(apply(e, "Sub", OF(x, shift)))), axes, rank);
    replace(e, plus(e, apply(e, "Log", OF(total)), shift));
}

void expand_lp_norm(const Expansion *e)
{
    bool axes[MAX_RANK] = {0};
    int rank = e->call->in[0]->shape.rank, axis;
    if (!is_single(e->call->out[0].type) ||
        resolve_axis(attribute_int(e->call, "axis", -1), rank, &axis) != STATUS_OK)
        return;
    axes[axis] = true;
    int x = widened(e, input(e, 0));
    int norm =
        reduced(e, attribute_int(e->call, "p", 2) == 1 ? "ReduceL1" : "ReduceL2", x, axes, rank);
    int divisor = apply(e, "Where", OF(apply(e, "Equal", OF(norm, real(e, 0))), real(e, 1), norm));
    replace(e, apply(e, "Div", OF(x, divisor)));
}

void expand_mean_variance(const Expansion *e)
{
    const AxisNorm *norm = e->call->state;
    bool axes[MAX_RANK] = {0};
    int rank = norm->along.rank;
    for (int axis = 0; axis < rank; axis++)
        axes[axis] = norm->across.dims[axis] == 1;
    if (!is_single(e->call->out[0].type) || norm->keeps_variance)
        return;
    int x = widened(e, input(e, 0)), mean = reduced(e, "ReduceMean", x, axes, rank);
    int square = apply(e, "Pow", OF(apply(e, "Sub", OF(x, mean)), real(e, 2)));
    int deviation = apply(e, "Sqrt", OF(reduced(e, "ReduceMean", square, axes, rank)));
    replace(e, apply(e, "Div",
                     OF(apply(e, "Sub", OF(x, mean)), plus(e, deviation, real(e, norm->epsilon)))));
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

/* A number for each group, repeated for its channels. `shape` has ones after those. */
static int for_each_channel(const Expansion *e, int x, Shape shape, int64_t groups)
{
    const int64_t dims[] = {shape.dims[0], groups, shape.dims[1] / groups};
    if (groups < shape.dims[1])
        x = apply(e, "Expand",
                  OF(reshaped(e, x, &(Shape){3, {dims[0], groups, 1}}), integers(e, dims, 3)));
    return reshaped(e, x, &shape);
}

/* The mean of each group, repeated for each of its channels. */
static int group_means(const Expansion *e, int x, Shape shape, int64_t groups)
{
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
    return for_each_channel(e, means, shape, groups);
}

/* PyTorch exports GroupNorm as an InstanceNormalization of (batch, groups, rest), between two
 * Reshapes that would each copy a channels-last tensor. This gives what the first one reads. */
static int before_grouping(const Expansion *e)
{
    const Call *reshape = plan_producer(e->plan, input(e, 0));
    const Shape *grouped = &e->call->in[0]->shape,
                *shape = call_is(reshape, "Reshape") ? &reshape->in[0]->shape : NULL;
    bool groups_channels = shape && call_is(e->call, "InstanceNormalization") && shape->rank > 2 &&
                           shape->dims[0] == grouped->dims[0] &&
                           shape->dims[1] % grouped->dims[1] == 0;
    return groups_channels ? input_value(reshape, 0) : input(e, 0);
}

void expand_group_norm(const Expansion *e)
{
    Call *call = e->call;
    int64_t parameters = call->in[0]->shape.dims[1];
    if (!is_single(call->out[0].type) || tensor_count(call->in[1]) != parameters)
        return;
    int64_t groups =
        call_is(call, "GroupNormalization") ? attribute_int(call, "num_groups", 0) : parameters;
    int x = before_grouping(e);
    Shape shape = plan_tensor(e->plan, x)->shape, channels = shape;
    for (int axis = 0; axis < channels.rank; axis++)
        channels.dims[axis] = axis == 1 ? channels.dims[axis] : 1;

    /* The difference is taken twice, which costs less than storing it. */
    x = widened(e, x);
    int mean = group_means(e, x, shape, groups);
    int square = apply(e, "Pow", OF(apply(e, "Sub", OF(x, mean)), real(e, 2)));
    int variance = plus(e, group_means(e, square, shape, groups),
                        real(e, attribute_float(call, "epsilon", 1e-5F)));
    int scale = for_each_channel(e, widened(e, input(e, 1)), channels, parameters);
    int bias = for_each_channel(e, widened(e, input(e, 2)), channels, parameters);
    int standard =
        apply(e, "Div", OF(apply(e, "Sub", OF(x, mean)), apply(e, "Sqrt", OF(variance))));
    replace(e, plus(e, apply(e, "Mul", OF(standard, scale)), bias));
}

/* The second Reshape around such a norm undoes the one that ends its parts. Adding the bias anew,
 * in place of both, lets the nodes that follow join that pass. */
void expand_reshape(const Expansion *e)
{
    const Call *first = plan_producer(e->plan, input(e, 0));
    const Call *add =
        call_is(first, "Reshape") ? plan_producer(e->plan, input_value(first, 0)) : NULL;
    if (call_is(add, "Add") && strcmp(add->node->op_type, "InstanceNormalization") == 0 &&
        shape_equal(&add->out[0].shape, &e->call->out[0].shape))
        replace(e, plus(e, input_value(add, 0), input_value(add, 1)));
    else
        expand_on_bytes(e);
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
