#include "core/memory.h"

#include <string.h>

#include "core/sanitizer.h"
#include "core/system/machine.h"
#include "core/system/pages.h"

#define MAP_DIRECTLY_FROM (UNDER_ADDRESS_SANITIZER ? SIZE_MAX : (size_t)HUGE_PAGE)

/* Lies in the cache line before each allocation. */
typedef struct {
    size_t bytes;  /* this line included */
    size_t mapped; /* the length of the mapping, for a block that has its own */
} Header;

static atomic_size_t in_use, limit;
static atomic_int_fast64_t allocation_count, failing_ordinal;

void memory_set_limit(size_t bytes)
{
    limit = bytes;
}

size_t memory_limit(void)
{
    if (limit == 0)
        limit = machine_memory();
    return limit;
}

size_t memory_in_use(void)
{
    return in_use;
}

int64_t memory_allocation_count(void)
{
    return allocation_count;
}

void memory_fail_allocation(int64_t ordinal)
{
    failing_ordinal = ordinal;
}

static void *system_allocate(size_t bytes)
{
    if (bytes < MAP_DIRECTLY_FROM)
        return heap_allocate(bytes);
    size_t length;
    Header *header = pages_allocate(bytes, &length);
    if (header)
        header->mapped = length;
    return header;
}

void *memory_allocate(size_t count, size_t size)
{
    const double megabyte = 1 << 20;
    size_t bytes, allowed = memory_limit();
    bool too_large = __builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2;
    if (too_large || atomic_fetch_add(&in_use, bytes + CACHE_LINE) + bytes > allowed) {
        if (!too_large)
            in_use -= bytes + CACHE_LINE;
        error_set("out of memory: %.1f MB more would pass the memory limit of %.1f MB",
                  (double)count * (double)size / megabyte, (double)allowed / megabyte);
        return NULL;
    }
    bytes += CACHE_LINE;
    Header *header = ++allocation_count == failing_ordinal ? NULL : system_allocate(bytes);
    if (!header) {
        in_use -= bytes;
        error_set("out of memory: the system refused %zu bytes", bytes);
        return NULL;
    }
    header->bytes = bytes;
    return (char *)header + CACHE_LINE;
}

void *memory_allocate_zeroed(size_t count, size_t size)
{
    void *memory = memory_allocate(count, size);
    if (memory && count * size < MAP_DIRECTLY_FROM) /* a new mapping is zero already */
        memset(memory, 0, count * size);
    return memory;
}

void memory_free(void *memory)
{
    if (!memory)
        return;
    Header *header = (Header *)((char *)memory - CACHE_LINE);
    in_use -= header->bytes;
    if (header->bytes < MAP_DIRECTLY_FROM)
        heap_free(header);
    else
        pages_free(header, header->mapped);
}
