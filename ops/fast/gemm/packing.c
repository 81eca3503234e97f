#include "ops/fast/gemm/packing.h"

#include <string.h>

int64_t packed_taps(const Packing *packing)
{
    return packing->taps / packing->joined;
}

int64_t packed_row_bytes(const Packing *packing)
{
    return packing->depth * packing->joined * element_bytes(packing->kind);
}

static int64_t row_words(const Packing *packing)
{
    int64_t words = divide_up(packed_row_bytes(packing), WORD_BYTES);
    return packing->narrow ? round_up(words, packing->kernels->lanes) : words;
}

/* The narrow layout is that of panels one column wide. */
static int64_t panel_columns(const Packing *packing)
{
    return packing->narrow ? 1 : packing->kernels->panel_columns[packing->kind];
}

static int64_t padded_columns(const Packing *packing)
{
    return packing->narrow ? packing->columns : round_up(packing->columns, packing->kernels->lanes);
}

bool suits_narrow_kernel(const Packing *packing)
{
    int64_t bytes = packed_row_bytes(packing), lanes = packing->kernels->lanes;
    return packing->columns <= NARROW_COLUMNS && bytes % WORD_BYTES == 0 &&
           2 * packing->columns * divide_up(bytes / WORD_BYTES, lanes) <= bytes / WORD_BYTES;
}

static int64_t stored_word_bytes(const Packing *packing)
{
    return packing->short_type == TYPE_UNDEFINED ? WORD_BYTES : WORD_BYTES / 2;
}

const void *packed_columns(const Packing *packing, const void *packed, int64_t column)
{
    return (const char *)packed +
           column * packed_taps(packing) * row_words(packing) * stored_word_bytes(packing);
}

const int32_t *packed_column_sums(const Packing *packing, const void *packed)
{
    return packed_columns(packing, packed, padded_columns(packing));
}

size_t packed_bytes(const Packing *packing)
{
    int64_t words = packed_taps(packing) * row_words(packing) + (packing->kind != WORD_FLOAT);
    return align_to_line((size_t)(padded_columns(packing) * words * stored_word_bytes(packing)));
}

int64_t packed_panels(const Packing *packing)
{
    return divide_up(packing->columns, panel_columns(packing));
}

typedef struct {
    char *packed;
    const UnalignedFloat *source;
    int64_t columns, width; /* real, and padded */
} Panel;

static void pack_floats(const Packing *p, const Panel *panel)
{
    for (int64_t tap = 0; tap < p->taps; tap++) {
        const UnalignedFloat *from = panel->source + (p->tap_offsets ? p->tap_offsets[tap] : 0);
        float *to = (float *)panel->packed +
                    (tap / p->joined * row_words(p) + tap % p->joined * p->depth) * panel->width;
        if (p->depth_step == 1 && p->column_step != 1) {
            p->kernels->transpose(to, panel->width, from, p->column_step, panel->columns, p->depth);
            continue;
        }
        if (p->column_step == 1 && panel->columns == panel->width) {
            p->kernels->load(to, &(Patch){(float *)from, TYPE_FLOAT32, p->depth, panel->width,
                                          p->depth_step, 1});
            continue;
        }
        for (int64_t k = 0; k < p->depth; k++, from += p->depth_step, to += panel->width)
            if (p->column_step == 1)
                memcpy(to, from, (size_t)panel->columns * sizeof *to);
            else
                for (int64_t c = 0; c < panel->columns; c++)
                    to[c] = from[c * p->column_step];
    }
}

/* A piece of the depth is packed as floats, and then narrowed. */
static void pack_short_floats(const Packing *p, const Panel *panel)
{
    enum { PIECE = 64, WIDEST = 4 * MOST_LANES };
    float floats[PIECE * WIDEST] = {0};
    Packing piece = *p;
    for (int64_t k = 0; k < p->depth; k += PIECE) {
        piece.depth = min_int(p->depth - k, PIECE);
        pack_floats(&piece, &(Panel){(char *)floats, panel->source + k * p->depth_step,
                                     panel->columns, panel->width});
        p->kernels->store(&(Patch){.data = panel->packed + k * panel->width * stored_word_bytes(p),
                                   .type = p->short_type,
                                   .rows = 1,
                                   .length = piece.depth * panel->width,
                                   .step = 1},
                          floats);
    }
}

/* Elements `first` to `first + count - 1` of the row that starts at `tap`, in one column. */
static void gather_row(const Packing *p, const UnalignedFloat *column, int64_t tap, int64_t first,
                       int64_t count, float *to)
{
    for (int64_t at = first, length; at < first + count; at += length, to += length) {
        length = min_int(p->depth - at % p->depth, first + count - at);
        const UnalignedFloat *from = column + at % p->depth * p->depth_step +
                                     (p->tap_offsets ? p->tap_offsets[tap + at / p->depth] : 0);
        if (p->depth_step == 1)
            memcpy(to, from, (size_t)length * sizeof *to);
        else
            for (int64_t k = 0; k < length; k++)
                to[k] = from[k * p->depth_step];
    }
}

/* A piece of each column's row is narrowed to words, and a transposition puts those in place. */
static void pack_words(const Packing *p, const Panel *panel, uint32_t *sums)
{
    enum { PIECE = 256, COLUMNS = 16 };
    const Kernels *kernels = p->kernels;
    int64_t per_word = elements_per_word(p->kind), length = p->depth * p->joined;
    Type type = p->kind == WORD_BFLOAT ? TYPE_BFLOAT16
                : p->kind == WORD_PAIR ? TYPE_INT16
                                       : TYPE_INT8;
    float row[PIECE];
    int32_t words[COLUMNS][PIECE / 2];
    memset(sums, 0, (size_t)panel->width * sizeof *sums);

    for (int64_t column = 0; column < panel->columns; column += COLUMNS)
        for (int64_t at = 0, count; at < packed_taps(p) * length; at += count) {
            int64_t tap = at / length, first = at % length;
            int64_t columns = min_int(panel->columns - column, COLUMNS);
            count = min_int(length - first, PIECE);
            int64_t rest = count % per_word, padded = round_up(count, per_word);
            for (int64_t c = 0; c < columns; c++) {
                gather_row(p, panel->source + (column + c) * p->column_step, tap * p->joined, first,
                           count, row);
                if (p->kind != WORD_BFLOAT)
                    sums[column + c] += (uint32_t)(int32_t)kernels->sum_row(row, count);
                /* What follows the last whole word goes at the end of one that overlaps it. */
                for (int64_t i = 1; rest > 0 && i <= per_word; i++)
                    row[padded - i] = i <= rest ? row[count - i] : 0;
                kernels->store(
                    &(Patch){
                        .data = words[c], .type = type, .rows = 1, .length = padded, .step = 1},
                    row);
            }
            int64_t word = (tap * row_words(p) + first / per_word) * panel->width + column;
            kernels->transpose(panel->packed + word * WORD_BYTES, panel->width, words, PIECE / 2,
                               columns, padded / per_word);
        }
}

void pack_panel(const Packing *packing, void *packed, const UnalignedFloat *source, int64_t index)
{
    int64_t first = index * panel_columns(packing);
    Panel panel = {(char *)packed_columns(packing, packed, first),
                   source + first * packing->column_step,
                   min_int(packing->columns - first, panel_columns(packing)),
                   min_int(padded_columns(packing) - first, panel_columns(packing))};
    if (panel.columns < panel.width || row_words(packing) * WORD_BYTES > packed_row_bytes(packing))
        memset(panel.packed, 0,
               (size_t)(packed_taps(packing) * row_words(packing) * panel.width *
                        stored_word_bytes(packing)));
    if (packing->short_type != TYPE_UNDEFINED)
        pack_short_floats(packing, &panel);
    else if (packing->kind == WORD_FLOAT)
        pack_floats(packing, &panel);
    else
        pack_words(packing, &panel, (uint32_t *)packed_column_sums(packing, packed) + first);
}

void pack_matrix(const Packing *packing, void *packed, const UnalignedFloat *source)
{
    for (int64_t panel = 0; panel < packed_panels(packing); panel++)
        pack_panel(packing, packed, source, panel);
}

Gemm gemm_of(const Packing *packing, const void *packed, int64_t column, int64_t columns)
{
    return (Gemm){.columns = min_int(packing->columns - column, columns),
                  .taps = packed_taps(packing),
                  .row_bytes = packed_row_bytes(packing),
                  .weights = packed_columns(packing, packed, column),
                  .short_type = packing->short_type,
                  .first_column = column};
}

void run_gemm(const Packing *packing, const Gemm *gemm)
{
    (packing->narrow ? packing->kernels->narrow_gemm : packing->kernels->gemm)[packing->kind](gemm);
}

int64_t gemm_tiles(const Packing *packing, const Gemm *gemm)
{
    return divide_up(gemm->rows, MR) * divide_up(gemm->columns, panel_columns(packing)) *
           divide_up(gemm->taps * row_words(packing), KC);
}

/* The size of `parts` even blocks that cover `total` in whole units. */
static int64_t even_size(int64_t total, int64_t parts, int64_t unit)
{
    return round_up(divide_up(total, parts), unit);
}

Blocks choose_blocks(const Packing *packing, int64_t rows, int64_t count, int threads)
{
    /* The inputs of a block, a chunk of the depth at a time, and its sums stay in the second-level
     * cache while the weights stream past them. */
    const int64_t cached_words = cache_budgets()->gemm_block / WORD_BYTES;
    const int64_t tasks_per_thread = 4; /* so that one that is late has some to give away */
    int64_t words = max_int(packed_taps(packing) * row_words(packing), 1),
            columns = packing->columns;
    int64_t unit = packing->narrow ? columns : panel_columns(packing);
    if (rows == 1 && !packing->narrow && !goes_to_blas(packing))
        unit *= ROW_PANELS;
    int64_t most_rows = min_int(cached_words / min_int(words, KC), MOST_BLOCK_ROWS);
    if (words * columns <= cached_words) /* the weights stay too, so the block need not be tall */
        most_rows = MOST_BLOCK_ROWS / 2;
    int64_t most_columns = words > KC ? MOST_BLOCK_COLUMNS / 2 : MOST_BLOCK_COLUMNS;
    int64_t row_parts = divide_up(rows, most_rows), column_parts = divide_up(columns, most_columns);

    threads = threads_for_blocks(packing, threads);

    /* Threads that share out the rows each read all the weights, but keep to the pixels that they
     * had in the last step and will have in the next. */
    bool by_columns = words * columns > rows * (row_words(packing) + columns);
    while (threads > 1 && count * row_parts * column_parts < tasks_per_thread * threads) {
        int64_t height = even_size(rows, row_parts, MR),
                width = even_size(columns, column_parts, unit);
        bool few_rows = row_parts >= threads && height <= (int64_t)8 * MR;
        if (width > unit && (by_columns || few_rows || height <= 2 * MR))
            column_parts *= 2;
        else if (height > 2 * MR)
            row_parts *= 2;
        else
            break;
    }
    int64_t *outer_parts = by_columns ? &column_parts : &row_parts;
    if (*outer_parts > threads)
        *outer_parts = round_up(*outer_parts, threads);

    Blocks blocks = {.rows = even_size(rows, row_parts, MR),
                     .columns = even_size(columns, column_parts, unit)};
    blocks.row_blocks = divide_up(rows, blocks.rows);
    blocks.column_blocks = divide_up(columns, blocks.columns);
    blocks.columns_outermost = by_columns;
    blocks.cost = min_int(rows, blocks.rows) * blocks.columns * (words + OVERHEAD_WORDS) /
                  (2 * packing->kernels->lanes);
    bool needs_partial = words > KC || packing->kernels->uses_blas;
    blocks.partial_bytes = needs_partial ? (size_t)(blocks.rows * blocks.columns) * WORD_BYTES : 0;
    return blocks;
}

BlockPlace block_place(const Blocks *blocks, int64_t count, int64_t task)
{
    int64_t across = count * blocks->column_blocks;
    int64_t row = blocks->columns_outermost ? task % blocks->row_blocks : task / across;
    int64_t column = blocks->columns_outermost ? task / blocks->row_blocks : task % across;
    return (BlockPlace){column / blocks->column_blocks, row * blocks->rows,
                        column % blocks->column_blocks * blocks->columns};
}
