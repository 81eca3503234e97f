/* A bell wakes the one thread that waits for it. Ringing never blocks, and is remembered until the
 * next wait. A zeroed bell is ready for use. */
#ifndef KARAT_CORE_SYSTEM_BELL_H
#define KARAT_CORE_SYSTEM_BELL_H

#include <stdatomic.h>

#include "core/memory.h"

typedef struct {
    _Alignas(CACHE_LINE) atomic_int state;
} Bell;

void bell_ring(Bell *bell);

/* Spins for a moment, and then sleeps. */
void bell_wait(Bell *bell);

#endif
