/* The plan's own nodes and values. It has only those that it reaches, and none for the constants
 * that the outline or the memo already have. */
#include <string.h>

#include "core/plan/internal.h"

Status list_append(Plan *plan, IndexList *list, int item)
{
    int *items;
    TRY_ALLOCATE(items, pool_grow(&plan->pool, list->items, (size_t)list->count, sizeof *items));
    items[list->count++] = item;
    list->items = items;
    return STATUS_OK;
}

Status plan_create_graph(Plan *plan)
{
    size_t count = (size_t)plan->source->value_count;
    TRY(outline_get(plan->runtime, plan->source, &plan->outline));
    TRY_ALLOCATE(plan->values, plan_allocate_draft(plan, count, sizeof(PlanValue *)));
    TRY_ALLOCATE(plan->constants,
                 pool_copy(&plan->draft, plan->outline->constants, count, sizeof(const Tensor *)));
    plan->value_count = plan->value_capacity = (int)count;
    return STATUS_OK;
}

static Status create_value(Plan *plan, int index)
{
    TRY_ALLOCATE(plan->values[index], plan_allocate_draft(plan, 1, sizeof(PlanValue)));
    plan->values[index]->given = NOT_GIVEN;
    plan->values[index]->exposed = plan->observed;
    return STATUS_OK;
}

Status plan_reach_value(Plan *plan, int index)
{
    if (index == NO_VALUE || plan->values[index])
        return STATUS_OK;
    TRY(create_value(plan, index));
    if (plan->constants[index])
        plan->values[index]->tensor = *plan->constants[index];
    return STATUS_OK;
}

Status plan_append_value(Plan *plan, int *index)
{
    enum { MOST_VALUES = 1 << 28 };
    if (plan->value_count == plan->value_capacity) {
        PlanValue **larger;
        if (plan->value_count >= MOST_VALUES)
            return STATUS_LIMIT;
        TRY_ALLOCATE(larger,
                     plan_allocate_draft(plan, 2 * (size_t)plan->value_count, sizeof(PlanValue *)));
        plan->values =
            memcpy(larger, plan->values, (size_t)plan->value_count * sizeof(PlanValue *));
        plan->value_capacity *= 2;
    }
    TRY(create_value(plan, plan->value_count));
    *index = plan->value_count++;
    return STATUS_OK;
}

Status plan_append_node(Plan *plan, const Node *node, int origin, uint64_t operation,
                        PlanNode **added)
{
    PlanNode **nodes, *planned;
    TRY_ALLOCATE(
        nodes, pool_grow(&plan->draft, plan->nodes, (size_t)plan->node_count, sizeof(PlanNode *)));
    TRY_ALLOCATE(planned, plan_allocate_draft(plan, 1, sizeof *planned));
    planned->node = node;
    planned->operation = planned->function = operation;
    planned->origin = origin;
    planned->place = plan->node_count;
    plan->nodes = nodes;
    *added = nodes[plan->node_count++] = planned;
    for (int i = 0; i < node_reads(node); i++)
        TRY(plan_reach_value(plan, node->inputs[i]));
    for (int i = 0; i < node->output_count; i++) {
        TRY(plan_reach_value(plan, node->outputs[i]));
        if (node->outputs[i] != NO_VALUE && plan->values[node->outputs[i]]->given == NOT_GIVEN)
            plan->values[node->outputs[i]]->producer = planned;
    }
    return STATUS_OK;
}

/* A run reads only the values that are given, wanted or carried. */
static Status keep_value(Plan *plan, PlanValue **kept, int index)
{
    if (kept[index])
        return STATUS_OK;
    TRY_ALLOCATE(kept[index], plan_copy(plan, plan->values[index], 1, sizeof(PlanValue)));
    return STATUS_OK;
}

/* A session that has made plans in more than one run will make more, and keeps the memory. */
static void drop_draft(Plan *plan)
{
    PlanCache *cache = plan->runtime->plans;
    if (cache->run > 1 && plan->draft.blocks && !cache->spare_draft.blocks) {
        pool_recycle(&plan->draft);
        cache->spare_draft = plan->draft;
        plan->draft = (Pool){0};
    }
    pool_free(&plan->draft);
    pool_free(&plan->brief_pool);
    buffer_release(plan->workspace);
    plan->workspace = NULL;
}

Status plan_finish(Plan *plan)
{
    PlanValue **kept;
    TRY_ALLOCATE(kept, plan_allocate(plan, (size_t)plan->source->value_count, sizeof(PlanValue *)));
    for (int i = 0; i < plan->given_count; i++)
        TRY(keep_value(plan, kept, plan->given[i].value));
    for (int i = 0; i < plan->wanted.count; i++)
        TRY(keep_value(plan, kept, plan->wanted.items[i]));
    for (int i = 0; i < plan->carried.count; i++)
        TRY(keep_value(plan, kept, plan->carried.items[i]));
    for (int i = 0; i < plan->frontier.count; i++) {
        const Node *node = &plan->source->nodes[plan->frontier.items[i]];
        for (int k = 0; k < node_reads(node); k++)
            if (node->inputs[k] != NO_VALUE)
                TRY(keep_value(plan, kept, node->inputs[k]));
    }
    TRY_ALLOCATE(plan->regions,
                 plan_copy(plan, plan->regions, (size_t)plan->region_count, sizeof(Region)));
    TRY_ALLOCATE(plan->relocations, plan_copy(plan, plan->relocations,
                                              (size_t)plan->relocation_count, sizeof(Relocation)));
    TRY_ALLOCATE(plan->steps, plan_copy(plan, plan->steps, (size_t)plan->step_count, sizeof(Step)));
    plan->values = kept;
    plan->nodes = NULL;
    drop_draft(plan);
    return STATUS_OK;
}

void plan_free(Plan *plan)
{
    if (!plan)
        return;
    plan_release_transients(plan);
    memo_release(plan);
    for (int i = 0; i < plan->given_count; i++)
        tensor_release(&plan->given[i].tensor);
    drop_draft(plan);
    pool_free(&plan->pool);
    memory_free(plan);
}
