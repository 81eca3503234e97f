/* A session's recent plans, newest first. */
#include "core/plan/internal.h"

/* One run may use many plans, for its subgraphs and stages. The cache keeps those of this run and
 * the last, and a few older ones. */
enum { OLDER_PLANS = 8, MOST_PLANS = 512 };

static bool same_key(const Tensor *a, const Tensor *b)
{
    /* Only the interpreter reads a sequence, so its length changes no plan. */
    return a->type == b->type && a->identity == b->identity &&
           (a->type == TYPE_SEQUENCE || shape_equal(&a->shape, &b->shape));
}

static Answer may_mix_pixels(const Runtime *runtime)
{
    PlanCache *cache = runtime->plans;
    if (cache->may_mix_pixels == NOT_ASKED) {
        bool may = !runtime->keeps_pixels_apart;
        for (int i = 0; may && i < cache->input_count; i++)
            may = !runtime->backend->has_outliers(runtime, &cache->inputs[i].tensor);
        cache->may_mix_pixels = may ? ANSWER_YES : ANSWER_NO;
    }
    return cache->may_mix_pixels;
}

bool plan_may_mix_pixels(Plan *plan)
{
    plan->may_mix_pixels = may_mix_pixels(plan->runtime);
    return plan->may_mix_pixels == ANSWER_YES;
}

static bool fits(const Plan *plan, const Runtime *runtime, const Graph *graph, const Binding *given,
                 int given_count, const Binding *wanted, int wanted_count)
{
    if (plan->source != graph || plan->given_count != given_count ||
        plan->wanted.count != wanted_count || plan->isa != runtime->isa ||
        plan->threads != runtime->threads ||
        plan->observed != (runtime->observer.value && runtime->depth == 0))
        return false;
    for (int i = 0; i < given_count; i++)
        if (plan->given[i].value != given[i].value ||
            !same_key(&plan->given[i].tensor, &given[i].tensor))
            return false;
    for (int i = 0; i < wanted_count; i++)
        if (plan->wanted.items[i] != wanted[i].value)
            return false;
    return plan->may_mix_pixels == NOT_ASKED || plan->may_mix_pixels == may_mix_pixels(runtime);
}

static void evict(PlanCache *cache)
{
    int kept = 0, older = 0;
    for (Plan **link = &cache->newest; *link;) {
        Plan *plan = *link;
        older += plan->last_run + 1 < cache->run;
        if (plan->users == 0 && (older > OLDER_PLANS || kept >= MOST_PLANS)) {
            *link = plan->older;
            plan_free(plan);
            continue;
        }
        /* Results are made again at little cost, and would otherwise add up over the plans. */
        for (int i = 0; plan->last_run + 1 < cache->run && i < plan->region_count; i++) {
            buffer_release(plan->regions[i].result);
            plan->regions[i].result = NULL;
        }
        link = &plan->older;
        kept++;
    }
}

Status plan_cache_get(Runtime *runtime, const Graph *graph, const Binding *given, int given_count,
                      const Binding *wanted, int wanted_count, Plan **result)
{
    PlanCache *cache = runtime->plans;
    Plan **link = &cache->newest;
    while (*link && !fits(*link, runtime, graph, given, given_count, wanted, wanted_count))
        link = &(*link)->older;

    Plan *plan = *link;
    if (plan) {
        *link = plan->older;
    } else {
        evict(cache);
        Status status = plan_infer(runtime, graph, given, given_count, wanted, wanted_count, &plan);
        if (status == STATUS_OK)
            status = plan_lower(plan);
        if (status != STATUS_OK) {
            plan_free(plan);
            return status;
        }
    }
    plan->older = cache->newest;
    plan->last_run = cache->run;
    plan->users++;
    *result = cache->newest = plan;
    return STATUS_OK;
}

void plan_cache_free(PlanCache *cache)
{
    if (!cache)
        return;
    while (cache->newest) {
        Plan *plan = cache->newest;
        cache->newest = plan->older;
        plan_free(plan);
    }
    buffer_release(cache->arena);
    memory_free(cache);
}
