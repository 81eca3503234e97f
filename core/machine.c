#include "core/machine.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

const char *isa_name(Isa isa)
{
    static const char *const names[ISA_COUNT] = {"portable",    "avx2", "avx2-vnni", "avx512",
                                                 "avx512-vnni", "neon", "neon-dot"};
    return names[isa];
}

#define ISA_BIT(isa) (1U << (isa))

#if defined(__x86_64__)
static unsigned detect(void)
{
    unsigned a = 0, b, c, d, found = 0;
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return found;
    found |= ISA_BIT(ISA_AVX2);
#ifdef KARAT_EMULATE_AVX512
    found |= ISA_BIT(ISA_AVX512) | ISA_BIT(ISA_AVX512_VNNI);
#endif
    const unsigned avx_vnni = 1 << 4; /* older compilers have no name for it */
    if (__get_cpuid_count(7, 1, &a, &b, &c, &d) && (a & avx_vnni))
        found |= ISA_BIT(ISA_AVX2_VNNI);
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl"))
        return found;
    found |= ISA_BIT(ISA_AVX512);
    return __builtin_cpu_supports("avx512vnni") ? found | ISA_BIT(ISA_AVX512_VNNI) : found;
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

bool isa_available(Isa isa)
{
    static _Atomic unsigned available; /* cpuid is slow in a virtual machine */
    if (!available)
        available = detect() | ISA_BIT(ISA_PORTABLE);
    return available & ISA_BIT(isa);
}

bool isa_choose(const char *name, Isa *isa)
{
    enum { AVX2 = ISA_BIT(ISA_AVX2) | ISA_BIT(ISA_AVX2_VNNI) };
    static const struct {
        const char *name;
        unsigned allowed;
    } caps[] = {
        {"auto", UINT_MAX},
        {"portable", 0},
        {"avx2", AVX2},
        {"avx2-vnni", AVX2},
        {"avx2-novnni", ISA_BIT(ISA_AVX2)},
        {"avx512", AVX2 | ISA_BIT(ISA_AVX512) | ISA_BIT(ISA_AVX512_VNNI)},
        {"avx512-vnni", AVX2 | ISA_BIT(ISA_AVX512) | ISA_BIT(ISA_AVX512_VNNI)},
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

/* Reads "N", or "N M" as N / M. Anything else ("max", -1, no file) is no limit. */
static double read_limit(const char *folder, const char *name)
{
    char path[2 * PATH_MAX], line[64];
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return INFINITY;
    char *rest = fgets(line, sizeof line, file);
    fclose(file);
    double amount = rest ? (double)strtoll(line, &rest, 10) : 0;
    double period = rest ? (double)strtoll(rest, NULL, 10) : 0;
    return amount <= 0 ? INFINITY : period > 0 ? amount / period : amount;
}

/* The tightest limit in the file `name` of this process's version 2 cgroup and those above it. */
static double cgroup_limit(const char *name)
{
    char line[PATH_MAX], folder[PATH_MAX] = "";
    FILE *file = fopen("/proc/self/cgroup", "re");
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, "0::", 3) == 0)
            snprintf(folder, sizeof folder, "%.*s", (int)strcspn(line + 3, "\n"), line + 3);
    if (file)
        fclose(file);

    double limit = read_limit(folder, name);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        limit = fmin(limit, read_limit(folder, name));
    }
    return limit;
}

int machine_cpus(void)
{
    cpu_set_t allowed;
    double cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                      ? CPU_COUNT(&allowed)
                      : (double)sysconf(_SC_NPROCESSORS_ONLN);
    double version_1 =
        read_limit("/cpu", "cpu.cfs_quota_us") / read_limit("/cpu", "cpu.cfs_period_us");
    return (int)fmax(1, floor(fmin(cpus, fmin(cgroup_limit("cpu.max"), version_1))));
}

size_t machine_memory(void)
{
    double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    double version_1 = read_limit("/memory", "memory.limit_in_bytes");
    return (size_t)fmin(installed, fmin(cgroup_limit("memory.max"), version_1));
}
