/* Products of bfloat16, two to an instruction, with float32 sums. Only AVX-512 has them. */
#include "ops/fast/kernels/vector.h"

#if defined(HAS_BFLOAT_PRODUCTS) && !defined(KARAT_NO_BFLOAT)

#define WORD_KIND WORD_BFLOAT

INLINE Vector add_words(Vector sums, Vector a, Vector b)
{
    return add_bfloat_pairs(sums, a, b);
}

#include "ops/fast/kernels/gemm.h"
#include "ops/fast/kernels/narrow_gemm.h"

void KERNEL(add_bfloat_kernels)(Kernels *kernels)
{
    kernels->gemm[WORD_BFLOAT] = run_gemm;
    kernels->narrow_gemm[WORD_BFLOAT] = run_narrow_gemm;
    kernels->panel_columns[WORD_BFLOAT] = NR;
}

#endif
