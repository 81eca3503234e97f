/* MatMulNBits. The weights stay small, in strips (see NBitsStrip). A few rows multiply the strips
 * as they are. For more, a task unpacks a panel into the cache and runs the GEMM. */
#include "ops/quant/matmul_nbits.h"
#include "ops/fast/gemm/layer.h"

enum { MOST_DIRECT_ROWS = 3, TASK_ROWS = 4 * MOST_BLOCK_ROWS };

typedef struct {
    const PackedProduct *geometry;
    int64_t lanes, count;
    size_t bytes; /* of each */
    bool has_zero_points;
} Strips;

typedef struct {
    Strips strips;
    const Tensor *codes, *scales, *zero_points;
    uint8_t *packed;
} Repacking;

static void pack_strips(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const Repacking *job = context;
    const PackedProduct *g = job->strips.geometry;
    int64_t lanes = job->strips.lanes, block_bytes = g->block_size * g->bits / 8;
    memset(job->packed + (size_t)begin * job->strips.bytes, 0,
           (size_t)(end - begin) * job->strips.bytes);
    for (int64_t column = begin * lanes; column < min_int(end * lanes, g->columns); column++) {
        uint8_t *to = job->packed + (size_t)(column / lanes) * job->strips.bytes;
        const uint8_t *from = (const uint8_t *)job->codes->data + column * g->blocks * block_bytes;
        for (int64_t block = 0, lane = column % lanes; block < g->blocks; block++) {
            ((float *)to)[lane] = (float)tensor_real(job->scales, column * g->blocks + block);
            to += lanes * WORD_BYTES;
            if (job->strips.has_zero_points) {
                ((float *)to)[lane] = (float)packed_zero_point(g, job->zero_points, column, block);
                to += lanes * WORD_BYTES;
            }
            for (int64_t i = 0; i < block_bytes;
                 i += WORD_BYTES, from += WORD_BYTES, to += lanes * WORD_BYTES)
                memcpy(to + lane * WORD_BYTES, from, WORD_BYTES);
        }
    }
}

typedef struct {
    const Call *call;
    Strips strips;
} Weights;

static Status pack_weights(Plan *plan, const void *context, void *destination)
{
    const Weights *weights = context;
    const Call *call = weights->call;
    Repacking job = {weights->strips, .packed = destination};
    TRY(plan_constant(plan, input_value(call, NBITS_WEIGHTS), &job.codes));
    TRY(plan_constant(plan, input_value(call, NBITS_SCALES), &job.scales));
    if (optional_input(call, NBITS_ZERO_POINTS))
        TRY(plan_constant(plan, input_value(call, NBITS_ZERO_POINTS), &job.zero_points));
    parallel_for(plan_threads(plan), job.strips.count, (int64_t)job.strips.bytes, pack_strips,
                 &job);
    return STATUS_OK;
}

typedef struct {
    LayerStep layer;
    Strips strips;
    const uint8_t *packed;
    Packing panel; /* as it is once unpacked */
    int64_t panels;
    bool few_rows;
    float *placed_rows; /* for each of a few rows, its elements and then the sums of its blocks */
    ThreadScratch unpacked, partial_sums;
} NBitsStep;

static NBitsStrip strip_at(const NBitsStep *step, int64_t column)
{
    const PackedProduct *g = step->strips.geometry;
    return (NBitsStrip){.data = step->packed +
                                (size_t)(column / step->strips.lanes) * step->strips.bytes,
                        .bits = g->bits,
                        .has_zero_points = step->strips.has_zero_points,
                        .depth = g->depth,
                        .block_size = g->block_size};
}

static const char *input_row(const NBitsStep *step, int64_t row)
{
    return (const char *)step->layer.input + row * step->layer.input_pitch;
}

static float *placed_row(const NBitsStep *step, int64_t row)
{
    const PackedProduct *g = step->strips.geometry;
    return step->placed_rows + row * g->blocks * (g->block_size + 1);
}

/* As row_times_strip takes it. */
static void place_row(const NBitsStep *step, int64_t row)
{
    enum { PERIOD = 16 }; /* the most codes in a word, and the smallest block */
    const PackedProduct *g = step->strips.geometry;
    const float *x = (const float *)input_row(step, row);
    float *y = placed_row(step, row), *sums = y + g->blocks * g->block_size, factors[PERIOD];
    for (int i = 0; i < PERIOD; i++)
        factors[i] = 1 / (float)(1 << nbits_place(g->bits, i));
    memcpy(y, x, (size_t)g->depth * sizeof *y);
    memset(y + g->depth, 0, (size_t)(sums - y - g->depth) * sizeof *y);
    for (int64_t block = 0; block < g->blocks; block++)
        sums[block] = step->panel.kernels->sum_row(y + block * g->block_size, g->block_size);
    for (; y < sums; y += PERIOD)
        for (int i = 0; i < PERIOD; i++)
            y[i] *= factors[i];
}

/* A task is one panel, for all rows. */
static void multiply_strips(void *context, int64_t begin, int64_t end, int thread)
{
    const NBitsStep *step = context;
    const Kernels *kernels = step->panel.kernels;
    const PackedProduct *g = step->strips.geometry;
    float *sums = scratch_of(&step->partial_sums, thread);
    for (int64_t panel = begin; panel < end; panel++) {
        int64_t first = panel * step->panel.columns,
                width = min_int(g->columns - first, step->panel.columns);
        for (int64_t row = 0; row < g->rows; row++) {
            for (int64_t c = 0; c < width; c += kernels->lanes) {
                NBitsStrip strip = strip_at(step, first + c);
                const float *placed = placed_row(step, row);
                kernels->row_times_strip(sums + c, placed, placed + g->blocks * g->block_size,
                                         &strip);
            }
            kernels->finish(&step->layer.epilogue, &(Sums){.data = sums,
                                                           .pitch = step->panel.columns,
                                                           .rows = 1,
                                                           .columns = width,
                                                           .first_pixel = row,
                                                           .first_column = first});
        }
    }
}

/* A task is one panel, for TASK_ROWS rows. */
static void multiply_panels(void *context, int64_t begin, int64_t end, int thread)
{
    const NBitsStep *step = context;
    const Kernels *kernels = step->panel.kernels;
    const PackedProduct *g = step->strips.geometry;
    float *unpacked = scratch_of(&step->unpacked, thread);
    for (int64_t task = begin; task < end; task++) {
        int64_t first = task % step->panels * step->panel.columns,
                top = task / step->panels * TASK_ROWS;
        Gemm gemm = gemm_of(&step->panel, unpacked, 0, g->columns - first);
        for (int64_t c = 0; c < gemm.columns; c += kernels->lanes) {
            NBitsStrip strip = strip_at(step, first + c);
            kernels->unpack_strip(unpacked + c, round_up(gemm.columns, kernels->lanes), &strip);
        }
        gemm.first_column = first;
        gemm.a_pitch = step->layer.input_pitch;
        gemm.partial_sums = scratch_of(&step->partial_sums, thread);
        for (int64_t row = top; row < min_int(top + TASK_ROWS, g->rows); row += MOST_BLOCK_ROWS) {
            gemm.rows = min_int(g->rows - row, MOST_BLOCK_ROWS);
            gemm.a = input_row(step, row);
            gemm.first_pixel = row;
            layer_multiply(&step->layer, &step->panel, unpacked, 0, &gemm);
        }
    }
}

static Status run_nbits(void *parameters, int threads)
{
    NBitsStep *step = parameters;
    const PackedProduct *g = step->strips.geometry;
    layer_start(&step->layer);
    for (int64_t row = 0; step->few_rows && row < g->rows; row++)
        place_row(step, row);
    parallel_for(threads, step->panels * divide_up(g->rows, TASK_ROWS),
                 (min_int(g->rows, TASK_ROWS) + 2) * g->depth * step->panel.columns / 16,
                 step->few_rows ? multiply_strips : multiply_panels, step);
    return STATUS_OK;
}

static Status plan_strips(Plan *plan, const Call *call, NBitsStep *step)
{
    const PackedProduct *g = call->state;
    int64_t lanes = plan_kernels(plan)->lanes;
    bool has_zero_points = optional_input(call, NBITS_ZERO_POINTS);
    int64_t block_bytes = (1 + has_zero_points) * WORD_BYTES + g->block_size * g->bits / 8;
    step->strips = (Strips){.geometry = g,
                            .lanes = lanes,
                            .count = divide_up(g->columns, lanes),
                            .bytes = (size_t)(g->blocks * block_bytes * lanes),
                            .has_zero_points = has_zero_points};

    const int64_t sizes[] = {lanes, g->bits, g->block_size, g->blocks, g->columns};
    uint64_t identity = identity_derive(packing_identity("strips of words"), sizes, sizeof sizes);
    for (int i = NBITS_WEIGHTS; i <= NBITS_ZERO_POINTS; i++)
        if (optional_input(call, i))
            identity =
                identity_combine(identity, plan_tensor(plan, input_value(call, i))->identity);
    const void *packed;
    TRY(plan_packed(plan, identity, (size_t)step->strips.count * step->strips.bytes, pack_weights,
                    &(Weights){call, step->strips}, &packed));
    step->packed = packed;
    return STATUS_OK;
}

Status lower_matmul_nbits(Plan *plan, Call *call)
{
    const PackedProduct *g = call->state;
    const Kernels *kernels = plan_kernels(plan);
    Layer layer;
    for (int i = NBITS_WEIGHTS; i <= NBITS_ZERO_POINTS; i++)
        if (optional_input(call, i) && !plan_is_constant(plan, input_value(call, i)))
            return STATUS_OK;
    if (!is_single(call->out[0].type) || optional_input(call, NBITS_GROUPS) ||
        !layer_begin(plan, call, input_value(call, NBITS_WEIGHTS), input_value(call, NBITS_BIAS),
                     -1, call->out[0].shape.rank - 1, &layer))
        return STATUS_OK;
    layer_fuse(plan, &layer, false);

    Layout rows = layout_pitched(layout_plain());
    View input;
    void *parameters;
    TRY(layer_input(plan, &layer, rows, &input));
    TRY(layer_step(plan, &layer,
                   &(LayerStepPlan){.kernel = "gemm nbits",
                                    .run = run_nbits,
                                    .size = sizeof(NBitsStep),
                                    .layout = rows,
                                    .input = &input,
                                    .input_pitch = view_pitch(&input, &rows)},
                   &parameters));
    NBitsStep *step = parameters;
    int64_t width = kernels->panel_columns[WORD_FLOAT];
    step->panel =
        (Packing){kernels, WORD_FLOAT, .columns = width, .taps = 1, .depth = g->depth, .joined = 1};
    step->panels = divide_up(g->columns, width);
    step->few_rows = g->rows <= MOST_DIRECT_ROWS;
    plan_scratch(
        plan, &step->placed_rows,
        step->few_rows ? (size_t)(g->rows * g->blocks * (g->block_size + 1)) * sizeof(float) : 0);
    plan_thread_scratch(plan, &step->unpacked, step->few_rows ? 0 : packed_bytes(&step->panel));
    plan_thread_scratch(plan, &step->partial_sums,
                        (size_t)(MOST_BLOCK_ROWS * width) * sizeof(float));
    return plan_strips(plan, call, step);
}
