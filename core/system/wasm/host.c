/* WebAssembly, on one thread. Its files are in files.c. */
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/system/clock.h"
#include "core/system/decimal.h"
#include "core/system/interrupt.h"
#include "core/system/lock.h"
#include "core/system/machine.h"
#include "core/system/pages.h"
#include "core/system/team.h"
#include "core/system/wasm/imports.h"

int machine_cpus(void)
{
    return 1;
}

size_t machine_cache_bytes(void)
{
    return 0;
}

size_t machine_memory(void)
{
    return SIZE_MAX / 4 * 3; /* so that to add one more allocation to it cannot overflow */
}

double clock_seconds(void)
{
    return embedder_seconds();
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

/* A module's memory only ever grows, so large blocks come from the heap too. */
void *pages_allocate(size_t bytes, size_t *length)
{
    void *block = heap_allocate(bytes);
    *length = bytes;
    return block ? memset(block, 0, bytes) : NULL;
}

void pages_free(void *start, size_t length)
{
    (void)length;
    heap_free(start);
}

/* The caller takes the other threads' shares too. */
void team_run(int threads, TeamWork *work, void *context)
{
    (void)threads;
    work(context, 0);
}

void library_lock(void)
{
}

void library_unlock(void)
{
}

void run_once(atomic_bool *done, void (*fill)(void))
{
    if (!*done)
        fill();
    *done = true;
}

/* There are no signals. */
void interrupt_watch(void (*notice)(void *context), void *context)
{
    (void)notice, (void)context;
}

void interrupt_unwatch(void)
{
}

Status read_decimal(const char *text, char **end, double *value)
{
    *value = strtod(text, end); /* every locale of this C library has a point */
    return STATUS_OK;
}
