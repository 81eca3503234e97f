/* Depthwise convolution: each channel has a kernel of its own. Quantised, it multiplies whole
 * numbers in float32, which holds such short sums exactly. Its kernel also takes groups of floats
 * that are no wider than a vector. */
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
    return row->pixels * row->channels * row->group_inputs * row->kernel_rows * row->kernel_width /
           8;
}

static Status run_depthwise(void *parameters, int threads)
{
    DepthwiseStep *step = parameters;
    layer_start(&step->layer);
    parallel_for(threads, step->row_count, row_cost(&step->row), run_rows, step);
    return STATUS_OK;
}

/* The kernel has no form for some widths and strides, and each tap then counts as a row of its own.
 */
static bool slides_along_rows(const Window *window)
{
    int last = window->rank - 1;
    return window->dilation[last] == 1 &&
           depthwise_has_kernel(window->kernel[last], window->stride[last]);
}

bool suits_depthwise(const Plan *plan, const Layer *layer, const ConvGeometry *g)
{
    const int64_t lanes = plan_kernels(plan)->lanes, outputs = g->group_out_channels;
    Layer in_floats = *layer;
    in_floats.kind = WORD_FLOAT;
    bool reuses_inputs = slides_along_rows(&g->window) && g->window.kernel[g->window.rank - 1] > 1;
    return g->groups > 1 && g->group_in_channels > 0 && g->group_in_channels <= outputs &&
           lanes % outputs == 0 &&
           (outputs == 1 || (!layer->integer && (outputs < lanes || reuses_inputs))) &&
           !g->window.transposed && plan_is_constant(plan, layer->weights.values) &&
           layer_sums_are_exact(plan, &in_floats, g->window.taps);
}

static int64_t kernel_width(const Convolution *conv)
{
    return slides_along_rows(&conv->window) ? conv->window.kernel[2] : 1;
}

static Status pack_weights(Plan *plan, const void *context, void *destination)
{
    const Convolution *conv = context;
    const UnalignedFloat *weights;
    TRY(layer_weight_floats(plan, &conv->layer, &weights));
    int64_t lanes = plan_kernels(plan)->lanes, channels = conv->geometry->out_channels,
            depth = conv->geometry->group_in_channels, taps = conv->window.taps,
            width = kernel_width(conv);
    double zero_point = 0;
    plan_scalar(plan, conv->layer.input.zero_point, &zero_point);
    for (int64_t c = 0; c < round_up(channels, lanes); c++) {
        float *initial = (float *)destination + c / lanes * (1 + depth * taps) * lanes + c % lanes,
              *to = initial;
        *initial = 0;
        for (int64_t row = 0; row < taps; row += width)
            for (int64_t i = 0; i < depth; i++)
                for (int64_t t = row; t < row + width; t++) {
                    *(to += lanes) = c < channels ? weights[(c * depth + i) * taps + t] : 0;
                    *initial -= zero_point != 0 ? (float)zero_point * *to : 0;
                }
    }
    return STATUS_OK;
}

Status plan_depthwise(Plan *plan, Convolution *conv)
{
    Layer *layer = &conv->layer;
    const Kernels *kernels = plan_kernels(plan);
    const ConvGeometry *g = conv->geometry;
    int64_t channels = g->out_channels;
    double zero_point = 0;
    layer->kind = WORD_FLOAT;
    layer->centres_input = layer->input.zero_point != NO_VALUE &&
                           !plan_scalar(plan, layer->input.zero_point, &zero_point);
    layer_fuse(plan, layer, false);

    Window window = conv->window;
    DepthwiseRow row = {.kernel_width = 1,
                        .stride = 1,
                        .pixels = window.output[2],
                        .channels = channels,
                        .group_inputs = g->group_in_channels,
                        .group_outputs = g->group_out_channels};
    if (slides_along_rows(&window)) {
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
    const double details[] = {zero_point, (double)row.kernel_width};
    int64_t floats = round_up(channels, kernels->lanes) * (1 + row.group_inputs * window.taps);
    TRY(plan_packed(
        plan,
        identity_derive(layer_weights_identity(plan, layer, "depthwise"), details, sizeof details),
        (size_t)floats * sizeof(float), pack_weights, conv, &weights));
    TRY(layer_step(plan, layer,
                   &(LayerStepPlan){.kernel = layer->integer          ? "depthwise int8"
                                              : row.group_outputs > 1 ? "small groups"
                                                                      : "depthwise",
                                    .run = run_depthwise,
                                    .size = sizeof(DepthwiseStep),
                                    .layout = layout,
                                    .input = &input,
                                    .input_pitch = view_pitch(&input, &layout),
                                    .padding_count = g->in_channels},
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
