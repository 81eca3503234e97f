/* Conv, ConvTranspose and their quantised and fused relatives: each is cut into phases, and goes to
 * the depthwise, the Winograd or the direct driver. */
#include "ops/fast/conv/conv.h"

#include "ops/contrib/fused.h"

enum { MOST_PHASES = 1024, MOST_UNDILATED_PHASES = 64 };

static int64_t greatest_common_divisor(int64_t a, int64_t b)
{
    return b == 0 ? a : greatest_common_divisor(b, a % b);
}

/* Output o of a transposed window meets tap k at input (o + pad - k dilation) / stride, if that is
 * whole. For the outputs first, first + stride ... those taps are evenly spaced; taken from the
 * last to the first, they are an ordinary window with stride 1. Returns that last tap. */
static int64_t transposed_axis(const Window *whole, int axis, int64_t first, Window *phase,
                               int64_t *tap_step)
{
    int64_t stride = whole->stride[axis], dilation = whole->dilation[axis],
            reach = first + whole->pad_begin[axis];
    int64_t last = whole->kernel[axis] - 1;
    while (last >= 0 && (reach - last * dilation) % stride != 0)
        last--;
    *tap_step = stride / greatest_common_divisor(stride, dilation);
    phase->kernel[axis] = last < 0 ? 0 : last / *tap_step + 1;
    phase->dilation[axis] = *tap_step * dilation / stride;
    phase->pad_begin[axis] = (last * dilation - reach) / stride;
    phase->stride[axis] = 1;
    phase->output[axis] = divide_up(whole->output[axis] - first, stride);
    return last;
}

static Status make_phase(Plan *plan, const Convolution *conv, Phase *phase)
{
    const Window *whole = &conv->window;
    Window *window = &phase->window;
    int64_t start[SPATIAL_AXES] = {0}, step[SPATIAL_AXES] = {1, 1, 1}, *offsets;
    *window = *whole;
    for (int axis = 0; axis < SPATIAL_AXES && whole->transposed; axis++) {
        start[axis] = transposed_axis(whole, axis, phase->first[axis], window, &step[axis]);
        step[axis] = -step[axis];
    }
    for (int axis = 0; axis < SPATIAL_AXES && conv->undilated; axis++) {
        window->output[axis] =
            divide_up(whole->output[axis] - phase->first[axis], conv->spacing[axis]);
        window->pad_begin[axis] -= phase->first[axis];
        window->stride[axis] = conv->spacing[axis];
    }
    window->taps = window->kernel[0] * window->kernel[1] * window->kernel[2];
    window->output_size = window->output[0] * window->output[1] * window->output[2];

    TRY_ALLOCATE(offsets, plan_allocate(plan, (size_t)window->taps, sizeof *offsets));
    for (int64_t t = 0; t < window->taps; t++) {
        int64_t tap[SPATIAL_AXES];
        position_of(t, window->kernel, SPATIAL_AXES, tap);
        for (int axis = 0; axis < SPATIAL_AXES; axis++)
            offsets[t] = offsets[t] * whole->kernel[axis] + start[axis] + tap[axis] * step[axis];
    }
    phase->tap_offsets = offsets;
    return STATUS_OK;
}

Status conv_make_phases(Plan *plan, Convolution *conv)
{
    const Window *window = &conv->window;
    int64_t counts[SPATIAL_AXES];
    for (int axis = 0; axis < SPATIAL_AXES; axis++) {
        conv->spacing[axis] = window->transposed ? window->stride[axis]
                              : conv->undilated  ? window->dilation[axis]
                                                 : 1;
        counts[axis] = min_int(conv->spacing[axis], window->output[axis]);
    }
    conv->phase_count = counts[0] * counts[1] * counts[2];
    if (conv->phase_count > MOST_PHASES)
        return STATUS_OK;
    TRY_ALLOCATE(conv->phases, plan_allocate(plan, (size_t)conv->phase_count, sizeof(Phase)));
    for (int64_t p = 0; p < conv->phase_count; p++) {
        position_of(p, counts, SPATIAL_AXES, conv->phases[p].first);
        TRY(make_phase(plan, conv, &conv->phases[p]));
    }
    return STATUS_OK;
}

static int64_t output_pitch(const LayerStep *step)
{
    return step->epilogue.pitch * (int64_t)type_size(step->epilogue.type);
}

bool conv_input_is_large(const Convolution *conv, const LayerStep *step)
{
    return worth_prefetching(conv->geometry->batch * conv->window.input_size, step->input_pitch);
}

bool conv_output_is_large(const Convolution *conv, const LayerStep *step)
{
    return worth_prefetching(conv->geometry->batch * conv->window.output_size, output_pitch(step));
}

void conv_offer_bands(Plan *plan, const Convolution *conv, const Window *window, LayerStep *step,
                      Banding banding)
{
    banding.start = layer_start;
    banding.input = &step->input;
    banding.output = &step->epilogue.output;
    if (window_banding(window, conv->geometry->batch, step->input_pitch, output_pitch(step),
                       &banding))
        plan_offer_bands(plan, &banding);
}

/* A group with few outputs leaves most lanes of a vector empty, so several run as one, for the same
 * arithmetic. A NaN would cross the zeros between them. */
static ConvGeometry merge_groups(Plan *plan, Layer *layer, ConvGeometry g)
{
    const int64_t most_inputs = 64, lanes = plan_kernels(plan)->lanes;
    int64_t count = min_int(lanes / g.group_out_channels, most_inputs / g.group_in_channels);
    while (count > 1 && g.groups % count != 0)
        count--;
    if (count < 2 || g.window.transposed || g.group_in_channels * g.group_out_channels == 1 ||
        suits_depthwise(plan, layer, &g) || !plan_is_constant(plan, layer->weights.values) ||
        !(layer->integer || plan_may_mix_pixels(plan)))
        return g;
    layer->merged_groups = count;
    layer->group_channels = g.group_out_channels;
    g.groups /= count;
    g.group_in_channels *= count;
    g.group_out_channels *= count;
    return g;
}

static bool can_undilate(const Window *window)
{
    const int64_t *dilation = window->dilation;
    return !window->transposed && dilation[0] == 1 && max_int(dilation[1], dilation[2]) > 1 &&
           dilation[1] <= MOST_UNDILATED_PHASES / dilation[2] && window->kernel[1] == 3 &&
           window->stride[0] == 1 && window->stride[1] == 1 && window->stride[2] == 1;
}

static Status plan_convolution(Plan *plan, Convolution *conv)
{
    const ConvGeometry *g = conv->geometry;
    const Window *window = &conv->window;
    conv->window = window_with_all_axes(&g->window);
    conv->column_step = window->taps * (window->transposed ? 1 : g->group_in_channels);
    conv->depth_step = window->taps * (window->transposed ? g->group_out_channels : 1);
    conv->group_step = window->taps * g->group_in_channels * g->group_out_channels;

    TRY(conv_make_phases(plan, conv));
    if (!conv->phases)
        return STATUS_OK;

    if (conv->layer.merged_groups == 0 && suits_depthwise(plan, &conv->layer, g))
        return plan_depthwise(plan, conv);
    bool taken;
    TRY(try_folding_stride(plan, conv, &taken));
    if (taken)
        return STATUS_OK;

    WinogradTile form;
    View input;
    Convolution tiled = *conv;
    tiled.undilated = can_undilate(window);
    if (tiled.undilated)
        TRY(conv_make_phases(plan, &tiled));
    TRY(choose_winograd(plan, &tiled, &form));
    if (form.outputs == 0)
        return plan_direct_conv(plan, conv);
    TRY(layer_input(plan, &tiled.layer, conv_layout(conv), &input));
    return plan_winograd(plan, &tiled, form, &input);
}

Status lower_conv(Plan *plan, Call *call)
{
    ConvGeometry geometry = *(const ConvGeometry *)call->state;
    Convolution conv = {.geometry = &geometry};
    const Window *window = &conv.geometry->window;
    if (call->out[0].type == TYPE_FLOAT64)
        return lower_double_conv(plan, call);
    if (!is_single(call->out[0].type) || !window_suits_indirection(window) ||
        !layer_begin(plan, call, input_value(call, 1), input_value(call, 2), window->transposed, 1,
                     &conv.layer))
        return STATUS_OK;

    if (call->node->op->domain) { /* FusedConv */
        const Activation *activation = &((const FusedConv *)call->state)->activation;
        if (activation->function && !fusable_activation(attribute_string(call, "activation", ""),
                                                        activation, &conv.layer.activation))
            return STATUS_OK;
        conv.layer.residual = unquantized(input_value(call, 3));
    }
    geometry = merge_groups(plan, &conv.layer, geometry);
    return plan_convolution(plan, &conv);
}

Status lower_qlinear_conv(Plan *plan, Call *call)
{
    ConvGeometry geometry = *(const ConvGeometry *)((const Wrapped *)call->state)->inner.state;
    Convolution conv = {.geometry = &geometry};
    if (!window_suits_indirection(&conv.geometry->window) ||
        !layer_begin_quantized(plan, call, 0, 1, &conv.layer))
        return STATUS_OK;
    geometry = merge_groups(plan, &conv.layer, geometry);
    return plan_convolution(plan, &conv);
}
