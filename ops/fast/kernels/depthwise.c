/* Depthwise convolution. The lanes are channels; a block of neighbouring outputs stays in
 * registers, so each input is loaded once for a kernel row and serves every output that it lies
 * under. */
#include "ops/fast/kernels/epilogue.h"

enum { MOST_WIDTH = 7 };

/* `count` channels from `channel` on, of the block of outputs that starts at `x`. */
INLINE void convolve_vector(int width, int stride, const DepthwiseRow *row, int64_t x,
                            int64_t channel, int64_t count)
{
    const float *weights = row->weights + channel * row->kernel_rows * width;
    const void *const *pointers = row->pointers + x * stride;
    Vector sums[DEPTHWISE_PIXELS];
    UNROLLED for (int p = 0; p < DEPTHWISE_PIXELS; p++) sums[p] = splat(0);

    for (int64_t r = 0; r < row->kernel_rows;
         r++, pointers += row->span, weights += width * LANES) {
        Vector w[MOST_WIDTH];
        UNROLLED for (int k = 0; k < width; k++) w[k] = load(weights + k * LANES);
        UNROLLED for (int i = 0; i < (DEPTHWISE_PIXELS - 1) * stride + width; i++)
        {
            Vector input = load_up_to((const float *)pointers[i] + channel, count);
            UNROLLED for (int k = 0; k < width; k++) if (i >= k && (i - k) % stride == 0 &&
                                                         (i - k) / stride < DEPTHWISE_PIXELS)
                sums[(i - k) / stride] = multiply_add(input, w[k], sums[(i - k) / stride]);
        }
    }
    finish_block(row->epilogue,
                 &(Block){DEPTHWISE_PIXELS, 1, min_int(row->pixels, DEPTHWISE_PIXELS), count, NULL,
                          row->first_pixel + x, channel},
                 sums);
}

INLINE void convolve_row(int width, int stride, const DepthwiseRow *row)
{
    for (int64_t next = 0; next < row->pixels; next += DEPTHWISE_PIXELS) {
        /* The last block steps back to stay whole, and computes some outputs again. */
        int64_t x = max_int(min_int(next, row->pixels - DEPTHWISE_PIXELS), 0), channel = 0;
        for (; channel + LANES <= row->channels; channel += LANES)
            convolve_vector(width, stride, row, x, channel, LANES);
        if (channel < row->channels)
            convolve_vector(width, stride, row, x, channel, row->channels % LANES);
    }
}

void KERNEL(depthwise)(const DepthwiseRow *row)
{
    if (row->kernel_width == 3 && row->stride == 1)
        convolve_row(3, 1, row);
    else if (row->kernel_width == 3)
        convolve_row(3, 2, row);
    else if (row->kernel_width == 5 && row->stride == 1)
        convolve_row(5, 1, row);
    else if (row->kernel_width == 5)
        convolve_row(5, 2, row);
    else if (row->kernel_width == 7)
        convolve_row(7, 1, row);
    else
        convolve_row(1, 1, row);
}
