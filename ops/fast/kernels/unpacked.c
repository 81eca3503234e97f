/* A few rows times a matrix that is read where it lies. Packing it would cost more than the product
 * does, as with the cached keys and values that one new token attends to. */
#include "ops/fast/kernels/declarations.h"

/* Independent sums, to hide the latency of a multiply-add. */
enum { TOGETHER = 4 };

/* Rows of the matrix that stay in the first-level cache while each row of x meets them. */
enum { STRETCH = 64 };

/* Rows past the `count` real ones repeat the last. */
INLINE void dot_some(float *y, const float *x, const Patch *matrix, int64_t first, int64_t count)
{
    const float *rows[TOGETHER];
    Vector sums[TOGETHER] = {0};
    int64_t k = 0, length = matrix->length;
    UNROLLED
    for (int j = 0; j < TOGETHER; j++)
        rows[j] = row_at(matrix, first + min_int(j, count - 1));
    for (; k + LANES <= length; k += LANES) {
        UNROLLED
        for (int j = 0; j < TOGETHER; j++)
            sums[j] = multiply_add(load(x + k), load(rows[j] + k), sums[j]);
    }
    UNROLLED
    for (int j = 0; j < TOGETHER; j++) {
        if (k < length)
            sums[j] = multiply_add(load_some(x + k, (int)(length - k)),
                                   load_some(rows[j] + k, (int)(length - k)), sums[j]);
        if (j < count)
            y[first + j] = sum_of_lanes(sums[j]);
    }
}

void KERNEL(dot_rows)(const Patch *y, const Patch *x, const Patch *matrix)
{
    for (int64_t j = 0; j < matrix->rows; j += TOGETHER)
        for (int64_t r = 0; r < x->rows; r++)
            dot_some(row_at(y, r), row_at(x, r), matrix, j, min_int(matrix->rows - j, TOGETHER));
}

/* Adds rows `first` to `end - 1` to `width` vectors of y from column k on. The last has `lanes`. */
INLINE void blend_some(int width, float *y, const float *x, const Patch *matrix, int64_t first,
                       int64_t end, int64_t k, int64_t lanes)
{
    Vector sums[TOGETHER] = {0};
    for (int64_t j = first; j < end; j++) {
        UNROLLED
        for (int v = 0; v < width; v++)
            sums[v] = multiply_add(splat(x[j]),
                                   load_up_to(row_at(matrix, j) + k + v * LANES, lanes), sums[v]);
    }
    UNROLLED
    for (int v = 0; v < width; v++) {
        float *to = y + k + v * LANES;
        store_up_to(to, first > 0 ? load_up_to(to, lanes) + sums[v] : sums[v], lanes);
    }
}

void KERNEL(blend_rows)(const Patch *y, const Patch *x, const Patch *matrix)
{
    for (int64_t first = 0; first < matrix->rows; first += STRETCH)
        for (int64_t r = 0; r < x->rows; r++) {
            int64_t end = min_int(first + STRETCH, matrix->rows), k = 0;
            for (; k + TOGETHER * LANES <= matrix->length; k += TOGETHER * LANES)
                blend_some(TOGETHER, row_at(y, r), row_at(x, r), matrix, first, end, k, LANES);
            for (; k < matrix->length; k += LANES)
                blend_some(1, row_at(y, r), row_at(x, r), matrix, first, end, k,
                           matrix->length - k);
        }
}
