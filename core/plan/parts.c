/* Spelling a node out in simpler ones: see "Expansion" in planner.h. A node that was replaced stays
 * before its parts, unused. */
#include <string.h>

#include "core/plan/internal.h"

Status plan_expand(Plan *plan, int index)
{
    const Node *node = &plan->graph->nodes[index];
    if (plan->spare_nodes <= 0 || plan_has_given_output(plan, node))
        return STATUS_OK;
    plan->runtime->backend->expand(plan, &plan->nodes[index].call);
    Status status = plan->expansion_failure;
    plan->expansion_failure = STATUS_OK;
    return status == STATUS_NO_MEMORY ? status : STATUS_OK;
}

static Status take_room(Plan *plan, int nodes, int values)
{
    if (plan->spare_nodes < nodes || plan->spare_values < values)
        return STATUS_LIMIT;
    plan->spare_nodes -= nodes;
    plan->spare_values -= values;
    return STATUS_OK;
}

static Status add_constant(Plan *plan, const Shape *shape, Type type, const double *elements)
{
    TRY(take_room(plan, 0, 1));
    Tensor *tensor =
        &plan->values[plan_append_value(plan, (Value){"", .producer = NO_NODE})].tensor;
    TRY(tensor_create(tensor, type, shape));
    convert_elements(type, tensor->data, TYPE_FLOAT64, elements, shape_count(shape));

    /* It is named by its contents, so what is folded from it and from weights can last. */
    uint64_t identity = identity_derive(identity_of_initializer(0), &type, sizeof type);
    identity = identity_derive(identity, shape->dims, (size_t)shape->rank * sizeof(int64_t));
    tensor->identity = identity_derive(identity, tensor->data, tensor_bytes(tensor));
    return STATUS_OK;
}

int plan_add_constant(Plan *plan, const Shape *shape, Type type, const double *elements)
{
    if (plan->expansion_failure == STATUS_OK)
        plan->expansion_failure = add_constant(plan, shape, type, elements);
    return plan->expansion_failure == STATUS_OK ? plan->graph->value_count - 1 : NO_VALUE;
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

static Status add_part(Plan *plan, const Node *whole, Node part)
{
    TRY(take_room(plan, 1, part.output_count));
    part.name = whole->name;
    part.op_type = whole->op_type; /* profiles and messages speak of the file's node */
    part.domain = whole->domain;
    part.ordinal = identity_of_initializer(whole->ordinal);
    TRY(copy_attributes(plan, &part));
    TRY_ALLOCATE(part.inputs, plan_copy(plan, part.inputs, (size_t)part.input_count, sizeof(int)));
    TRY_ALLOCATE(part.outputs, plan_allocate(plan, (size_t)part.output_count, sizeof(int)));
    bool named = whole->output_count > 0 && whole->outputs[0] != NO_VALUE;
    for (int i = 0; i < part.output_count; i++)
        part.outputs[i] = plan_append_value(
            plan, (Value){.name = named ? plan->graph->values[whole->outputs[0]].name : ""});

    int index = plan_append_node(plan, &part, NO_NODE);
    Status status = plan_infer_node(plan, index);
    if (status == STATUS_OK && plan->nodes[index].state != NODE_FRONTIER)
        return STATUS_OK;
    plan->nodes[index].state = NODE_UNUSED;
    return status == STATUS_OK ? STATUS_NEEDS_DATA : status;
}

int plan_add_part(Plan *plan, const Call *whole, const Node *part)
{
    int first_output = plan->graph->value_count;
    if (plan->expansion_failure == STATUS_OK)
        plan->expansion_failure = add_part(plan, whole->node, *part);
    return plan->expansion_failure == STATUS_OK ? first_output : NO_VALUE;
}

/* Among the nodes after `whole`, which are all parts. */
static void rename_value(Plan *plan, int whole, int from, int to)
{
    Graph *graph = plan->graph;
    for (Node *node = &graph->nodes[whole + 1]; node < graph->nodes + graph->node_count; node++) {
        for (int i = 0; i < node->input_count; i++)
            node->inputs[i] = node->inputs[i] == from ? to : node->inputs[i];
        for (int i = 0; i < node->output_count; i++)
            node->outputs[i] = node->outputs[i] == from ? to : node->outputs[i];
    }
    graph->values[to].producer = graph->values[from].producer;
    graph->values[from].producer = NO_NODE;
    plan->values[to].tensor = plan->values[from].tensor;
    plan->values[from].tensor = (Tensor){0};
}

static bool can_stand_for(const Plan *plan, int whole, int result, int output)
{
    if (result == NO_VALUE || plan->graph->values[result].producer <= whole)
        return false;
    const Tensor *made = plan_tensor(plan, result), *wanted = plan_tensor(plan, output);
    return made->type == wanted->type && shape_equal(&made->shape, &wanted->shape);
}

void plan_replace(Plan *plan, const Call *whole, const int *results)
{
    const Node *node = whole->node;
    int index = (int)(node - plan->graph->nodes);
    if (plan->expansion_failure != STATUS_OK)
        return;
    for (int i = 0; i < node->output_count; i++)
        if (has_output(whole, i) && !can_stand_for(plan, index, results[i], node->outputs[i]))
            return;
    for (int i = 0; i < node->output_count; i++)
        if (has_output(whole, i))
            rename_value(plan, index, results[i], node->outputs[i]);
    plan->nodes[index].state = NODE_UNUSED;
}
