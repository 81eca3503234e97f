/* Winograd's transforms on floats. These points lose less accuracy than whole numbers. */
#include "ops/fast/kernels/vector.h"

#define NEAR 0.707106781F
#define FAR 1.41421356F
#define NEAR_SQUARED 0.5F
#define FAR_SQUARED 2.0F
#define AT_INFINITY 1.0F

#define LAYERS FOR_FLOATS

typedef Vector Inputs;
typedef Vector Products;

INLINE Vector mix_inputs(Vector a, float factor, Vector b)
{
    return multiply_add(splat(factor), b, a);
}
#define mix_products mix_inputs

INLINE Vector read_inputs(bool bytes, const float *pixel, int64_t word, int64_t count, int32_t zero)
{
    (void)bytes, (void)zero;
    return load_up_to(pixel + word, count);
}

INLINE Vector sums_from(WinogradTile form, Vector y, const Epilogue *epilogue)
{
    (void)form, (void)epilogue;
    return y;
}

#include "ops/fast/kernels/winograd.h"

void KERNEL(float_winograd_input)(const TileBlock *block, const void *const *pointers, int32_t zero)
{
    FOR_FORM(block->form, transform_inputs, false, block, pointers, zero);
}

void KERNEL(float_winograd_output)(const TileBlock *block, const TileOutput *output)
{
    FOR_FORM(block->form, transform_outputs, block, output);
}
