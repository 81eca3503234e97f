/* Conv and ConvTranspose as a product: the rows are output channels, the columns are output pixels,
 * and the depth runs over the taps and, within each, the input channels.
 *
 * With a stride, only some taps of a ConvTranspose reach a given pixel. Pixels a stride apart meet
 * the same ones, so each such *phase* is a product of its own, without the other taps. */
#include "ops/nn/conv.h"

#include "ops/twins/block.h"

/* The pixels of one phase: `height` rows of the output plane and `width` columns of each. */
typedef struct {
    int64_t first_row, row_step, height;
    int64_t first_column, column_step, width;
} Phase;

static int64_t phase_step(const Window *window, int axis)
{
    bool cut = window->transposed && axis >= 0 && window->rank <= 2;
    return cut ? min_int(window->stride[axis], window->output[axis]) : 1;
}

static Phase phase_of(const Window *window, int64_t index)
{
    Phase phase = {.row_step = phase_step(window, window->rank - 2),
                   .column_step = phase_step(window, window->rank - 1)};
    phase.first_row = index / phase.column_step;
    phase.first_column = index % phase.column_step;
    phase.height = divide_up(window->row_count - phase.first_row, phase.row_step);
    phase.width = divide_up(window->row_length - phase.first_column, phase.column_step);
    return phase;
}

typedef struct {
    int64_t phases, column_blocks; /* for each group of each image; the first phase has the most */
    RowBlocks rows;
    int64_t count;
} Cut;

static Cut cut_into_tasks(const Call *call)
{
    const ConvGeometry *conv = call->state;
    Phase first = phase_of(&conv->window, 0);
    Cut cut = {.phases = first.row_step * first.column_step,
               .column_blocks = divide_up(first.height * first.width, BLOCK_COLUMNS)};
    int64_t others = conv->batch * conv->groups * cut.phases * cut.column_blocks;
    cut.rows = row_blocks(call, conv->group_out_channels, others);
    cut.count = others * cut.rows.count;
    return cut;
}

/* A task: some output channels of one group, at pixels `begin` to `end - 1` of a phase. */
typedef struct {
    int64_t image, group, channel;
    Phase phase;
    int64_t begin, end;
} Piece;

/* Where `tap` finds the inputs of the piece's pixels. Returns the number of stretches. */
static int64_t find_stretches(const Window *window, const Piece *piece, int64_t tap,
                              Stretch *stretches)
{
    const Phase *phase = &piece->phase;
    int64_t count = 0;
    for (int64_t line = piece->begin / phase->width; line * phase->width < piece->end; line++) {
        TapSpan span = window_tap_span(window, phase->first_row + line * phase->row_step, tap);
        if (span.count == 0 || span.output % phase->column_step != phase->first_column)
            continue;
        int64_t start = line * phase->width + span.output / phase->column_step - piece->begin;
        int64_t step = max_int(span.output_step / phase->column_step, 1);
        Interval inside = steps_inside(start, step, span.count, piece->end - piece->begin);
        if (inside.begin == inside.end)
            continue;
        Stretch next = {.count = inside.end - inside.begin,
                        .to = start + inside.begin * step,
                        .to_step = step,
                        .from = span.input + inside.begin * span.input_step,
                        .from_step = span.input_step};

        Stretch *last = count ? &stretches[count - 1] : NULL;
        if (last && last->to + last->count * step == next.to &&
            last->from + last->count * last->from_step == next.from)
            last->count += next.count;
        else
            stretches[count++] = next;
    }
    return count;
}

static void sum_piece(const Call *call, const Piece *piece, const Block *block)
{
    const ConvGeometry *conv = call->state;
    const Window *window = &conv->window;
    int64_t first_input = piece->group * conv->group_in_channels;
    Stretch stretches[BLOCK_COLUMNS];
    Factors factors = {
        .depth = conv->group_in_channels,
        .b = floats_from(input_floats(call, 0),
                         (piece->image * conv->in_channels + first_input) * window->input_size),
        .a_row_step = window->transposed ? window->taps : conv->group_in_channels * window->taps,
        .a_depth_step = window->transposed ? conv->group_out_channels * window->taps : window->taps,
        .b_depth_step = window->input_size,
        .stretches = stretches,
    };
    int64_t filters =
        first_input * conv->group_out_channels * window->taps + piece->channel * factors.a_row_step;
    for (int64_t tap = 0; tap < window->taps; tap++) {
        factors.a = floats_from(input_floats(call, 1), filters + tap);
        factors.stretch_count = find_stretches(window, piece, tap, stretches);
        if (factors.stretch_count > 0)
            block_accumulate(block, &factors);
    }
}

static void store_channel(const Call *call, const Piece *piece, const Block *block, int64_t row)
{
    const ConvGeometry *conv = call->state;
    const Phase *phase = &piece->phase;
    int64_t channel = piece->group * conv->group_out_channels + piece->channel + row;
    double *sums = block->scratch->sums[row];
    if (optional_input(call, 2)) {
        double bias = float_at(input_floats(call, 2), channel);
#pragma omp simd
        for (int64_t j = 0; j < block->columns; j++)
            sums[j] += bias;
    }

    Floats plane = floats_from(output_floats(call), (piece->image * conv->out_channels + channel) *
                                                        conv->window.output_size);
    if (phase->row_step == 1 && phase->column_step == 1) {
        block->kernels->store(floats_from(plane, piece->begin), 1, sums, block->columns);
        return;
    }
    for (int64_t pixel = piece->begin, count; pixel < piece->end; pixel += count) {
        int64_t line = pixel / phase->width, column = pixel % phase->width;
        int64_t first = (phase->first_row + line * phase->row_step) * conv->window.row_length +
                        phase->first_column + column * phase->column_step;
        count = min_int(phase->width - column, piece->end - pixel);
        block->kernels->store(floats_from(plane, first), phase->column_step,
                              sums + (pixel - piece->begin), count);
    }
}

static void kernel(const Call *call, Tasks tasks)
{
    const ConvGeometry *conv = call->state;
    Cut cut = cut_into_tasks(call);
    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        int64_t at[5];
        position_of(task,
                    (const int64_t[]){conv->batch, conv->groups, cut.phases, cut.column_blocks,
                                      cut.rows.count},
                    5, at);
        Piece piece = {.image = at[0],
                       .group = at[1],
                       .phase = phase_of(&conv->window, at[2]),
                       .begin = at[3] * BLOCK_COLUMNS,
                       .channel = at[4] * cut.rows.rows};
        piece.end = min_int(piece.begin + BLOCK_COLUMNS, piece.phase.height * piece.phase.width);
        if (piece.begin >= piece.end)
            continue;
        Block block = block_begin(call, tasks.scratch,
                                  min_int(cut.rows.rows, conv->group_out_channels - piece.channel),
                                  piece.end - piece.begin);
        sum_piece(call, &piece, &block);
        for (int64_t row = 0; row < block.rows; row++)
            store_channel(call, &piece, &block, row);
    }
}

/* The twin multiplies the padding, which the reference skips; only Inf and NaN can tell. */
static bool weights_are_finite(const Tensor *weights)
{
    enum { CHUNK = 256 }; /* widened at a time, on the stack */
    if (!weights->data)
        return false;
    double chunk[CHUNK], zero = 0;
    for (int64_t first = 0, total = tensor_count(weights); first < total; first += CHUNK) {
        int64_t count = min_int(CHUNK, total - first);
        convert_elements(TYPE_FLOAT64, chunk, weights->type,
                         (const char *)weights->data + (size_t)first * type_size(weights->type),
                         count);
#pragma omp simd reduction(+ : zero)
        for (int64_t i = 0; i < count; i++)
            zero += chunk[i] * 0;
    }
    return zero == 0;
}

static bool meets_padding(const Window *window)
{
    for (int axis = 0; axis < window->rank; axis++)
        if (window->pad_begin[axis] || window->pad_end[axis])
            return true;
    return window->transposed;
}

void choose_conv_twin(Call *call)
{
    const ConvGeometry *conv = call->state;
    if (!node_is(call->node, "Conv") && !node_is(call->node, "ConvTranspose"))
        return;
    if (conv->group_out_channels * conv->group_in_channels == 1 || tensor_count(call->in[0]) == 0 ||
        (meets_padding(&conv->window) && !weights_are_finite(call->in[1])))
        return;
    use_stored_floats(call);
    Cut cut = cut_into_tasks(call);
    call->kernel = kernel;
    call->task_count = cut.count;
    call->task_cost = twin_task_cost(call);
    call->task_scratch_bytes = sizeof(BlockScratch);
}
