#include "core/plan.h"

Status run_planned(Runtime *runtime, const Graph *graph, const Binding *given, int given_count,
                   Binding *wanted, int wanted_count)
{
    return interpret(runtime, graph, given, given_count, wanted, wanted_count);
}

void plan_cache_free(struct PlanCache *cache)
{
    memory_free(cache);
}

Status plan_count_multiply_adds(Runtime *runtime, const Graph *graph, const Binding *given,
                                int given_count, double *total)
{
    (void)runtime, (void)graph, (void)given, (void)given_count, (void)total;
    return fail(STATUS_UNSUPPORTED, "there is no planner");
}
