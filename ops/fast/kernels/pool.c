/* Kernels that combine whole pixels, a vector of channels at a time: the pools and interpolation.
 */
#include "ops/fast/kernels/epilogue.h"

/* Several vectors at once share the loading of each tap's pointer, and hide each other's latency.
 */
enum { TOGETHER = 4 };

INLINE void max_of_floats(int width, const PoolBlock *block, int64_t pixel, int64_t channel,
                          int64_t count)
{
    Vector best[TOGETHER];
    Ints nan[TOGETHER] = {0}; /* all ones, itself a NaN, where one was seen */
    UNROLLED
    for (int v = 0; v < width; v++)
        best[v] = splat(-__builtin_inff());
    for (int64_t tap = 0; tap < block->taps; tap++) {
        const float *x = (const float *)block->pointers[tap * block->pixels + pixel] + channel;
        UNROLLED
        for (int v = 0; v < width; v++) {
            Vector value = load_up_to(x + v * LANES, count);
            best[v] = maximum(value, best[v]);
            nan[v] |= value != value;
        }
    }
    float *y = (float *)block->output + pixel * block->pitch + channel;
    UNROLLED
    for (int v = 0; v < width; v++)
        store_up_to(y + v * LANES, (Vector)((Ints)best[v] | nan[v]), count);
}

/* `count` elements at a time. The last of them steps back to stay whole. */
#define MAX_OF_INTEGERS(name, Element, count)                                               \
    static void name(const PoolBlock *block, int64_t pixel)                                 \
    {                                                                                       \
        typedef Element Lanes                                                               \
            __attribute__((vector_size((count) * sizeof(Element)), aligned(1), may_alias)); \
        Element *y = (Element *)block->output + pixel * block->pitch;                       \
        for (int64_t next = 0; next < block->channels; next += (count)) {                   \
            int64_t c = min_int(next, block->channels - (count));                           \
            Lanes best = *(const Lanes *)((const Element *)block->pointers[pixel] + c);     \
            for (int64_t tap = 1; tap < block->taps; tap++) {                               \
                const Element *x = block->pointers[tap * block->pixels + pixel];            \
                Lanes value = *(const Lanes *)(x + c), larger = (Lanes)(value > best);      \
                best = (Lanes)((value & larger) | (best & ~larger));                        \
            }                                                                               \
            *(Lanes *)(y + c) = best;                                                       \
        }                                                                                   \
    }
#define MAX_OF_TYPE(Element)                            \
    MAX_OF_INTEGERS(max_of_one_##Element, Element, 1)   \
    MAX_OF_INTEGERS(max_of_eight_##Element, Element, 8) \
    MAX_OF_INTEGERS(max_of_many_##Element, Element, 32 / (int64_t)sizeof(Element))
MAX_OF_TYPE(int8_t)
MAX_OF_TYPE(uint8_t)
MAX_OF_TYPE(int16_t)
#define MAX_FOR(Element, channels)              \
    ((channels) >= 32  ? max_of_many_##Element  \
     : (channels) >= 8 ? max_of_eight_##Element \
                       : max_of_one_##Element)

void KERNEL(max_pool)(const PoolBlock *block)
{
    const Type type = block->type;
    for (int64_t pixel = 0; pixel < block->pixels; pixel++) {
        if (type != TYPE_FLOAT32) {
            (type == TYPE_INT8    ? MAX_FOR(int8_t, block->channels)
             : type == TYPE_UINT8 ? MAX_FOR(uint8_t, block->channels)
                                  : MAX_FOR(int16_t, block->channels))(block, pixel);
            continue;
        }
        int64_t c = 0;
        for (; c + TOGETHER * LANES <= block->channels; c += TOGETHER * LANES)
            max_of_floats(TOGETHER, block, pixel, c, LANES);
        for (; c < block->channels; c += LANES)
            max_of_floats(1, block, pixel, c, block->channels - c);
    }
}

INLINE void average_vectors(int width, Type type, const Quantizer *source, const PoolBlock *block,
                            int64_t pixel, int64_t channel, int64_t count, float divisor)
{
    Vector sums[TOGETHER] = {0};
    for (int64_t tap = 0; tap < block->taps; tap++) {
        const char *x = block->pointers[tap * block->pixels + pixel];
        UNROLLED
        for (int v = 0; v < width; v++) {
            Vector value = load_up_to_as(type, x + (channel + v * LANES) * size_of(type), count);
            sums[v] += source ? dequantized(source, value) : value;
        }
    }
    float *y = (float *)block->output + pixel * block->pitch + channel;
    UNROLLED
    for (int v = 0; v < width; v++)
        store_up_to(y + v * LANES, sums[v] / divisor, count);
}

INLINE void average_pixels(Type type, const Quantizer *source, const PoolBlock *block,
                           const float *counts)
{
    for (int64_t pixel = 0; pixel < block->pixels; pixel++) {
        int64_t c = 0;
        for (; c + TOGETHER * LANES <= block->channels; c += TOGETHER * LANES)
            average_vectors(TOGETHER, type, source, block, pixel, c, LANES, counts[pixel]);
        for (; c < block->channels; c += LANES)
            average_vectors(1, type, source, block, pixel, c, block->channels - c, counts[pixel]);
    }
}

void KERNEL(average_pool)(const PoolBlock *block, const float *counts, Quantizer source)
{
    if (source.scale == 0)
        average_pixels(TYPE_FLOAT32, NULL, block, counts);
    else if (block->type == TYPE_UINT8)
        average_pixels(TYPE_UINT8, &source, block, counts);
    else if (block->type == TYPE_INT16)
        average_pixels(TYPE_INT16, &source, block, counts);
    else
        average_pixels(block->type, &source, block, counts);
}

enum { HELD = 4 }; /* taps whose pointers and weights are kept in registers */

typedef struct {
    const float *const *rows, *weights, *held_rows[HELD];
    Vector held_weights[HELD];
} Blend;

INLINE void blend_vector(int64_t taps, float *y, const Blend *b, int64_t i, int64_t count)
{
    Vector sum = b->held_weights[0] * load_up_to(b->held_rows[0] + i, count);
    UNROLLED
    for (int t = 1; t < HELD; t++)
        if (t < taps)
            sum = multiply_add(b->held_weights[t], load_up_to(b->held_rows[t] + i, count), sum);
    for (int64_t t = HELD; t < taps; t++)
        sum = multiply_add(splat(b->weights[t]), load_up_to(b->rows[t] + i, count), sum);
    store_up_to(y + i, sum, count);
}

INLINE void blend_taps(int64_t taps, float *y, const float *const *rows, const float *weights,
                       int64_t length)
{
    Blend b;
    b.rows = rows, b.weights = weights;
    UNROLLED
    for (int t = 0; t < HELD; t++) {
        b.held_rows[t] = rows[t < taps ? t : 0];
        b.held_weights[t] = splat(weights[t < taps ? t : 0]);
    }
    int64_t i = 0;
#pragma GCC unroll 2
    for (; i + LANES <= length; i += LANES)
        blend_vector(taps, y, &b, i, LANES);
    if (i < length)
        blend_vector(taps, y, &b, i, length - i);
}

void KERNEL(blend)(float *y, const float *const *rows, const float *weights, int64_t taps,
                   int64_t length)
{
    if (taps == 4)
        blend_taps(4, y, rows, weights, length);
    else if (taps == 3)
        blend_taps(3, y, rows, weights, length);
    else if (taps == 2)
        blend_taps(2, y, rows, weights, length);
    else
        blend_taps(taps, y, rows, weights, length);
}
