/* The epilogue, on sums that are still in registers. They always take their scale and bias there,
 * and finish there if they can: its many short chains then overlap with each other, and with the
 * products of the next tile. The rest wait in memory for epilogue.c. */
#ifndef KARAT_OPS_FAST_KERNELS_EPILOGUE_H
#define KARAT_OPS_FAST_KERNELS_EPILOGUE_H

#include "ops/fast/kernels/declarations.h"
#include "ops/fast/kernels/elements.h"
#include "ops/fast/kernels/functions.h"

/* Where a block of sums goes. Its `height` and `width` (in vectors) are constants, and the sums are
 * sums[row * width + vector]. Only the first `rows` rows are real. */
typedef struct {
    int height, width;
    int64_t rows, first_pixel, first_column;
    int64_t skip; /* pixels between one row's and the next's */
} Block;

#define FOR_EACH_SUM(block) \
    UNROLLED                \
    for (int64_t i = 0; i < (int64_t)(block)->height * (block)->width; i++)
#define FOR_EACH_VECTOR(block) \
    UNROLLED                   \
    for (int64_t v = 0; v < (block)->width; v++)
#define FOR_EACH_REAL_ROW(block, row, pitch)                        \
    UNROLLED                                                        \
    for (int64_t r = 0; r < (block)->height; r++, (row) += (pitch)) \
        if (r == 0 || r < (block)->rows)

INLINE void scale_block(const Epilogue *epilogue, const Block *block, Vector *sums)
{
    if (!epilogue->bias)
        return;
    const float *bias = epilogue->bias + block->first_column;
    if (epilogue->scale) {
        const float *scale = epilogue->scale + block->first_column;
        FOR_EACH_SUM(block)
            sums[i] = multiply_add(sums[i], load(scale + i % block->width * LANES),
                                   load(bias + i % block->width * LANES));
    } else {
        FOR_EACH_SUM(block)
            sums[i] += load(bias + i % block->width * LANES);
    }
}

/* ---- Quantising */

/* A quantizer in vectors, with its range in the units of its input. */
typedef struct {
    Vector scale, inverse, lowest, highest;
    Ints unshift; /* from the bits of a shifted float to the stored integer */
} Steps;

/* Those of an epilogue's output, and of its roundings. */
typedef struct {
    Steps output, roundings[MOST_ROUNDINGS];
} AllSteps;

INLINE Steps steps_of(const Quantizer *q)
{
    return (Steps){.scale = splat(q->scale),
                   .inverse = splat(q->scale == 0 ? 0 : 1 / q->scale),
                   .lowest = splat((q->lowest - q->zero_point) * q->scale),
                   .highest = splat((q->highest - q->zero_point) * q->scale),
                   .unshift = (Ints)splat(ROUNDING_SHIFT - q->zero_point)};
}

INLINE void find_steps(const Epilogue *epilogue, AllSteps *steps)
{
    steps->output = steps_of(&epilogue->quantizer);
    for (int i = 0; i < epilogue->rounding_count; i++)
        steps->roundings[i] = steps_of(&epilogue->roundings[i].quantizer);
}

/* The nearest step, plus ROUNDING_SHIFT. A NaN gives the lowest. */
INLINE Vector shifted_step(const Steps *steps, Vector x)
{
    x = minimum(maximum(x, steps->lowest), steps->highest);
    return finite_quotient(x, steps->scale, steps->inverse) + ROUNDING_SHIFT;
}

/* Leaves integers in `sums`, each of which has been through the table if there is one. */
INLINE void quantize_block(const Steps *steps, const uint8_t *table, const Block *block,
                           Vector *sums)
{
    FOR_EACH_SUM(block)
        sums[i] = (Vector)((Ints)shifted_step(steps, sums[i]) - steps->unshift);
    if (!table)
        return;
    const int count = block->height * block->width;
    UNROLLED
    for (int first = 0; first < count; first += 4) {
        Ints q[4];
        UNROLLED
        for (int i = 0; i < 4; i++)
            q[i] = first + i < count ? (Ints)sums[first + i] : (Ints){0};
        look_up_four(table, q);
        UNROLLED
        for (int i = 0; i < 4; i++)
            if (first + i < count)
                sums[first + i] = (Vector)q[i];
    }
}

/* For a rounding without a table. */
INLINE void round_block(const Rounding *rounding, const Steps *steps, const Block *block,
                        Vector *sums)
{
    Vector shift = (Vector)steps->unshift + rounding->zero_point, scale = splat(rounding->scale);
    FOR_EACH_SUM(block)
        sums[i] = (shifted_step(steps, sums[i]) - shift) * scale;
}

/* Rounded twice, as by its nodes. */
INLINE Vector dequantized(const Quantizer *q, Vector stored)
{
    return (stored - q->zero_point) * q->scale;
}

/* ---- Finishing in registers. A kernel has the code for float layers, quantised ones, or both. */

enum { FOR_FLOATS = 1, FOR_QUANTIZED = 2 };

/* Only with 32 registers do the sums leave enough for an exponential. */
INLINE bool activates_in_registers(ActivationKind kind)
{
    return kind == ACTIVATION_LEAKY || kind == ACTIVATION_HARD_SWISH ||
           (TILE_VECTORS == 4 && (kind == ACTIVATION_SILU || kind == ACTIVATION_GELU));
}

INLINE bool fits_in_registers(int layers, const Epilogue *e)
{
    if (!is_at_most_a_clip(&e->activation) &&
        !(layers & FOR_FLOATS && activates_in_registers(e->activation.kind)))
        return false;
    if (e->residual && e->residual_type != TYPE_FLOAT32 &&
        !(layers & FOR_QUANTIZED && e->residual_type == TYPE_UINT8 && !e->residual_last))
        return false;
    if (!(layers & FOR_QUANTIZED))
        return e->quantizer.scale == 0 && e->rounding_count == 0;
    for (int i = 0; i < e->rounding_count; i++)
        if (e->roundings[i].table)
            return false;
    return true;
}

INLINE void add_residual_block(Type type, const Epilogue *e, const Block *block, Vector *sums)
{
    const int64_t size = size_of(type), pitch = e->residual_pitch * size;
    const char *row =
        (const char *)e->residual + block->first_pixel * pitch + block->first_column * size;
    FOR_EACH_REAL_ROW(block, row, pitch * (1 + block->skip))
        FOR_EACH_VECTOR(block) {
            Vector x = load_as(type, row + v * LANES * size);
            sums[r * block->width + v] +=
                type == TYPE_FLOAT32 ? x : dequantized(&e->residual_quantizer, x);
        }
}

/* Of floats, or of integers. */
INLINE void store_block(Type type, const Epilogue *e, const Block *block, const Vector *sums)
{
    const int64_t size = size_of(type), pitch = e->pitch * size;
    char *row = (char *)e->output + block->first_pixel * pitch + block->first_column * size;
    FOR_EACH_REAL_ROW(block, row, pitch * (1 + block->skip)) {
#ifdef HAS_ROW_OF_BYTES
        if (size == 1 && block->width == TILE_VECTORS) {
            store_row_of_bytes(row, sums + r * block->width);
            continue;
        }
#endif
        FOR_EACH_VECTOR(block) {
            Vector x = sums[r * block->width + v];
            if (type == TYPE_FLOAT32)
                store(row + v * LANES * size, x);
            else if (type == TYPE_INT16)
                store_int16(row + v * LANES * size, (Ints)x);
            else
                store_bytes(row + v * LANES * size, (Ints)x);
        }
    }
}

INLINE void activate_block(ActivationKind kind, const Epilogue *e, const Block *block, Vector *sums)
{
    if ((kind == ACTIVATION_CLIP || activates_in_registers(kind)) && e->activation.kind == kind)
        FOR_EACH_SUM(block)
            sums[i] = activate(kind, e->activation.a, e->activation.b, sums[i]);
}

/* For whole vectors. Only quantised layers need `steps`. */
INLINE void finish_in_registers(int layers, const Epilogue *e, const AllSteps *steps,
                                const Block *block, Vector *sums)
{
    for (int k = 0; layers & FOR_QUANTIZED && k < e->rounding_count; k++) {
        round_block(&e->roundings[k], &steps->roundings[k], block, sums);
        if (e->roundings[k].bias)
            FOR_EACH_SUM(block)
                sums[i] +=
                    load(e->roundings[k].bias + block->first_column + i % block->width * LANES);
    }
    if (layers & FOR_QUANTIZED && e->residual && e->residual_type == TYPE_UINT8)
        add_residual_block(TYPE_UINT8, e, block, sums);
    else if (e->residual && !e->residual_last)
        add_residual_block(TYPE_FLOAT32, e, block, sums);
    activate_block(ACTIVATION_CLIP, e, block, sums);
    if (layers & FOR_FLOATS && e->activation.kind > ACTIVATION_CLIP) {
        activate_block(ACTIVATION_SILU, e, block, sums);
        activate_block(ACTIVATION_GELU, e, block, sums);
        activate_block(ACTIVATION_LEAKY, e, block, sums);
        activate_block(ACTIVATION_HARD_SWISH, e, block, sums);
    }
    if (e->residual && e->residual_last)
        add_residual_block(TYPE_FLOAT32, e, block, sums);

    if (layers & FOR_QUANTIZED && e->quantizer.scale != 0) {
        quantize_block(&steps->output, e->table, block, sums);
        if (e->table)
            FOR_EACH_SUM(block)
                sums[i] = (Vector)((Ints)sums[i] + e->table_offset);
        if (e->type != TYPE_FLOAT32) {
            if (e->type == TYPE_INT16)
                store_block(TYPE_INT16, e, block, sums);
            else
                store_block(TYPE_UINT8, e, block, sums);
            return;
        }
        FOR_EACH_SUM(block)
            sums[i] = to_floats((Ints)sums[i]);
    }
    store_block(TYPE_FLOAT32, e, block, sums);
}

#endif
