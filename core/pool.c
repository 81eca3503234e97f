/* Pools: see memory.h. */
#include <string.h>

#include "core/memory.h"
#include "core/sanitizer.h"

/* Blocks double in size, so that a pool with one small table stays small. */
enum { FIRST_BLOCK = 512, LARGEST_BLOCK = 1 << 16, ALIGNMENT = 16, FIRST_CAPACITY = 4 };

typedef struct PoolBlock {
    struct PoolBlock *next;
    size_t used, capacity;
    _Alignas(ALIGNMENT) char data[];
} PoolBlock;

static PoolBlock *add_block(Pool *pool, size_t bytes)
{
    PoolBlock *current = pool->blocks;
    size_t usual = current ? 2 * current->capacity : FIRST_BLOCK;
    if (usual > LARGEST_BLOCK)
        usual = LARGEST_BLOCK;
    size_t capacity = bytes > usual || UNDER_ADDRESS_SANITIZER ? bytes : usual;
    PoolBlock *block = memory_allocate_zeroed(1, sizeof *block + capacity);
    if (!block)
        return NULL;
    block->capacity = capacity;

    /* A block made for one large request is full at once, so the current one stays in front. */
    PoolBlock **link = current && bytes >= LARGEST_BLOCK ? &current->next : &pool->blocks;
    block->next = *link;
    *link = block;
    return block;
}

void *pool_allocate(Pool *pool, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
        return memory_allocate(count, size); /* which refuses it, with the message */
    if (!UNDER_ADDRESS_SANITIZER)
        bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;

    PoolBlock *block = pool->blocks;
    if (!block || UNDER_ADDRESS_SANITIZER || block->capacity - block->used < bytes)
        block = add_block(pool, bytes);
    if (!block)
        return NULL;
    block->used += bytes;
    return block->data + block->used - bytes;
}

void *pool_copy(Pool *pool, const void *source, size_t count, size_t size)
{
    void *copy = pool_allocate(pool, count, size);
    if (copy && count > 0)
        memcpy(copy, source, count * size);
    return copy;
}

char *pool_string(Pool *pool, const char *text, size_t length)
{
    char *copy = pool_allocate(pool, length + 1, 1);
    if (copy && length > 0)
        memcpy(copy, text, length);
    return copy;
}

void *pool_grow(Pool *pool, void *items, size_t count, size_t size)
{
    /* Capacities are powers of two, so the count alone tells when the array is full. */
    bool full = !items || (count >= FIRST_CAPACITY && (count & (count - 1)) == 0);
    if (!full)
        return items;
    void *larger = pool_allocate(pool, count < FIRST_CAPACITY ? FIRST_CAPACITY : 2 * count, size);
    if (larger && items)
        memcpy(larger, items, count * size);
    return larger;
}

void pool_free(Pool *pool)
{
    while (pool->blocks) {
        PoolBlock *block = pool->blocks;
        pool->blocks = block->next;
        memory_free(block);
    }
}

/* Leaves the first block, empty. */
static void keep_first_block(Pool *pool)
{
    PoolBlock *block = pool->blocks;
    pool_free(&(Pool){block->next});
    if (block->used > 0)
        memset(block->data, 0, block->used);
    block->next = NULL;
    block->used = 0;
}

void pool_clear(Pool *pool)
{
    if (!pool->blocks || UNDER_ADDRESS_SANITIZER || pool->blocks->capacity >= LARGEST_BLOCK)
        pool_free(pool);
    else
        keep_first_block(pool);
}

void pool_recycle(Pool *pool)
{
    size_t bytes = pool_bytes(pool);
    if (pool->blocks && !pool->blocks->next && !UNDER_ADDRESS_SANITIZER) {
        keep_first_block(pool);
        return;
    }
    pool_free(pool);
    if (!UNDER_ADDRESS_SANITIZER)
        add_block(pool, bytes); /* if that fails, the pool is just empty */
}

size_t pool_bytes(const Pool *pool)
{
    size_t bytes = 0;
    for (const PoolBlock *block = pool->blocks; block; block = block->next)
        bytes += block->capacity;
    return bytes;
}
