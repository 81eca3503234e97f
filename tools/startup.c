/* While it loads, OpenBLAS maps 128 MB for each CPU, and retries for ever if it cannot. So under a
 * cap on address space, the command starts again with OMP_NUM_THREADS=1, which leaves one buffer.
 * Karat itself never reads that variable.
 *
 * This runs before the constructor of any library, libc's too, so setenv would not last. */
#ifndef KARAT_NO_BLAS

#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tools/command.h"

static bool is_capped(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

static void restart_with_one_buffer(char **arguments, char **environment)
{
    static char setting[] = "OMP_NUM_THREADS=1";
    if (environment[0] && strcmp(environment[0], setting) == 0)
        return;
    size_t count = 0;
    while (environment[count])
        count++;
    char *changed[count + 2];
    changed[0] = setting; /* getenv takes the first of a name */
    memcpy(changed + 1, environment, (count + 1) * sizeof *changed);
    execve("/proc/self/exe", arguments, changed);
}

static void make_room_for_openblas(int count, char **arguments, char **environment)
{
    (void)count;
    if (!is_capped(RLIMIT_AS) && !is_capped(RLIMIT_DATA))
        return;
    restart_with_one_buffer(arguments, environment);

    const size_t bytes = (size_t)132 << 20;
    void *trial = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (trial != MAP_FAILED) {
        munmap(trial, bytes);
        return;
    }
    static const char message[] = "karat: out of memory: OpenBLAS needs 128 MB of address space to "
                                  "load (raise ulimit -v and -d, or build with BLAS=0)\n";
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(EXIT_ERROR);
}

typedef void EarlyFunction(int count, char **arguments, char **environment);
__attribute__((used, section(".preinit_array"))) static EarlyFunction *const early =
    make_room_for_openblas;

#endif
