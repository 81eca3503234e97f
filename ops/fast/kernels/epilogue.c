/* The parts of the epilogue that work from memory: the costly curves, and ragged rows. */
#include "ops/fast/kernels/epilogue.h"

INLINE void map_curve(CurveKind kind, const Curve *curve, float *y, const float *x, int64_t count)
{
    /* A curve is a long chain of dependent steps, so several vectors go through it side by side. */
    enum { TOGETHER = 4 };
    float a = curve->a, b = curve->b;
    int64_t i = 0;
    for (; i + TOGETHER * LANES <= count; i += TOGETHER * LANES) {
        Vector v[TOGETHER];
        UNROLLED for (int j = 0; j < TOGETHER; j++) v[j] =
            curve_of(kind, a, b, load(x + i + j * LANES));
        UNROLLED for (int j = 0; j < TOGETHER; j++) store(y + i + j * LANES, v[j]);
    }
    for (; i < count; i += LANES)
        store_up_to(y + i, curve_of(kind, a, b, load_up_to(x + i, count - i)), count - i);
}

void KERNEL(apply_curve)(const Curve *curve, float *y, const float *x, int64_t count)
{
#define CURVE_CASE(kind)                     \
    case kind:                               \
        map_curve(kind, curve, y, x, count); \
        break
    switch (curve->kind) {
        CURVE_CASE(CURVE_NONE);
        CURVE_CASE(CURVE_CLIP);
        CURVE_CASE(CURVE_LEAKY);
        CURVE_CASE(CURVE_SILU);
        CURVE_CASE(CURVE_GELU);
        CURVE_CASE(CURVE_GELU_TANH);
        CURVE_CASE(CURVE_HARD_SWISH);
        CURVE_CASE(CURVE_HARD_SIGMOID);
        CURVE_CASE(CURVE_SIGMOID);
        CURVE_CASE(CURVE_TANH);
        CURVE_CASE(CURVE_SOFTPLUS);
    }
}

void KERNEL(finish_row)(const Epilogue *epilogue, float *sums, int64_t pixel, int64_t column,
                        int64_t count)
{
    const float *residual =
        epilogue->residual ? epilogue->residual + pixel * epilogue->residual_pitch + column : NULL;
    for (int64_t i = 0; i < count; i += LANES) {
        Vector v = load(sums + i);
        if (epilogue->scale)
            v *= load(epilogue->scale + column + i);
        if (epilogue->bias)
            v += load(epilogue->bias + column + i);
        if (residual && !epilogue->residual_last)
            v += load_up_to(residual + i, count - i);
        store(sums + i, v);
    }
    if (epilogue->curve.kind != CURVE_NONE)
        KERNEL(apply_curve)(&epilogue->curve, sums, sums, round_up(count, LANES));

    int64_t start = pixel * epilogue->pitch + column;
    bool quantized = epilogue->type != TYPE_FLOAT32 && epilogue->type != TYPE_INT32;
    for (int64_t i = 0; i < count; i += LANES) {
        Vector v = load(sums + i);
        if (residual && epilogue->residual_last)
            v += load_up_to(residual + i, count - i);
        if (quantized)
            store(sums + i,
                  quantize_steps(&epilogue->quantizer, v * (1 / epilogue->quantizer.scale)));
        else
            store_up_to((float *)epilogue->output + start + i, v, count - i);
    }
    if (quantized) {
        char *output = (char *)epilogue->output + start * (epilogue->type == TYPE_INT16 ? 2 : 1);
        KERNEL(store_patch)(&(Patch){output, epilogue->type, 1, count, 0, 1}, sums);
    }
}
