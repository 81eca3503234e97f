/* Memory for results. New memory costs a page fault for every 4 KB, which is more than filling it
 * does. So the session keeps a reference to each result, and uses the memory again, in any plan,
 * once its reference is the only one. */
#include "core/plan/results.h"

#include <string.h>

#include "core/plan/internal.h"

enum {
    RUNS_KEPT = 3,      /* a result that is fed to the next run is free in the one after */
    MOST_SEARCHED = 256 /* runs ask in the same order, so the search starts where the last ended */
};

static bool is_free(const Result *result)
{
    return result->buffer->references == 1;
}

static Status append(PlanCache *cache, Result **added)
{
    if (cache->result_count == cache->result_capacity) {
        Result *larger;
        TRY_ALLOCATE(larger, memory_allocate(2 * (size_t)cache->result_count + 1, sizeof *larger));
        if (cache->results)
            memcpy(larger, cache->results, (size_t)cache->result_count * sizeof *larger);
        memory_free(cache->results);
        cache->results = larger;
        cache->result_capacity = 2 * cache->result_count + 1;
    }
    *added = &cache->results[cache->result_count++];
    return STATUS_OK;
}

static void forget(PlanCache *cache, Result *result)
{
    buffer_release(result->buffer);
    *result = cache->results[--cache->result_count];
}

Status results_take(PlanCache *cache, size_t bytes, Buffer **buffer)
{
    Result *outgrown = NULL, *result;
    for (int i = 0; i < min_int(cache->result_count, MOST_SEARCHED); i++) {
        result = &cache->results[(cache->next_result + i) % cache->result_count];
        size_t room = result->buffer->bytes;
        if (!is_free(result) || room > 2 * bytes || 2 * room < bytes)
            continue;
        if (room >= bytes) {
            cache->next_result = (int)(result - cache->results) + 1;
            result->last_run = cache->run;
            *buffer = buffer_retain(result->buffer);
            return STATUS_OK;
        }
        outgrown = outgrown ? outgrown : result;
    }

    /* What has grown, as an attention cache does, is likely to grow again. */
    if (outgrown)
        forget(cache, outgrown);
    TRY_ALLOCATE(*buffer, buffer_create(outgrown ? bytes + bytes / 4 : bytes));
    TRY(append(cache, &result));
    *result = (Result){buffer_retain(*buffer), cache->run};
    cache->next_result = cache->result_count;
    return STATUS_OK;
}

bool plan_cache_has_result(const PlanCache *cache, const Buffer *buffer)
{
    for (int i = 0; cache && i < cache->result_count; i++)
        if (cache->results[i].buffer == buffer)
            return true;
    return false;
}

void results_start_run(PlanCache *cache)
{
    int kept = 0;
    for (int i = 0; i < cache->result_count; i++)
        if (cache->results[i].last_run + RUNS_KEPT < cache->run)
            buffer_release(cache->results[i].buffer);
        else
            cache->results[kept++] = cache->results[i];
    cache->result_count = kept;
    cache->next_result = 0;
}

void results_free(PlanCache *cache)
{
    for (int i = 0; i < cache->result_count; i++)
        buffer_release(cache->results[i].buffer);
    memory_free(cache->results);
}
