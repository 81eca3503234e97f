/* The GEMM for very few columns, for a file that has included gemm.h.
 *
 * Most lanes of a tile would be empty, so here the lanes run along the depth instead, and are added
 * up at the end. The epilogue has no residual and stores floats. */

enum { NARROW_ROWS = 8 };

INLINE void store_total(float *word, Vector sums)
{
    if (!SUMS_ARE_INTEGERS) {
        *word = sum_of_lanes(sums);
        return;
    }
    uint32_t total = 0;
    UNROLLED
    for (int i = 0; i < LANES; i++)
        total += ((Bits)sums)[i];
    memcpy(word, &total, sizeof total);
}

/* Unless they are `whole`, some of the rows are past the end, and repeat the last. */
INLINE void narrow_sums(bool whole, float *totals, const Gemm *p, int64_t first_row,
                        const float *weights)
{
    int64_t words = p->row_bytes / WORD_BYTES;
    Vector sums[NARROW_ROWS];
    int64_t row[NARROW_ROWS];
    if (p->prefetch)
        prefetch_ahead(p->prefetch);
    UNROLLED
    for (int r = 0; r < NARROW_ROWS; r++) {
        sums[r] = splat(0);
        row[r] = whole ? first_row + r : min_int(first_row + r, p->rows - 1);
    }
    for (int64_t tap = 0; tap < p->taps; tap++) {
        const float *rows[NARROW_ROWS];
        if (p->pointers)
            UNROLLED
        for (int r = 0; r < NARROW_ROWS; r++)
            rows[r] = p->pointers[tap * p->rows + row[r]];
        else UNROLLED
        for (int r = 0; r < NARROW_ROWS; r++)
            rows[r] = (const void *)(p->a + row[r] * p->a_pitch);
        int64_t i = 0;
        for (; i + LANES <= words; i += LANES, weights += LANES)
            UNROLLED
        for (int r = 0; r < NARROW_ROWS; r++)
            sums[r] = add_words(sums[r], load(rows[r] + i), load(weights));
        if (i < words) {
            UNROLLED
            for (int r = 0; r < NARROW_ROWS; r++)
                sums[r] =
                    add_words(sums[r], load_some(rows[r] + i, (int)(words - i)), load(weights));
            weights += LANES;
        }
    }
    UNROLLED
    for (int r = 0; r < NARROW_ROWS; r++)
        store_total(&totals[r], sums[r]);
}

static void run_narrow_gemm(const Gemm *p)
{
    enum { BATCH = 64 };
    const Epilogue *epilogue = p->epilogue;
    int64_t column_words = p->taps * round_up(p->row_bytes / WORD_BYTES, LANES);
    for (int64_t first = 0; first < p->rows; first += BATCH)
        for (int64_t c = 0; c < p->columns; c++) {
            float totals[BATCH] = {0};
            int64_t count = min_int(p->rows - first, BATCH), column = p->first_column + c;
            const float *weights = (const float *)p->weights + c * column_words;
            for (int64_t r = 0; r < count; r += NARROW_ROWS)
                if (r + NARROW_ROWS <= count)
                    narrow_sums(true, totals + r, p, first + r, weights);
                else
                    narrow_sums(false, totals + r, p, first + r, weights);

            for (int64_t r = 0; r < count; r += LANES) {
                Vector v = load(totals + r);
                if (SUMS_ARE_INTEGERS)
                    v = to_floats((Ints)((Bits)v + (uint32_t)(p->initial ? p->initial[c] : 0)));
                v *= epilogue->scale ? epilogue->scale[column] : 1;
                store(totals + r, v + (epilogue->bias ? epilogue->bias[column] : 0));
            }
            KERNEL(apply_activation)(&epilogue->activation, totals, totals, count);
            for (int64_t r = 0; r < count; r++) {
                int64_t pixel = p->pixels ? p->pixels[first + r] : p->first_pixel + first + r;
                ((float *)epilogue->output)[pixel * epilogue->pitch + column] = totals[r];
            }
        }
}
