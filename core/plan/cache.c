/* A session's recent plans, newest first. */
#include "core/plan/internal.h"

/* One run may use many plans, for its subgraphs and stages. The cache keeps those of this run and
 * the last, and of the older ones a few, or as many as take little memory. That allowance grows
 * each time that an older plan serves again, so shapes that never come back cost little. */
enum { OLDER_PLANS = 4, OLDER_BYTES = 1 << 20, MOST_DOUBLINGS = 3, MOST_PLANS = 512 };

static bool is_older(const PlanCache *cache, const Plan *plan)
{
    return plan->last_run + 1 < cache->run;
}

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

void plan_keep_pixels_apart(Plan *plan)
{
    plan->keeps_pixels_apart = true;
}

bool plan_may_mix_pixels(Plan *plan)
{
    if (plan->keeps_pixels_apart)
        return false;
    plan->may_mix_pixels = may_mix_pixels(plan->runtime);
    return plan->may_mix_pixels == ANSWER_YES;
}

static bool fits(const Plan *plan, const Runtime *runtime, const Graph *graph, Bindings given,
                 Bindings wanted)
{
    if (plan->source != graph || plan->given_count != given.count ||
        plan->wanted.count != wanted.count || plan->isa != runtime->isa ||
        plan->threads != runtime->threads || plan->observed != is_observed(runtime))
        return false;
    for (int i = 0; i < given.count; i++)
        if (plan->given[i].value != given.items[i].value ||
            !same_key(&plan->given[i].tensor, &given.items[i].tensor))
            return false;
    for (int i = 0; i < wanted.count; i++)
        if (plan->wanted.items[i] != wanted.items[i].value)
            return false;
    return plan->may_mix_pixels == NOT_ASKED || plan->may_mix_pixels == may_mix_pixels(runtime);
}

static void evict(PlanCache *cache)
{
    int kept = 0, older = 0;
    size_t older_bytes = 0, allowed = (size_t)OLDER_BYTES << cache->doublings;
    for (Plan **link = &cache->newest; *link;) {
        Plan *plan = *link;
        bool old = is_older(cache, plan);
        older += old;
        older_bytes += old ? plan->bytes : 0;
        if (plan->users == 0 &&
            ((old && older > OLDER_PLANS && older_bytes > allowed) || kept >= MOST_PLANS)) {
            *link = plan->older;
            plan_free(plan);
            continue;
        }
        link = &plan->older;
        kept++;
    }
}

Status plan_cache_create(Runtime *runtime)
{
    if (!runtime->plans)
        TRY_ALLOCATE(runtime->plans, memory_allocate_zeroed(1, sizeof(PlanCache)));
    return STATUS_OK;
}

Status plan_cache_get(Runtime *runtime, const Graph *graph, Bindings given, Bindings wanted,
                      Plan **result)
{
    PlanCache *cache = runtime->plans;
    Plan **link = &cache->newest;
    while (*link && !fits(*link, runtime, graph, given, wanted))
        link = &(*link)->older;

    Plan *plan = *link;
    if (plan) {
        *link = plan->older;
        cache->doublings += is_older(cache, plan) && cache->doublings < MOST_DOUBLINGS;
    } else {
        Status status = plan_infer(runtime, graph, given, wanted, &plan);
        if (status == STATUS_OK)
            status = plan_lower(plan);
        if (status != STATUS_OK) {
            plan_free(plan);
            return status;
        }
        plan->bytes += pool_bytes(&plan->pool);
        evict(cache); /* only now, so that it could take over the others' constants */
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
    pool_free(&cache->spare_draft);
    outlines_free(cache);
    results_free(cache);
    memory_free(cache->memo.buckets);
    buffer_release(cache->arena);
    memory_free(cache);
}
