#include "core/system/machine.h"

#include <limits.h>
#include <math.h>
#include <omp.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "core/system/cgroup.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

const char *isa_name(Isa isa)
{
    static const char *const names[ISA_COUNT] = {"portable", "avx2",        "avx2-vnni",
                                                 "avx512",   "avx512-vnni", "avx512-bf16",
                                                 "neon",     "neon-dot"};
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
    return ISA_BIT(ISA_NEON) | (getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? ISA_BIT(ISA_NEON_DOT) : 0);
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

/* Under OMP_PROC_BIND and its kin, OpenMP has pinned this thread to the first of its places. */
static int allowed_cpus(void)
{
    int in_places = 0;
    for (int place = 0; omp_get_proc_bind() != omp_proc_bind_false && place < omp_get_num_places();
         place++)
        in_places += omp_get_place_num_procs(place);
    if (in_places > 0)
        return in_places < omp_get_num_procs() ? in_places : omp_get_num_procs();
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                               : (int)sysconf(_SC_NPROCESSORS_ONLN);
}

int machine_cpus(void)
{
    return (int)fmax(1, floor(fmin(allowed_cpus(), cgroup_cpus(""))));
}

size_t machine_cache_bytes(void)
{
#ifdef _SC_LEVEL2_CACHE_SIZE
    long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
    return bytes > 0 ? (size_t)bytes : 0;
#else
    return 0;
#endif
}

size_t machine_memory(void)
{
    double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return (size_t)fmin(installed, cgroup_memory(""));
}
