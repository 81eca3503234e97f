/* Products of 8-bit integers that are held as int16. The instruction that multiplies bytes without
 * VNNI adds two products in 16 bits, which can saturate; this one adds them in 32. */
#include "ops/fast/kernels/vector.h"

#define WORD_KIND WORD_PAIR

INLINE Vector add_words(Vector sums, Vector a, Vector b)
{
    return (Vector)add_pairs((Ints)sums, (Ints)a, (Ints)b);
}

#include "ops/fast/kernels/gemm.h"
#include "ops/fast/kernels/narrow_gemm.h"

void KERNEL(pair_gemm)(const Gemm *gemm)
{
    run_gemm(gemm);
}

void KERNEL(narrow_pair_gemm)(const Gemm *gemm)
{
    run_narrow_gemm(gemm);
}
