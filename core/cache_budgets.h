/* How much of a core's caches each blocked loop of `fast` may fill. The figures were tuned on an
 * AMD Zen 3, which has 32 KB of first-level and 512 KB of second-level cache for each core. None of
 * them changes a result. */
#ifndef KARAT_CORE_CACHE_BUDGETS_H
#define KARAT_CORE_CACHE_BUDGETS_H

enum {
    L2_BYTES = 512 << 10,

    /* A GEMM's block of A (MC x KC) stays while B streams past it, so it leaves most of the room.
     */
    GEMM_BLOCK_BYTES = L2_BYTES * 3 / 8,

    /* Attention's scores share the cache with the keys and values of their head. */
    SCORE_BLOCK_BYTES = L2_BYTES / 4,

    /* DeformConv's sampled inputs, which are the A of its GEMM. */
    SAMPLED_BLOCK_BYTES = L2_BYTES / 2,

    /* The rows that pass between fused layers: the aim, which leaves room for their weights; the
     * most, for bands of a single row; and the size under which a whole tensor stays cached. */
    BAND_BYTES = L2_BYTES * 11 / 16,
    MOST_BAND_BYTES = L2_BYTES * 5 / 4,
    LEAST_BANDED_BYTES = L2_BYTES / 4
};

#endif
