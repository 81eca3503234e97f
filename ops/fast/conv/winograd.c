/* Winograd's convolution F(m x m, 3 x 3). A tile of m x m outputs reads (m + 2) x (m + 2) inputs.
 * Seen as polynomials and evaluated at m + 2 points along each axis, inputs and weights need one
 * multiplication at each of those positions, where the direct way needs nine for each output:
 *
 *     outputs = A' [ sum over channels of (G weights G') * (B' inputs B) ] A
 *
 * That is 36 for 144 with m = 4, and 16 for 36 with m = 2. The sum over channels at one position is
 * an ordinary product, of tiles by channels.
 *
 * A kernel that is two wide, as in the phases of a ConvTranspose, needs m + 1 points. With a stride
 * of 2, the outer taps are such a kernel on the even inputs, and the middle tap meets the odd
 * inputs as they are: 81 multiplications for 144 with m = 4.
 *
 * In three dimensions the tiles are still flat, and the sum runs over the kernel's planes too.
 *
 * kernels/winograd.h has A and B, winograd_weights.c has G, and winograd_choice.c picks m. */
#include "ops/fast/conv/winograd.h"

/* A small block stays in the second-level cache, but each block reads all the weights again. */
enum { MOST_BLOCK_TILES = 48, STRETCH = 64, MOST_POSITIONS = MOST_TILE_SIDE * MOST_TILE_SIDE };

enum { TASKS_PER_IDLE_SLOT = 8 }; /* threads may stand idle for an eighth of the work */

/* One group of one phase. */
typedef struct {
    const Phase *phase;
    Indirection indirection; /* a position for each tile, and a tap for each of its inputs */
    const void *weights;
    int64_t input_offset, first_column; /* the first in bytes */
} TiledPhase;

typedef struct {
    LayerStep layer;
    Packing packing;
    Window window;
    int64_t spacing[SPATIAL_AXES];
    WinogradTile form;
    WordKind input_kind;
    int64_t batch, phase_count, positions, planes;
    TiledPhase *phases;
    bool large_input, large_output;

    /* A task transforms `blocks.rows` tiles, and makes `blocks.columns` channels of their outputs,
     * `stretch` at a time. */
    Blocks blocks;
    int64_t tasks, stretch;
    TileBlock inputs, sums;
    ThreadScratch scratch;
} WinogradStep;

static int64_t tiles_at(const WinogradStep *step, BlockPlace place)
{
    return min_int(step->batch * indirection_positions(&step->phases[place.product].indirection) -
                       place.row,
                   step->blocks.rows);
}

static Pixels input_of(const WinogradStep *step, const TiledPhase *tiled)
{
    return (Pixels){(const char *)step->layer.input + tiled->input_offset, step->layer.input_pitch,
                    step->layer.padding};
}

static void place_tiles(const WinogradStep *step, BlockPlace block, TilePlace *places)
{
    const TiledPhase *tiled = &step->phases[block.product];
    const Phase *phase = tiled->phase;
    int64_t per_image = indirection_positions(&tiled->indirection), image = block.row / per_image;
    int64_t row_step = step->spacing[1] * step->window.output[2], column_step = step->spacing[2];
    int64_t side = step->form.outputs, count = tiles_at(step, block), at[SPATIAL_AXES];
    position_of(block.row % per_image, tiled->indirection.grid, SPATIAL_AXES, at);
    for (TilePlace *place = places; place < places + count; place++) {
        int64_t corner[SPATIAL_AXES] = {at[0], at[1] * side, at[2] * side};
        int64_t pixel = phase_pixel(&step->window, phase->first, step->spacing, image, corner),
                *pixels = place->pixels;
        place->rows = (int)min_int(phase->window.output[1] - corner[1], side);
        place->columns = (int)min_int(phase->window.output[2] - corner[2], side);
        for (int i = 0; i < place->rows; i++)
            for (int j = 0; j < place->columns; j++)
                *pixels++ = pixel + i * row_step + j * column_step;
        image += !position_next(at, tiled->indirection.grid, SPATIAL_AXES);
    }
}

/* Some channels of the outputs of these tiles, a line of neighbouring tiles at a time. */
static void prefetch_outputs(const WinogradStep *step, const TilePlace *places,
                             const TileBlock *sums, int64_t column, PrefetchList *ahead)
{
    int64_t spacing = step->spacing[2];
    for (const TilePlace *place = places, *next; place < places + sums->tiles; place = next) {
        int64_t width = place->columns;
        for (next = place + 1; next < places + sums->tiles && next->rows == place->rows &&
                               next->pixels[0] == place->pixels[0] + width * spacing;
             next++)
            width += next->columns;
        for (int64_t i = 0; i < place->rows; i++)
            prefetch_add_outputs(ahead, &step->layer.epilogue, place->pixels[i * place->columns],
                                 spacing, width, column, sums->words);
    }
}

static const void *weights_at(const WinogradStep *step, const TiledPhase *tiled, int64_t position,
                              int64_t column)
{
    int64_t side = tile_side(step->form), last = weights_side(step->form) - 1;
    int64_t matrix = min_int(position / side, last) * (last + 1) + min_int(position % side, last);
    return packed_columns(
        &step->packing,
        (const char *)tiled->weights + (size_t)matrix * packed_bytes(&step->packing), column);
}

static void multiply_positions(const WinogradStep *step, const TiledPhase *tiled,
                               const TileBlock *inputs, const TileBlock *sums, int64_t column,
                               PrefetchList *ahead)
{
    Epilogue plain = {.type = step->packing.kind == WORD_FLOAT ? TYPE_FLOAT32 : TYPE_INT32,
                      .pitch = sums->tile_pitch};
    Gemm gemm = gemm_of(&step->packing, tiled->weights, column, sums->words);
    gemm.columns = round_up(gemm.columns, step->packing.kernels->lanes);
    gemm.rows = inputs->tiles;
    gemm.a_pitch = inputs->tile_pitch * WORD_BYTES;
    gemm.first_column = 0;
    gemm.partial_sums = sums->data + step->positions * sums->position_pitch;
    gemm.epilogue = &plain;
    gemm.prefetch = prefetch_spread(ahead, step->positions * gemm_tiles(&step->packing, &gemm));

    int64_t next_column =
        column + step->stretch < step->packing.columns ? column + step->stretch : 0;
    for (int64_t p = 0; p < step->positions; p++) {
        plain.output = sums->data + p * sums->position_pitch;
        gemm.a = (const char *)(inputs->data + p * inputs->position_pitch);
        gemm.next_weights = p + 1 < step->positions ? weights_at(step, tiled, p + 1, column)
                                                    : weights_at(step, tiled, 0, next_column);
        run_gemm(&step->packing, &gemm);
        gemm.weights = gemm.next_weights;
    }
}

static void run_block(const WinogradStep *step, int64_t task, float *scratch)
{
    const Kernels *kernels = step->packing.kernels;
    BlockPlace place = block_place(&step->blocks, step->phase_count, task);
    const TiledPhase *tiled = &step->phases[place.product];
    TileBlock inputs = step->inputs, sums = step->sums;
    inputs.data = scratch;
    sums.data = scratch + step->positions * inputs.position_pitch;
    inputs.tiles = sums.tiles = tiles_at(step, place);
    if (inputs.tiles <= 0)
        return;

    const void *pointers[MOST_POSITIONS * MOST_BLOCK_TILES];
    TilePlace places[MOST_BLOCK_TILES];
    place_tiles(step, place, places);
    for (int64_t plane = 0; plane < step->planes; plane++) {
        Indirection indirection = tiled->indirection;
        TileBlock part = inputs;
        indirection.taps += plane * step->positions;
        indirection.tap_count = step->positions;
        part.data += plane * inputs.words;
        indirection_pointers(&indirection, input_of(step, tiled), place.row, inputs.tiles,
                             pointers);
        kernels->winograd_input[step->input_kind](&part, pointers, step->layer.zero);
    }

    int64_t last = min_int(place.column + step->blocks.columns, step->packing.columns);
    for (int64_t column = place.column; column < last; column += step->stretch) {
        PrefetchList ahead;
        prefetch_clear(&ahead);
        sums.words = min_int(last - column, step->stretch);
        if (step->large_output)
            prefetch_outputs(step, places, &sums, tiled->first_column + column, &ahead);
        if (step->large_input && column + step->stretch >= last && task + 1 < step->tasks) {
            BlockPlace next = block_place(&step->blocks, step->phase_count, task + 1);
            indirection_prefetch(&step->phases[next.product].indirection,
                                 input_of(step, &step->phases[next.product]),
                                 step->packing.depth / step->planes *
                                     element_bytes(step->input_kind),
                                 next.row, tiles_at(step, next), &ahead);
        }
        multiply_positions(step, tiled, &inputs, &sums, column, &ahead);
        kernels->winograd_output[step->packing.kind](
            &sums, &(TileOutput){places, tiled->first_column + column, step->spacing[2] - 1,
                                 &step->layer.epilogue});
    }
}

static void run_blocks(void *context, int64_t begin, int64_t end, int thread)
{
    const WinogradStep *step = context;
    for (int64_t task = begin; task < end; task++)
        run_block(step, task, scratch_of(&step->scratch, thread));
}

static Status run_winograd(void *parameters, int threads)
{
    WinogradStep *step = parameters;
    layer_start(&step->layer);
    parallel_for(threads, step->tasks, step->blocks.cost, run_blocks, step);
    return STATUS_OK;
}

/* ---- Planning it */

/* A tile has the words of its planes one after another. */
static TileBlock tile_block(const WinogradStep *step, int64_t planes, int64_t words)
{
    /* An odd number of cache lines between positions spreads them over all the cache's sets. */
    const int64_t line = CACHE_LINE / WORD_BYTES;
    int64_t lanes = step->packing.kernels->lanes;
    int64_t pitch = round_up((planes - 1) * words + round_up(words, lanes), lanes);
    return (TileBlock){.form = step->form,
                       .words = words,
                       .position_pitch = (divide_up(step->blocks.rows * pitch, line) | 1) * line,
                       .tile_pitch = pitch};
}

static void choose_tile_blocks(WinogradStep *step, int64_t tiles, int threads)
{
    const Kernels *kernels = step->packing.kernels;
    int64_t words = packed_row_bytes(&step->packing) / WORD_BYTES, columns = step->packing.columns,
            panel = kernels->panel_columns[step->packing.kind];
    threads = threads_for_blocks(&step->packing, threads);
    step->stretch = min_int(round_up(STRETCH, panel), round_up(columns, panel));

    int64_t block_bytes = step->positions * MOST_BLOCK_TILES * (words + step->stretch) * WORD_BYTES;
    bool halved = block_bytes > cache_budgets()->whole && tiles > (int64_t)4 * MOST_BLOCK_TILES;
    int64_t row_parts = divide_up(tiles, MOST_BLOCK_TILES >> halved), column_parts = 1;

    /* Each part of the tiles reads all the weights again, and each part of the columns transforms
     * the inputs again, so they are split only to keep every thread equally busy. */
    for (;;) {
        int64_t height = round_up(divide_up(tiles, row_parts), MR);
        int64_t tasks = step->phase_count * divide_up(tiles, height) * column_parts;
        bool columns_split = 2 * column_parts * panel <= columns;
        bool balanced = (round_up(tasks, threads) - tasks) * TASKS_PER_IDLE_SLOT <= tasks;
        if (balanced || (!columns_split && height == MR))
            break;
        if (columns_split && tiles < (row_parts + 1) * (MOST_BLOCK_TILES / 2))
            column_parts *= 2;
        else
            row_parts++;
    }
    Blocks *blocks = &step->blocks;
    blocks->rows = round_up(divide_up(tiles, row_parts), MR);
    blocks->columns = round_up(divide_up(columns, column_parts), panel);
    blocks->row_blocks = divide_up(tiles, blocks->rows);
    blocks->column_blocks = divide_up(columns, blocks->columns);
    blocks->columns_outermost = step->phase_count == 1 || columns > tiles;
    blocks->cost = step->positions * blocks->rows * blocks->columns * (words + OVERHEAD_WORDS) /
                   (2 * (int64_t)kernels->lanes);
    step->tasks = step->phase_count * blocks->row_blocks * blocks->column_blocks;
    step->inputs = tile_block(step, step->planes, words / step->planes);
    step->sums = tile_block(step, 1, step->stretch);
}

static Status plan_phase(Plan *plan, const Convolution *conv, WinogradTile form, TiledPhase *tiled)
{
    Window tiles = tiled->phase->window;
    for (int axis = 1; axis < SPATIAL_AXES; axis++) {
        tiles.output[axis] = divide_up(tiles.output[axis], form.outputs);
        tiles.stride[axis] *= form.outputs;
        tiles.kernel[axis] = tile_side(form);
    }
    TRY(winograd_weights(plan, conv, tiled->phase, form, &tiled->weights));
    return indirection_create(plan, &tiles, &tiled->indirection);
}

Status plan_winograd(Plan *plan, Convolution *conv, WinogradTile form, const View *input)
{
    static const char *const names[2][2] = {{"winograd 2x2", "winograd 4x4"},
                                            {"winograd 2x2 int8", "winograd 4x4 int8"}};
    const ConvGeometry *g = conv->geometry;
    void *parameters;
    Layout layout = conv_layout(conv);
    layer_fuse(plan, &conv->layer, false);
    TRY(layer_step(plan, &conv->layer,
                   &(LayerStepPlan){.kernel = names[conv->layer.integer][form.outputs / 4],
                                    .run = run_winograd,
                                    .size = sizeof(WinogradStep),
                                    .layout = layout,
                                    .input = input,
                                    .input_pitch = view_pitch(input, &layout),
                                    .padding_count = g->in_channels},
                   &parameters));

    WinogradStep *step = parameters;
    step->packing = winograd_packing(plan, conv);
    step->window = conv->window;
    memcpy(step->spacing, conv->spacing, sizeof step->spacing);
    step->form = form;
    step->positions = (int64_t)tile_side(form) * tile_side(form);
    step->planes = kernel_planes(conv);
    step->batch = g->batch;
    step->input_kind = conv->layer.kind;
    step->phase_count = conv->phase_count * g->groups;
    step->large_input = !conv->undilated && conv_input_is_large(conv, &step->layer);
    step->large_output = conv_output_is_large(conv, &step->layer);
    TRY_ALLOCATE(step->phases,
                 plan_allocate(plan, (size_t)step->phase_count, sizeof *step->phases));
    for (int64_t p = 0; p < conv->phase_count; p++) {
        TiledPhase *tiled = &step->phases[p * g->groups];
        size_t group_bytes =
            (size_t)(weights_side(form) * weights_side(form)) * packed_bytes(&step->packing);
        tiled->phase = &conv->phases[p];
        TRY(plan_phase(plan, conv, form, tiled));
        for (int64_t group = 1; group < g->groups; group++) {
            tiled[group] = *tiled;
            tiled[group].weights = (const char *)tiled->weights + (size_t)group * group_bytes;
            tiled[group].input_offset =
                group * g->group_in_channels * element_bytes(step->input_kind);
            tiled[group].first_column = group * g->group_out_channels;
        }
    }

    choose_tile_blocks(step, g->batch * tiles_in_image(&conv->phases[0].window, form),
                       plan_threads(plan));
    int64_t words = step->positions * (step->inputs.position_pitch + step->sums.position_pitch) +
                    step->sums.position_pitch; /* the last is for partial sums */
    plan_thread_scratch(plan, &step->scratch, (size_t)words * WORD_BYTES);
    return STATUS_OK;
}
