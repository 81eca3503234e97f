/* The plan's own graph. Its values keep their numbers from the source; its nodes are those that the
 * plan reaches, each followed by its parts. A run in many stages makes a plan for each, so nothing
 * is copied, or even zeroed, before it is reached. */
#include <limits.h>

#include "core/plan/internal.h"

/* Nodes must not move, so the room for parts is set aside at the start. When it runs out, the
 * remaining nodes stay whole. */
enum { MOST_PARTS = 16384, VALUES_FOR_A_PART = 2 };

enum { NOT_APPENDED = INT_MAX }; /* as a producer */

static int count_parts(const Plan *plan)
{
    const Runtime *runtime = plan->runtime;
    if (!runtime->backend || plan->observed)
        return 0;
    for (const Plan *other = runtime->plans ? runtime->plans->newest : NULL; other;
         other = other->older)
        if (other->source == plan->source && !other->observed)
            return other->most_parts;
    int count = 0;
    for (int n = 0; n < plan->source->node_count && count < MOST_PARTS; n++)
        count += runtime->backend->count_parts(plan->source, &plan->source->nodes[n]);
    return count;
}

Status plan_create_graph(Plan *plan)
{
    plan->spare_nodes = plan->most_parts = count_parts(plan);
    plan->spare_values = VALUES_FOR_A_PART * plan->spare_nodes;
    size_t nodes = (size_t)plan->source->node_count + (size_t)plan->spare_nodes;
    size_t values = (size_t)plan->source->value_count + (size_t)plan->spare_values;

    Graph *graph;
    TRY_ALLOCATE(graph, plan->graph = plan_allocate(plan, 1, sizeof *graph));
    TRY_ALLOCATE(plan->reached, plan_allocate(plan, values, sizeof(bool)));
    TRY_ALLOCATE(graph->nodes, memory_allocate(nodes, sizeof(Node)));
    TRY_ALLOCATE(graph->values, memory_allocate(values, sizeof(Value)));
    TRY_ALLOCATE(plan->nodes, memory_allocate(nodes, sizeof(PlanNode)));
    TRY_ALLOCATE(plan->values, memory_allocate(values, sizeof(PlanValue)));
    graph->value_count = plan->source->value_count;
    return STATUS_OK;
}

void plan_free_graph(Plan *plan)
{
    Graph *graph = plan->graph;
    if (!graph)
        return;
    for (int n = 0; n < graph->node_count; n++)
        call_release(&plan->nodes[n].call);
    for (int v = 0; v < graph->value_count; v++)
        if (plan->reached[v])
            tensor_release(&plan->values[v].tensor);
    memory_free(graph->nodes);
    memory_free(graph->values);
    memory_free(plan->nodes);
    memory_free(plan->values);
}

static void set_value(Plan *plan, int index, Value value)
{
    plan->graph->values[index] = value;
    plan->values[index] = (PlanValue){.given = NOT_GIVEN, .exposed = plan->observed};
    plan->reached[index] = true;
}

void plan_reach_value(Plan *plan, int index)
{
    if (index == NO_VALUE || plan->reached[index])
        return;
    Value value = plan->source->values[index];
    value.producer = value.producer == NO_NODE ? NO_NODE : NOT_APPENDED;
    set_value(plan, index, value);
}

int plan_append_value(Plan *plan, Value value)
{
    set_value(plan, plan->graph->value_count, value);
    return plan->graph->value_count++;
}

int plan_append_node(Plan *plan, const Node *node, int origin)
{
    Graph *graph = plan->graph;
    graph->nodes[graph->node_count] = *node;
    plan->nodes[graph->node_count] = (PlanNode){.origin = origin};
    for (int i = 0; i < node_reads(node); i++)
        plan_reach_value(plan, node->inputs[i]);
    for (int i = 0; i < node->output_count; i++) {
        plan_reach_value(plan, node->outputs[i]);
        if (node->outputs[i] != NO_VALUE)
            graph->values[node->outputs[i]].producer = graph->node_count;
    }
    return graph->node_count++;
}
