/* Listing the cache lines of a driver's next block: see PrefetchList in kernels.h. */
#ifndef KARAT_OPS_FAST_GEMM_PREFETCH_H
#define KARAT_OPS_FAST_GEMM_PREFETCH_H

#include "ops/fast/kernels.h"

/* A smaller tensor is likely to be in the second-level cache already. */
bool worth_prefetching(int64_t rows, int64_t row_bytes);

static inline void prefetch_clear(PrefetchList *ahead)
{
    ahead->count = ahead->next = 0;
}

/* `rows` stretches of `bytes`, which are `pitch` apart. What finds no room is left out. */
void prefetch_add(PrefetchList *ahead, const void *first, int64_t bytes, int64_t pitch,
                  int64_t rows);

/* What the epilogue writes and reads for some pixels, which are `step` apart. */
void prefetch_add_outputs(PrefetchList *ahead, const Epilogue *epilogue, int64_t pixel,
                          int64_t step, int64_t rows, int64_t column, int64_t columns);

/* Shares the lines out among this many tiles. Returns NULL if there are none. */
PrefetchList *prefetch_spread(PrefetchList *ahead, int64_t tiles);

#endif
