#ifndef KARAT_CORE_PLAN_RESULTS_H
#define KARAT_CORE_PLAN_RESULTS_H

#include "core/runtime.h"

/* Whether a plan holds a reference to `buffer` only to write a later result there, which it does
 * not do while anyone else holds one. `cache` may be NULL. */
bool plan_cache_has_result(const struct PlanCache *cache, const Buffer *buffer);

#endif
