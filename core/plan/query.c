/* What a backend may ask about the graph of a plan: see planner.h. */
#include "core/plan/internal.h"

const Runtime *plan_runtime(const Plan *plan)
{
    return plan->runtime;
}

const Tensor *plan_tensor(const Plan *plan, int value)
{
    return &plan->values[value]->tensor;
}

static PlanNode *producer_of(const Plan *plan, int value)
{
    return value == NO_VALUE ? NULL : plan->values[value]->producer;
}

Call *plan_producer(const Plan *plan, int value)
{
    PlanNode *producer = producer_of(plan, value);
    return producer && producer->call.node ? &producer->call : NULL;
}

Call *plan_postponed(const Plan *plan, int value)
{
    PlanNode *producer = producer_of(plan, value);
    return producer && producer->state == NODE_POSTPONED ? &producer->call : NULL;
}

bool plan_precedes(const Call *call, const Call *other)
{
    return node_of(call)->place < node_of(other)->place;
}

int plan_reader_count(const Plan *plan, int value)
{
    return plan->values[value]->reader_count;
}

Call *plan_reader(const Plan *plan, int value, int index)
{
    const PlanValue *read = plan->values[value];
    return &read->readers[read->reader_count - 1 - index]->call;
}

bool plan_is_exposed(const Plan *plan, int value)
{
    return plan->values[value]->exposed;
}

Call *plan_sole_reader(const Plan *plan, int value)
{
    const PlanValue *read = plan->values[value];
    return read->reader_count == 1 && !read->exposed ? &read->readers[0]->call : NULL;
}

bool plan_is_ready(const Plan *plan, int value)
{
    const PlanValue *read = plan->values[value];
    return read->views || read->given != NOT_GIVEN || read->tensor.identity ||
           plan_postponed(plan, value);
}
