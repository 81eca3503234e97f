/* Products of bytes, four to an instruction: VNNI on x86, the dot product extension on ARM. */
#include "ops/fast/kernels/vector.h"

#define WORD_KIND WORD_QUAD

INLINE Vector add_words(Vector sums, Vector a, Vector b)
{
    return (Vector)add_quads((Ints)sums, (Ints)a, (Ints)b);
}

#include "ops/fast/kernels/gemm.h"
#include "ops/fast/kernels/narrow_gemm.h"

void KERNEL(add_quad_kernels)(Kernels *kernels)
{
    kernels->gemm[WORD_QUAD] = run_gemm;
    kernels->narrow_gemm[WORD_QUAD] = run_narrow_gemm;
    kernels->quad_type = QUAD_TYPE;
    kernels->quads_saturate = false;
}
