#include "core/system/room.h"

#include <sys/mman.h>
#include <sys/resource.h>

static bool is_capped(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

bool room_for_mapping(size_t bytes)
{
    static _Thread_local size_t largest_found;
    if (bytes <= largest_found && !is_capped(RLIMIT_AS) && !is_capped(RLIMIT_DATA))
        return true;
    void *trial = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (trial == MAP_FAILED)
        return false;
    munmap(trial, bytes);
    largest_found = bytes;
    return true;
}
