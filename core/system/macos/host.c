/* macOS. The rest is in posix/. */
#include "core/system/host.h"

#include <stdio.h>
#include <sys/sysctl.h>

#include "core/system/machine.h"
#include "core/system/posix/dialect.h"

/* libSystem's futex, which libc++ waits on too. It has had a public name only since macOS 14.4. */
int __ulock_wait(uint32_t operation, void *word, uint64_t value, uint32_t microseconds);
int __ulock_wake(uint32_t operation, void *word, uint64_t value);
enum { COMPARE_AND_WAIT = 1 };

void host_sleep_on(atomic_int *word, int value)
{
    __ulock_wait(COMPARE_AND_WAIT, word, (uint32_t)value, 0);
}

void host_wake(atomic_int *word)
{
    __ulock_wake(COMPARE_AND_WAIT, word, 0);
}

/* 0 if the system has no such number. One of 32 bits fills the low half. */
static uint64_t system_number(const char *name)
{
    uint64_t number = 0;
    size_t size = sizeof number;
    return sysctlbyname(name, &number, &size, NULL, 0) == 0 ? number : 0;
}

bool host_has_neon_dot(void)
{
    return system_number("hw.optional.arm.FEAT_DotProd") != 0;
}

int machine_cpus(void)
{
    uint64_t cpus = system_number("hw.activecpu");
    return cpus > 0 ? (int)cpus : 1;
}

/* The cores of a cluster share one cache. Level 0 is the fastest kind of core. */
size_t machine_cache_bytes(void)
{
    uint64_t sharers = system_number("hw.perflevel0.cpusperl2");
    return sharers > 0 ? system_number("hw.perflevel0.l2cachesize") / sharers : 0;
}

size_t machine_memory(void)
{
    uint64_t bytes = system_number("hw.memsize");
    return bytes > 0 ? bytes : SIZE_MAX;
}

struct timespec time_written(const struct stat *about)
{
    return about->st_mtimespec;
}

void wait_for_next_tick(struct timespec written)
{
    (void)written; /* APFS stamps a write from the fine clock */
}

bool exchange_names(const char *one, const char *other)
{
    return renamex_np(one, other, RENAME_SWAP) == 0;
}

void prefer_huge_pages(void *start, size_t bytes)
{
    (void)start, (void)bytes; /* there are none to ask for */
}
