/* Depthwise convolution: each channel has a kernel of its own. Quantised, it multiplies whole
 * numbers in float32, which holds such short sums exactly. */
#include "ops/fast/conv/conv.h"

typedef struct {
    LayerStep layer;
    const Kernels *kernels;
    Indirection indirection; /* a position for each input column that a row of outputs reads */
    DepthwiseRow row;
    int64_t row_count;
    ThreadScratch scratch;
} DepthwiseStep;

static void run_band(const void *parameters, const Band *band, int thread)
{
    const DepthwiseStep *step = parameters;
    const void **pointers = scratch_of(&step->scratch, thread);
    LayerStep layer = layer_in_band(&step->layer, band);
    DepthwiseRow row = step->row;
    row.pointers = pointers;
    row.epilogue = &layer.epilogue;
    for (int64_t r = band->first; r < band->first + band->count; r++) {
        indirection_pointers(&step->indirection,
                             (Pixels){layer.input, layer.input_pitch, layer.padding}, r * row.span,
                             row.span, pointers);
        row.first_pixel = r * row.pixels;
        step->kernels->depthwise(&row);
    }
}

static void run_rows(void *context, int64_t begin, int64_t end, int thread)
{
    run_band(context, &(Band){.first = begin, .count = end - begin}, thread);
}

static int64_t row_cost(const DepthwiseRow *row)
{
    return row->pixels * row->channels * row->kernel_rows * row->kernel_width / 8;
}

static Status run_depthwise(void *parameters, int threads)
{
    DepthwiseStep *step = parameters;
    layer_start(&step->layer);
    parallel_for(threads, step->row_count, row_cost(&step->row), run_rows, step);
    return STATUS_OK;
}

bool suits_depthwise(const Plan *plan, const Convolution *conv)
{
    const ConvGeometry *g = conv->geometry;
    Layer in_floats = conv->layer;
    in_floats.kind = WORD_FLOAT;
    return g->groups > 1 && g->group_in_channels == 1 && g->group_out_channels == 1 &&
           !conv->window.transposed && plan_is_constant(plan, conv->layer.weights.values) &&
           layer_sums_are_exact(plan, &in_floats, conv->window.taps);
}

static Status pack_weights(Plan *plan, const void *context, void *destination)
{
    const Convolution *conv = context;
    const UnalignedFloat *weights;
    TRY(layer_weight_floats(plan, &conv->layer, &weights));
    int64_t lanes = plan_kernels(plan)->lanes, channels = conv->geometry->groups,
            taps = conv->window.taps;
    double zero_point = 0;
    plan_scalar(plan, conv->layer.input.zero_point, &zero_point);
    for (int64_t c = 0; c < round_up(channels, lanes); c++) {
        float *initial = (float *)destination + c / lanes * (1 + taps) * lanes + c % lanes;
        *initial = 0;
        for (int64_t t = 0; t < taps; t++) {
            initial[(1 + t) * lanes] = c < channels ? weights[c * taps + t] : 0;
            *initial -= zero_point != 0 ? (float)zero_point * initial[(1 + t) * lanes] : 0;
        }
    }
    return STATUS_OK;
}

Status plan_depthwise(Plan *plan, Convolution *conv)
{
    Layer *layer = &conv->layer;
    const Kernels *kernels = plan_kernels(plan);
    int64_t channels = conv->geometry->groups;
    double zero_point = 0;
    layer->kind = WORD_FLOAT;
    layer->centres_input = layer->input.zero_point != NO_VALUE &&
                           !plan_scalar(plan, layer->input.zero_point, &zero_point);
    layer_fuse(plan, layer, false);

    /* Where the kernel has no form for this width and stride, each tap counts as a row of its own.
     */
    Window window = conv->window;
    DepthwiseRow row = {
        .kernel_width = 1, .stride = 1, .pixels = window.output[2], .channels = channels};
    if (window.dilation[2] == 1 && depthwise_has_kernel(window.kernel[2], window.stride[2])) {
        row.kernel_width = window.kernel[2];
        row.stride = window.stride[2];
        window.kernel[2] = window.stride[2] = 1;
    }
    row.kernel_rows = window.taps / row.kernel_width;
    row.span = window.output[2] =
        (max_int(row.pixels, DEPTHWISE_PIXELS) - 1) * row.stride + row.kernel_width;

    View input;
    const void *weights;
    void *parameters;
    Layout layout = conv_layout(conv);
    TRY(layer_input(plan, layer, layout, &input));
    TRY(plan_packed(plan,
                    identity_derive(layer_weights_identity(plan, layer, "depthwise"), &zero_point,
                                    sizeof zero_point),
                    (size_t)(round_up(channels, kernels->lanes) * (1 + window.taps)) *
                        sizeof(float),
                    pack_weights, conv, &weights));
    TRY(layer_step(plan, layer,
                   &(LayerStepPlan){.kernel = layer->integer ? "depthwise int8" : "depthwise",
                                    .run = run_depthwise,
                                    .size = sizeof(DepthwiseStep),
                                    .layout = layout,
                                    .input = &input,
                                    .input_pitch = view_pitch(&input, &layout),
                                    .padding_count = channels},
                   &parameters));
    DepthwiseStep *step = parameters;
    row.weights = weights;
    step->kernels = kernels;
    step->row = row;
    step->row_count = conv->geometry->batch * window.output[0] * window.output[1];
    conv_offer_bands(plan, conv, &conv->window, &step->layer,
                     (Banding){.run = run_band, .row_cost = row_cost(&row), .light = true});
    plan_thread_scratch(plan, &step->scratch,
                        (size_t)(row.kernel_rows * row.span) * sizeof(void *));
    return indirection_create(plan, &window, &step->indirection);
}
