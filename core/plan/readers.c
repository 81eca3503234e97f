/* Who reads each value of a plan: its nodes, the caller, or a later stage. */
#include "core/plan/internal.h"

static bool is_known(const PlanValue *value)
{
    return value->tensor.type != TYPE_UNDEFINED;
}

static Status carry(Plan *plan, int index, bool for_frontier)
{
    if (index == NO_VALUE || !(plan->values[index] || plan->constants[index]))
        return STATUS_OK;

    /* A later plan finds the model's own constants for itself, and may never need their data. */
    const Tensor *tensor =
        plan->values[index] ? &plan->values[index]->tensor : plan->constants[index];
    if (identity_lasts(tensor->identity) && !for_frontier && !plan->observed)
        return STATUS_OK;
    TRY(plan_reach_value(plan, index));
    PlanValue *value = plan->values[index];
    if (!is_known(value) || value->returned)
        return STATUS_OK;
    value->exposed = value->returned = true;
    return list_append(plan, &plan->carried, index);
}

static Status note_reader(Plan *plan, int index, PlanNode *node)
{
    PlanValue *value = index == NO_VALUE ? NULL : plan->values[index];
    if (!value || (value->reader_count > 0 && value->readers[value->reader_count - 1] == node))
        return STATUS_OK;
    PlanNode **readers;
    TRY_ALLOCATE(readers, pool_grow(&plan->draft, value->readers, (size_t)value->reader_count,
                                    sizeof(PlanNode *)));
    readers[value->reader_count++] = node;
    value->readers = readers;
    return STATUS_OK;
}

static bool has_use(const Plan *plan, const Node *node)
{
    for (int i = 0; i < node->output_count; i++) {
        const PlanValue *value =
            node->outputs[i] == NO_VALUE ? NULL : plan->values[node->outputs[i]];
        if (value && (value->exposed || value->reader_count > 0))
            return true;
    }
    return false;
}

static Status note_frontier(Plan *plan, const PlanNode *planned)
{
    const Node *node = planned->node;
    for (int i = 0; i < node_reads(node); i++)
        TRY(carry(plan, node->inputs[i], true));
    plan->frontier_outputs += node->output_count;
    return list_append(plan, &plan->frontier, planned->origin);
}

Status plan_find_readers(Plan *plan)
{
    for (int i = 0; i < plan->wanted.count; i++) {
        TRY(plan_reach_value(plan, plan->wanted.items[i]));
        plan->values[plan->wanted.items[i]]->exposed = true;
    }
    for (int d = 0; d < plan->deferred.count; d++) {
        const OutlineNode *node = &plan->outline->nodes[plan->deferred.items[d]];
        for (int i = 0; i < node->reads; i++)
            TRY(carry(plan, node->inputs[i], false));
    }
    for (int n = 0; n < plan->node_count; n++)
        if (plan->nodes[n]->state == NODE_FRONTIER)
            TRY(note_frontier(plan, plan->nodes[n]));

    /* Backwards, so that a node whose output is read for its shape alone drops out. */
    for (int n = plan->node_count - 1; n >= 0; n--) {
        PlanNode *planned = plan->nodes[n];
        if (planned->state == NODE_PLANNED && !has_use(plan, planned->node))
            planned->state = NODE_UNUSED;
        for (int i = 0; planned->state == NODE_PLANNED && i < node_reads(planned->node); i++)
            TRY(note_reader(plan, planned->node->inputs[i], planned));
    }
    for (int i = 0; i < plan->wanted.count; i++) {
        PlanValue *value = plan->values[plan->wanted.items[i]];
        value->returned = is_known(value);
    }
    return STATUS_OK;
}
