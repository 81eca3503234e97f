/* The input and output transforms of Winograd's convolution: see ops/fast/winograd.c. Each is one
 * small transform along the columns of a tile and then along its rows, on a vector of channels. */
#include "ops/fast/kernels/epilogue.h"

#define ROOT_HALF 0.707106781F
#define ROOT_TWO 1.41421356F
enum { MOST_SIDE = 6 };

INLINE Vector plus_times(Vector a, float factor, Vector b)
{
    return multiply_add(splat(factor), b, a);
}

INLINE void input_line(int outputs, Vector *v, const Vector *d)
{
    if (outputs == 2) {
        v[0] = d[0] - d[2], v[1] = d[1] + d[2], v[2] = d[2] - d[1], v[3] = d[3] - d[1];
        return;
    }
    /* A point and its negative share their even and their odd terms. */
    Vector even1 = plus_times(d[4], -2, d[2]), odd1 = plus_times(d[3], -2, d[1]);
    Vector even2 = plus_times(d[4], -0.5F, d[2]), odd2 = plus_times(d[3], -0.5F, d[1]);
    v[0] = plus_times(d[0] + d[4], -2.5F, d[2]);
    v[1] = plus_times(even1, ROOT_HALF, odd1);
    v[2] = plus_times(even1, -ROOT_HALF, odd1);
    v[3] = plus_times(even2, ROOT_TWO, odd2);
    v[4] = plus_times(even2, -ROOT_TWO, odd2);
    v[5] = plus_times(d[1] + d[5], -2.5F, d[3]);
}

INLINE void output_line(int outputs, Vector *y, const Vector *m)
{
    Vector even1 = m[1] + m[2], odd1 = m[1] - m[2];
    if (outputs == 2) {
        y[0] = m[0] + even1, y[1] = odd1 + m[3];
        return;
    }
    Vector even2 = m[3] + m[4], odd2 = m[3] - m[4];
    y[0] = m[0] + even1 + even2;
    y[1] = plus_times(odd1 * ROOT_HALF, ROOT_TWO, odd2);
    y[2] = plus_times(even1 * 0.5F, 2, even2);
    y[3] = plus_times(plus_times(m[5], ROOT_HALF / 2, odd1), 2 * ROOT_TWO, odd2);
}

/* `pixels` are those of one tile; `count` channels from `channel` on. */
INLINE void input_vector(int outputs, const TileBlock *block, const float *const *pixels, float *to,
                         int64_t channel, int64_t count)
{
    const int side = outputs + 2;
    Vector half[MOST_SIDE][MOST_SIDE], line[MOST_SIDE], result[MOST_SIDE];
    UNROLLED for (int j = 0; j < side; j++)
    {
        UNROLLED for (int i = 0; i < side; i++) line[i] =
            load_up_to(pixels[i * side + j] + channel, count);
        input_line(outputs, result, line);
        UNROLLED for (int i = 0; i < side; i++) half[i][j] = result[i];
    }
    int64_t pitch = block->position_pitch;
    to += channel;
    UNROLLED for (int i = 0; i < side; i++)
    {
        input_line(outputs, result, half[i]);
        UNROLLED for (int j = 0; j < side; j++, to += pitch) store(to, result[j]);
    }
}

INLINE void transform_inputs(int outputs, const TileBlock *block, const void *const *pointers)
{
    const int side = outputs + 2;
    for (int64_t tile = 0; tile < block->tiles; tile++) {
        const float *pixels[MOST_SIDE * MOST_SIDE];
        for (int i = 0; i < side * side; i++)
            pixels[i] = pointers[i * block->tiles + tile];
        float *to = block->data + tile * block->tile_pitch;
        int64_t channel = 0;
        for (; channel + LANES <= block->channels; channel += LANES)
            input_vector(outputs, block, pixels, to, channel, LANES);
        if (channel < block->channels)
            input_vector(outputs, block, pixels, to, channel, block->channels % LANES);
    }
}

void KERNEL(winograd_input)(const TileBlock *block, const void *const *pointers)
{
    if (block->outputs == 4)
        transform_inputs(4, block, pointers);
    else
        transform_inputs(2, block, pointers);
}

INLINE void output_vector(int outputs, const TileBlock *block, const TileOutput *output,
                          int64_t tile, int64_t channel)
{
    const int side = outputs + 2;
    const float *from = block->data + tile * block->tile_pitch + channel;
    int64_t pitch = block->position_pitch;
    Vector half[4][MOST_SIDE], line[MOST_SIDE], result[4], sums[4 * 4];
    UNROLLED for (int i = 0; i < side; i++)
    {
        UNROLLED for (int j = 0; j < side; j++, from += pitch) line[j] = load(from);
        output_line(outputs, result, line);
        UNROLLED for (int j = 0; j < outputs; j++) half[j][i] = result[j];
    }
    UNROLLED for (int j = 0; j < outputs; j++)
    {
        output_line(outputs, result, half[j]);
        UNROLLED for (int i = 0; i < outputs; i++) sums[i * outputs + j] = result[i];
    }

    /* A tile at the edge has fewer outputs: bring the real ones to the front. */
    const TilePlace *place = &output->places[tile];
    if (place->columns < outputs) {
        Vector all[4 * 4];
        UNROLLED for (int i = 0; i < outputs * outputs; i++) all[i] = sums[i];
        for (int i = 1; i < place->rows; i++)
            for (int j = 0; j < place->columns; j++)
                all[i * place->columns + j] = all[i * outputs + j];
        UNROLLED for (int i = 0; i < outputs * outputs; i++) sums[i] = all[i];
    }
    finish_block(output->epilogue,
                 &(Block){outputs * outputs, 1, (int64_t)place->rows * place->columns,
                          block->channels - channel, place->pixels, 0,
                          output->first_column + channel},
                 sums);
}

void KERNEL(winograd_output)(const TileBlock *block, const TileOutput *output)
{
    for (int64_t tile = 0; tile < block->tiles; tile++)
        for (int64_t channel = 0; channel < block->channels; channel += LANES)
            if (block->outputs == 4)
                output_vector(4, block, output, tile, channel);
            else
                output_vector(2, block, output, tile, channel);
}
