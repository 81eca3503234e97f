/* Products of int16, in the one instruction that VNNI has for them. */
#include "ops/fast/kernels/vector.h"

#ifdef HAS_PAIR_PRODUCTS

#define WORD_KIND WORD_PAIR

INLINE Vector add_words(Vector sums, Vector a, Vector b)
{
    return (Vector)add_pairs_at_once((Ints)sums, (Ints)a, (Ints)b);
}

#include "ops/fast/kernels/gemm.h"
#include "ops/fast/kernels/narrow_gemm.h"

void KERNEL(add_pair_kernels)(Kernels *kernels)
{
    kernels->gemm[WORD_PAIR] = run_gemm;
    kernels->narrow_gemm[WORD_PAIR] = run_narrow_gemm;
}

#endif
