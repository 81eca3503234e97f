/* The micro-kernel behind Conv, ConvTranspose, MatMul, attention, Winograd and DeformConv.
 *
 * A tile of MR x NR sums stays in registers, as TILE_VECTORS vectors for each row. For each word of
 * the depth, it loads one row of weights, and multiplies it by one word from each input row:
 *
 *     sums[r][v] += a[r][word] * weights[word][v]
 *
 * That is 12 multiply-adds for 8 loads on AVX2, and 24 for 10 on AVX-512. Each sum takes its terms
 * in the same order however the work is cut up, so the bits do not depend on the thread count.
 *
 * A file defines WORD_KIND and add_words, and then includes this one. */
#include "ops/fast/kernels/epilogue.h"

enum { NR = TILE_VECTORS * LANES };
enum { SUMS_ARE_INTEGERS = WORD_KIND == WORD_PAIR || WORD_KIND == WORD_QUAD };
enum { LAYERS = SUMS_ARE_INTEGERS ? FOR_QUANTIZED : FOR_FLOATS };

/* Some taps, and a range of the words of each. */
typedef struct {
    int64_t tap, taps, word, words;
    bool first, last;
} Chunk;

/* One chunk of one panel. In each tap's row, bytes `begin` to `fours_end` are taken four words at a
 * time, those to `end` singly, and then perhaps a last word that overlaps them. */
typedef struct {
    int64_t column, taps, begin, fours_end, end;
    bool ragged;
    const void *const *pointers;
    const char *weights;
    const char *upcoming; /* is prefetched, `upcoming_step` bytes for every four words */
    int64_t upcoming_step;
    const AllSteps *steps;
} Panel;

INLINE Vector splat_word(const char *from)
{
    if (WORD_KIND == WORD_FLOAT)
        return splat(*(const float *)from);
    int32_t word;
    memcpy(&word, from, sizeof word);
    return (Vector)(word + (Ints){0});
}

INLINE void add_word(Vector *sums, int height, int width, const char *const *rows, int64_t at,
                     const char *weights)
{
    Vector w[TILE_VECTORS];
    UNROLLED
    for (int v = 0; v < width; v++)
        w[v] = load(weights + v * sizeof(Vector));
    UNROLLED
    for (int r = 0; r < height; r++) {
        Vector a = splat_word(rows[r] + at);
        UNROLLED
        for (int v = 0; v < width; v++)
            if (WORD_KIND == WORD_FLOAT && width == 1) /* so that it can take `a` from memory */
                sums[r] = multiply_add(a, w[v], sums[r]);
            else
                sums[r * width + v] = add_words(sums[r * width + v], a, w[v]);
    }
}

/* Hides a value from the optimiser, which would otherwise spend more on working out where a short
 * loop ends than the loop takes, or keep a pointer in a vector register. */
#define OPAQUE(value) __asm__("" : "+r"(value))

INLINE bool all_equal(const char *const *rows, int height)
{
    bool equal = true;
    UNROLLED
    for (int r = 1; r < height; r++)
        equal &= rows[r] == rows[0];
    return equal;
}

/* Only the last row of a tile can be past the end, and then it repeats the one before. */
INLINE void add_chunk(Vector *sums, int height, int width, const Gemm *p, Panel *panel, int64_t row,
                      int64_t real_rows)
{
    const int64_t step = width * (int64_t)sizeof(Vector), four_words = (int64_t)4 * WORD_BYTES;
    const char *weights = panel->weights, *upcoming = panel->upcoming;
    const void *const *pointers = panel->pointers;
    for (int64_t taps = panel->taps; taps > 0; taps--) {
        const char *rows[MR];
        if (pointers) {
            UNROLLED
            for (int r = 0; r < height; r++)
                rows[r] = pointers[row + (r < height - 1 ? r : real_rows - 1)];
            pointers += p->rows;
            if (__builtin_expect(rows[0] == p->zeros, 0) && all_equal(rows, height)) {
                weights += ((panel->end - panel->begin) / WORD_BYTES + panel->ragged) * step;
                continue;
            }
        } else {
            rows[0] = p->a + row * p->a_pitch;
            UNROLLED
            for (int r = 1; r < height; r++)
                rows[r] = rows[r - 1] + (r < height - 1 || r < real_rows ? p->a_pitch : 0);
        }
        int64_t at = panel->begin;
        while (at < panel->fours_end) {
            UNROLLED
            for (int line = 0; line < divide_up(step, CACHE_LINE); line++)
                __builtin_prefetch(upcoming + (int64_t)line * CACHE_LINE, 0, 2);
            UNROLLED
            for (int64_t i = 0; i < 4; i++)
                add_word(sums, height, width, rows, at + i * WORD_BYTES, weights + i * step);
            upcoming += panel->upcoming_step, weights += 4 * step, at += four_words;
            OPAQUE(at);
            OPAQUE(upcoming);
        }
        while (at < panel->end) {
            add_word(sums, height, width, rows, at, weights);
            weights += step, at += WORD_BYTES;
            OPAQUE(at);
        }
        if (SUMS_ARE_INTEGERS && panel->ragged) {
            add_word(sums, height, width, rows, p->row_bytes - WORD_BYTES, weights);
            weights += step;
        }
    }
    panel->upcoming = upcoming;
}

INLINE void prefetch_ahead(PrefetchList *ahead)
{
    for (int64_t left = ahead->lines_per_tile; left > 0 && ahead->next < ahead->count;) {
        CacheLines *run = &ahead->runs[ahead->next];
        int64_t count = min_int(left, run->count), step = run->step;
        const char *line = run->first;
        for (int64_t i = 0; i < count; i++, line += step)
            __builtin_prefetch(line, 0, 2);
        run->first = line;
        run->count -= count;
        ahead->next += run->count == 0;
        left -= count;
    }
}

INLINE Vector *partial_sums(const Gemm *p, const Panel *panel, int64_t row, int width)
{
    return (Vector *)p->partial_sums + panel->column / LANES * round_up(p->rows, MR) + row * width;
}

/* Unless the epilogue is done in registers, the sums go to `waiting`. */
INLINE void run_tile(int height, int width, const Gemm *p, const Chunk *chunk, Panel *panel,
                     int64_t row, Vector *waiting)
{
    Vector sums[MR * TILE_VECTORS];
    Block block = {.height = height,
                   .width = width,
                   .rows = height == MR ? height : min_int(p->rows - row, height),
                   .first_pixel = p->first_pixel + row,
                   .first_column = p->first_column + panel->column};
    if (p->prefetch)
        prefetch_ahead(p->prefetch);
#ifdef TILES_NEED_CORRECTIONS /* see byte_gemm.c */
    Vector corrections[MR * TILE_VECTORS];
    bool corrects = chunk->first && needs_corrections(p, row, block.rows);
    for (int64_t r = 0; corrects && r < height; r++)
        find_corrections(corrections + r * width, width, p, panel->weights,
                         row + min_int(r, block.rows - 1));
#endif
    if (SUMS_ARE_INTEGERS && !chunk->first)
        FOR_EACH_SUM(&block)
            sums[i] = partial_sums(p, panel, row, width)[i];
    else if (SUMS_ARE_INTEGERS && p->initial)
        FOR_EACH_SUM(&block)
            sums[i] = load(p->initial + panel->column + i % width * LANES);
    else
        FOR_EACH_SUM(&block)
            sums[i] = splat(0);

#ifdef TILES_NEED_CORRECTIONS
    if (corrects)
        FOR_EACH_SUM(&block)
            sums[i] = (Vector)((Bits)sums[i] + (Bits)corrections[i]);
#endif
    add_chunk(sums, height, width, p, panel, row, block.rows);

    /* Floats start each chunk from 0: several short sums round less than one long one. */
    if (!SUMS_ARE_INTEGERS && !chunk->first)
        FOR_EACH_SUM(&block)
            sums[i] += partial_sums(p, panel, row, width)[i];
    if (!chunk->last) {
        waiting = partial_sums(p, panel, row, width);
    } else {
        if (SUMS_ARE_INTEGERS && p->epilogue->type != TYPE_INT32)
            FOR_EACH_SUM(&block)
                sums[i] = to_floats((Ints)sums[i]);
        scale_block(p->epilogue, &block, sums);
    }
    if (waiting)
        FOR_EACH_SUM(&block)
            waiting[i] = sums[i];
    else
        finish_in_registers(LAYERS, p->epilogue, panel->steps, &block, sums);
}

/* All the rows against one chunk of one panel, which stays in the first-level cache meanwhile. The
 * tiles share out the prefetching of the chunk that comes next. */
INLINE void run_panel(int width, const Gemm *p, const Chunk *chunk, Panel panel)
{
    enum { WAITING_ROWS = 8 * MR };
    Vector waiting[(WAITING_ROWS + MR) * TILE_VECTORS];
    int64_t columns = min_int(p->columns - panel.column, (int64_t)width * LANES);
    bool waits = chunk->last &&
                 (p->pixels || columns % LANES != 0 || !fits_in_registers(LAYERS, p->epilogue));
    panel.upcoming_step =
        min_int(panel.upcoming_step * width, round_up(width * (int64_t)sizeof(Vector), CACHE_LINE));

    for (int64_t row = 0, finished = 0; row < p->rows;) {
        /* Two rows are too few to keep the multipliers busy, so 7 or 8 make two tiles of 4. */
        int64_t left = p->rows - row;
        Vector *to = waits ? waiting + (row - finished) * width : NULL;
        if (left > MR + 2 || left == MR) {
            run_tile(MR, width, p, chunk, &panel, row, to);
            row += MR;
        } else if (left > 2) {
            run_tile(4, width, p, chunk, &panel, row, to);
            row += min_int(left, 4);
        } else {
            run_tile(2, width, p, chunk, &panel, row, to);
            row += left;
        }
        if (waits && (row - finished >= WAITING_ROWS || row == p->rows)) {
            Sums sums = {.data = (float *)waiting,
                         .pitch = (int64_t)width * LANES,
                         .rows = row - finished,
                         .columns = columns,
                         .pixels = p->pixels ? p->pixels + finished : NULL,
                         .first_pixel = p->first_pixel + finished,
                         .first_column = p->first_column + panel.column};
            KERNEL(finish_scaled)(p->epilogue, &sums);
            finished = row;
        }
    }
}

#define PANEL_FUNCTION(width)                                                                  \
    __attribute__((noinline)) static void run_panel_##width(const Gemm *p, const Chunk *chunk, \
                                                            const Panel *panel)                \
    {                                                                                          \
        run_panel((width) < TILE_VECTORS ? (width) : TILE_VECTORS, p, chunk, *panel);          \
    }
PANEL_FUNCTION(1)
PANEL_FUNCTION(2)
PANEL_FUNCTION(3)
PANEL_FUNCTION(4)

static int64_t panel_width(const Gemm *p, int64_t column)
{
    return min_int(divide_up(p->columns - column, LANES), TILE_VECTORS);
}

INLINE bool has_short_weights(const Gemm *p)
{
    return WORD_KIND == WORD_FLOAT && p->short_type != TYPE_UNDEFINED;
}

static const char *chunk_weights(const Gemm *p, const Chunk *chunk, int64_t column)
{
    int64_t words = divide_up(p->row_bytes, WORD_BYTES);
    int64_t within = (chunk->tap * words + chunk->word) * panel_width(p, column) * LANES;
    return (const char *)p->weights +
           ((column * p->taps * words + within) * WORD_BYTES >> has_short_weights(p));
}

/* Chunks of even size: whole taps if they are short, and otherwise parts of one. */
static Chunk chunk_at(const Gemm *p, int64_t tap, int64_t word)
{
    int64_t words = divide_up(p->row_bytes, WORD_BYTES), taps_left = p->taps - tap;
    Chunk chunk = {.tap = tap,
                   .taps = min_int(taps_left, 1),
                   .word = word,
                   .words = words - word,
                   .first = tap == 0 && word == 0};
    if (words > KC && chunk.words > KC)
        chunk.words = round_up(chunk.words / divide_up(chunk.words, KC), 4);
    else if (words <= KC && taps_left > 1)
        chunk.taps = divide_up(taps_left, divide_up(taps_left, KC / words));
    chunk.last = chunk.taps == 0 || (chunk.taps == taps_left && word + chunk.words == words);
    return chunk;
}

/* The first panel, but for its weights. The upcoming step is that for a width of one vector. */
static Panel panel_of(const Gemm *p, const Chunk *chunk)
{
    int64_t begin = chunk->word * WORD_BYTES, end = begin + chunk->words * WORD_BYTES;
    bool ragged = end > p->row_bytes;
    int64_t whole_words = chunk->words - ragged;
    return (Panel){.taps = chunk->taps,
                   .begin = begin,
                   .fours_end = begin + whole_words / 4 * 4 * WORD_BYTES,
                   .end = begin + whole_words * WORD_BYTES,
                   .ragged = ragged,
                   .pointers = p->pointers ? p->pointers + chunk->tap * p->rows : NULL,
                   .upcoming_step = divide_up(4 * sizeof(Vector) >> has_short_weights(p),
                                              max_int(p->rows / MR, 1))};
}

/* A single row has too few sums in one panel to keep the multipliers and the memory busy, so it
 * takes several panels side by side. If there are fewer, the last is repeated. Each sum takes its
 * terms in the same order as in a tile. */
enum { ROW_VECTORS = ROW_PANELS * TILE_VECTORS };

/* `type` is float32 for all weights but short ones. */
INLINE void add_row_chunk(Type type, Vector *sums, const Gemm *p, const Chunk *chunk,
                          int64_t column, int64_t panels)
{
    const int64_t ahead = 1024; /* bytes: enough to cover the latency of memory */
    const int64_t vector_bytes = LANES * size_of(type);
    const char *row = p->pointers ? p->pointers[0] : p->a, *weights[ROW_PANELS];
    UNROLLED
    for (int i = 0; i < ROW_PANELS; i++)
        weights[i] = chunk_weights(p, chunk, column + min_int(i, panels - 1) * NR);
    for (int64_t word = 0; word < chunk->words; word++) {
        Vector a = splat_word(row + (chunk->word + word) * WORD_BYTES);
        UNROLLED
        for (int64_t v = 0; v < ROW_VECTORS; v++) {
            int64_t within = v % TILE_VECTORS * vector_bytes;
            const char *w = weights[v / TILE_VECTORS] + word * TILE_VECTORS * vector_bytes + within;
            if (within % CACHE_LINE == 0)
                __builtin_prefetch(w + ahead);
            sums[v] = add_words(sums[v], a, load_as(type, w));
        }
    }
}

static void run_row(const Gemm *p, int64_t column, int64_t panels)
{
    Vector totals[ROW_VECTORS], sums[ROW_VECTORS];
    UNROLLED
    for (int64_t v = 0; v < ROW_VECTORS; v++)
        totals[v] = SUMS_ARE_INTEGERS && p->initial && v < panels * TILE_VECTORS
                        ? load(p->initial + column + v * LANES)
                        : splat(0);

    for (Chunk chunk = chunk_at(p, 0, 0);; chunk = chunk_at(p, 0, chunk.word + chunk.words)) {
        UNROLLED
        for (int v = 0; v < ROW_VECTORS; v++)
            sums[v] = SUMS_ARE_INTEGERS ? totals[v] : splat(0);
        if (!has_short_weights(p))
            add_row_chunk(TYPE_FLOAT32, sums, p, &chunk, column, panels);
        else if (p->short_type == TYPE_FLOAT16)
            add_row_chunk(TYPE_FLOAT16, sums, p, &chunk, column, panels);
        else
            add_row_chunk(TYPE_BFLOAT16, sums, p, &chunk, column, panels);
        UNROLLED
        for (int v = 0; v < ROW_VECTORS; v++)
            totals[v] = !SUMS_ARE_INTEGERS && !chunk.first ? sums[v] + totals[v] : sums[v];
        if (chunk.last)
            break;
    }
    if (SUMS_ARE_INTEGERS && p->epilogue->type != TYPE_INT32)
        UNROLLED
    for (int v = 0; v < ROW_VECTORS; v++)
        totals[v] = to_floats((Ints)totals[v]);
    Sums finished = {.data = (float *)totals,
                     .rows = 1,
                     .columns = panels * NR,
                     .pixels = p->pixels,
                     .first_pixel = p->first_pixel,
                     .first_column = p->first_column + column};
    KERNEL(finish)(p->epilogue, &finished);
}

/* Returns how many of the columns it took. A lone panel is quicker as a tile, unless it would have
 * to be widened for that. */
static int64_t run_single_row(const Gemm *p)
{
    int64_t column = 0, fewest = has_short_weights(p) ? 1 : 2;
    while (p->rows == 1 && p->taps == 1 && p->row_bytes % WORD_BYTES == 0 &&
           column + fewest * NR <= p->columns) {
        int64_t panels = min_int((p->columns - column) / NR, ROW_PANELS);
        run_row(p, column, panels);
        column += panels * NR;
    }
    return column;
}

static void run_gemm(const Gemm *p)
{
    int64_t words = divide_up(p->row_bytes, WORD_BYTES), first_column = run_single_row(p);
    AllSteps steps;
    if (SUMS_ARE_INTEGERS)
        find_steps(p->epilogue, &steps);
    for (Chunk chunk = chunk_at(p, 0, 0), next;; chunk = next) {
        bool tap_ends = chunk.word + chunk.words == words;
        next = chunk.last ? chunk
               : tap_ends ? chunk_at(p, chunk.tap + chunk.taps, 0)
                          : chunk_at(p, chunk.tap, chunk.word + chunk.words);
        Panel panel = panel_of(p, &chunk);
        panel.steps = &steps;
        for (panel.column = first_column; panel.column < p->columns; panel.column += NR) {
            panel.weights = chunk_weights(p, &chunk, panel.column);
            if (panel.column + NR < p->columns)
                panel.upcoming = chunk_weights(p, &chunk, panel.column + NR);
            else
                panel.upcoming =
                    chunk.last && p->next_weights ? p->next_weights : chunk_weights(p, &next, 0);

            int64_t width = panel_width(p, panel.column);
            if (has_short_weights(p)) {
                KERNEL(load_patch)
                (p->widened, &(Patch){.data = (char *)panel.weights,
                                      .type = p->short_type,
                                      .rows = 1,
                                      .length = chunk.words * width * LANES,
                                      .step = 1});
                panel.weights = (const char *)p->widened;
            }
            if (width == 1)
                run_panel_1(p, &chunk, &panel);
            else if (TILE_VECTORS == 2 || width == 2)
                run_panel_2(p, &chunk, &panel);
            else
                (width == 3 ? run_panel_3 : run_panel_4)(p, &chunk, &panel);
        }
        if (chunk.last)
            return;
    }
}
