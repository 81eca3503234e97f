/* Quantised operators as their float operators between DequantizeLinear and QuantizeLinear, which
 * is the form that the drivers know. A product among them then runs on integers again. */
#include "ops/fast/match/quantized.h"

#include "ops/fast/expand/parts.h"
#include "ops/fast/match/affine.h"

static int dequantized(const Expansion *e, Quantized q)
{
    return apply_with(e, "DequantizeLinear", OF(q.values, q.scale, q.zero_point),
                      WITH_INT("axis", q.axis));
}

static int quantized_output(const Expansion *e, int x)
{
    Quantized q = wrapped_output(e->call);
    return apply_with(e, "QuantizeLinear", OF(x, q.scale, q.zero_point),
                      WITH_INT("output_dtype", e->call->out[0].type));
}

void expand_qlinear(const Expansion *e)
{
    enum { MOST_OPERANDS = 8, MOST_OUTPUTS = 2 };
    const Wrapped *wrapped = e->call->state;
    if (wrapped->channels_first) {
        expand_inner_operator(e, wrapped->channels_first);
        return;
    }
    int inputs[MOST_OPERANDS], results[MOST_OUTPUTS];
    for (int i = 0; i < wrapped->operand_count; i++) {
        Quantized q = wrapped_operand(e->call, i);
        if (q.axis < 0)
            return;
        inputs[i] = wrapped->operands[i].kind == OPERAND_PLAIN ? q.values : dequantized(e, q);
    }
    Node part = wrapped->node;
    part.inputs = inputs;
    part.output_count = has_output(e->call, 1) ? 2 : 1;
    int y = plan_add_part(e->plan, e->call, &part);
    results[0] = wrapped->scale == ABSENT ? y : quantized_output(e, y);
    results[1] = y + 1;
    plan_replace(e->plan, e->call, results);
}

static bool have_same_quantization(const Plan *plan, const Quantized *a, const Quantized *b)
{
    return plan_tensor(plan, a->values)->type == plan_tensor(plan, b->values)->type &&
           same_parameters(plan, a, b);
}

/* Each input is brought to the output's grid, and is written there in place. */
void expand_qlinear_concat(const Expansion *e)
{
    enum { MOST_INPUTS = 64 };
    const Wrapped *wrapped = e->call->state;
    Quantized output = wrapped_output(e->call);
    int inputs[MOST_INPUTS];
    if (wrapped->operand_count > MOST_INPUTS)
        return;
    for (int i = 0; i < wrapped->operand_count; i++) {
        Quantized q = wrapped_operand(e->call, i);
        inputs[i] = have_same_quantization(e->plan, &q, &output)
                        ? q.values
                        : quantized_output(e, dequantized(e, q));
    }
    Node part = wrapped->node;
    part.inputs = inputs;
    replace(e, plan_add_part(e->plan, e->call, &part));
}

/* DynamicQuantizeMatMul */
void expand_dynamic_product(const Expansion *e)
{
    enum { WEIGHTS = 1, SCALE, ZERO_POINT, BIAS };
    if (e->call->in[0]->type != TYPE_FLOAT32)
        return;
    Node part = part_named("DynamicQuantizeLinear", (Operands){e->call->node->inputs, 1});
    part.output_count = 3;
    int q = plan_add_part(e->plan, e->call, &part);
    replace(e, apply(e, "com.microsoft.MatMulIntegerToFloat",
                     OF(q, input(e, WEIGHTS), q + 1, input(e, SCALE), q + 2, input(e, ZERO_POINT),
                        input(e, BIAS))));
}

/* ---- What ONNX Runtime's dynamic quantiser writes for a product:
 *
 *     Cast(MatMulInteger(x, weights, zero points)) * (x's scale * the weights' scale)
 *
 * A bias may be added to the sums, as integers. It is then scaled, and added after them. */

/* The weights, if `scale` has one value for all of them or for each channel of the output. */
static bool scale_weights(const Expansion *e, const Call *product, int scale, Quantized *weights)
{
    const Shape *output = &product->out[0].shape, *shape = &plan_tensor(e->plan, scale)->shape;
    bool convolves = call_is(product, "ConvInteger");
    if (product->in[1]->shape.rank < 2 || !plan_is_constant(e->plan, scale) ||
        !varies_by_channel(shape, output, convolves ? 1 : output->rank - 1))
        return false;
    *weights = wrapped_operand(product, 1);
    if (weights->zero_point != NO_VALUE && weights->axis < 0)
        return false;
    weights->axis = convolves ? 0 : product->in[1]->shape.rank - 1;
    Shape line = {1, {shape_count(shape)}};
    weights->scale = reshaped(e, scale, &line);
    weights->zero_point = reshaped(e, weights->zero_point, &line);
    return true;
}

static bool makes_sums(const Call *call)
{
    return call_is(call, "MatMulInteger") || call_is(call, "ConvInteger");
}

void expand_scaled_sums(const Expansion *e)
{
    Plan *plan = e->plan;
    int side = call_is(plan_producer(plan, input(e, 1)), "Cast");
    const Call *cast = plan_producer(plan, input(e, side)),
               *scales = plan_producer(plan, input(e, !side));
    const Call *product = call_is(cast, "Cast") ? plan_producer(plan, input_value(cast, 0)) : NULL;
    int bias = NO_VALUE;
    if (call_is(product, "Add") && broadcasts_plainly(product)) {
        int sums = makes_sums(plan_producer(plan, input_value(product, 1)));
        bias = input_value(product, !sums);
        product = plan_producer(plan, input_value(product, sums));
    }
    if (!makes_sums(product) || e->call->out[0].type != TYPE_FLOAT32 ||
        !broadcasts_plainly(e->call) ||
        !shape_equal(&product->out[0].shape, &e->call->out[0].shape))
        return;

    /* With a scale that is known beforehand, the two may have been multiplied already. */
    Quantized x = wrapped_operand(product, 0), weights;
    int weights_scale = input(e, !side);
    if (plan_is_constant(plan, weights_scale)) {
        x.scale = real(e, 1);
    } else if (call_is(scales, "Mul") && broadcasts_plainly(scales)) {
        weights_scale = input_value(scales, plan_is_constant(plan, input_value(scales, 1)));
        x.scale = reshaped(e, other_input(scales, weights_scale), &(Shape){0});
    }
    if (x.scale == NO_VALUE || !scale_weights(e, product, weights_scale, &weights))
        return;

    if (bias != NO_VALUE)
        bias = apply(e, "Mul", OF(widened(e, bias), input(e, !side)));
    int inputs[2] = {dequantized(e, x)};
    inputs[1] = dequantized(e, weights);
    Node part = ((const Wrapped *)product->state)->node;
    part.inputs = inputs;
    part.input_count = 2;
    int y = plan_add_part(plan, product, &part);
    replace(e, plus(e, y, bias));
}
