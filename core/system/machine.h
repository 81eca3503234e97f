/* What this machine offers. */
#ifndef KARAT_CORE_SYSTEM_MACHINE_H
#define KARAT_CORE_SYSTEM_MACHINE_H

#include <stdbool.h>
#include <stddef.h>

/* Each is a set of kernels. Within an architecture, a later one is preferred. */
typedef enum {
    ISA_PORTABLE,
    ISA_AVX2, /* with FMA and F16C */
    ISA_AVX2_VNNI,
    ISA_AVX512, /* F, BW, DQ and VL */
    ISA_AVX512_VNNI,
    ISA_AVX512_BF16, /* multiplies float layers in bfloat16, so it is never chosen unasked */
    ISA_NEON,
    ISA_NEON_DOT,
    ISA_SIMD128, /* WebAssembly */
    ISA_COUNT
} Isa;

const char *isa_name(Isa isa);
bool isa_available(Isa isa);

/* The best instruction set of this CPU within the cap `name`: "auto", "avx512", "avx2", "neon",
 * "simd128" or "portable", or one of "avx512-novnni", "avx2-novnni" and "neon-nodot"; or
 * "avx512-bf16". A cap that belongs to another architecture gives ISA_PORTABLE. Returns false for
 * any other name. */
bool isa_choose(const char *name, Isa *isa);

int machine_cpus(void);           /* as affinity and the cgroup quota allow */
size_t machine_cache_bytes(void); /* of a core's second-level cache; 0 if that is not known */
size_t machine_memory(void);      /* bytes, as the machine and the cgroup allow */

#endif
