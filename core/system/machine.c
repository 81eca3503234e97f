#include "core/system/machine.h"

#include <limits.h>
#include <string.h>

#include "core/system/host.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

const char *isa_name(Isa isa)
{
    static const char *const names[ISA_COUNT] = {"portable", "avx2",        "avx2-vnni",
                                                 "avx512",   "avx512-vnni", "avx512-bf16",
                                                 "neon",     "neon-dot",    "simd128"};
    return names[isa];
}

#define ISA_BIT(isa) (1U << (isa))

#if defined(__x86_64__)
static unsigned detect(void)
{
    unsigned a = 0, b, c = 0, d, found = 0;
    bool has_f16c = __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C);
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !has_f16c)
        return found;
    found |= ISA_BIT(ISA_AVX2);
#ifdef KARAT_EMULATE_AVX512
    found |= ISA_BIT(ISA_AVX512) | ISA_BIT(ISA_AVX512_VNNI) | ISA_BIT(ISA_AVX512_BF16);
#endif
    const unsigned avx_vnni = 1 << 4, avx512_bf16 = 1 << 5; /* older compilers have no names */
    unsigned newer = __get_cpuid_count(7, 1, &a, &b, &c, &d) ? a : 0;
    if (newer & avx_vnni)
        found |= ISA_BIT(ISA_AVX2_VNNI);
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl"))
        return found;
    found |= ISA_BIT(ISA_AVX512);
    if (!__builtin_cpu_supports("avx512vnni"))
        return found;
    return found | ISA_BIT(ISA_AVX512_VNNI) | (newer & avx512_bf16 ? ISA_BIT(ISA_AVX512_BF16) : 0);
}
#elif defined(__aarch64__)
static unsigned detect(void)
{
    return ISA_BIT(ISA_NEON) | (host_has_neon_dot() ? ISA_BIT(ISA_NEON_DOT) : 0);
}
#elif defined(__wasm_simd128__)
static unsigned detect(void)
{
    return ISA_BIT(ISA_SIMD128);
}
#else
static unsigned detect(void)
{
    return 0;
}
#endif

/* Those whose kernels this build lacks, since its assembler did not know their instruction. */
static unsigned left_out(void)
{
    unsigned sets = 0;
#ifdef KARAT_NO_DOT_avx2
    sets |= ISA_BIT(ISA_AVX2_VNNI);
#endif
#ifdef KARAT_NO_DOT_avx512
    sets |= ISA_BIT(ISA_AVX512_VNNI);
#endif
#ifdef KARAT_NO_BFLOAT
    sets |= ISA_BIT(ISA_AVX512_BF16);
#endif
#ifdef KARAT_NO_DOT_neon
    sets |= ISA_BIT(ISA_NEON_DOT);
#endif
    return sets;
}

bool isa_available(Isa isa)
{
    static _Atomic unsigned available; /* cpuid is slow in a virtual machine */
    if (!available)
        available = (detect() & ~left_out()) | ISA_BIT(ISA_PORTABLE);
    return available & ISA_BIT(isa);
}

bool isa_choose(const char *name, Isa *isa)
{
    enum { AVX2 = ISA_BIT(ISA_AVX2) | ISA_BIT(ISA_AVX2_VNNI) };
    static const struct {
        const char *name;
        unsigned allowed;
    } caps[] = {
        {"auto", ~ISA_BIT(ISA_AVX512_BF16)},
        {"portable", 0},
        {"avx2", AVX2},
        {"avx2-vnni", AVX2},
        {"avx2-novnni", ISA_BIT(ISA_AVX2)},
        {"avx512", AVX2 | ISA_BIT(ISA_AVX512) | ISA_BIT(ISA_AVX512_VNNI)},
        {"avx512-vnni", AVX2 | ISA_BIT(ISA_AVX512) | ISA_BIT(ISA_AVX512_VNNI)},
        {"avx512-bf16", UINT_MAX},
        {"avx512-novnni", ISA_BIT(ISA_AVX2) | ISA_BIT(ISA_AVX512)},
        {"neon", ISA_BIT(ISA_NEON) | ISA_BIT(ISA_NEON_DOT)},
        {"neon-dot", ISA_BIT(ISA_NEON) | ISA_BIT(ISA_NEON_DOT)},
        {"neon-nodot", ISA_BIT(ISA_NEON)},
        {"simd128", ISA_BIT(ISA_SIMD128)},
    };
    for (size_t i = 0; i < sizeof caps / sizeof *caps; i++) {
        if (strcmp(name, caps[i].name) != 0)
            continue;
        *isa = ISA_PORTABLE;
        for (Isa candidate = 0; candidate < ISA_COUNT; candidate++)
            if ((caps[i].allowed & ISA_BIT(candidate)) && isa_available(candidate))
                *isa = candidate;
        return true;
    }
    return false;
}
