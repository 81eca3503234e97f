/* Winograd's transforms on 8-bit integers, with no error at all. A transformed input is at most
 * 100 times 255, which fits int16. All that follows is arithmetic modulo 2^32, and gives a known
 * multiple of the true sum. Modulo 2^32 the threes of that factor have an inverse; its twos are
 * shifted out, so the true sum must fit in the bits that are left. */
#include "ops/fast/kernels/vector.h"

enum { NEAR = 1, FAR = 2, NEAR_SQUARED = 1, FAR_SQUARED = 4, AT_INFINITY = 8 };

#define LAYERS FOR_QUANTIZED

typedef int16_t Inputs __attribute__((vector_size(sizeof(Vector))));
typedef Bits Products;

INLINE Inputs mix_inputs(Inputs a, int factor, Inputs b)
{
    return a + (int16_t)factor * b;
}

INLINE Products mix_products(Products a, int factor, Products b)
{
    return a + (uint32_t)factor * b;
}

/* With `bytes`, a word comes from two uint8. */
INLINE Inputs read_inputs(bool bytes, const float *pixel, int64_t word, int64_t count, int32_t zero)
{
    const char *from = (const char *)pixel + 2 * word;
    char some[sizeof(Vector) / 2] = {0};
    if (!bytes)
        return (Inputs)load_up_to(pixel + word, count) - (int16_t)zero;
    if (count < LANES)
        from = memcpy(some, from, 2 * (size_t)count);
    return (Inputs)load_byte_pairs(from) - (int16_t)zero;
}

INLINE Vector sums_from(WinogradTile form, Products y, const Epilogue *epilogue)
{
    const uint32_t inverse_of_nine = 0x38e38e39;
    Ints sums = (Ints)(form.outputs == 4 ? y * inverse_of_nine : y) >> 2 * tile_factor_twos(form);
    return epilogue->type == TYPE_INT32 ? (Vector)sums : to_floats(sums);
}

#include "ops/fast/kernels/winograd.h"

void KERNEL(pair_winograd_input)(const TileBlock *block, const void *const *pointers, int32_t zero)
{
    FOR_FORM(block->form, transform_inputs, false, block, pointers, zero);
}

void KERNEL(byte_winograd_input)(const TileBlock *block, const void *const *pointers, int32_t zero)
{
    FOR_FORM(block->form, transform_inputs, true, block, pointers, zero);
}

void KERNEL(pair_winograd_output)(const TileBlock *block, const TileOutput *output)
{
    FOR_FORM(block->form, transform_outputs, block, output);
}
