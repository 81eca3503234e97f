#include "core/plan/results.h"

#include "core/plan/internal.h"

bool plan_cache_has_result(const PlanCache *cache, const Buffer *buffer)
{
    for (const Plan *plan = cache ? cache->newest : NULL; plan; plan = plan->older)
        for (int i = 0; i < plan->region_count; i++)
            if (plan->regions[i].result == buffer)
                return true;
    return false;
}
