/* What byte_gemm.c falls back on: twice the instructions, and nothing to correct. */
#include "ops/fast/kernels/declarations.h"

#ifdef HAS_SATURATING_PRODUCTS

#define WORD_KIND WORD_QUAD

INLINE Vector add_words(Vector sums, Vector a, Vector b)
{
    return (Vector)add_quads_apart((Ints)sums, (Ints)a, (Ints)b);
}

#include "ops/fast/kernels/gemm.h"
#include "ops/fast/kernels/narrow_gemm.h"

void KERNEL(split_byte_gemm)(const Gemm *gemm)
{
    run_gemm(gemm);
}

void KERNEL(narrow_split_byte_gemm)(const Gemm *gemm)
{
    run_narrow_gemm(gemm);
}

#endif
