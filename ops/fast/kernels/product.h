/* The micro-kernel behind Conv, ConvTranspose, MatMul, attention, Winograd and DeformConv.
 *
 * A tile of TILE_ROWS rows by TILE_VECTORS vectors of sums stays in registers. For each word of the
 * depth, it loads one row of weights, and multiplies it by one word from each input row:
 *
 *     sums[r][v] += a[r][word] * weights[word][v]
 *
 * That is 12 multiply-adds for 8 loads on AVX2, and 24 for 10 on AVX-512. Each sum takes its terms
 * in the same order however the work is cut up, so the bits do not depend on the thread count.
 *
 * A file defines WORD_KIND and add_words, and then includes this one. */
#include "ops/fast/kernels/epilogue.h"

enum { PANEL_COLUMNS = TILE_VECTORS * LANES };

/* Some taps, and a range of the words of each. */
typedef struct {
    int64_t tap, taps, word, words;
    bool first, last;
} Chunk;

typedef struct {
    int64_t row, column;
    const char *weights;  /* of this chunk */
    const char *upcoming; /* is prefetched, `upcoming_step` bytes for every four words */
    int64_t upcoming_step;
} Tile;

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
    UNROLLED for (int v = 0; v < width; v++) w[v] = load(weights + v * sizeof(Vector));
    UNROLLED for (int r = 0; r < height; r++)
    {
        Vector a = splat_word(rows[r] + at);
        UNROLLED for (int v = 0; v < width; v++) sums[r * width + v] =
            add_words(sums[r * width + v], a, w[v]);
    }
}

INLINE void add_chunk(Vector *sums, int height, int width, const Product *p, const Chunk *chunk,
                      const Tile *tile)
{
    const int64_t step = width * (int64_t)sizeof(Vector);
    const char *weights = tile->weights, *upcoming = tile->upcoming;
    int64_t begin = chunk->word * WORD_BYTES, end = begin + chunk->words * WORD_BYTES;
    bool ragged = WORD_KIND != WORD_FLOAT && end > p->row_bytes;
    end -= ragged ? WORD_BYTES : 0;

    for (int64_t tap = chunk->tap; tap < chunk->tap + chunk->taps; tap++) {
        const char *rows[TILE_ROWS];
        UNROLLED for (int r = 0; r < height; r++)
        {
            int64_t row = r < height - 1 ? tile->row + r : min_int(tile->row + r, p->rows - 1);
            rows[r] = p->pointers ? p->pointers[tap * p->rows + row] : p->a + row * p->a_pitch;
        }
        int64_t at = begin;
        for (; at + 4 * WORD_BYTES <= end; at += 4 * WORD_BYTES, weights += 4 * step) {
            UNROLLED for (int line = 0; line < divide_up(step, CACHE_LINE); line++)
                __builtin_prefetch(upcoming + line * CACHE_LINE, 0, 2);
            upcoming += tile->upcoming_step;
            UNROLLED for (int i = 0; i < 4; i++)
                add_word(sums, height, width, rows, at + i * WORD_BYTES, weights + i * step);
        }
        for (; at < end; at += WORD_BYTES, weights += step)
            add_word(sums, height, width, rows, at, weights);
        if (ragged) {
            add_word(sums, height, width, rows, p->row_bytes - WORD_BYTES, weights);
            weights += step;
        }
    }
}

/* `height` is even, and may be one more than there are rows left. */
INLINE void run_tile(int height, int width, const Product *p, const Chunk *chunk, const Tile *tile)
{
    Vector sums[TILE_ROWS * TILE_VECTORS];
    Block block = {height,
                   width,
                   min_int(p->rows - tile->row, height),
                   p->columns - tile->column,
                   p->pixels ? p->pixels + tile->row : NULL,
                   p->first_pixel + tile->row,
                   p->first_column + tile->column};
    int64_t partial = tile->column / LANES * round_up(p->rows, TILE_ROWS) + tile->row * width;
    if (!chunk->first)
        FOR_EACH_SUM(&block) sums[i] = ((Vector *)p->partial_sums)[partial + i];
    else if (WORD_KIND != WORD_FLOAT && p->initial)
        FOR_EACH_SUM(&block) sums[i] = load(p->initial + tile->column + i % width * LANES);
    else
        FOR_EACH_SUM(&block) sums[i] = splat(0);

    add_chunk(sums, height, width, p, chunk, tile);

    if (!chunk->last) {
        FOR_EACH_SUM (&block)((Vector *)p->partial_sums)[partial + i] = sums[i];
        return;
    }
    if (WORD_KIND != WORD_FLOAT && p->epilogue->type != TYPE_INT32)
        FOR_EACH_SUM(&block) sums[i] = to_floats((Ints)sums[i]);
    finish_block(p->epilogue, &block, sums);
}

/* All the rows against one chunk of one panel, which stays in the first-level cache meanwhile. The
 * tiles share out the prefetching of the chunk that comes next. */
INLINE void run_panel(int width, const Product *p, const Chunk *chunk, Tile tile)
{
    int64_t tiles = max_int(p->rows / TILE_ROWS, 1), step = width * (int64_t)sizeof(Vector);
    tile.upcoming_step = min_int(divide_up(4 * step, tiles), round_up(step, CACHE_LINE));
    int64_t share = tile.upcoming_step * (chunk->words / 4) * chunk->taps;
    for (tile.row = 0; tile.row < p->rows; tile.row += TILE_ROWS, tile.upcoming += share) {
        int64_t left = p->rows - tile.row;
        if (left > 4)
            run_tile(TILE_ROWS, width, p, chunk, &tile);
        else if (left > 2)
            run_tile(4, width, p, chunk, &tile);
        else
            run_tile(2, width, p, chunk, &tile);
    }
}

#define PANEL_FUNCTION(width)                                                                     \
    __attribute__((noinline)) static void run_panel_##width(const Product *p, const Chunk *chunk, \
                                                            const Tile *tile)                     \
    {                                                                                             \
        run_panel((width) < TILE_VECTORS ? (width) : TILE_VECTORS, p, chunk, *tile);              \
    }
PANEL_FUNCTION(1)
PANEL_FUNCTION(2)
PANEL_FUNCTION(3)
PANEL_FUNCTION(4)

static int64_t panel_width(const Product *p, int64_t column)
{
    return min_int(divide_up(p->columns - column, LANES), TILE_VECTORS);
}

static const char *chunk_weights(const Product *p, const Chunk *chunk, int64_t column)
{
    int64_t words = divide_up(p->row_bytes, WORD_BYTES);
    int64_t within = (chunk->tap * words + chunk->word) * panel_width(p, column) * LANES;
    return (const char *)p->weights + (column * p->taps * words + within) * WORD_BYTES;
}

/* Chunks of even size: whole taps if they are short, and otherwise parts of one. */
static Chunk chunk_at(const Product *p, int64_t tap, int64_t word)
{
    int64_t words = divide_up(p->row_bytes, WORD_BYTES), taps_left = p->taps - tap;
    Chunk chunk = {tap, min_int(taps_left, 1), word, words - word, tap == 0 && word == 0, false};
    if (words > CHUNK_WORDS && chunk.words > CHUNK_WORDS)
        chunk.words = round_up(chunk.words / divide_up(chunk.words, CHUNK_WORDS), 4);
    else if (words <= CHUNK_WORDS && taps_left > 1)
        chunk.taps = divide_up(taps_left, divide_up(taps_left, CHUNK_WORDS / words));
    chunk.last = chunk.taps == 0 || (chunk.taps == taps_left && word + chunk.words == words);
    return chunk;
}

static void run_product(const Product *p)
{
    int64_t words = divide_up(p->row_bytes, WORD_BYTES);
    for (Chunk chunk = chunk_at(p, 0, 0), next;; chunk = next) {
        bool tap_ends = chunk.word + chunk.words == words;
        next = chunk.last ? chunk
               : tap_ends ? chunk_at(p, chunk.tap + chunk.taps, 0)
                          : chunk_at(p, chunk.tap, chunk.word + chunk.words);
        for (int64_t column = 0; column < p->columns; column += PANEL_COLUMNS) {
            Tile tile = {.column = column, .weights = chunk_weights(p, &chunk, column)};
            if (column + PANEL_COLUMNS < p->columns)
                tile.upcoming = chunk_weights(p, &chunk, column + PANEL_COLUMNS);
            else
                tile.upcoming =
                    chunk.last && p->next_weights ? p->next_weights : chunk_weights(p, &next, 0);

            int64_t width = panel_width(p, column);
            if (width == 1)
                run_panel_1(p, &chunk, &tile);
            else if (TILE_VECTORS == 2 || width == 2)
                run_panel_2(p, &chunk, &tile);
            else
                (width == 3 ? run_panel_3 : run_panel_4)(p, &chunk, &tile);
        }
        if (chunk.last)
            return;
    }
}

/* ---- With very few columns most lanes of a tile would be empty, so here the lanes run along the
 * depth instead, and are added up at the end. The epilogue has no residual and stores floats. */

enum { NARROW_ROWS = 4 };

INLINE void store_total(float *word, Vector sums)
{
    if (WORD_KIND == WORD_FLOAT) {
        *word = sum_of_lanes(sums);
        return;
    }
    uint32_t total = 0;
    UNROLLED for (int i = 0; i < LANES; i++) total += ((Bits)sums)[i];
    memcpy(word, &total, sizeof total);
}

INLINE void narrow_sums(float *totals, const Product *p, int64_t first_row, const float *weights)
{
    int64_t words = p->row_bytes / WORD_BYTES;
    Vector sums[NARROW_ROWS] = {0};
    for (int64_t tap = 0; tap < p->taps; tap++) {
        const float *rows[NARROW_ROWS];
        UNROLLED for (int r = 0; r < NARROW_ROWS; r++)
        {
            int64_t row = min_int(first_row + r, p->rows - 1);
            rows[r] = p->pointers ? p->pointers[tap * p->rows + row]
                                  : (const void *)(p->a + row * p->a_pitch);
        }
        for (int64_t i = 0; i < words; i += LANES, weights += LANES)
            UNROLLED for (int r = 0; r < NARROW_ROWS; r++) sums[r] =
                add_words(sums[r], load_up_to(rows[r] + i, words - i), load(weights));
    }
    UNROLLED for (int r = 0; r < NARROW_ROWS; r++) store_total(&totals[r], sums[r]);
}

static void run_narrow_product(const Product *p)
{
    enum { BATCH = 64 };
    const Epilogue *epilogue = p->epilogue;
    int64_t column_words = p->taps * round_up(p->row_bytes / WORD_BYTES, LANES);
    for (int64_t first = 0; first < p->rows; first += BATCH)
        for (int64_t c = 0; c < p->columns; c++) {
            float totals[BATCH] = {0};
            int64_t count = min_int(p->rows - first, BATCH), column = p->first_column + c;
            for (int64_t r = 0; r < count; r += NARROW_ROWS)
                narrow_sums(totals + r, p, first + r, (const float *)p->weights + c * column_words);

            for (int64_t r = 0; r < count; r += LANES) {
                Vector v = load(totals + r);
                if (WORD_KIND != WORD_FLOAT)
                    v = to_floats((Ints)((Bits)v + (uint32_t)(p->initial ? p->initial[c] : 0)));
                v *= epilogue->scale ? epilogue->scale[column] : 1;
                store(totals + r, v + (epilogue->bias ? epilogue->bias[column] : 0));
            }
            KERNEL(apply_curve)(&epilogue->curve, totals, totals, count);
            for (int64_t r = 0; r < count; r++) {
                int64_t pixel = p->pixels ? p->pixels[first + r] : p->first_pixel + first + r;
                ((float *)epilogue->output)[pixel * epilogue->pitch + column] = totals[r];
            }
        }
}
