#include "core/cache_budgets.h"

#include "core/system/lock.h"
#include "core/system/machine.h"
#include "core/tensor.h"

/* A cache that is reported to be outside these is unknown, or is shared by many cores. */
enum { SMALLEST_CACHE = 256 << 10, USUAL_CACHE = 512 << 10, LARGEST_CACHE = 2 << 20 };

static CacheBudgets budgets;

static void share_out(void)
{
    int64_t bytes = (int64_t)machine_cache_bytes();
    bytes = bytes < SMALLEST_CACHE ? USUAL_CACHE : min_int(bytes, LARGEST_CACHE);
    budgets = (CacheBudgets){.whole = bytes,
                             .gemm_block = bytes * 3 / 8,
                             .score_block = bytes / 4,
                             .sampled_block = bytes / 2,
                             .band = bytes * 11 / 16,
                             .widest_band = bytes * 5 / 4,
                             .least_banded = bytes / 4};
}

const CacheBudgets *cache_budgets(void)
{
    static atomic_bool known;
    run_once(&known, share_out);
    return &budgets;
}
