/* Resize mixes pixels and a 1 x 1 Conv mixes channels, so either can go first. In the neck of a
 * detector, or the head of a segmenter, the Conv then has far fewer pixels:
 *
 *     Conv(Concat(Resize(a), b), W) = Resize(Conv(a, W's channels for a)) + Conv(b, those for b)
 */
#include <math.h>

#include "ops/fast/expand/parts.h"
#include "ops/nn/conv.h"
#include "ops/nn/resize.h"
#include "ops/shape/concat.h"

enum { WEIGHTS = 1, BIAS = 2, RESIZE_SIZES = 3, MOST_TERMS = 8 };

/* Writing an element and reading it again takes about as long as this many multiply-adds. */
enum { MOVE_COST = 24 };

static int64_t channels_of(const Expansion *e, int value)
{
    return plan_tensor(e->plan, value)->shape.dims[1];
}

/* The Resize that makes `value`, if it only enlarges images, and is worth putting off. */
static const Call *later_resize(const Expansion *e, int value, bool added)
{
    const Call *call = plan_producer(e->plan, value);
    if (!(call_is(call, "Resize") || call_is(call, "Upsample")) ||
        plan_is_constant(e->plan, value) || call->input_count > RESIZE_SIZES + 1 ||
        has_attribute(call, "axes") ||
        strcmp(attribute_string((Call *)call, "keep_aspect_ratio_policy", "stretch"), "stretch") !=
            0)
        return NULL;
    const Resize *resize = call->state;
    for (int axis = 0; axis < resize->rank; axis++)
        if (resize->axes[axis].outside || (axis < 2 && !resize->axes[axis].identity))
            return NULL;
    double share = (double)tensor_count(call->in[0]) / (double)tensor_count(&call->out[0]);
    double inputs = (double)channels_of(e, value), outputs = (double)e->call->out[0].shape.dims[1];
    double moved = fmax((added ? 2 : 1) * outputs - inputs, 0);
    return share <= 0.5 && inputs * outputs * (1 - share) > MOVE_COST * moved ? call : NULL;
}

/* Of `x`, whose channels start at `first` among those of the whole input. */
static int convolved(const Expansion *e, int x, int64_t first, int bias)
{
    int weights = input(e, WEIGHTS);
    if (channels_of(e, x) < channels_of(e, weights))
        weights = sliced(e, weights, 1, first, channels_of(e, x));
    return apply(e, "Conv", OF(x, weights, bias));
}

static int resized_like(const Expansion *e, const Call *resize, int x)
{
    int inputs[RESIZE_SIZES + 1] = {x};
    for (int i = 1; i < resize->input_count; i++)
        inputs[i] = input_value(resize, i);
    const Tensor *sizes = optional_input(resize, RESIZE_SIZES);
    const Shape *shape = &e->call->out[0].shape;
    if (sizes && tensor_count(sizes) > 0)
        inputs[RESIZE_SIZES] = integers(e, shape->dims, shape->rank);
    Node part = *resize->node;
    part.inputs = inputs;
    return plan_add_part(e->plan, e->call, &part);
}

static bool mixes_only_channels(const Expansion *e)
{
    const ConvGeometry *g = e->call->state;
    for (int axis = 0; axis < g->window.rank; axis++)
        if (g->window.stride[axis] != 1 || g->window.input[axis] != g->window.output[axis])
            return false;
    return e->call->out[0].type == TYPE_FLOAT32 && !g->window.transposed && g->window.taps == 1 &&
           g->groups == 1 && plan_is_constant(e->plan, input(e, WEIGHTS));
}

void expand_resized_conv(const Expansion *e)
{
    const Call *concat = plan_producer(e->plan, input(e, 0));
    bool joined = call_is(concat, "Concat") && ((const Concat *)concat->state)->axis == 1;
    const int *terms = joined ? concat->node->inputs : e->call->node->inputs;
    int count = joined ? concat->input_count : 1, resized = 0;
    if (count > MOST_TERMS || !mixes_only_channels(e))
        return;
    const Call *resizes[MOST_TERMS];
    for (int i = 0; i < count; i++) {
        if (terms[i] == NO_VALUE || channels_of(e, terms[i]) == 0)
            return;
        resizes[i] = later_resize(e, terms[i], count > 1);
        resized += resizes[i] != NULL;
    }
    if (resized == 0)
        return;

    /* The other terms come last, so that each sum, and what follows, is in a Conv's epilogue. The
     * weights of a Resize add up to 1, so the bias can go through it. */
    int sum = NO_VALUE, bias = input(e, BIAS);
    for (int pass = 0; pass < 2; pass++)
        for (int64_t i = 0, first = 0; i < count; first += channels_of(e, terms[i++])) {
            if ((resizes[i] != NULL) != (pass == 0))
                continue;
            int term =
                convolved(e, resizes[i] ? input_value(resizes[i], 0) : terms[i], first, bias);
            sum = plus(e, resizes[i] ? resized_like(e, resizes[i], term) : term, sum);
            bias = NO_VALUE;
        }
    replace(e, sum);
}
