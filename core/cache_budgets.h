/* How many bytes of a core's second-level cache each blocked loop of `fast` may fill. They follow
 * the size of that cache on this CPU. Only under OpenBLAS do they change the last bits of a result.
 */
#ifndef KARAT_CORE_CACHE_BUDGETS_H
#define KARAT_CORE_CACHE_BUDGETS_H

#include <stdint.h>

typedef struct {
    int64_t whole; /* a larger tensor is worth prefetching */

    /* A GEMM's block of A (MC x KC) stays while B streams past it, so it leaves most of the room.
     */
    int64_t gemm_block;

    /* Attention's scores share the cache with the keys and values of their head. */
    int64_t score_block;

    /* DeformConv's sampled inputs, which are the A of its GEMM. */
    int64_t sampled_block;

    /* The rows that pass between fused layers: the aim, which leaves room for their weights; the
     * most, for bands of a single row; and the size under which a whole tensor stays cached. */
    int64_t band, widest_band, least_banded;
} CacheBudgets;

const CacheBudgets *cache_budgets(void);

#endif
