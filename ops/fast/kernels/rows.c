/* Kernels that need a whole row: softmax, normalisation, sums and extremes. */
#include <math.h>

#include "ops/fast/kernels/declarations.h"
#include "ops/fast/kernels/functions.h"

/* A long sum is taken in stretches, so that its rounding error grows more slowly. */
enum { STRETCH = 64, TOGETHER = 4 };

/* `count` lanes from `i` on. If they are `adjusted` by the factor and the masks, they go to y too.
 */
INLINE Vector scores_at(bool adjusted, const ScoreRows *rows, int64_t r, int64_t i, int64_t count)
{
    Vector v = load_up_to(row_at(&rows->x, r) + i, count);
    if (!adjusted)
        return v;
    v *= rows->factor;
    UNROLLED
    for (int m = 0; m < MOST_MASKS; m++)
        if (rows->masks[m].data)
            v += load_up_to(row_at(&rows->masks[m], r) + i, count);
    store_up_to(row_at(&rows->y, r) + i, v, count);
    return v;
}

/* Each of these takes `height` rows from `first` on, so that their long chains overlap. */
#define FOR_EACH_ROW \
    UNROLLED         \
    for (int r = 0; r < height; r++)

/* They go to the totals. */
INLINE void largest_scores(int height, bool adjusted, const ScoreRows *rows, int64_t first,
                           KeyRange keys)
{
    Vector best[TOGETHER];
    FOR_EACH_ROW best[r] = splat(-INFINITY);
    int64_t i = keys.begin;
    for (; i + LANES <= keys.end; i += LANES)
        FOR_EACH_ROW best[r] = maximum(scores_at(adjusted, rows, first + r, i, LANES), best[r]);
    if (i < keys.end)
        FOR_EACH_ROW best[r] =
            maximum(choose(first_lanes(keys.end - i),
                           scores_at(adjusted, rows, first + r, i, keys.end - i), best[r]),
                    best[r]);
    FOR_EACH_ROW
    {
        float largest = largest_lane(best[r]);
        /* So that a hidden row adds up to 0. */
        rows->totals[first + r] = largest == -INFINITY ? 0 : largest;
    }
}

/* y = 2^((x - the largest) * factor). Their sums take the place of the largest. */
INLINE void powers_of_two(int height, const ScoreRows *rows, int64_t first, KeyRange keys)
{
    const int64_t whole = keys.end - (keys.end - keys.begin) % LANES;
    const float *x[TOGETHER], factor = rows->factor;
    float *y[TOGETHER];
    Vector largest[TOGETHER], totals[TOGETHER] = {0};
    FOR_EACH_ROW
    {
        x[r] = row_at(&rows->x, first + r), y[r] = row_at(&rows->y, first + r);
        largest[r] = splat(rows->totals[first + r]);
    }
    for (int64_t start = keys.begin; start < whole; start += STRETCH * LANES) {
        Vector parts[TOGETHER] = {0}, v[TOGETHER];
        for (int64_t i = start; i < min_int(start + STRETCH * LANES, whole); i += LANES) {
            FOR_EACH_ROW v[r] = exp2_of_negative((load(x[r] + i) - largest[r]) * factor);
            FOR_EACH_ROW store(y[r] + i, v[r]), parts[r] += v[r];
        }
        FOR_EACH_ROW totals[r] += parts[r];
    }
    if (whole < keys.end) {
        int rest = (int)(keys.end - whole);
        Vector v[TOGETHER];
        FOR_EACH_ROW v[r] = exp2_of_negative((load_some(x[r] + whole, rest) - largest[r]) * factor);
        FOR_EACH_ROW store_some(y[r] + whole, v[r], rest);
        FOR_EACH_ROW totals[r] += choose(first_lanes(rest), v[r], splat(0));
    }
    FOR_EACH_ROW rows->totals[first + r] = sum_of_lanes(totals[r]);
}

INLINE KeyRange keys_of(const ScoreRows *rows, int64_t r)
{
    return rows->seen ? rows->seen[r] : (KeyRange){0, rows->x.length};
}

/* All the rows go through each pass in turn, so that none waits for its own largest score. A
 * positive factor keeps the order of the scores, and can be left to the second. */
void KERNEL(exponentials)(const ScoreRows *given)
{
    ScoreRows rows = *given;
    const bool adjusted = rows.masks[0].data || !(rows.factor > 0);
    const int64_t grouped = rows.seen ? 0 : rows.x.rows / TOGETHER * TOGETHER;
    for (int64_t r = 0; r < grouped; r += TOGETHER)
        if (adjusted)
            largest_scores(TOGETHER, true, &rows, r, keys_of(&rows, r));
        else
            largest_scores(TOGETHER, false, &rows, r, keys_of(&rows, r));
    for (int64_t r = grouped; r < rows.x.rows; r++)
        largest_scores(1, adjusted, &rows, r, keys_of(&rows, r));
    if (rows.largest)
        memcpy(rows.largest, rows.totals, (size_t)rows.x.rows * sizeof(float));

    rows.x = adjusted ? rows.y : rows.x;
    rows.factor = (adjusted ? 1 : rows.factor) * LOG2_E;
    for (int64_t r = 0; r < grouped; r += TOGETHER)
        powers_of_two(TOGETHER, &rows, r, keys_of(&rows, r));
    for (int64_t r = grouped; r < rows.x.rows; r++) {
        KeyRange keys = keys_of(&rows, r);
        float *y = row_at(&rows.y, r);
        powers_of_two(1, &rows, r, keys);
        if (keys.end - keys.begin < rows.x.length) {
            memset(y, 0, (size_t)keys.begin * sizeof *y);
            memset(y + keys.end, 0, (size_t)(rows.x.length - keys.end) * sizeof *y);
        }
    }
}

void KERNEL(scale_row)(float *y, const float *x, float factor, int64_t length)
{
    for (int64_t i = 0; i < length; i += LANES)
        store_up_to(y + i, load_up_to(x + i, length - i) * factor, length - i);
}

void KERNEL(divide_rows)(const Patch *given, const float *divisors, bool spare_zero)
{
    const Patch rows = *given;
    for (int64_t r = 0; r < rows.rows; r++) {
        float *y = row_at(&rows, r), divisor = divisors[r];
        if (spare_zero && divisor == 0)
            memset(y, 0, (size_t)rows.length * sizeof *y);
        else
            for (int64_t i = 0; i < rows.length; i += LANES)
                store_up_to(y + i, load_up_to(y + i, rows.length - i) / divisor, rows.length - i);
    }
}

typedef struct {
    float sum, squares;
} Moments;

/* Of x - centre. */
INLINE Moments moments_about(const float *x, int64_t length, float centre)
{
    Vector sum = splat(0), squares = splat(0);
    int64_t i = 0;
    while (i + TOGETHER * LANES <= length) {
        Vector sums[TOGETHER] = {0}, square_sums[TOGETHER] = {0};
        for (int turn = 0; turn < STRETCH && i + TOGETHER * LANES <= length; turn++)
            UNROLLED
        for (int j = 0; j < TOGETHER; j++, i += LANES) {
            Vector v = load(x + i) - centre;
            sums[j] += v;
            square_sums[j] = multiply_add(v, v, square_sums[j]);
        }
        sum += (sums[0] + sums[1]) + (sums[2] + sums[3]);
        squares += (square_sums[0] + square_sums[1]) + (square_sums[2] + square_sums[3]);
    }
    for (; i < length; i += LANES) {
        Vector v =
            choose(first_lanes(length - i), load_up_to(x + i, length - i) - centre, splat(0));
        sum += v;
        squares = multiply_add(v, v, squares);
    }
    return (Moments){sum_of_lanes(sum), sum_of_lanes(squares)};
}

float KERNEL(sum_row)(const float *x, int64_t length)
{
    return moments_about(x, length, 0).sum;
}

float KERNEL(sum_squares)(const float *x, int64_t length, float centre)
{
    return moments_about(x, length, centre).squares;
}

void KERNEL(normalize_row)(float *y, const float *x, const RowNorm *norm)
{
    /* The squares are taken about a first estimate of the mean, so a large mean cannot cancel them.
     * The same pass measures what that estimate missed. */
    int64_t length = norm->length;
    float count = (float)length, estimate = norm->centred ? KERNEL(sum_row)(x, length) / count : 0;
    Moments moments = moments_about(x, length, estimate);
    float missed = norm->centred ? moments.sum / count : 0;
    float variance = moments.squares / count - missed * missed;
    float deviation = sqrtf((variance < 0 ? 0 : variance) + norm->epsilon);

    const float *scale = norm->scale, *bias = norm->bias;
    for (int64_t i = 0; i < length; i += LANES) {
        Vector v = (load_up_to(x + i, length - i) - estimate - missed) / deviation;
        if (scale)
            v *= load_up_to(scale + i, length - i);
        if (bias)
            v += load_up_to(bias + i, length - i);
        store_up_to(y + i, v, length - i);
    }
}

/* `count` columns from `j` on, in rows `first` to `end - 1`. */
INLINE Vector sum_stretch(const Patch *x, const float *centres, int64_t first, int64_t end,
                          int64_t j, int64_t count)
{
    Vector sums[2] = {0}, centre = centres ? load_up_to(centres + j, count) : splat(0);
    for (int64_t i = first; i < end; i++) {
        Vector v = load_up_to(row_at(x, i) + j, count) - centre, other = sums[1];
        sums[1] = centres ? multiply_add(v, v, sums[0]) : sums[0] + v;
        sums[0] = other;
    }
    return sums[0] + sums[1];
}

void KERNEL(sum_columns)(float *y, const Patch *given, const float *centres, float divisor)
{
    const Patch x = *given;
    for (int64_t start = 0; start < x.rows; start += STRETCH)
        for (int64_t j = 0; j < x.length; j += LANES) {
            int64_t end = min_int(start + STRETCH, x.rows), count = x.length - j;
            Vector sum = count < LANES ? sum_stretch(&x, centres, start, end, j, count)
                         : centres     ? sum_stretch(&x, centres, start, end, j, LANES)
                                       : sum_stretch(&x, NULL, start, end, j, LANES);
            if (start > 0)
                sum += load_up_to(y + j, count);
            store_up_to(y + j, end == x.rows ? sum / divisor : sum, count);
        }
}

void KERNEL(running_sums)(float *y, const Patch *given)
{
    const Patch x = *given;
    double sums[MOST_RUNNING_SUMS];
    memset(sums, 0, (size_t)x.length * sizeof *sums);
    for (int64_t r = 0; r < x.rows; r++, y += x.row_step) {
        const float *row = row_at(&x, r);
#pragma omp simd
        for (int64_t j = 0; j < x.length; j++)
            y[j] = (float)(sums[j] += row[j]);
    }
}

Extremes KERNEL(extremes)(const float *x, int64_t length)
{
    Vector lowest = splat(INFINITY), highest = splat(-INFINITY);
    Ints nan = {0};
    for (int64_t i = 0; i < length; i += LANES) {
        Vector v = length - i >= LANES ? load(x + i)
                                       : choose(first_lanes(length - i),
                                                load_some(x + i, (int)(length - i)), splat(x[i]));
        lowest = minimum(v, lowest);
        highest = maximum(v, highest);
        nan |= v != v;
    }
    return (Extremes){-largest_lane(-lowest), largest_lane(highest),
                      sum_of_lanes(to_floats(nan)) != 0};
}

int64_t KERNEL(find)(const float *x, int64_t length, float value)
{
    /* Each lane keeps how far its first match is from the end of a stretch. */
    const int64_t stretch = (int64_t)STRETCH * LANES;
    for (int64_t start = 0; start < length; start += stretch) {
        int64_t count = min_int(length - start, stretch);
        Vector left = (float)count - to_floats(lane_numbers()), best = splat(0);
        for (int64_t i = 0; i < count; i += LANES, left -= LANES)
            best = maximum(choose(load_up_to(x + start + i, count - i) == value, left, splat(0)),
                           best);
        if (largest_lane(best) > 0)
            return start + count - (int64_t)largest_lane(best);
    }
    return 0;
}

void KERNEL(extreme_columns)(float *y, const float *x, int64_t pitch, int64_t rows, int64_t columns,
                             bool least)
{
    const int32_t sign = least ? INT32_MIN : 0; /* the least is minus the largest of minus each */
    for (int64_t start = 0; start < rows; start += STRETCH)
        for (int64_t j = 0; j < columns; j += LANES) {
            Vector best = (Vector)((Ints)load_up_to(start > 0 ? y + j : x + j, columns - j) ^ sign);
            for (int64_t i = start; i < min_int(start + STRETCH, rows); i++)
                best = maximum_or_nan(
                    (Vector)((Ints)load_up_to(x + i * pitch + j, columns - j) ^ sign), best);
            store_up_to(y + j, (Vector)((Ints)best ^ sign), columns - j);
        }
}
