#include "core/weight_cache.h"

#include <stdlib.h>

#include "core/system/lock.h"

/* An open-addressed table, at most half full. Identities are hashes already, and never 0. */
struct WeightCache {
    PackedWeights *slots;
    size_t capacity, count;
};

WeightCache *weight_cache_create(void)
{
    return memory_allocate_zeroed(1, sizeof(WeightCache));
}

void weight_cache_free(WeightCache *cache)
{
    if (!cache)
        return;
    for (size_t i = 0; i < cache->capacity; i++)
        buffer_release(cache->slots[i].storage);
    memory_free(cache->slots);
    memory_free(cache);
}

static PackedWeights *slot_for(const WeightCache *cache, uint64_t identity)
{
    size_t i = (identity >> 2) % cache->capacity;
    while (cache->slots[i].identity != 0 && cache->slots[i].identity != identity)
        i = (i + 1) % cache->capacity;
    return &cache->slots[i];
}

const void *weight_cache_find(WeightCache *cache, uint64_t identity, size_t bytes)
{
    library_lock();
    const PackedWeights *slot = cache->capacity ? slot_for(cache, identity) : NULL;
    const void *data = slot && slot->identity && slot->bytes == bytes ? slot->data : NULL;
    library_unlock();
    return data;
}

static Status make_room(WeightCache *cache)
{
    if (2 * (cache->count + 1) <= cache->capacity)
        return STATUS_OK;
    WeightCache larger = {.capacity = 2 * cache->capacity + 61, .count = cache->count};
    TRY_ALLOCATE(larger.slots, memory_allocate_zeroed(larger.capacity, sizeof *larger.slots));
    for (size_t i = 0; i < cache->capacity; i++)
        if (cache->slots[i].identity)
            *slot_for(&larger, cache->slots[i].identity) = cache->slots[i];
    memory_free(cache->slots);
    *cache = larger;
    return STATUS_OK;
}

Status weight_cache_add(WeightCache *cache, const PackedWeights *weights)
{
    library_lock();
    Status status = make_room(cache);
    PackedWeights *slot = status == STATUS_OK ? slot_for(cache, weights->identity) : NULL;
    if (slot && !slot->identity && weights->identity) {
        *slot = *weights;
        buffer_retain(weights->storage);
        cache->count++;
    }
    library_unlock();
    return status;
}

static int by_identity(const void *a, const void *b)
{
    uint64_t x = ((const PackedWeights *)a)->identity, y = ((const PackedWeights *)b)->identity;
    return (x > y) - (x < y);
}

Status weight_cache_list(WeightCache *cache, Pool *pool, PackedWeights **entries, size_t *count)
{
    library_lock();
    *count = 0;
    *entries = pool_allocate(pool, cache->count, sizeof **entries);
    for (size_t i = 0; *entries && i < cache->capacity; i++)
        if (cache->slots[i].identity)
            (*entries)[(*count)++] = cache->slots[i];
    library_unlock();
    if (!*entries)
        return STATUS_NO_MEMORY;
    qsort(*entries, *count, sizeof **entries, by_identity);
    return STATUS_OK;
}
