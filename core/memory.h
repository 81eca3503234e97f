/* Every allocation of the library goes through here, so that one limit counts them all and a test
 * can fail any of them. A NULL result has set the error message: return STATUS_NO_MEMORY. */
#ifndef KARAT_CORE_MEMORY_H
#define KARAT_CORE_MEMORY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/error.h"

enum { CACHE_LINE = 64 }; /* also the alignment of memory_allocate and of buffers */

/* Assigns an allocation to `pointer`, or returns from the enclosing function. */
#define TRY_ALLOCATE(pointer, allocation) \
    do {                                  \
        (pointer) = (allocation);         \
        if (!(pointer))                   \
            return STATUS_NO_MEMORY;      \
    } while (0)

static inline size_t align_to_line(size_t bytes)
{
    return (bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
}

/* `count` elements of `size` bytes; the product is checked. A count of 0 gives a valid pointer. */
void *memory_allocate(size_t count, size_t size);
void *memory_allocate_zeroed(size_t count, size_t size);
void memory_free(void *memory);

/* The most that the library may hold at once in this process. 0 restores the default: what the
 * machine or the cgroup has. */
void memory_set_limit(size_t bytes);
size_t memory_limit(void);
size_t memory_in_use(void);

/* For tests: the number of allocations so far, and a way to make the one with that ordinal fail
 * (counted from 1; 0 fails none). */
int64_t memory_allocation_count(void);
void memory_fail_allocation(int64_t ordinal);

/* A pool hands out zeroed memory that is freed all at once. `Pool pool = {0}` is an empty one. */
typedef struct {
    struct PoolBlock *blocks;
} Pool;

void *pool_allocate(Pool *pool, size_t count, size_t size);
void *pool_copy(Pool *pool, const void *source, size_t count, size_t size);
char *pool_string(Pool *pool, const char *text, size_t length); /* adds the terminator */
void pool_free(Pool *pool);
void pool_clear(Pool *pool);   /* as pool_free, but it may keep a small block for what comes next */
void pool_recycle(Pool *pool); /* as pool_free, but it keeps room for as much again */
size_t pool_bytes(const Pool *pool);

/* Returns `items`, or a larger copy of it, with room for one element after the first `count`.
 * The array must have grown through this function alone, from NULL. */
void *pool_grow(Pool *pool, void *items, size_t count, size_t size);

/* Counted storage, shared by the tensors that view it. */
typedef struct Buffer {
    atomic_long references;
    void *data;
    size_t bytes;
    struct MappedFile *mapped;         /* for a read-only mapping of a file; otherwise NULL */
    void (*finalize)(struct Buffer *); /* called before the last reference goes; may be NULL */
} Buffer;

Buffer *buffer_create(size_t bytes);   /* not zeroed */
Buffer *buffer_retain(Buffer *buffer); /* NULL is allowed, here and in buffer_release */
void buffer_release(Buffer *buffer);

/* The contents of a file. A small one is read at once, and a large one is mapped. */
Status buffer_map_file(const char *path, Buffer **buffer);

/* Fails if the file has been written over since it was mapped: reading the buffer would then give
 * other bytes, or a bus error. A file that was deleted, or replaced by renaming, does no harm. */
Status buffer_check_file(const Buffer *buffer);

/* Gives the pages of part of a mapped file back to the system; they are read again if touched.
 * Does nothing to other buffers. */
void buffer_drop_pages(const Buffer *buffer, const void *start, size_t bytes);

#endif
