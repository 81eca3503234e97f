/* Which nodes make up a layer: see layer.h. */
#include "ops/fast/gemm/layer.h"
#include "ops/fast/match/affine.h"

static int64_t count_of(const Plan *plan, int value)
{
    return value == NO_VALUE ? 1 : tensor_count(plan_tensor(plan, value));
}

static bool is_absent_or_constant(const Plan *plan, int value)
{
    return value == NO_VALUE || plan_is_constant(plan, value);
}

/* A scale can leave the sum only if all its terms share it: one for the whole input, and one for
 * the weights of each output channel. */
static bool suit_integers(const Plan *plan, const Quantized *input, const Quantized *weights,
                          int weights_axis)
{
    bool weights_per_tensor =
        count_of(plan, weights->scale) == 1 && count_of(plan, weights->zero_point) == 1;
    return is_byte(plan_tensor(plan, input->values)->type) &&
           is_byte(plan_tensor(plan, weights->values)->type) && count_of(plan, input->scale) == 1 &&
           count_of(plan, input->zero_point) == 1 && plan_is_constant(plan, weights->values) &&
           is_absent_or_constant(plan, weights->scale) &&
           is_absent_or_constant(plan, weights->zero_point) &&
           (weights_per_tensor || weights->axis == weights_axis);
}

/* The dot product instructions take int8 weights with nothing to subtract. */
static WordKind choose_kind(Plan *plan, const Quantized *input, const Quantized *weights)
{
    int64_t middle = plan_tensor(plan, weights->values)->type == TYPE_UINT8 ? 128 : 0;
    const Tensor *zero_points;
    if (!multiplies_bytes(plan, input->values, input->zero_point))
        return WORD_PAIR;
    if (weights->zero_point == NO_VALUE)
        return middle == 0 ? WORD_QUAD : WORD_PAIR;
    if (plan_constant(plan, weights->zero_point, &zero_points) != STATUS_OK)
        return WORD_PAIR;                     /* the failure comes again when they are packed */
    const uint8_t *bytes = zero_points->data; /* they are all the same if each is like the next */
    return *bytes == middle && memcmp(bytes, bytes + 1, (size_t)tensor_count(zero_points) - 1) == 0
               ? WORD_QUAD
               : WORD_PAIR;
}

/* A sum of more products than this, each up to 255 * 255, could leave 32 bits. */
enum { LONGEST_INTEGER_SUM = 33025 };

static bool sums_fit(const Plan *plan, const Layer *layer, int weights)
{
    return count_of(plan, weights) / layer->channels <= LONGEST_INTEGER_SUM;
}

static Layer plain_layer(Call *call, int output_axis)
{
    return (Layer){.call = call,
                   .axis = output_axis,
                   .channels = call->out[0].shape.dims[output_axis],
                   .kind = WORD_FLOAT,
                   .alpha = 1,
                   .beta = 1,
                   .residual = unquantized(NO_VALUE),
                   .narrowing.target = unquantized(NO_VALUE),
                   .output = output_value(call)};
}

bool layer_begin(Plan *plan, Call *call, int weights, int bias, int weights_axis, int output_axis,
                 Layer *layer)
{
    *layer = plain_layer(call, output_axis);
    Quantized input;
    layer->integer = weights_axis >= 0 &&
                     is_dequantize(plan_producer(plan, input_value(call, 0)), &input) &&
                     !plan_is_constant(plan, input.values) &&
                     is_dequantize(plan_producer(plan, weights), &layer->weights) &&
                     suit_integers(plan, &input, &layer->weights, weights_axis) &&
                     sums_fit(plan, layer, weights);
    layer->input = layer->integer ? input : unquantized(input_value(call, 0));
    layer->bias = unquantized(bias); /* dequantised by folding, with whatever scale it has */
    if (layer->integer)
        layer->kind = choose_kind(plan, &layer->input, &layer->weights);
    else
        layer->weights = unquantized(weights);
    return is_absent_or_constant(plan, bias);
}

bool layer_begin_quantized(Plan *plan, Call *call, int weights_axis, int output_axis, Layer *layer)
{
    *layer = plain_layer(call, output_axis);
    layer->input = wrapped_operand(call, 0);
    layer->weights = wrapped_operand(call, 1);
    layer->bias = wrapped_operand(call, 2);
    layer->narrowing = (Narrowing){
        .quantize = call, .target = wrapped_output(call), .function.output = layer->output};
    layer->integer = true;
    layer->bias_joins_sums = layer->bias.values != NO_VALUE;

    double scale, zero_point;
    if (!suit_integers(plan, &layer->input, &layer->weights, weights_axis) ||
        !sums_fit(plan, layer, layer->weights.values) ||
        !is_absent_or_constant(plan, layer->bias.values) ||
        (layer->bias_joins_sums && !is_absent_or_constant(plan, layer->input.scale)) ||
        (layer->narrowing.target.scale != NO_VALUE &&
         !(is_byte(call->out[0].type) &&
           constant_parameters(plan, &layer->narrowing.target, &scale, &zero_point))))
        return false;
    layer->kind = choose_kind(plan, &layer->input, &layer->weights);
    return true;
}

void layer_fit_depth(const Plan *plan, Layer *layer, int64_t depth)
{
    const int64_t least_for_bfloat = 32;
    if (!layer->integer && plan_kernels(plan)->gemm[WORD_BFLOAT] && depth % 2 == 0 &&
        min_int(depth, layer->channels) >= least_for_bfloat &&
        plan_is_constant(plan, layer->weights.values))
        layer->kind = WORD_BFLOAT;
    /* So short a row is an image's, whose pixels are not mostly small. */
    const int64_t least_for_bytes = plan_kernels(plan)->quads_saturate ? 24 : 4;
    if (layer->kind == WORD_QUAD && depth < least_for_bytes)
        layer->kind = WORD_PAIR;
    if (layer->kind == WORD_PAIR && depth < 2) {
        layer->kind = WORD_FLOAT;
        layer->centres_input = true;
    }
}

bool layer_sums_are_exact(const Plan *plan, const Layer *layer, int64_t products)
{
    const int64_t longest_in_float32 = (1 << 24) / (255 * 255);
    return !layer->integer || layer->kind != WORD_FLOAT ||
           (products <= longest_in_float32 && plan_tensor(plan, layer->output)->type != TYPE_INT32);
}

static void take(Layer *layer, const Call *call)
{
    layer->fused[layer->fused_count++] = call;
    layer->output = output_value(call);
}

static const Call *next_node(const Plan *plan, const Layer *layer)
{
    const Call *call = plan_sole_reader(plan, layer->output);
    return call && has_output(call, 0) &&
                   shape_equal(&call->out[0].shape, &layer->call->out[0].shape)
               ? call
               : NULL;
}

/* The other term must exist already, since this step runs in the place of the product. */
static bool take_residual(const Plan *plan, Layer *layer)
{
    const Call *call = next_node(plan, layer);
    if (layer->residual.values != NO_VALUE || !(call_is(call, "Add") || call_is(call, "Sum")) ||
        call->input_count != 2)
        return false;
    int other = other_input(call, layer->output);
    if (other == NO_VALUE || other == layer->output || !plan_is_ready(plan, other) ||
        !shape_equal(&plan_tensor(plan, other)->shape, &call->out[0].shape))
        return false;
    double scale, zero_point;
    if (!is_dequantize(plan_postponed(plan, other), &layer->residual) ||
        !constant_parameters(plan, &layer->residual, &scale, &zero_point) ||
        !is_byte(plan_tensor(plan, layer->residual.values)->type))
        layer->residual = unquantized(other);
    take(layer, call);
    return true;
}

/* ONNX Runtime's quantiser puts a round trip before each Add: that of a MatMul's bias, and that of
 * a residual. One that leads to neither is left to be the end of the layer. */
static void take_round_trips(const Plan *plan, Layer *layer)
{
    while (layer->trip_count < MOST_ROUNDINGS && layer->residual.values == NO_VALUE) {
        RoundTrip *trip = &layer->trips[layer->trip_count];
        int before = layer->output;
        if (!match_round_trip(plan, before, trip))
            return;
        layer->output = output_value(trip->dequantize);
        const Call *next = next_node(plan, layer);
        if (call_is(next, "Add") && is_affine(plan, next, layer->output, layer->axis)) {
            take(layer, layer->trip_biases[layer->trip_count] = next);
        } else if (!take_residual(plan, layer)) {
            layer->output = before;
            return;
        }
        layer->trip_count++;
    }
}

void layer_fuse(const Plan *plan, Layer *layer, bool floats_only)
{
    if (layer->narrowing.target.scale != NO_VALUE) {
        layer->narrowing.function = byte_function_after(plan, layer->output);
        layer->output = layer->narrowing.function.output;
    }
    if (!is_single(layer->call->out[0].type))
        return;
    const Call *call;
    if (layer->activation.kind == ACTIVATION_NONE) {
        while (layer->affine_count < MOST_AFFINE_NODES && layer->residual.values == NO_VALUE &&
               (call = next_node(plan, layer)) &&
               is_affine(plan, call, layer->output, layer->axis)) {
            take(layer, call);
            layer->affine_count++;
        }
        if (!floats_only && !take_residual(plan, layer))
            take_round_trips(plan, layer);
        ActivationMatch match;
        if (match_activation(plan, layer->output, &match)) {
            layer->activation = match.activation;
            for (int i = 0; i < match.count; i++)
                take(layer, match.nodes[i]);
        }
    }
    if (floats_only)
        return;
    layer->residual_last = take_residual(plan, layer);
    Narrowing narrowing;
    if (match_narrowing(plan, layer->output, &narrowing)) {
        layer->narrowing = narrowing;
        layer->output = narrowing.function.output;
    }
}

bool layer_is_simple(const Plan *plan, const Layer *layer)
{
    return layer->residual.values == NO_VALUE && is_single(plan_tensor(plan, layer->output)->type);
}
