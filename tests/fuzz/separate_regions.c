/* In the arena, one tensor would hide an overrun of another. The linker puts this in the way of the
 * planner, to give each a block of its own that the sanitizer watches. */
#include "core/plan/internal.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
Status __real_plan_place_regions(Plan *plan);

Status __wrap_plan_place_regions(Plan *plan)
{
    /* The kernels need whole cache lines. Under the sanitizer, all that a pool gives out lies
     * equally far from one. */
    char *block;
    TRY_ALLOCATE(block, plan_allocate(plan, 1, 1));
    size_t skipped = -(uintptr_t)block % CACHE_LINE;
    for (int i = 0; i < plan->region_count; i++) {
        Region *region = &plan->regions[i];
        if (region->kind == REGION_ARENA && region->first_step != NO_STEP) {
            region->kind = REGION_FIXED;
            TRY_ALLOCATE(block, plan_allocate(plan, skipped + region->bytes, 1));
            region->address = block + skipped;
        }
    }
    return __real_plan_place_regions(plan);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
