/* Large blocks of memory, straight from the system. They return to it when freed, and can lie on
 * huge pages, which spares the kernels most of their TLB misses and page faults. */
#ifndef KARAT_CORE_SYSTEM_PAGES_H
#define KARAT_CORE_SYSTEM_PAGES_H

#include <stddef.h>

enum { HUGE_PAGE = 2 << 20 };

/* At least `bytes` of zeros, or NULL. Pass `*length` to pages_free. */
void *pages_allocate(size_t bytes, size_t *length);
void pages_free(void *start, size_t length);

/* A smaller block, from the C library. It starts on a cache line, and is not zeroed. */
void *heap_allocate(size_t bytes);
void heap_free(void *block);

#endif
