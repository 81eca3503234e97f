/* A model's packed weights, by identity (see identity.h). All its plans and sessions share them,
 * from any thread, and a compiled model stores them. Nothing leaves before the cache is freed. */
#ifndef KARAT_CORE_WEIGHT_CACHE_H
#define KARAT_CORE_WEIGHT_CACHE_H

#include "core/memory.h"

typedef struct WeightCache WeightCache;

typedef struct {
    uint64_t identity;
    const void *data; /* aligned to CACHE_LINE */
    size_t bytes;
    Buffer *storage;
} PackedWeights;

WeightCache *weight_cache_create(void);
void weight_cache_free(WeightCache *cache);

/* The data stored under `identity` if it has exactly this size, or NULL. */
const void *weight_cache_find(WeightCache *cache, uint64_t identity, size_t bytes);

/* Stores `weights` and takes a reference to its storage, unless the identity is there already. */
Status weight_cache_add(WeightCache *cache, const PackedWeights *weights);

/* Copies the list of entries into `pool`, ordered by identity. */
Status weight_cache_list(WeightCache *cache, Pool *pool, PackedWeights **entries, size_t *count);

#endif
