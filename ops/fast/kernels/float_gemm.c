/* Products of floats. */
#include "ops/fast/kernels/vector.h"

#define WORD_KIND WORD_FLOAT

INLINE Vector add_words(Vector sums, Vector a, Vector b)
{
    return add_floats(sums, a, b);
}

#include "ops/fast/kernels/gemm.h"
#include "ops/fast/kernels/narrow_gemm.h"

void KERNEL(float_gemm)(const Gemm *gemm)
{
    run_gemm(gemm);
}

void KERNEL(narrow_float_gemm)(const Gemm *gemm)
{
    run_narrow_gemm(gemm);
}
