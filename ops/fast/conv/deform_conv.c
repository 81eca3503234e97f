/* DeformConv. For a block of output pixels, each tap is sampled once, a whole vector of channels at
 * a time, into a panel that stays in the cache. The panel is then the input of an ordinary product.
 */
#include "ops/nn/deform_conv.h"

#include <math.h>

#include "ops/fast/gemm/layer.h"

enum { CORNERS = 4 };

typedef struct {
    LayerStep layer;
    const DeformConv *deform;
    Packing packing;
    const char *weights;
    const float *offsets, *mask; /* channels last */
    int64_t offset_pitch, mask_pitch;
    Blocks blocks;
    size_t panel_bytes;
    ThreadScratch scratch;
} DeformStep;

/* Along one axis, the pixels before and after a point, and their weights. */
typedef struct {
    int64_t before;
    bool inside[2];
    double weights[2];
} Neighbours;

static inline Neighbours neighbours_of(double point, int64_t length)
{
    if (!(point > -1 && point < (double)length))
        return (Neighbours){.weights = {isnan(point) ? NAN : 0, 0}};
    int64_t before = (int64_t)(point + 1) - 1;
    before -= (double)before > point; /* the sum was rounded up */
    double fraction = point - (double)before;
    return (Neighbours){before, {before >= 0, before + 1 < length}, {1 - fraction, fraction}};
}

/* Where a tap of one output pixel lies before its offset, and that offset's place. */
typedef struct {
    int64_t pixel, image, y, x, slot;
} Point;

/* `count` channels from `channel` on, all in one offset group. */
static void sample(const DeformStep *step, const Point *point, int64_t channel, int64_t count,
                   float *to)
{
    const int64_t *size = step->deform->conv.window.input, pitch = step->layer.input_pitch;
    const float *offset = step->offsets + point->pixel * step->offset_pitch + 2 * point->slot;
    double mask = step->mask ? step->mask[point->pixel * step->mask_pitch + point->slot] : 1;
    Neighbours rows = neighbours_of((double)point->y + offset[0], size[0]);
    Neighbours columns = neighbours_of((double)point->x + offset[1], size[1]);
    int64_t first = ((point->image * size[0] + rows.before) * size[1] + columns.before) * pitch +
                    channel * WORD_BYTES;

    const float *pixels[CORNERS];
    float weights[CORNERS];
#pragma GCC unroll 4
    for (int i = 0; i < CORNERS; i++) {
        int64_t at = first + (i / 2 * size[1] + i % 2) * pitch;
        pixels[i] = rows.inside[i / 2] && columns.inside[i % 2]
                        ? (const float *)((const char *)step->layer.input + at)
                        : step->layer.padding;
        weights[i] = (float)(rows.weights[i / 2] * columns.weights[i % 2] * mask);
    }
    step->packing.kernels->blend(to, pixels, weights, CORNERS, count);
}

static void fill_panel(const DeformStep *step, int64_t group, int64_t first, int64_t rows,
                       float *panel)
{
    const ConvGeometry *conv = &step->deform->conv;
    const Window *window = &conv->window;
    int64_t sharing = conv->in_channels / step->deform->offset_groups;
    int64_t depth = conv->group_in_channels, begin = group * depth;
    for (int64_t pixel = first; pixel < first + rows; pixel++, panel += window->taps * depth) {
        int64_t at = pixel % window->output_size, y = at / window->output[1],
                x = at % window->output[1];
        for (int64_t channel = begin, count; channel < begin + depth; channel += count) {
            Point point = {pixel, pixel / window->output_size,
                           .slot = channel / sharing * window->taps};
            float *to = panel + channel - begin;
            count = min_int(sharing - channel % sharing, begin + depth - channel);
            for (int64_t i = 0; i < window->kernel[0]; i++)
                for (int64_t j = 0; j < window->kernel[1]; j++, point.slot++, to += depth) {
                    point.y = window_reach(window, 0, y, i);
                    point.x = window_reach(window, 1, x, j);
                    sample(step, &point, channel, count, to);
                }
        }
    }
}

static void run_blocks(void *context, int64_t begin, int64_t end, int thread)
{
    const DeformStep *step = context;
    const ConvGeometry *conv = &step->deform->conv;
    char *panel = scratch_of(&step->scratch, thread);
    for (int64_t task = begin; task < end; task++) {
        int64_t group = task % conv->groups, first = task / conv->groups * step->blocks.rows;
        int64_t rows = min_int(conv->batch * conv->window.output_size - first, step->blocks.rows);
        const char *packed = step->weights + (size_t)group * packed_bytes(&step->packing);
        fill_panel(step, group, first, rows, (float *)panel);
        for (int64_t column = 0; column < conv->group_out_channels;
             column += step->blocks.columns) {
            Gemm gemm = gemm_of(&step->packing, packed, column, step->blocks.columns);
            gemm.rows = rows;
            gemm.a = panel;
            gemm.a_pitch = gemm.row_bytes;
            gemm.partial_sums = panel + step->panel_bytes;
            gemm.first_pixel = first;
            gemm.first_column += group * conv->group_out_channels;
            layer_multiply(&step->layer, &step->packing, packed, column, &gemm);
        }
    }
}

static Status run_deform_conv(void *parameters, int threads)
{
    DeformStep *step = parameters;
    layer_start(&step->layer);
    parallel_for(threads, step->blocks.row_blocks * step->deform->conv.groups,
                 step->blocks.cost * step->blocks.column_blocks, run_blocks, step);
    return STATUS_OK;
}

static Status plan_weights(Plan *plan, const Layer *layer, const ConvGeometry *conv,
                           Packing *packing, View *weights)
{
    int64_t taps = conv->window.taps, depth = conv->group_in_channels, *numbers;
    TRY_ALLOCATE(numbers, plan_allocate(plan, (size_t)(taps + conv->groups), sizeof *numbers));
    for (int64_t i = 0; i < taps + conv->groups; i++)
        numbers[i] = i < taps ? i : (i - taps) * conv->group_out_channels * depth * taps;
    *packing = (Packing){.kernels = plan_kernels(plan),
                         .kind = WORD_FLOAT,
                         .columns = conv->group_out_channels,
                         .taps = taps,
                         .depth = depth,
                         .joined = taps,
                         .column_step = depth * taps,
                         .depth_step = taps,
                         .tap_offsets = numbers};

    View source = {0};
    if (!plan_is_constant(plan, layer->weights.values))
        TRY(plan_view_as(plan, layer->weights.values, TYPE_FLOAT32, layout_plain(), &source));
    return layer_weights(plan, layer, &(Matrices){*packing, conv->groups, numbers + taps}, &source,
                         weights);
}

Status lower_deform_conv(Plan *plan, Call *call)
{
    const DeformConv *deform = call->state;
    const ConvGeometry *conv = &deform->conv;
    const DeformInputs *inputs = &deform->inputs;
    int bias = inputs->bias == NO_INPUT ? NO_VALUE : input_value(call, inputs->bias);
    int mask = inputs->mask == NO_INPUT ? NO_VALUE : input_value(call, inputs->mask);
    Layer layer;
    const int no_axis = -1;
    if (!is_single(call->out[0].type) || conv->window.rank != 2 ||
        !layer_begin(plan, call, input_value(call, inputs->weights), bias, no_axis, 1, &layer))
        return STATUS_OK;
    layer_fuse(plan, &layer, false);

    Layout layout = layout_channels_last(4);
    View input, offsets, masks, weights;
    Packing packing;
    void *parameters;
    TRY(layer_input(plan, &layer, layout, &input));
    TRY(plan_view_as(plan, input_value(call, inputs->offset), TYPE_FLOAT32, layout, &offsets));
    if (mask != NO_VALUE)
        TRY(plan_view_as(plan, mask, TYPE_FLOAT32, layout, &masks));
    TRY(plan_weights(plan, &layer, conv, &packing, &weights));
    TRY(layer_step(plan, &layer,
                   &(LayerStepPlan){.kernel = "sampled panels",
                                    .run = run_deform_conv,
                                    .size = sizeof(DeformStep),
                                    .layout = layout,
                                    .input = &input,
                                    .input_pitch = view_pitch(&input, &layout),
                                    .padding_count = conv->group_in_channels},
                   &parameters));

    DeformStep *step = parameters;
    step->deform = deform;
    step->packing = packing;
    step->offset_pitch = view_pitch(&offsets, &layout);
    plan_bind(plan, &step->weights, &weights);
    plan_bind(plan, &step->offsets, &offsets);
    if (mask != NO_VALUE) {
        step->mask_pitch = view_pitch(&masks, &layout);
        plan_bind(plan, &step->mask, &masks);
    }

    int64_t depth = conv->window.taps * conv->group_in_channels,
            pixels = conv->batch * conv->window.output_size;
    int64_t rows =
        min_int(max_int(cache_budgets()->sampled_block / WORD_BYTES / depth / MR, 4), 8) * MR;
    step->blocks = choose_blocks(&packing, min_int(rows, pixels), 1, 1);
    step->blocks.row_blocks = divide_up(pixels, step->blocks.rows);
    step->panel_bytes = align_to_line((size_t)(step->blocks.rows * depth) * sizeof(float));
    plan_thread_scratch(plan, &step->scratch, step->panel_bytes + step->blocks.partial_bytes);
    return STATUS_OK;
}
