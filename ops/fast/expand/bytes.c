/* Operators that only move or select elements do so on bytes, where a quantised graph has them
 * between DequantizeLinear and QuantizeLinear. The first sinks below them and the second rises
 * above them, until they cancel or meet a layer that takes them in. */
#include "ops/fast/expand/parts.h"
#include "ops/fast/match/quantized.h"
#include "ops/fast/nn/pool.h"
#include "ops/nn/resize.h"

enum { MOST_EDGES = 32 }; /* inputs or outputs of such an operator */

/* Whether each element of its outputs is one of its first input's. The backend's table has sent
 * only operators for which that can be so. */
static bool only_selects(const Call *call)
{
    if (call_is(call, "MaxPool")) /* dequantising keeps the order of values */
        return !has_output(call, 1) && !has_empty_window(&((const Pooling *)call->state)->window);
    if (!call_is(call, "Resize") && !call_is(call, "Upsample"))
        return true;
    const Resize *resize = call->state;
    for (int axis = 0; axis < resize->rank; axis++)
        if (resize->axes[axis].outside)
            return false;
    return resize->mode == RESIZE_NEAREST;
}

/* Adds the node of `call` again, with other tensors for its first `count` inputs. */
static int repeated(const Expansion *e, const Call *call, const int *first, int count)
{
    int inputs[MOST_EDGES];
    for (int i = 0; i < call->input_count; i++)
        inputs[i] = i < count ? first[i] : input_value(call, i);
    Node part = *call->node;
    part.inputs = inputs;
    return plan_add_part(e->plan, e->call, &part);
}

void expand_on_bytes(const Expansion *e)
{
    const Call *dequantize = plan_producer(e->plan, input(e, 0));
    Quantized source;
    if (!is_plain_dequantize(e->plan, dequantize, &source) || !only_selects(e->call) ||
        e->call->output_count > MOST_EDGES)
        return;
    int moved = repeated(e, e->call, &source.values, 1), results[MOST_EDGES];
    for (int i = 0; i < e->call->output_count; i++)
        results[i] = has_output(e->call, i) ? repeated(e, dequantize, &(int){moved + i}, 1) : 0;
    plan_replace(e->plan, e->call, results);
}

/* How many of its inputs are data, if quantising those is no more work than quantising its result.
 */
static int operands_to_quantize(const Call *call)
{
    if (call_is(call, "Concat"))
        return call->input_count <= MOST_EDGES ? call->input_count : 0;
    bool enlarges = call_is(call, "Resize") || call_is(call, "Upsample");
    return call_is(call, "Reshape") || call_is(call, "Flatten") || call_is(call, "Transpose") ||
           (enlarges && only_selects(call));
}

void expand_quantize(const Expansion *e)
{
    const Call *before = plan_producer(e->plan, input(e, 0));
    Quantized target, source;
    if (!is_quantize(e->plan, e->call, &target))
        return;
    if (is_plain_dequantize(e->plan, before, &source) &&
        same_parameters(e->plan, &source, &target) && before->in[0]->type == e->call->out[0].type) {
        const Shape *shape = &e->call->out[0].shape;
        replace(e, apply(e, "Reshape", OF(source.values, integers(e, shape->dims, shape->rank))));
        return;
    }
    int count = operands_to_quantize(before), quantized[MOST_EDGES];
    for (int i = 0; i < count; i++)
        quantized[i] = repeated(e, e->call, &(int){input_value(before, i)}, 1);
    if (count > 0)
        replace(e, repeated(e, before, quantized, count));
}
