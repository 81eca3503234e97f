/* MaxPool and AveragePool, over channels-last pixels. */
#include "ops/fast/nn/pool.h"

#include <math.h>

#include "ops/fast/conv/indirection.h"
#include "ops/fast/match/bytes.h"

enum { BLOCK_PIXELS = 32 };

typedef struct {
    const Kernels *kernels;
    const Pooling *pooling;
    Indirection indirection;
    Type type; /* as the input is stored */
    Pixels input;
    Quantizer source; /* with a scale if an average's input is quantised */
    Epilogue output;  /* likewise its quantizer */
    int64_t pixels;
    float *counts[SPATIAL_AXES]; /* of the taps that an average has along each axis, by position */
    ThreadScratch scratch;       /* averages that wait to be quantised, and then pointers */
} PoolStep;

/* The padding counts if the model says so, but never the overhang that ceil_mode adds beyond it. */
static Status count_taps(Plan *plan, const Window *window, bool with_padding, float **counts)
{
    for (int axis = 0; axis < SPATIAL_AXES; axis++) {
        int64_t before = with_padding ? window->pad_begin[axis] : 0;
        int64_t after = with_padding ? window->pad_end[axis] : 0;
        TRY_ALLOCATE(counts[axis],
                     plan_allocate(plan, (size_t)window->output[axis], sizeof(float)));
        for (int64_t at = 0; at < window->output[axis]; at++) {
            Interval taps =
                steps_inside(window_reach(window, axis, at, 0) + before, window->dilation[axis],
                             window->kernel[axis], before + window->input[axis] + after);
            counts[axis][at] = (float)max_int(taps.end - taps.begin, 0);
        }
    }
    return STATUS_OK;
}

/* In floats, of the averages of a block that wait to be quantised. */
static int64_t waiting_pitch(const PoolStep *step)
{
    return step->output.quantizer.scale != 0 ? round_up(step->pooling->channels, MOST_LANES) : 0;
}

static void average(const PoolStep *step, PoolBlock block, int64_t first, float *waiting)
{
    float counts[BLOCK_PIXELS];
    const int64_t *grid = step->indirection.grid;
    int64_t at[SPATIAL_AXES];
    position_of(first % indirection_positions(&step->indirection), grid, SPATIAL_AXES, at);
    for (int64_t i = 0; i < block.pixels; i++, position_next(at, grid, SPATIAL_AXES))
        counts[i] = step->counts[0][at[0]] * step->counts[1][at[1]] * step->counts[2][at[2]];

    Epilogue narrowing = step->output;
    Sums sums = {.data = waiting,
                 .pitch = waiting_pitch(step),
                 .rows = block.pixels,
                 .columns = block.channels};
    narrowing.output = block.output;
    if (sums.pitch > 0)
        block.output = sums.data, block.pitch = sums.pitch;
    step->kernels->average_pool(&block, counts, step->source);
    if (sums.pitch > 0)
        step->kernels->finish(&narrowing, &sums);
}

static void run_pixels(const PoolStep *step, const Band *band, int64_t first, int64_t end,
                       int thread)
{
    float *waiting = scratch_of(&step->scratch, thread);
    const void **pointers = (const void **)(waiting + BLOCK_PIXELS * waiting_pitch(step));
    Pixels input = step->input;
    input.first = band->input ? band->input : input.first;
    char *output = band->output ? band->output : step->output.output;
    int64_t pixel_bytes = step->output.pitch * (int64_t)type_size(step->output.type);
    for (; first < end; first += BLOCK_PIXELS) {
        PoolBlock block = {.pointers = pointers,
                           .taps = step->indirection.tap_count,
                           .pixels = min_int(end - first, BLOCK_PIXELS),
                           .channels = step->pooling->channels,
                           .type = step->type,
                           .output = output + first * pixel_bytes,
                           .pitch = step->output.pitch};
        indirection_pointers(&step->indirection, input, first, block.pixels, pointers);
        if (step->pooling->kind == POOL_MAX)
            step->kernels->max_pool(&block);
        else
            average(step, block, first, waiting);
    }
}

static void run_band(const void *parameters, const Band *band, int thread)
{
    const PoolStep *step = parameters;
    int64_t width = step->indirection.grid[2];
    run_pixels(step, band, band->first * width, (band->first + band->count) * width, thread);
}

static void run_blocks(void *context, int64_t begin, int64_t end, int thread)
{
    const PoolStep *step = context;
    run_pixels(step, &(Band){0}, begin * BLOCK_PIXELS, min_int(end * BLOCK_PIXELS, step->pixels),
               thread);
}

static int64_t pixel_cost(const PoolStep *step)
{
    return step->indirection.tap_count * (step->pooling->channels / 8 + 2);
}

static Status run_pool(void *parameters, int threads)
{
    const PoolStep *step = parameters;
    parallel_for(threads, divide_up(step->pixels, BLOCK_PIXELS), BLOCK_PIXELS * pixel_cost(step),
                 run_blocks, parameters);
    return STATUS_OK;
}

bool has_empty_window(const Window *window)
{
    for (int axis = 0; axis < window->rank; axis++)
        if (window->dilation[axis] > window->input[axis] ||
            window_reach(window, axis, 0, window->kernel[axis] - 1) < 0 ||
            window_reach(window, axis, window->output[axis] - 1, 0) >= window->input[axis])
            return true;
    return false;
}

static Status plan_padding(Plan *plan, PoolStep *step, Type type)
{
    double neutral = step->pooling->kind == POOL_AVERAGE ? step->source.zero_point
                     : is_byte(type) ? type_lowest(type) + storage_offset(type, step->type)
                                     : -INFINITY;
    size_t size = type_size(step->type);
    char *padding;
    TRY_ALLOCATE(padding, plan_allocate(plan, (size_t)step->pooling->channels, size));
    for (int64_t c = 0; c < step->pooling->channels; c++)
        convert_elements(step->type, padding + (size_t)c * size, TYPE_FLOAT64, &neutral, 1);
    step->input.padding = padding;
    return STATUS_OK;
}

/* `ends` has the pooling, and the quantizers if there are any. */
static Status plan_pool(Plan *plan, const PoolStep *ends, const Window *window, Type type,
                        const View *to, const View *from)
{
    PoolStep *step;
    const Pooling *pooling = ends->pooling;
    Layout layout = layout_channels_last(to->shape.rank);
    TRY_ALLOCATE(step,
                 plan_step(plan, is_byte(type) ? "pool int8" : "pool", run_pool, sizeof *step, 0));
    *step = *ends;
    step->kernels = plan_kernels(plan);
    step->type = from->type;
    step->input.pitch = view_pitch(from, &layout) * (int64_t)type_size(from->type);
    step->output.pitch = view_pitch(to, &layout);
    step->pixels = pooling->batch * window->output_size;
    plan_bind(plan, &step->input.first, from);
    plan_bind(plan, &step->output.output, to);
    plan_thread_scratch(plan, &step->scratch,
                        BLOCK_PIXELS * ((size_t)waiting_pitch(step) * sizeof(float) +
                                        (size_t)window->taps * sizeof(void *)));
    TRY(plan_padding(plan, step, type));
    if (pooling->kind == POOL_AVERAGE)
        TRY(count_taps(plan, window, pooling->count_include_pad, step->counts));
    TRY(indirection_create(plan, window, &step->indirection));

    Banding banding = {.run = run_band,
                       .input = &step->input.first,
                       .output = &step->output.output,
                       .row_cost = window->output[2] * pixel_cost(step),
                       .light = true};
    if (window_banding(window, pooling->batch, step->input.pitch,
                       step->output.pitch * (int64_t)type_size(to->type), &banding))
        plan_offer_bands(plan, &banding);
    return STATUS_OK;
}

/* The largest in a window is the largest of those in its rows. */
static bool is_worth_separating(const Window *window)
{
    int64_t rows = window->kernel[0] * window->kernel[1];
    double row_taps =
        (double)window->kernel[2] * (double)window->stride[0] * (double)window->stride[1];
    return 2 * (row_taps + (double)rows) < (double)window->taps;
}

static void make_identity(Window *window, int axis, int64_t length)
{
    window->input[axis] = window->output[axis] = length;
    window->kernel[axis] = window->stride[axis] = window->dilation[axis] = 1;
    window->pad_begin[axis] = window->pad_end[axis] = 0;
    window->taps = window->kernel[0] * window->kernel[1] * window->kernel[2];
    window->output_size = window->output[0] * window->output[1] * window->output[2];
}

/* It takes in the DequantizeLinear before it and the QuantizeLinear after it, if there are any. */
static Status lower_average(Plan *plan, Call *call)
{
    PoolStep ends = {.pooling = call->state};
    Layout layout = layout_channels_last(ends.pooling->window.rank + 2);
    Quantized source;
    Narrowing narrowing;
    bool widens = is_plain_dequantize(plan, plan_postponed(plan, input_value(call, 0)), &source);
    bool narrows = match_narrowing(plan, output_value(call), &narrowing);
    int input = widens ? source.values : input_value(call, 0),
        output = narrows ? narrowing.function.output : output_value(call);
    View from, to;
    TRY(plan_view(plan, input, &from));
    TRY(plan_view_as(plan, input, widens ? from.type : TYPE_FLOAT32, layout, &from));
    ends.output.type = narrows ? storage_type(plan, output) : TYPE_FLOAT32;
    TRY(fast_output(plan, output, ends.output.type, layout, &to));
    plan_absorb(plan, call);
    if (widens)
        ends.source = quantizer_for(plan, &source, from.type);
    if (narrows)
        TRY(narrowing_plan(plan, &narrowing, &ends.output));
    Window window = window_with_all_axes(&ends.pooling->window);
    return plan_pool(plan, &ends, &window, plan_tensor(plan, input)->type, &to, &from);
}

Status lower_pool(Plan *plan, Call *call)
{
    const Pooling *pooling = call->state;
    int input = input_value(call, 0), output = output_value(call);
    Type type = call->out[0].type;
    if (!(is_single(type) || is_byte(type)) || has_output(call, 1) ||
        !window_suits_indirection(&pooling->window) || has_empty_window(&pooling->window))
        return STATUS_OK;
    if (pooling->kind == POOL_AVERAGE)
        return lower_average(plan, call);
    Layout layout = layout_channels_last(pooling->window.rank + 2);
    Type stored = is_byte(type) ? storage_type(plan, input) : TYPE_FLOAT32;
    View from, to;
    TRY(plan_view_as(plan, input, stored, layout, &from));
    TRY(fast_output(plan, output, stored, layout, &to));

    PoolStep ends = {.pooling = pooling, .output.type = stored};
    Window window = window_with_all_axes(&pooling->window);
    if (is_worth_separating(&window)) {
        View half;
        Window along_rows = window;
        Shape shape = from.shape;
        shape.dims[shape.rank - 1] = window.output[2];
        TRY(plan_new_view(plan, stored, &shape, layout, &half));
        make_identity(&along_rows, 0, window.input[0]);
        make_identity(&along_rows, 1, window.input[1]);
        TRY(plan_pool(plan, &ends, &along_rows, type, &half, &from));
        make_identity(&window, 2, window.output[2]);
        from = half;
    }
    return plan_pool(plan, &ends, &window, type, &to, &from);
}
