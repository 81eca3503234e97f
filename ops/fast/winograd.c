/* Winograd's convolution F(m x m, 3 x 3). A tile of m x m outputs reads (m + 2) x (m + 2) inputs.
 * Seen as polynomials and evaluated at m + 2 points along each axis, inputs and weights need one
 * multiplication at each of those positions, where the direct way needs nine for each output:
 *
 *     outputs = A' [ sum over channels of (G weights G') * (B' inputs B) ] A
 *
 * That is 36 for 144 with m = 4, and 16 for 36 with m = 2. The sum over channels at one position is
 * an ordinary product, of tiles by channels. The points for m = 4 are 0, +-1/sqrt(2), +-sqrt(2) and
 * infinity, which lose less accuracy than whole numbers; for m = 2 they are 0, +-1 and infinity.
 *
 * A kernel that is two wide, as in the phases of a ConvTranspose, is zero at infinity, and the
 * products at those positions are left out. */
#include <math.h>

#include "ops/fast/conv.h"

enum { MOST_SIDE = 6, MOST_BLOCK_TILES = 48 };

/* The positions along an axis at which a kernel of this size is not zero. */
static int64_t live_side(int tile, int64_t kernel)
{
    return tile + kernel - 1;
}

static int64_t live_positions(int tile, const Window *window)
{
    return live_side(tile, window->kernel[1]) * live_side(tile, window->kernel[2]);
}

static int64_t tile_count(const Convolution *conv, const Window *window, int tile)
{
    return conv->geometry->batch * window->output[0] * divide_up(window->output[1], tile) *
           divide_up(window->output[2], tile);
}

/* ---- Choosing it */

static bool suits_winograd(const Plan *plan, const Convolution *conv)
{
    if (conv->layer.integer || conv->geometry->groups != 1 ||
        !plan_is_constant(plan, conv->layer.weights.values))
        return false;
    for (const Phase *phase = conv->phases; phase < conv->phases + conv->phase_count; phase++)
        for (int axis = 0; axis < SWEEP_RANK; axis++) {
            const Window *window = &phase->window;
            int64_t kernel = window->kernel[axis];
            if (axis == 0 ? kernel != 1
                          : kernel < 2 || kernel > 3 || window->stride[axis] != 1 ||
                                window->dilation[axis] != 1)
                return false;
        }
    return true;
}

/* Cycles for one image, so that the choice, and with it the bits, stay the same at any batch size
 * and thread count. A core does two vector multiply-adds in a cycle, and reads about a word of
 * weights from memory; it does both at once, but not perfectly. */
static double product_cycles(double lanes, double rows, double weights)
{
    double arithmetic = 2 * ceil(rows / 2) * weights / (2 * lanes), reading = weights;
    return fmax(arithmetic, reading) + 0.3 * fmin(arithmetic, reading);
}

int winograd_tile(const Plan *plan, const Convolution *conv)
{
    if (!suits_winograd(plan, conv))
        return 0;
    const Window *window = &conv->phases[0].window;
    int lanes = plan_kernels(plan)->lanes, best = 0;
    double depth = (double)conv->geometry->in_channels,
           columns = (double)round_up(conv->geometry->out_channels, lanes);
    if (conv->geometry->out_channels <= NARROW_COLUMNS)
        return 0;

    /* Each byte of weights also costs memory and time at load: only a clear gain is worth them. */
    const double margin = 0.85, input_cycles = 4, output_cycles = 3, tile_overhead = 6;
    double least = margin * product_cycles(lanes, (double)window->output_size,
                                           (double)window->taps * depth * columns);
    for (int tile = 2; tile <= 4; tile += 2) {
        double tiles = (double)tile_count(conv, window, tile) / (double)conv->geometry->batch;
        double transforms = tiles * (tile + 2) * (tile + 2) *
                            (input_cycles * ceil(depth / lanes) + output_cycles * columns / lanes);
        double cycles = transforms + product_cycles(lanes, tiles,
                                                    (double)live_positions(tile, window) *
                                                        (depth + tile_overhead) * columns);
        if (cycles < least) {
            least = margin * cycles;
            best = tile;
        }
    }
    return best;
}

/* ---- The weights: a packed matrix of channels by columns for each live position */

typedef struct {
    const Convolution *conv;
    const Phase *phase;
    int tile;
    Packing packing;
    const UnalignedFloat *source;
    char *packed;
} Transform;

/* Row i of G is (1, p, p^2) for the point p, divided by the product of its distances to the others.
 */
static void weight_matrix(int tile, float g[MOST_SIDE][3])
{
    static const double points[2][MOST_SIDE - 1] = {{0, 1, -1},
                                                    {0, M_SQRT1_2, -M_SQRT1_2, M_SQRT2, -M_SQRT2}};
    static const double divisors[2][MOST_SIDE - 1] = {{1, 2, 2}, {1, -1.5, -1.5, 6, 6}};
    for (int i = 0; i < tile + 2; i++)
        for (int k = 0; k < 3; k++)
            g[i][k] = i == tile + 1 ? (float)(k == 2)
                                    : (float)(pow(points[tile / 4][i], k) / divisors[tile / 4][i]);
}

/* A task is some of the channels of one panel. */
enum { TRANSFORM_FLOATS = 512 };

static int64_t channels_per_task(const Packing *packing)
{
    return TRANSFORM_FLOATS / packing->kernels->panel_columns[WORD_FLOAT];
}

static void transform_weights(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const Transform *job = context;
    const Kernels *kernels = job->packing.kernels;
    const Window *window = &job->phase->window;
    int64_t height = window->kernel[1], width = window->kernel[2],
            panel = kernels->panel_columns[WORD_FLOAT];
    int64_t most = channels_per_task(&job->packing), pieces = divide_up(job->packing.depth, most);
    float g[MOST_SIDE][3], taps[3 * 3 * TRANSFORM_FLOATS], half[3][TRANSFORM_FLOATS];
    weight_matrix(job->tile, g);

    for (int64_t task = begin; task < end; task++) {
        int64_t column = task / pieces * panel, channel = task % pieces * most;
        Packing piece = job->packing;
        piece.columns = min_int(piece.columns - column, panel);
        piece.depth = min_int(piece.depth - channel, most);
        piece.taps = window->taps;
        piece.tap_offsets = job->phase->tap_offsets;
        pack_matrix(&piece, taps,
                    job->source + column * piece.column_step + channel * piece.depth_step);

        int64_t padded = round_up(piece.columns, kernels->lanes), count = piece.depth * padded;
        char *to = (char *)packed_columns(&job->packing, job->packed, column) +
                   channel * padded * WORD_BYTES;
        for (int64_t i = 0; i < live_side(job->tile, height); i++) {
            for (int64_t x = 0; x < width; x++) {
                const float *rows[] = {taps + x * count, taps + (width + x) * count,
                                       taps + ((height - 1) * width + x) * count};
                kernels->blend(half[x], rows, g[i], height, count);
            }
            for (int64_t j = 0; j < live_side(job->tile, width);
                 j++, to += packed_bytes(&job->packing))
                kernels->blend((float *)to, (const float *[]){half[0], half[1], half[2]}, g[j],
                               width, count);
        }
    }
}

static Status pack_weights(Plan *plan, const void *context, void *destination)
{
    Transform job = *(const Transform *)context;
    size_t bytes = packed_bytes(&job.packing);
    job.packed = destination;
    for (int64_t i = 1; i <= live_positions(job.tile, &job.phase->window); i++)
        memset(job.packed + (size_t)i * bytes - CACHE_LINE, 0, CACHE_LINE); /* padding, perhaps */
    TRY(layer_weight_floats(plan, &job.conv->layer, &job.source));
    int64_t tasks =
        packed_panels(&job.packing) * divide_up(job.packing.depth, channels_per_task(&job.packing));
    parallel_for(plan_threads(plan), tasks, (int64_t)20 * TRANSFORM_FLOATS, transform_weights,
                 &job);
    return STATUS_OK;
}

/* ---- Running it */

typedef struct {
    const Phase *phase;
    Sweep sweep; /* a position for each tile, and a tap for each of its inputs */
    const char *weights;
} TiledPhase;

typedef struct {
    LayerStep layer;
    Packing packing;
    Window window;
    int64_t spacing[SWEEP_RANK];
    int tile;
    int64_t batch, phase_count;
    TiledPhase *phases;

    /* A task transforms `blocks.rows` tiles, and makes `blocks.columns` channels of their outputs,
     * `stretch` at a time. */
    Blocks blocks;
    int64_t stretch;
    TileBlock inputs, sums;
    ThreadScratch scratch;
} WinogradStep;

static void place_tiles(const WinogradStep *step, const TiledPhase *tiled, int64_t first,
                        int64_t count, TilePlace *places)
{
    const Phase *phase = tiled->phase;
    int64_t per_image = sweep_positions(&tiled->sweep), image = first / per_image, at[SWEEP_RANK];
    int64_t row_step = step->spacing[1] * step->window.output[2], column_step = step->spacing[2];
    position_of(first % per_image, tiled->sweep.grid, SWEEP_RANK, at);
    for (TilePlace *place = places; place < places + count; place++) {
        int64_t corner[SWEEP_RANK] = {at[0], at[1] * step->tile, at[2] * step->tile};
        int64_t pixel = phase_pixel(&step->window, phase->first, step->spacing, image, corner),
                *pixels = place->pixels;
        place->rows = (int)min_int(phase->window.output[1] - corner[1], step->tile);
        place->columns = (int)min_int(phase->window.output[2] - corner[2], step->tile);
        for (int i = 0; i < place->rows; i++)
            for (int j = 0; j < place->columns; j++)
                *pixels++ = pixel + i * row_step + j * column_step;
        image += !position_next(at, tiled->sweep.grid, SWEEP_RANK);
    }
}

static void multiply_positions(const WinogradStep *step, const TiledPhase *tiled,
                               const TileBlock *inputs, const TileBlock *sums, int64_t column,
                               void *partial_sums)
{
    const Window *window = &tiled->phase->window;
    int64_t side = step->tile + 2, rows = live_side(step->tile, window->kernel[1]),
            columns = live_side(step->tile, window->kernel[2]);
    size_t matrix_bytes = packed_bytes(&step->packing);
    Epilogue plain = {.type = TYPE_FLOAT32, .pitch = sums->tile_pitch};
    Product product = product_of(&step->packing, tiled->weights, column, sums->channels);
    product.columns = round_up(product.columns, step->packing.kernels->lanes);
    product.rows = inputs->tiles;
    product.a_pitch = inputs->tile_pitch * WORD_BYTES;
    product.first_column = 0;
    product.partial_sums = partial_sums;
    product.epilogue = &plain;

    for (int64_t i = 0; i < side; i++)
        for (int64_t j = 0; j < side; j++) {
            plain.output = sums->data + (i * side + j) * sums->position_pitch;
            if (i >= rows || j >= columns) {
                memset(plain.output, 0, (size_t)(sums->tiles * sums->tile_pitch) * sizeof(float));
                continue;
            }
            product.a = (const char *)(inputs->data + (i * side + j) * inputs->position_pitch);
            product.next_weights = (const char *)product.weights + matrix_bytes;
            if (i == rows - 1 && j == columns - 1)
                product.next_weights = packed_columns(
                    &step->packing, tiled->weights,
                    column + step->stretch < step->packing.columns ? column + step->stretch : 0);
            run_product(&step->packing, &product);
            product.weights = product.next_weights;
        }
}

static void run_blocks(void *context, int64_t begin, int64_t end, int thread)
{
    const WinogradStep *step = context;
    const Kernels *kernels = step->packing.kernels;
    int64_t side = step->tile + 2;
    TileBlock inputs = step->inputs, sums = step->sums;
    inputs.data = scratch_of(&step->scratch, thread);
    sums.data = inputs.data + side * side * inputs.position_pitch;
    float *partial_sums = sums.data + side * side * sums.position_pitch;
    const void *pointers[MOST_SIDE * MOST_SIDE * MOST_BLOCK_TILES];
    TilePlace places[MOST_BLOCK_TILES];

    for (int64_t task = begin; task < end; task++) {
        BlockPlace place = block_place(&step->blocks, step->phase_count, task);
        const TiledPhase *tiled = &step->phases[place.product];
        inputs.tiles = sums.tiles =
            min_int(step->batch * sweep_positions(&tiled->sweep) - place.row, step->blocks.rows);
        if (inputs.tiles <= 0)
            continue;
        sweep_pointers(&tiled->sweep,
                       (Pixels){step->layer.input, step->layer.input_pitch, step->layer.padding},
                       place.row, inputs.tiles, pointers);
        place_tiles(step, tiled, place.row, inputs.tiles, places);
        kernels->winograd_input(&inputs, pointers);

        int64_t last = min_int(place.column + step->blocks.columns, step->packing.columns);
        for (int64_t column = place.column; column < last; column += step->stretch) {
            sums.channels = min_int(last - column, step->stretch);
            multiply_positions(step, tiled, &inputs, &sums, column, partial_sums);
            kernels->winograd_output(&sums, &(TileOutput){places, column, &step->layer.epilogue});
        }
    }
}

static Status run_winograd(void *parameters, int threads)
{
    WinogradStep *step = parameters;
    layer_start(&step->layer);
    parallel_for(threads, step->phase_count * step->blocks.row_blocks * step->blocks.column_blocks,
                 step->blocks.cost, run_blocks, step);
    return STATUS_OK;
}

static TileBlock tile_block(const WinogradStep *step, int64_t channels)
{
    /* An odd number of cache lines between positions spreads them over all the cache's sets. */
    const int64_t line = CACHE_LINE / sizeof(float);
    int64_t pitch = round_up(channels, step->packing.kernels->lanes);
    return (TileBlock){step->tile, 0,
                       channels,   (divide_up(step->blocks.rows * pitch, line) | 1) * line,
                       pitch,      NULL};
}

static void choose_tile_blocks(WinogradStep *step, int64_t tiles, int threads)
{
    const Kernels *kernels = step->packing.kernels;
    int64_t depth = step->packing.depth, columns = step->packing.columns,
            panel = kernels->panel_columns[WORD_FLOAT];
    int64_t positions = (int64_t)(step->tile + 2) * (step->tile + 2);
    threads = kernels->uses_blas ? 2 : threads;
    step->stretch = min_int(round_up(64, panel), round_up(columns, panel));

    /* Small blocks stay in the second-level cache; but each reads all the weights again. */
    const int64_t cached_words = 65536,
                  fewest = kernels->uses_blas ? MOST_BLOCK_TILES : 24;
    int64_t most = cached_words / (positions * (depth + step->stretch)) / TILE_ROWS * TILE_ROWS;
    int64_t row_parts = divide_up(tiles, min_int(max_int(most, fewest), MOST_BLOCK_TILES)),
            column_parts = 1;

    /* Each part of the columns transforms the inputs again, so they are split only to keep every
     * thread equally busy. */
    while (threads > 1 && 2 * column_parts * panel <= columns) {
        int64_t tasks = step->phase_count * row_parts * column_parts;
        if (8 * round_up(tasks, threads) <= 9 * tasks)
            break;
        column_parts *= 2;
    }
    Blocks *blocks = &step->blocks;
    blocks->rows = round_up(divide_up(tiles, row_parts), TILE_ROWS);
    blocks->columns = round_up(divide_up(columns, column_parts), panel);
    blocks->row_blocks = divide_up(tiles, blocks->rows);
    blocks->column_blocks = divide_up(columns, blocks->columns);
    blocks->columns_outermost = true;
    blocks->cost = positions * blocks->rows * blocks->columns * (depth + 16) / (2 * kernels->lanes);
    step->inputs = tile_block(step, depth);
    step->sums = tile_block(step, step->stretch);
}

static Status plan_phase(Plan *plan, const Transform *transform, TiledPhase *tiled)
{
    const Phase *phase = transform->phase;
    const int64_t sizes[] = {transform->tile, phase->window.kernel[1], phase->window.kernel[2],
                             transform->packing.column_step};
    uint64_t identity = identity_derive(
        layer_weights_identity(plan, &transform->conv->layer, "winograd 1"), sizes, sizeof sizes);
    identity =
        identity_derive(identity, phase->tap_offsets, (size_t)phase->window.taps * sizeof(int64_t));
    const void *weights;
    TRY(plan_packed(plan, identity,
                    (size_t)live_positions(transform->tile, &phase->window) *
                        packed_bytes(&transform->packing),
                    pack_weights, transform, &weights));
    *tiled = (TiledPhase){.phase = phase, .weights = weights};

    Window tiles = phase->window;
    for (int axis = 1; axis < SWEEP_RANK; axis++) {
        tiles.output[axis] = divide_up(tiles.output[axis], transform->tile);
        tiles.stride[axis] = transform->tile;
        tiles.kernel[axis] = transform->tile + 2;
    }
    return sweep_create(plan, &tiles, &tiled->sweep);
}

Status plan_winograd(Plan *plan, Convolution *conv, int tile)
{
    const ConvGeometry *g = conv->geometry;
    View input;
    void *parameters;
    Layout layout = conv_layout(conv);
    layer_fuse(plan, &conv->layer, false);
    TRY(layer_input(plan, &conv->layer, layout, &input));
    TRY(layer_step(plan, &conv->layer,
                   &(LayerStepPlan){tile == 4 ? "winograd 4x4" : "winograd 2x2", run_winograd,
                                    sizeof(WinogradStep), layout, &input,
                                    view_pitch(&input, &layout), g->in_channels},
                   &parameters));

    WinogradStep *step = parameters;
    step->packing = (Packing){
        plan_kernels(plan), WORD_FLOAT,       false, g->out_channels, 1, g->in_channels, 1,
        conv->column_step,  conv->depth_step, NULL};
    step->window = conv->window;
    memcpy(step->spacing, conv->spacing, sizeof step->spacing);
    step->tile = tile;
    step->batch = g->batch;
    step->phase_count = conv->phase_count;
    TRY_ALLOCATE(step->phases,
                 plan_allocate(plan, (size_t)conv->phase_count, sizeof *step->phases));
    for (int64_t p = 0; p < conv->phase_count; p++)
        TRY(plan_phase(plan, &(Transform){conv, &conv->phases[p], tile, step->packing, NULL, NULL},
                       &step->phases[p]));

    choose_tile_blocks(step, tile_count(conv, &conv->phases[0].window, tile), plan_threads(plan));
    int64_t floats = (int64_t)(tile + 2) * (tile + 2) *
                         (step->inputs.position_pitch + step->sums.position_pitch) +
                     step->sums.position_pitch;
    plan_thread_scratch(plan, &step->scratch, (size_t)floats * sizeof(float));
    return STATUS_OK;
}
