/* Depthwise convolution. The lanes are channels; a block of neighbouring outputs stays in
 * registers, so each input is loaded once for a kernel row and serves every output that it lies
 * under.
 *
 * Small groups go the same way. For each input of a group, a permutation brings that input to the
 * lanes of the group's outputs. */
#include "ops/fast/kernels/epilogue.h"

enum { MOST_WIDTH = 7, LAYERS = FOR_FLOATS | FOR_QUANTIZED };

/* Sums that cannot be finished in registers wait until there are this many. */
enum { WAITING_PIXELS = 4 * DEPTHWISE_PIXELS, WAITING_VECTORS = 8 };

/* One row of the kernel, on `count` inputs from `first` on. They are permuted if there is an
 * `order`. */
INLINE void add_kernel_row(int width, int stride, Vector *sums, const void *const *pointers,
                           int64_t first, int64_t count, const Ints *order, const float *weights)
{
    Vector w[MOST_WIDTH];
    UNROLLED
    for (int k = 0; k < width; k++)
        w[k] = load(weights + k * LANES);
    UNROLLED
    for (int i = 0; i < (DEPTHWISE_PIXELS - 1) * stride + width; i++) {
        Vector input = load_up_to((const float *)pointers[i] + first, count);
        input = order ? permute_lanes(input, *order) : input;
        UNROLLED
        for (int k = 0; k < width; k++)
            if (i >= k && (i - k) % stride == 0 && (i - k) / stride < DEPTHWISE_PIXELS)
                sums[(i - k) / stride] = multiply_add(input, w[k], sums[(i - k) / stride]);
    }
}

INLINE void add_groups(int width, int stride, Vector *sums, const DepthwiseRow *row,
                       const void *const *pointers, int64_t channel, const float *weights)
{
    const int shift = __builtin_ctzll((uint64_t)row->group_outputs);
    const int64_t depth = row->group_inputs, first = (channel >> shift) * depth;
    const int64_t count = (row->channels >> shift) * depth - first; /* that may be read */
    for (int64_t r = 0; r < row->kernel_rows; r++, pointers += row->span) {
        Ints order = (lane_numbers() >> shift) * (int32_t)depth;
        for (int64_t i = 0; i < depth; i++, order += 1, weights += width * LANES)
            if (count >= LANES)
                add_kernel_row(width, stride, sums, pointers, first, LANES, &order, weights);
            else
                add_kernel_row(width, stride, sums, pointers, first, count % LANES, &order,
                               weights);
    }
}

/* `count` channels from `channel` on, of the block of outputs that starts at `x`. */
INLINE void convolve_vector(int width, int stride, const DepthwiseRow *row, int64_t x,
                            int64_t channel, int64_t count, const AllSteps *steps, Vector *waiting)
{
    const float *weights =
        row->weights + channel * (1 + row->kernel_rows * row->group_inputs * width);
    const void *const *pointers = row->pointers + x * stride;
    Vector sums[DEPTHWISE_PIXELS];
    UNROLLED
    for (int p = 0; p < DEPTHWISE_PIXELS; p++)
        sums[p] = load(weights);
    weights += LANES;

    if (row->group_outputs > 1)
        add_groups(width, stride, sums, row, pointers, channel, weights);
    else
        for (int64_t r = 0; r < row->kernel_rows;
             r++, pointers += row->span, weights += width * LANES)
            add_kernel_row(width, stride, sums, pointers, channel, count, NULL, weights);
    Block block = {DEPTHWISE_PIXELS, 1, DEPTHWISE_PIXELS, row->first_pixel + x, channel, 0};
    scale_block(row->epilogue, &block, sums);
    if (waiting)
        FOR_EACH_SUM(&block)
            waiting[i * WAITING_VECTORS] = sums[i];
    else
        finish_in_registers(LAYERS, row->epilogue, steps, &block, sums);
}

/* The outputs of `sums`. The last block of a row steps back to stay whole, and computes some
 * outputs again; those land in the rows of `sums` before the first. */
INLINE void convolve_part(int width, int stride, const DepthwiseRow *row, const AllSteps *steps,
                          const Sums *sums)
{
    bool waits = sums->columns % LANES != 0 || row->pixels < DEPTHWISE_PIXELS ||
                 !fits_in_registers(LAYERS, row->epilogue);
    int64_t first = sums->first_pixel - row->first_pixel;
    for (int64_t next = first; next < first + sums->rows; next += DEPTHWISE_PIXELS) {
        int64_t x = max_int(min_int(next, row->pixels - DEPTHWISE_PIXELS), 0), c = 0;
        Vector *to = (Vector *)sums->data + (x - first) * WAITING_VECTORS;
        for (; c + LANES <= sums->columns; c += LANES, to++)
            convolve_vector(width, stride, row, x, sums->first_column + c, LANES, steps,
                            waits ? to : NULL);
        if (c < sums->columns)
            convolve_vector(width, stride, row, x, sums->first_column + c, sums->columns % LANES,
                            steps, to);
    }
    if (waits)
        KERNEL(finish_scaled)(row->epilogue, sums);
}

INLINE void convolve_row(int width, int stride, const DepthwiseRow *row)
{
    const int64_t pitch = (int64_t)WAITING_VECTORS * LANES;
    Vector waiting[DEPTHWISE_PIXELS + WAITING_PIXELS][WAITING_VECTORS];
    AllSteps steps;
    find_steps(row->epilogue, &steps);
    for (int64_t x = 0; x < row->pixels; x += WAITING_PIXELS)
        for (int64_t channel = 0; channel < row->channels; channel += pitch)
            convolve_part(width, stride, row, &steps,
                          &(Sums){(float *)waiting[DEPTHWISE_PIXELS], pitch,
                                  min_int(row->pixels - x, WAITING_PIXELS),
                                  min_int(row->channels - channel, pitch), NULL,
                                  row->first_pixel + x, channel});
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
