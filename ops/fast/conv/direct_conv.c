/* Convolution as a product: a row for each output pixel, a column for each output channel, and a
 * depth of taps times input channels. */
#include <math.h>

#include "ops/fast/conv/conv.h"

/* With this few input channels, the loop over them is too short to pay for each tap's pointers. The
 * narrow kernels need a vector's worth of bytes, too. */
enum { FEW_CHANNELS = 16, FEW_BYTES = 32 };

typedef struct {
    Indirection indirection;
    Packing packing;
    const int64_t *first;
    const char *weights;
} PhaseGemm;

typedef struct {
    LayerStep layer;
    Window window;
    int64_t spacing[SPATIAL_AXES];
    int64_t batch, groups, phase_count;
    int64_t group_bytes; /* of a pixel of the input */
    bool pointwise;      /* the rows are the input's pixels, and need no pointers */
    bool large_input, large_output, skips_padding;
    PhaseGemm *phases;
    int64_t tasks;
    Blocks blocks;
    ThreadScratch scratch;
} DirectStep;

static void place_outputs(const DirectStep *step, const PhaseGemm *phase, int64_t first,
                          int64_t count, int64_t *pixels)
{
    int64_t positions = indirection_positions(&phase->indirection), image = first / positions,
            position[SPATIAL_AXES];
    position_of(first % positions, phase->indirection.grid, SPATIAL_AXES, position);
    for (int64_t i = 0; i < count; i++) {
        pixels[i] = phase_pixel(&step->window, phase->first, step->spacing, image, position);
        image += !position_next(position, phase->indirection.grid, SPATIAL_AXES);
    }
}

static int64_t rows_at(const DirectStep *step, BlockPlace place)
{
    const Indirection *indirection = &step->phases[place.product / step->groups].indirection;
    return min_int(step->batch * indirection_positions(indirection) - place.row, step->blocks.rows);
}

static Pixels input_of(const DirectStep *step, const LayerStep *layer, BlockPlace place)
{
    return (Pixels){(const char *)layer->input + place.product % step->groups * step->group_bytes,
                    layer->input_pitch, layer->padding};
}

static void prefetch_input(const DirectStep *step, BlockPlace place, int64_t rows,
                           PrefetchList *ahead)
{
    Pixels input = input_of(step, &step->layer, place);
    if (step->pointwise)
        prefetch_add(ahead, input.first + place.row * input.pitch, step->group_bytes, input.pitch,
                     rows);
    else
        indirection_prefetch(&step->phases[place.product / step->groups].indirection, input,
                             step->group_bytes, place.row, rows, ahead);
}

static void prefetch_output(const DirectStep *step, BlockPlace place, int64_t rows,
                            PrefetchList *ahead)
{
    int64_t columns = step->phases->packing.columns;
    prefetch_add_outputs(ahead, &step->layer.epilogue, place.row, 1, rows,
                         place.product * columns + place.column,
                         min_int(columns - place.column, step->blocks.columns));
}

static void run_block(const DirectStep *step, const LayerStep *layer, BlockPlace place,
                      int64_t rows, PrefetchList *ahead, int thread)
{
    const PhaseGemm *phase = &step->phases[place.product / step->groups];
    int64_t group = place.product % step->groups, pixels[MOST_BLOCK_ROWS];
    const char *packed = phase->weights + (size_t)group * packed_bytes(&phase->packing);
    char *scratch = scratch_of(&step->scratch, thread);

    Gemm gemm = gemm_of(&phase->packing, packed, place.column, step->blocks.columns);
    gemm.rows = rows;
    gemm.partial_sums = scratch;
    gemm.first_pixel = place.row;
    gemm.first_column += group * phase->packing.columns;
    gemm.prefetch = prefetch_spread(ahead, gemm_tiles(&phase->packing, &gemm));
    if (step->phase_count > 1) {
        place_outputs(step, phase, place.row, rows, pixels);
        gemm.pixels = pixels;
    }

    Pixels input = input_of(step, layer, place);
    if (step->pointwise) {
        gemm.a = input.first + place.row * input.pitch;
        gemm.a_pitch = input.pitch;
    } else {
        const void **pointers = (const void **)(scratch + step->blocks.partial_bytes);
        indirection_pointers(&phase->indirection, input, place.row, rows, pointers);
        gemm.pointers = pointers;
        gemm.zeros = step->skips_padding && layer->zero == 0 ? input.padding : NULL;
    }
    layer_multiply(layer, &phase->packing, packed, place.column, &gemm);
}

static void run_blocks(void *context, int64_t begin, int64_t end, int thread)
{
    const DirectStep *step = context;
    int64_t products = step->phase_count * step->groups;
    PrefetchList ahead;
    for (int64_t task = begin; task < end; task++) {
        BlockPlace place = block_place(&step->blocks, products, task), next = place;
        if (task + 1 < step->tasks)
            next = block_place(&step->blocks, products, task + 1);
        prefetch_clear(&ahead);
        if (step->large_input && (next.row != place.row || step->groups > 1))
            prefetch_input(step, next, rows_at(step, next), &ahead);
        if (step->large_output)
            prefetch_output(step, next, rows_at(step, next), &ahead);
        if (rows_at(step, place) > 0)
            run_block(step, &step->layer, place, rows_at(step, place), &ahead, thread);
    }
}

/* For one phase and one group. */
static void run_band(const void *parameters, const Band *band, int thread)
{
    const DirectStep *step = parameters;
    LayerStep layer = layer_in_band(&step->layer, band);
    int64_t width = step->window.output[2], count = band->count * width;
    int64_t end = (band->first + band->count) * width;
    int64_t most = round_up(divide_up(count, divide_up(count, step->blocks.rows)), MR);
    PrefetchList ahead;
    for (BlockPlace place = {0, end - count, 0}; place.row < end; place.row += most)
        for (place.column = 0; place.column < step->phases->packing.columns;
             place.column += step->blocks.columns) {
            int64_t rows = min_int(end - place.row, most);
            BlockPlace next = {0, place.row + rows, place.column};
            prefetch_clear(&ahead);
            if (step->large_input && !band->input && place.column == 0)
                prefetch_input(step, next, min_int(rows_at(step, next), most), &ahead);
            if (step->large_output && !band->output)
                prefetch_output(step, next, min_int(rows_at(step, next), most), &ahead);
            run_block(step, &layer, place, rows, &ahead, thread);
        }
}

static Status run_direct(void *parameters, int threads)
{
    DirectStep *step = parameters;
    layer_start(&step->layer);
    parallel_for(threads, step->tasks, step->blocks.cost, run_blocks, step);
    return STATUS_OK;
}

/* In a gapless input, the pixels under one row of the kernel are one run of memory. That row is
 * then a single tap, provided that the padding at its ends is really there. */
static bool joins_taps(const Plan *plan, const Convolution *conv)
{
    const Window *window = &conv->window;
    int zero_point = conv->layer.input.zero_point;
    int64_t channels = conv->geometry->in_channels;
    return !window->transposed && conv->geometry->groups == 1 &&
           (channels < FEW_CHANNELS || (conv->geometry->out_channels <= NARROW_COLUMNS &&
                                        channels * element_bytes(conv->layer.kind) <= FEW_BYTES)) &&
           window->kernel[2] > 1 && window->dilation[2] == 1 &&
           window->pad_begin[2] + window->pad_end[2] <= 2 * window->kernel[2] &&
           (zero_point == NO_VALUE || plan_is_constant(plan, zero_point));
}

static Status pad_rows(Plan *plan, const Convolution *conv, Window *window, View *padded)
{
    const Quantized *input = &conv->layer.input;
    View source;
    double zero = 0;
    TRY(plan_view(plan, input->values, &source));
    plan_scalar(plan, input->zero_point, &zero);

    Shape shape = source.shape;
    int64_t before[MAX_RANK] = {0};
    before[shape.rank - 1] = window->pad_begin[2];
    shape.dims[shape.rank - 1] = window->input[2] += window->pad_begin[2] + window->pad_end[2];
    window->pad_begin[2] = 0;
    window->kernel[2] = 1;
    TRY(plan_new_view(plan, layer_input_type(plan, &conv->layer), &shape, conv_layout(conv),
                      padded));
    return fast_pad(plan, plan_tensor(plan, input->values)->type, padded, &source, before, zero);
}

static bool is_pointwise(const Window *window)
{
    for (int axis = 0; axis < SPATIAL_AXES; axis++)
        if (window->kernel[axis] != 1 || window->stride[axis] != 1 ||
            window->pad_begin[axis] != 0 || window->output[axis] != window->input[axis])
            return false;
    return true;
}

static Status check_finite(Plan *plan, const void *context, void *destination)
{
    const Layer *layer = context;
    const UnalignedFloat *weights;
    TRY(layer_weight_floats(plan, layer, &weights));
    bool finite = true;
    for (int64_t i = tensor_count(plan_tensor(plan, layer->weights.values)); i-- > 0;)
        finite &= isfinite(weights[i]) != 0;
    *(bool *)destination = finite;
    return STATUS_OK;
}

/* Most taps of a widely dilated kernel may lie on the padding. Skipping them changes no sum, unless
 * a weight is infinite or NaN. */
static Status may_skip_padding(Plan *plan, const Convolution *conv, bool *skips)
{
    const Window *window = &conv->window;
    bool wide = false;
    for (int axis = 0; axis < SPATIAL_AXES; axis++)
        wide |= window->dilation[axis] > 1 && window->pad_begin[axis] > window->input[axis] / 16;
    *skips = wide && conv->layer.integer;
    if (!wide || *skips || conv->layer.merged_groups > 0 ||
        !plan_is_constant(plan, conv->layer.weights.values))
        return STATUS_OK;
    const void *finite;
    TRY(plan_packed(plan, layer_weights_identity(plan, &conv->layer, "finite"), sizeof(bool),
                    check_finite, &conv->layer, &finite));
    *skips = *(const uint8_t *)finite != 0;
    return STATUS_OK;
}

/* `packing` is that of a phase, but for its taps. */
static Status plan_phases(Plan *plan, const Convolution *conv, Packing packing, PhaseGemm *phases,
                          View *weights)
{
    const Layer *layer = &conv->layer;
    int64_t groups = conv->geometry->groups, *starts;
    View source = {0};
    if (!plan_is_constant(plan, layer->weights.values))
        TRY(plan_view_as(plan, layer->weights.values, TYPE_FLOAT32, layout_plain(), &source));
    TRY_ALLOCATE(starts, plan_allocate(plan, (size_t)groups, sizeof *starts));
    for (int64_t group = 0; group < groups; group++)
        starts[group] = group * conv->group_step;

    for (int64_t p = 0; p < conv->phase_count; p++) {
        packing.taps = conv->phases[p].window.taps;
        packing.tap_offsets = conv->phases[p].tap_offsets;
        phases[p] = (PhaseGemm){.packing = packing, .first = conv->phases[p].first};
        TRY(indirection_create(plan, &conv->phases[p].window, &phases[p].indirection));
        TRY(layer_weights(plan, layer, &(Matrices){packing, groups, starts}, &source, &weights[p]));
    }
    return STATUS_OK;
}

Status plan_direct_conv(Plan *plan, Convolution *conv)
{
    const ConvGeometry *g = conv->geometry;
    Layer *layer = &conv->layer;
    int64_t joined = joins_taps(plan, conv) ? conv->window.kernel[2] : 1;
    layer_fit_depth(plan, layer, g->group_in_channels * joined);
    if (!layer_sums_are_exact(plan, layer, conv->window.taps * g->group_in_channels))
        return STATUS_OK;
    Packing packing = {.kernels = plan_kernels(plan),
                       .kind = layer->kind,
                       .columns = g->group_out_channels,
                       .taps = conv->window.taps,
                       .depth = g->group_in_channels,
                       .joined = joined,
                       .column_step = conv->column_step,
                       .depth_step = conv->depth_step};
    packing.narrow = suits_narrow_kernel(&packing) && layer_is_simple(plan, layer);
    layer_fuse(plan, layer, packing.narrow);

    View input, *weights;
    PhaseGemm *phases;
    Layout layout = conv_layout(conv);
    TRY(joined > 1 ? pad_rows(plan, conv, &conv->phases[0].window, &input)
                   : layer_input(plan, layer, layout, &input));
    TRY_ALLOCATE(phases, plan_allocate(plan, (size_t)conv->phase_count, sizeof *phases));
    TRY_ALLOCATE(weights, plan_allocate_briefly(plan, (size_t)conv->phase_count, sizeof *weights));
    TRY(plan_phases(plan, conv, packing, phases, weights));

    void *parameters;
    TRY(layer_step(plan, layer,
                   &(LayerStepPlan){.kernel = layer->integer ? "direct int8" : "direct",
                                    .run = run_direct,
                                    .size = sizeof(DirectStep),
                                    .layout = layout,
                                    .input = &input,
                                    .input_pitch = view_pitch(&input, &layout),
                                    .padding_count = g->group_in_channels * joined},
                   &parameters));
    DirectStep *step = parameters;
    step->window = conv->window;
    memcpy(step->spacing, conv->spacing, sizeof step->spacing);
    step->batch = g->batch;
    step->groups = g->groups;
    step->phase_count = conv->phase_count;
    step->group_bytes = g->group_in_channels * element_bytes(layer->kind);
    step->pointwise =
        joined == 1 && conv->phase_count == 1 && is_pointwise(&conv->phases[0].window);
    step->phases = phases;
    TRY(may_skip_padding(plan, conv, &step->skips_padding));

    /* The first phase has the most outputs, but any may have the most taps. */
    packing.taps = 0;
    for (int64_t p = 0; p < conv->phase_count; p++) {
        plan_bind(plan, &phases[p].weights, &weights[p]);
        packing.taps = max_int(packing.taps, phases[p].packing.taps);
    }
    step->blocks = choose_blocks(&packing, g->batch * conv->phases[0].window.output_size,
                                 conv->phase_count * g->groups, plan_threads(plan));
    step->tasks =
        conv->phase_count * g->groups * step->blocks.row_blocks * step->blocks.column_blocks;
    step->large_input = conv_input_is_large(conv, &step->layer);
    step->large_output = conv->phase_count == 1 && conv_output_is_large(conv, &step->layer);
    if (!conv->window.transposed && g->groups == 1 && !goes_to_blas(&packing))
        conv_offer_bands(plan, conv, &conv->phases[0].window, &step->layer,
                         (Banding){.run = run_band,
                                   .weight_bytes = packed_bytes(&packing),
                                   .row_cost = conv->window.output[2] * step->blocks.cost *
                                               step->blocks.column_blocks / step->blocks.rows,
                                   .light = packing.narrow});
    plan_thread_scratch(plan, &step->scratch,
                        step->blocks.partial_bytes +
                            (size_t)(packed_taps(&packing) * step->blocks.rows) * sizeof(void *));
    return STATUS_OK;
}
