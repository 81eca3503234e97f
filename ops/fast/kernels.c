/* Chooses among the kernels that the build compiled for each instruction set. */
#include "ops/fast/kernels.h"

#include "core/system/lock.h"
#include "ops/fast/gemm/blas.h"

extern const Kernels kernels_portable, kernels_avx2, kernels_avx512, kernels_neon, kernels_wasm;
typedef void AddKernels(Kernels *kernels);
AddKernels add_byte_kernels_avx2, add_pair_kernels_avx2, add_quad_kernels_avx2;
AddKernels add_byte_kernels_avx512, add_pair_kernels_avx512, add_quad_kernels_avx512;
AddKernels add_bfloat_kernels_avx512, add_quad_kernels_neon;

static Kernels tables[ISA_COUNT];

static void fill_tables(void)
{
#ifdef __wasm_simd128__ /* a second set would only add to the download */
    tables[ISA_PORTABLE] = tables[ISA_SIMD128] = kernels_wasm;
#else
    tables[ISA_PORTABLE] = kernels_portable;
#endif
    blas_add_kernels(&tables[ISA_PORTABLE]);
#if defined(__x86_64__)
    tables[ISA_AVX2] = tables[ISA_AVX2_VNNI] = kernels_avx2;
    tables[ISA_AVX512] = tables[ISA_AVX512_VNNI] = kernels_avx512;
    if (isa_available(ISA_AVX2))
        add_byte_kernels_avx2(&tables[ISA_AVX2]);
    if (isa_available(ISA_AVX512))
        add_byte_kernels_avx512(&tables[ISA_AVX512]);
#ifndef KARAT_NO_DOT_avx2
    if (isa_available(ISA_AVX2_VNNI)) {
        add_pair_kernels_avx2(&tables[ISA_AVX2_VNNI]);
        add_quad_kernels_avx2(&tables[ISA_AVX2_VNNI]);
    }
#endif
#ifndef KARAT_NO_DOT_avx512
    if (isa_available(ISA_AVX512_VNNI)) {
        add_pair_kernels_avx512(&tables[ISA_AVX512_VNNI]);
        add_quad_kernels_avx512(&tables[ISA_AVX512_VNNI]);
    }
#endif
#ifndef KARAT_NO_BFLOAT
    tables[ISA_AVX512_BF16] = tables[ISA_AVX512_VNNI];
    if (isa_available(ISA_AVX512_BF16))
        add_bfloat_kernels_avx512(&tables[ISA_AVX512_BF16]);
#endif
#elif defined(__aarch64__)
    tables[ISA_NEON] = tables[ISA_NEON_DOT] = kernels_neon;
#ifndef KARAT_NO_DOT_neon
    if (isa_available(ISA_NEON_DOT))
        add_quad_kernels_neon(&tables[ISA_NEON_DOT]);
#endif
#endif
}

const Kernels *kernels_for(Isa isa)
{
    static atomic_bool filled;
    run_once(&filled, fill_tables);
    return &tables[isa];
}
