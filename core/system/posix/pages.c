#include "core/system/pages.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "core/memory.h"
#include "core/system/posix/dialect.h"

void *pages_allocate(size_t bytes, size_t *length)
{
    /* Map a huge page too much, and trim the front so that the block starts on one. */
    char *start =
        mmap(NULL, bytes + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    size_t lead = -(uintptr_t)start % HUGE_PAGE;
    if (lead > 0)
        munmap(start, lead);
    prefer_huge_pages(start + lead, bytes / HUGE_PAGE * HUGE_PAGE);
    *length = bytes + HUGE_PAGE - lead;
    return start + lead;
}

void pages_free(void *start, size_t length)
{
    munmap(start, length);
}

void *heap_allocate(size_t bytes)
{
    void *block;
    return posix_memalign(&block, CACHE_LINE, bytes) == 0 ? block : NULL;
}

void heap_free(void *block)
{
    free(block);
}
