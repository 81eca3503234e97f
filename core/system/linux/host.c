/* Linux. The rest is in posix/. */
#include "core/system/host.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#include "core/system/linux/cgroup.h"
#include "core/system/machine.h"
#include "core/system/posix/dialect.h"

void host_sleep_on(atomic_int *word, int value)
{
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL, NULL, 0);
}

void host_wake(atomic_int *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

#ifdef __aarch64__
bool host_has_neon_dot(void)
{
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
}
#endif

/* Under OMP_PROC_BIND and its kin, OpenMP has pinned this thread to the first of its places. */
static int allowed_cpus(void)
{
#ifdef _OPENMP
    int in_places = 0;
    for (int place = 0; omp_get_proc_bind() != omp_proc_bind_false && place < omp_get_num_places();
         place++)
        in_places += omp_get_place_num_procs(place);
    if (in_places > 0)
        return in_places < omp_get_num_procs() ? in_places : omp_get_num_procs();
#endif
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                               : (int)sysconf(_SC_NPROCESSORS_ONLN);
}

int machine_cpus(void)
{
    return (int)fmax(1, floor(fmin(allowed_cpus(), cgroup_cpus(""))));
}

size_t machine_cache_bytes(void)
{
#ifdef _SC_LEVEL2_CACHE_SIZE
    long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
    return bytes > 0 ? (size_t)bytes : 0;
#else
    return 0;
#endif
}

size_t machine_memory(void)
{
    double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return (size_t)fmin(installed, cgroup_memory(""));
}

struct timespec time_written(const struct stat *about)
{
    return about->st_mtim;
}

void wait_for_next_tick(struct timespec written)
{
    struct timespec now, tick;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    if (now.tv_sec == written.tv_sec && now.tv_nsec == written.tv_nsec)
        nanosleep(&tick, NULL);
}

bool exchange_names(const char *one, const char *other)
{
    return renameat2(AT_FDCWD, one, AT_FDCWD, other, RENAME_EXCHANGE) == 0;
}

void prefer_huge_pages(void *start, size_t bytes)
{
    madvise(start, bytes, MADV_HUGEPAGE);
}
