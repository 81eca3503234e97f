/* The epilogue, on sums that are still in registers. */
#ifndef KARAT_OPS_FAST_KERNELS_EPILOGUE_H
#define KARAT_OPS_FAST_KERNELS_EPILOGUE_H

#include "ops/fast/kernels/declarations.h"
#include "ops/fast/kernels/functions.h"

enum { MOST_BLOCK_VECTORS = 24 };

/* Where a block of sums goes. Its `height` and `width` (in vectors) are constants, and the sums are
 * sums[row * width + vector]. Only the first `rows` rows and `columns` columns are real. */
typedef struct {
    int height, width;
    int64_t rows, columns;
    const int64_t *pixels; /* of each row; or NULL, for first_pixel + row */
    int64_t first_pixel, first_column;
} Block;

INLINE int64_t pixel_of(const Block *block, int row)
{
    return block->pixels ? block->pixels[row] : block->first_pixel + row;
}

#define FOR_EACH_SUM(block) UNROLLED for (int i = 0; i < (block)->height * (block)->width; i++)
#define FOR_EACH_VECTOR(block) UNROLLED for (int v = 0; v < (block)->width; v++)
#define FOR_EACH_REAL_ROW(block) \
    UNROLLED for (int r = 0; r < (block)->height; r++) if (r == 0 || r < (block)->rows)

INLINE void add_residual(const Epilogue *epilogue, const Block *block, Vector *sums)
{
    const float *residual = epilogue->residual + block->first_column;
    FOR_EACH_REAL_ROW(block)
    {
        const float *row = residual + pixel_of(block, r) * epilogue->residual_pitch;
        FOR_EACH_VECTOR(block) sums[r * block->width + v] += load(row + v * LANES);
    }
}

INLINE void apply_curve_to_block(const Curve *curve, const Block *block, Vector *sums)
{
    float a = curve->a, b = curve->b;
    if (curve->kind == CURVE_CLIP) {
        FOR_EACH_SUM(block) sums[i] = curve_of(CURVE_CLIP, a, b, sums[i]);
    } else if (curve->kind != CURVE_NONE) {
        /* The others need more registers than the sums leave free. */
        Vector spilled[MOST_BLOCK_VECTORS];
        FOR_EACH_SUM(block) spilled[i] = sums[i];
        KERNEL(apply_curve)
        (curve, (float *)spilled, (float *)spilled, (int64_t)block->height * block->width * LANES);
        FOR_EACH_SUM(block) sums[i] = spilled[i];
    }
}

INLINE void store_block(const Epilogue *epilogue, const Block *block, Vector *sums)
{
    char *output = epilogue->output;
    int64_t pitch = epilogue->pitch;
    if (epilogue->type == TYPE_FLOAT32 || epilogue->type == TYPE_INT32) {
        FOR_EACH_REAL_ROW(block)
        {
            float *row = (float *)output + pixel_of(block, r) * pitch + block->first_column;
            FOR_EACH_VECTOR(block) store(row + v * LANES, sums[r * block->width + v]);
        }
        return;
    }
    Quantizer quantizer = epilogue->quantizer;
    float inverse = 1 / quantizer.scale;
    bool wide = epilogue->type == TYPE_INT16;
    FOR_EACH_REAL_ROW(block)
    {
        int64_t start = pixel_of(block, r) * pitch + block->first_column;
        FOR_EACH_VECTOR(block)
        {
            Ints q = to_ints(quantize_steps(&quantizer, sums[r * block->width + v] * inverse));
            if (wide)
                store_int16((int16_t *)output + start + v * LANES, q);
            else
                store_bytes(output + start + v * LANES, q);
        }
    }
}

INLINE void finish_block(const Epilogue *epilogue, const Block *block, Vector *sums)
{
    if (block->columns < (int64_t)block->width * LANES) {
        Vector spilled[MOST_BLOCK_VECTORS];
        FOR_EACH_SUM(block) spilled[i] = sums[i];
        for (int r = 0; r < block->rows; r++)
            KERNEL(finish_row)
            (epilogue, (float *)&spilled[r * block->width], pixel_of(block, r), block->first_column,
             block->columns);
        return;
    }
    if (epilogue->scale)
        FOR_EACH_SUM(block)
        sums[i] *= load(epilogue->scale + block->first_column + i % block->width * LANES);
    if (epilogue->bias)
        FOR_EACH_SUM(block)
        sums[i] += load(epilogue->bias + block->first_column + i % block->width * LANES);
    if (epilogue->residual && !epilogue->residual_last)
        add_residual(epilogue, block, sums);
    apply_curve_to_block(&epilogue->curve, block, sums);
    if (epilogue->residual && epilogue->residual_last)
        add_residual(epilogue, block, sums);
    store_block(epilogue, block, sums);
}

#endif
