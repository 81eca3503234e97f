#include "core/system/bell.h"

#include "core/system/clock.h"
#include "core/system/host.h"

enum { QUIET, RUNG, ASLEEP };

/* About what sleeping and waking cost. Most gaps between two steps are shorter. */
static const double SPIN_SECONDS = 50e-6;

void bell_ring(Bell *bell)
{
    if (atomic_exchange(&bell->state, RUNG) == ASLEEP)
        host_wake(&bell->state);
}

/* Leaves the core's resources to its other hardware thread. */
static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

void bell_wait(Bell *bell)
{
    for (double end = clock_seconds() + SPIN_SECONDS; bell->state != RUNG && clock_seconds() < end;)
        relax();
    int quiet = QUIET;
    atomic_compare_exchange_strong(&bell->state, &quiet, ASLEEP);
    while (bell->state == ASLEEP)
        host_sleep_on(&bell->state, ASLEEP);
    atomic_exchange(&bell->state,
                    QUIET); /* and not a store, so as to see a later ringer's writes */
}
