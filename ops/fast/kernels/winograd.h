/* The input and output transforms of Winograd's convolution: see ops/fast/conv/winograd.c. Each is
 * one small transform along the columns of a tile and then along its rows, on a vector of channels.
 *
 * A file defines these, and then includes this one:
 *
 *     Inputs, Products        the vectors that the two transforms work on
 *     mix_inputs, mix_products    a + factor * b
 *     read_inputs, sums_from  how an input is read, and what is done to an output last
 *     NEAR, FAR               the points of F(4, 3) are 0, +-NEAR, +-FAR and infinity
 *     NEAR_SQUARED, FAR_SQUARED
 *     LAYERS                  the kind of epilogue that is finished in registers
 *     AT_INFINITY             the part of the last weight's factor that is left to the output */
#include "ops/fast/kernels/epilogue.h"

/* F(2, 2) at 0, 1 and infinity; F(4, 2) at 0, 1, -1, 2 and infinity. Its inputs are `step` apart.
 */
INLINE void two_tap_input(int outputs, Inputs *v, const Inputs *d, int64_t step)
{
    if (outputs == 2) {
        v[0] = d[0] - d[step], v[1] = d[step], v[2] = d[2 * step] - d[step];
        return;
    }
    v[3] = d[3 * step] - d[step];
    v[0] = mix_inputs(v[3], 2, d[0] - d[2 * step]);
    v[1] = v[3] - (d[step] + d[2 * step]);
    v[2] = mix_inputs(v[3], 3, d[step] - d[2 * step]);
    v[4] = mix_inputs(d[4 * step] - d[2 * step], -2, v[3]);
}

INLINE void two_tap_output(int outputs, Products *y, const Products *m)
{
    if (outputs == 2) {
        y[0] = m[0] + m[1], y[1] = m[1] + m[2];
        return;
    }
    Products even = m[1] + m[2], odd = m[1] - m[2];
    y[0] = m[0] + even + m[3];
    y[1] = mix_products(odd, 2, m[3]);
    y[2] = mix_products(even, 4, m[3]);
    y[3] = mix_products(odd, 8, m[3]) + m[4];
}

/* A point and its negative share their even and their odd terms. */
INLINE void three_tap_input(int outputs, Inputs *v, const Inputs *d)
{
    if (outputs == 2) {
        v[0] = d[0] - d[2], v[1] = d[1] + d[2], v[2] = d[2] - d[1], v[3] = d[3] - d[1];
        return;
    }
    Inputs even1 = mix_inputs(d[4], -FAR_SQUARED, d[2]),
           odd1 = mix_inputs(d[3], -FAR_SQUARED, d[1]);
    Inputs even2 = mix_inputs(d[4], -NEAR_SQUARED, d[2]),
           odd2 = mix_inputs(d[3], -NEAR_SQUARED, d[1]);
    v[0] = mix_inputs(even1, -NEAR_SQUARED, mix_inputs(d[2], -FAR_SQUARED, d[0]));
    v[1] = mix_inputs(even1, NEAR, odd1);
    v[2] = mix_inputs(even1, -NEAR, odd1);
    v[3] = mix_inputs(even2, FAR, odd2);
    v[4] = mix_inputs(even2, -FAR, odd2);
    v[5] = mix_inputs(mix_inputs(d[5], -FAR_SQUARED, d[3]), -NEAR_SQUARED, odd1);
}

INLINE void three_tap_output(int outputs, Products *y, const Products *m)
{
    Products even1 = m[1] + m[2], odd1 = m[1] - m[2];
    if (outputs == 2) {
        y[0] = m[0] + even1, y[1] = odd1 + m[3];
        return;
    }
    Products even2 = m[3] + m[4], odd2 = m[3] - m[4];
    y[0] = m[0] + even1 + even2;
    y[1] = mix_products(odd1 * NEAR, FAR, odd2);
    y[2] = mix_products(even1 * NEAR_SQUARED, FAR_SQUARED, even2);
    y[3] = mix_products(mix_products(m[5] * AT_INFINITY, NEAR * NEAR_SQUARED, odd1),
                        FAR * FAR_SQUARED, odd2);
}

/* With a stride, the even inputs meet the outer two taps. The odd ones meet only the middle tap,
 * and pass as they are. */
INLINE void input_line(WinogradTile form, Inputs *v, const Inputs *d)
{
    if (form.kernel == 3 && form.stride == 1)
        three_tap_input(form.outputs, v, d);
    else
        two_tap_input(form.outputs, v, d, form.stride);
    if (form.stride == 2)
        UNROLLED
    for (int i = 0; i < form.outputs; i++)
        v[form.outputs + 1 + i] = d[2 * i + 1];
}

INLINE void output_line(WinogradTile form, Products *y, const Products *m)
{
    if (form.kernel == 3 && form.stride == 1)
        three_tap_output(form.outputs, y, m);
    else
        two_tap_output(form.outputs, y, m);
    if (form.stride == 2)
        UNROLLED
    for (int i = 0; i < form.outputs; i++)
        y[i] += m[form.outputs + 1 + i];
}

/* `count` words from `word` on, of one tile. */
INLINE void input_vector(WinogradTile form, bool bytes, const TileBlock *block,
                         const float *const *pixels, float *to, int64_t word, int64_t count,
                         int32_t zero)
{
    const int side = tile_side(form);
    Inputs half[MOST_TILE_SIDE][MOST_TILE_SIDE], line[MOST_TILE_SIDE], result[MOST_TILE_SIDE];
    for (int j = 0; j < side; j++) {
        UNROLLED
        for (int i = 0; i < side; i++)
            line[i] = read_inputs(bytes, pixels[i * side + j], word, count, zero);
        input_line(form, result, line);
        UNROLLED
        for (int i = 0; i < side; i++)
            half[i][j] = result[i];
    }
    int64_t pitch = block->position_pitch;
    to += word;
    for (int i = 0; i < side; i++) {
        input_line(form, result, half[i]);
        UNROLLED
        for (int j = 0; j < side; j++, to += pitch)
            store(to, (Vector)result[j]);
    }
}

INLINE void transform_inputs(WinogradTile form, bool bytes, const TileBlock *block,
                             const void *const *pointers, int32_t zero)
{
    for (int64_t tile = 0; tile < block->tiles; tile++) {
        const float *pixels[MOST_TILE_SIDE * MOST_TILE_SIDE];
        for (int i = 0; i < tile_side(form) * tile_side(form); i++)
            pixels[i] = pointers[i * block->tiles + tile];
        float *to = block->data + tile * block->tile_pitch;
        int64_t word = 0;
        for (; word + LANES <= block->words; word += LANES)
            input_vector(form, bytes, block, pixels, to, word, LANES, zero);
        if (word < block->words)
            input_vector(form, bytes, block, pixels, to, word, block->words % LANES, zero);
    }
}

/* Unless the epilogue is done in registers, output (i, j) goes to waiting[(i * columns + j) *
 * WAITING_VECTORS]. Where a tile at the edge has fewer columns, the next row overwrites those that
 * are not real. */
enum { WAITING_VECTORS = 8 };

INLINE void output_vector(WinogradTile form, const TileBlock *block, const float *from,
                          const Epilogue *epilogue, const AllSteps *steps, const TilePlace *place,
                          Block row, Vector *waiting)
{
    const int side = tile_side(form);
    Products half[4][MOST_TILE_SIDE], line[MOST_TILE_SIDE], result[4];
    int64_t position_pitch = block->position_pitch;
    for (int j = 0; j < side; j++) {
        UNROLLED
        for (int i = 0; i < side; i++)
            line[i] = (Products)load(from + (i * side + j) * position_pitch);
        output_line(form, result, line);
        UNROLLED
        for (int i = 0; i < form.outputs; i++)
            half[i][j] = result[i];
    }
    for (int64_t i = 0; i < place->rows; i++) {
        Vector sums[4];
        output_line(form, result, half[i]);
        UNROLLED
        for (int j = 0; j < form.outputs; j++)
            sums[j] = sums_from(form, result[j], epilogue);
        scale_block(epilogue, &row, sums);
        row.first_pixel = place->pixels[i * row.rows];
        if (!waiting) {
            finish_in_registers(LAYERS, epilogue, steps, &row, sums);
            continue;
        }
        UNROLLED
        for (int j = 0; j < form.outputs; j++)
            waiting[(i * row.rows + j) * WAITING_VECTORS] = sums[j];
    }
}

INLINE void transform_outputs(WinogradTile form, const TileBlock *block, const TileOutput *output)
{
    const int64_t most = (int64_t)WAITING_VECTORS * LANES;
    const Epilogue epilogue = *output->epilogue; /* a copy, which the stores cannot change */
    Vector waiting[4 * 4 * WAITING_VECTORS];
    AllSteps steps;
    find_steps(&epilogue, &steps);
    bool waits = block->words % LANES != 0 || !fits_in_registers(LAYERS, &epilogue);
    for (int64_t tile = 0; tile < block->tiles; tile++) {
        const TilePlace *place = &output->places[tile];
        for (int64_t first = 0; first < block->words; first += most) {
            int64_t columns = min_int(block->words - first, most),
                    column = output->first_column + first;
            for (int64_t c = 0; c < columns; c += LANES)
                output_vector(form, block, block->data + tile * block->tile_pitch + first + c,
                              &epilogue, &steps, place,
                              (Block){form.outputs, 1, place->columns, 0, column + c, output->skip},
                              waits ? waiting + c / LANES : NULL);
            Sums sums = {.data = (float *)waiting,
                         .pitch = most,
                         .rows = (int64_t)place->rows * place->columns,
                         .columns = columns,
                         .pixels = place->pixels,
                         .first_column = column};
            if (waits)
                KERNEL(finish_scaled)(output->epilogue, &sums);
        }
    }
}

/* Calls `function` with the form as a constant. */
#define FOR_OUTPUTS(form, kernel, stride, function, ...)                            \
    ((form).outputs == 4 ? function((WinogradTile){4, kernel, stride}, __VA_ARGS__) \
                         : function((WinogradTile){2, kernel, stride}, __VA_ARGS__))
#define FOR_FORM(form, function, ...)                                      \
    ((form).stride == 2   ? FOR_OUTPUTS(form, 3, 2, function, __VA_ARGS__) \
     : (form).kernel == 3 ? FOR_OUTPUTS(form, 3, 1, function, __VA_ARGS__) \
                          : FOR_OUTPUTS(form, 2, 1, function, __VA_ARGS__))
