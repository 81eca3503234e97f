/* The epilogue, on sums that are still in registers. They always take their scale and bias there,
 * and finish there if the rest is short. A costly activation needs more registers than the sums
 * leave free, and a longer run to hide its latency: see epilogue.c. */
#ifndef KARAT_OPS_FAST_KERNELS_EPILOGUE_H
#define KARAT_OPS_FAST_KERNELS_EPILOGUE_H

#include "ops/fast/kernels/declarations.h"
#include "ops/fast/kernels/functions.h"

/* Where a block of sums goes. Its `height` and `width` (in vectors) are constants, and the sums are
 * sums[row * width + vector]. Only the first `rows` rows are real. */
typedef struct {
    int height, width;
    int64_t rows, first_pixel, first_column;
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

INLINE bool fits_in_registers(const Epilogue *epilogue)
{
    return is_at_most_a_clip(&epilogue->activation) && epilogue->quantizer.scale == 0 &&
           epilogue->rounding_count == 0 &&
           (!epilogue->residual ||
            (!epilogue->residual_last && epilogue->residual_type == TYPE_FLOAT32));
}

/* For whole vectors of neighbouring pixels. */
INLINE void finish_in_registers(const Epilogue *epilogue, const Block *block, Vector *sums)
{
    if (epilogue->residual) {
        int64_t pitch = epilogue->residual_pitch;
        const float *row =
            (const float *)epilogue->residual + block->first_pixel * pitch + block->first_column;
        FOR_EACH_REAL_ROW(block, row, pitch)
            FOR_EACH_VECTOR(block)
                sums[r * block->width + v] += load(row + v * LANES);
    }
    if (epilogue->activation.kind == ACTIVATION_CLIP)
        FOR_EACH_SUM(block)
            sums[i] = clamp(sums[i], epilogue->activation.a, epilogue->activation.b);

    int64_t pitch = epilogue->pitch;
    float *row = (float *)epilogue->output + block->first_pixel * pitch + block->first_column;
    FOR_EACH_REAL_ROW(block, row, pitch)
        FOR_EACH_VECTOR(block)
            store(row + v * LANES, sums[r * block->width + v]);
}

#endif
