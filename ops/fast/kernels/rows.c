/* Kernels that need a whole row: softmax, normalisation, sums and extremes. */
#include <math.h>

#include "ops/fast/kernels/declarations.h"
#include "ops/fast/kernels/functions.h"

/* A long sum is taken in stretches, so that its rounding error grows more slowly. */
enum { STRETCH = 64, TOGETHER = 4 };

/* y = factor x + mask, for `count` lanes from `i` on. */
INLINE Vector store_scores(float *y, const float *x, float factor, const float *mask, int64_t i,
                           int64_t count)
{
    Vector v = load_up_to(x + i, count) * factor;
    if (mask)
        v += load_up_to(mask + i, count);
    store_up_to(y + i, v, count);
    return v;
}

INLINE float largest_score(float *y, const float *x, float factor, const float *mask,
                           int64_t length)
{
    Vector best = splat(-INFINITY);
    int64_t i = 0;
#pragma GCC unroll 4
    for (; i + LANES <= length; i += LANES)
        best = maximum(store_scores(y, x, factor, mask, i, LANES), best);
    if (i < length)
        best = maximum(
            choose(first_lanes(length - i), store_scores(y, x, factor, mask, i, length - i), best),
            best);
    float largest = best[0];
    UNROLLED
    for (int lane = 1; lane < LANES; lane++)
        largest = best[lane] > largest ? best[lane] : largest;
    return largest;
}

float KERNEL(exponentials)(float *y, const float *x, float factor, const float *mask,
                           int64_t length)
{
    int64_t whole = length / LANES * LANES;
    float largest = mask ? largest_score(y, x, factor, mask, length)
                         : largest_score(y, x, factor, NULL, length);
    largest = largest == -INFINITY ? 0 : largest; /* so that a hidden row adds up to 0 */

    Vector total = splat(0);
    for (int64_t start = 0; start < whole; start += STRETCH * LANES) {
        Vector part = splat(0);
#pragma GCC unroll 4
        for (int64_t i = start; i < min_int(start + STRETCH * LANES, whole); i += LANES) {
            Vector v = exp2_of_negative((load(y + i) - largest) * LOG2_E);
            store(y + i, v);
            part += v;
        }
        total += part;
    }
    if (whole < length) {
        Vector v = exp2_of_negative((load_up_to(y + whole, length - whole) - largest) * LOG2_E);
        store_up_to(y + whole, v, length - whole);
        total += choose(first_lanes(length - whole), v, splat(0));
    }
    return sum_of_lanes(total);
}

void KERNEL(scale_row)(float *y, const float *x, float factor, int64_t length)
{
    for (int64_t i = 0; i < length; i += LANES)
        store_up_to(y + i, load_up_to(x + i, length - i) * factor, length - i);
}

void KERNEL(divide_row)(float *y, const float *x, float divisor, int64_t length)
{
    for (int64_t i = 0; i < length; i += LANES)
        store_up_to(y + i, load_up_to(x + i, length - i) / divisor, length - i);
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

void KERNEL(sum_columns)(float *y, const float *x, int64_t pitch, int64_t rows, int64_t columns,
                         float divisor)
{
    for (int64_t start = 0; start < rows; start += STRETCH)
        for (int64_t j = 0; j < columns; j += LANES) {
            Vector sum = splat(0);
            for (int64_t i = start; i < min_int(start + STRETCH, rows); i++)
                sum += load_up_to(x + i * pitch + j, columns - j);
            if (start > 0)
                sum += load_up_to(y + j, columns - j);
            store_up_to(y + j, start + STRETCH >= rows ? sum / divisor : sum, columns - j);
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
    Extremes found = {INFINITY, -INFINITY, false};
    for (int i = 0; i < LANES; i++) {
        found.lowest = lowest[i] < found.lowest ? lowest[i] : found.lowest;
        found.highest = highest[i] > found.highest ? highest[i] : found.highest;
        found.has_nan |= nan[i] != 0;
    }
    return found;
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
