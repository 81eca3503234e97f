/* The linker puts the __wrap functions between the library and its own: see mk/differential.mk.
 */
#include "guards.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/plan/internal.h"
#include "core/system/threads.h"

/* Lies at the start of what it describes. */
typedef struct Mapping {
    struct Mapping *next;
    size_t bytes;
} Mapping;

static Mapping *mappings;
bool guard_regions;

void *guarded_allocate(size_t bytes)
{
    int64_t page = sysconf(_SC_PAGESIZE);
    size_t usable = (size_t)round_up((int64_t)(sizeof(Mapping) + bytes), page);
    char *start =
        mmap(NULL, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || mprotect(start + usable, page, PROT_NONE) != 0) {
        perror("mmap");
        exit(2);
    }
    memset(start, 0xFF, usable);
    *(Mapping *)start = (Mapping){mappings, usable + page};
    mappings = (Mapping *)start;
    return start + usable - bytes;
}

void guarded_free_all(void)
{
    while (mappings) {
        Mapping *mapping = mappings;
        mappings = mapping->next;
        munmap(mapping, mapping->bytes);
    }
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
Status __real_plan_place_regions(Plan *plan);
void __real_parallel_for(int threads, int64_t count, int64_t cost, TaskRange *run, void *context);

Status __wrap_plan_place_regions(Plan *plan)
{
    for (int i = 0; guard_regions && i < plan->region_count; i++) {
        Region *region = &plan->regions[i];
        if (region->kind == REGION_ARENA) {
            region->kind = REGION_FIXED;
            region->address = guarded_allocate(region->bytes);
        }
    }
    return __real_plan_place_regions(plan);
}

/* The graphs are small, and their steps would otherwise stay on one thread. */
void __wrap_parallel_for(int threads, int64_t count, int64_t cost, TaskRange *run, void *context)
{
    __real_parallel_for(threads, count, max_int(cost, 1 << 24), run, context);
}

/* Nor would they be worth prefetching, or running in bands. */
bool __wrap_worth_prefetching(int64_t rows, int64_t row_bytes)
{
    return rows * row_bytes > 0;
}

__attribute__((constructor)) static void chain_small_steps(void)
{
    chains_small_steps = true;
}

/* LLVM's OpenMP runtime leaks a few blocks of its own in this program. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void)
{
    return "leak:libomp.so\n";
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
