/* Spelling a node out in simpler ones: see "Expansion" in planner.h. A node that was replaced stays
 * before its parts, unused. */
#include <string.h>

#include "core/plan/internal.h"

/* Parts are expanded in their turn, which a graph must not be able to keep going. */
enum { DEEPEST_EXPANSION = 8, MOST_PARTS = 1024 };

Status plan_expand(Plan *plan, PlanNode *node)
{
    const Backend *backend = plan->runtime->backend;
    if (!backend || plan->observed || plan_has_given_output(plan, node->node))
        return STATUS_OK;
    if (plan->expansion_depth == 0)
        plan->expansion_start = plan->node_count;
    if (plan->expansion_depth == DEEPEST_EXPANSION ||
        plan->node_count - plan->expansion_start > MOST_PARTS)
        return STATUS_OK;
    plan->expansion_depth++;
    backend->expand(plan, &node->call);
    plan->expansion_depth--;
    Status status = plan->expansion_failure;
    plan->expansion_failure = STATUS_OK;
    return status == STATUS_NO_MEMORY ? status : STATUS_OK;
}

/* It is named by its contents, so what is folded from it and from weights can last. */
static Status add_constant(Plan *plan, const Shape *shape, Type type, const double *elements,
                           int *value)
{
    Tensor tensor = {.type = type, .shape = *shape}, owned;
    const Tensor *kept;
    TRY(shape_check(shape));
    TRY_ALLOCATE(tensor.data, plan_allocate_briefly(plan, 1, tensor_bytes(&tensor)));
    convert_elements(type, tensor.data, TYPE_FLOAT64, elements, shape_count(shape));
    tensor.identity = identity_of_contents(&tensor, true);
    TRY(memo_find(plan, tensor.identity, &kept));
    if (!kept) {
        TRY(tensor_keep(&tensor, &owned));
        TRY(memo_add(plan, tensor.identity, &owned, &kept));
    }
    TRY(plan_append_value(plan, value));
    plan->values[*value]->tensor = *kept;
    return STATUS_OK;
}

int plan_add_constant(Plan *plan, const Shape *shape, Type type, const double *elements)
{
    int value = NO_VALUE;
    if (plan->expansion_failure == STATUS_OK)
        plan->expansion_failure = add_constant(plan, shape, type, elements, &value);
    return plan->expansion_failure == STATUS_OK ? value : NO_VALUE;
}

/* Identities take an ordinal to stand for all that a node does, and the same node may have other
 * parts at other shapes. So the ordinal of a part is made from what it does. */
static Status copy_attributes(Plan *plan, Node *part)
{
    part->ordinal = identity_derive(part->ordinal, part->op->name, strlen(part->op->name));
    TRY_ALLOCATE(part->attributes, plan_copy(plan, part->attributes, (size_t)part->attribute_count,
                                             sizeof(Attribute)));
    for (Attribute *a = part->attributes; a < part->attributes + part->attribute_count; a++) {
        size_t size = a->kind == ATTRIBUTE_INT || a->kind == ATTRIBUTE_INTS       ? sizeof(int64_t)
                      : a->kind == ATTRIBUTE_FLOAT || a->kind == ATTRIBUTE_FLOATS ? sizeof(float)
                                                                                  : 0;
        if (size == 0)
            continue;
        TRY_ALLOCATE(a->ints, plan_copy(plan, a->ints, (size_t)a->count, size));
        part->ordinal = identity_derive(part->ordinal, a->ints, (size_t)a->count * size);
    }
    return STATUS_OK;
}

static Status add_part(Plan *plan, const PlanNode *whole, const Node *given)
{
    Node *part;
    TRY_ALLOCATE(part, plan_copy(plan, given, 1, sizeof *part));
    part->name = whole->node->name;
    part->op_type = whole->node->op_type;
    part->domain = whole->node->domain;
    part->ordinal = identity_of_initializer(whole->node->ordinal);
    TRY(copy_attributes(plan, part));
    TRY_ALLOCATE(part->inputs,
                 plan_copy(plan, part->inputs, (size_t)part->input_count, sizeof(int)));
    TRY_ALLOCATE(part->outputs, plan_allocate(plan, (size_t)part->output_count, sizeof(int)));
    for (int i = 0; i < part->output_count; i++)
        TRY(plan_append_value(plan, &part->outputs[i]));

    PlanNode *added;
    TRY(plan_append_node(plan, part, whole->origin, part->ordinal, &added));
    added->function = operation_of(part);
    Status status = plan_infer_node(plan, added);
    if (status == STATUS_OK && added->state != NODE_FRONTIER)
        return STATUS_OK;
    added->state = NODE_UNUSED;
    return status == STATUS_OK ? STATUS_NEEDS_DATA : status;
}

int plan_add_part(Plan *plan, const Call *whole, const Node *part)
{
    int first_output = plan->value_count;
    if (plan->expansion_failure == STATUS_OK)
        plan->expansion_failure = add_part(plan, node_of(whole), part);
    return plan->expansion_failure == STATUS_OK ? first_output : NO_VALUE;
}

/* Among the nodes after `whole`, which are all parts, and so the plan's own to change. */
static void rename_value(Plan *plan, const PlanNode *whole, int from, int to)
{
    for (int n = whole->place + 1; n < plan->node_count; n++) {
        const Node *node = plan->nodes[n]->node;
        for (int i = 0; i < node->input_count; i++)
            node->inputs[i] = node->inputs[i] == from ? to : node->inputs[i];
        for (int i = 0; i < node->output_count; i++)
            node->outputs[i] = node->outputs[i] == from ? to : node->outputs[i];
    }
    PlanValue *unused = plan->values[to];
    plan->values[to] = plan->values[from];
    plan->values[from] = unused;
    unused->producer = NULL;
}

static bool can_stand_for(const Plan *plan, const PlanNode *whole, int result, int output)
{
    const PlanNode *producer = result == NO_VALUE ? NULL : plan->values[result]->producer;
    if (!producer || producer->place <= whole->place)
        return false;
    const Tensor *made = plan_tensor(plan, result), *wanted = plan_tensor(plan, output);
    return made->type == wanted->type && shape_equal(&made->shape, &wanted->shape);
}

void plan_replace(Plan *plan, const Call *whole, const int *results)
{
    const Node *node = whole->node;
    if (plan->expansion_failure != STATUS_OK)
        return;
    for (int i = 0; i < node->output_count; i++)
        if (has_output(whole, i) &&
            !can_stand_for(plan, node_of(whole), results[i], node->outputs[i]))
            return;
    plan_release_transients(plan); /* which are listed by their present numbers */
    for (int i = 0; i < node->output_count; i++)
        if (has_output(whole, i))
            rename_value(plan, node_of(whole), results[i], node->outputs[i]);
    node_of(whole)->state = NODE_UNUSED;
}
