/* The `fast` executor. */
#ifndef KARAT_CORE_PLAN_H
#define KARAT_CORE_PLAN_H

#include "core/runtime.h"

typedef struct {
    Binding *items;
    int count;
} Bindings;

/* run_graph, by way of plans that are made on first use and kept in the runtime. */
Status run_planned(Runtime *runtime, const Graph *graph, const Binding *given, int given_count,
                   Binding *wanted, int wanted_count);

void plan_cache_free(struct PlanCache *cache);

/* The multiply-adds of the nodes whose shapes follow from those of the `given` values. */
Status plan_count_multiply_adds(Runtime *runtime, const Graph *graph, const Binding *given,
                                int given_count, double *total);

/* Gives each of the graph's `outputs` its type and shape, or leaves it zeroed if they depend on
 * data. */
Status plan_output_shapes(Runtime *runtime, const Graph *graph, Bindings given, Binding *outputs);

#endif
