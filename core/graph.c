#include "core/graph.h"

#include <string.h>

#include "core/operator.h"

static Status find_producers(Graph *graph)
{
    for (int v = 0; v < graph->value_count; v++)
        graph->values[v].producer = NO_NODE;
    for (int n = 0; n < graph->node_count; n++)
        for (int i = 0; i < graph->nodes[n].output_count; i++) {
            if (graph->nodes[n].outputs[i] == NO_VALUE)
                continue;
            Value *value = &graph->values[graph->nodes[n].outputs[i]];
            REQUIRE(value->producer == NO_NODE, "two nodes produce the value \"%s\"", value->name);
            value->producer = n;
        }
    return STATUS_OK;
}

typedef struct {
    enum { UNSEEN, ON_STACK, PLACED } state;
    int next_input;
    int parent; /* the node below this one on the stack */
} Visit;

/* Depth first, with a stack of our own: a chain may be as long as the graph. */
static Status place_in_order(const Graph *graph, Visit *visits, Node *sorted)
{
    for (int root = 0; root < graph->node_count; root++) {
        if (visits[root].state == PLACED)
            continue;
        visits[root] = (Visit){ON_STACK, 0, NO_NODE};
        for (int top = root; top != NO_NODE;) {
            const Node *node = &graph->nodes[top];
            if (visits[top].next_input == node_reads(node)) {
                *sorted++ = *node;
                visits[top].state = PLACED;
                top = visits[top].parent;
                continue;
            }
            int value = node->inputs[visits[top].next_input++];
            int producer = value == NO_VALUE ? NO_NODE : graph->values[value].producer;
            if (producer == NO_NODE || visits[producer].state == PLACED)
                continue;
            REQUIRE(visits[producer].state == UNSEEN,
                    "the graph has a cycle: the value \"%s\" depends on itself",
                    graph->values[value].name);
            visits[producer] = (Visit){ON_STACK, 0, top};
            top = producer;
        }
    }
    return STATUS_OK;
}

Status graph_sort(Graph *graph)
{
    TRY(find_producers(graph));
    if (graph->node_count == 0)
        return STATUS_OK;
    size_t count = (size_t)graph->node_count;
    Visit *visits = memory_allocate_zeroed(count, sizeof *visits);
    Node *sorted = visits ? memory_allocate(count, sizeof *sorted) : NULL;
    Status status = sorted ? place_in_order(graph, visits, sorted) : STATUS_NO_MEMORY;
    if (status == STATUS_OK) {
        memcpy(graph->nodes, sorted, count * sizeof *sorted);
        status = find_producers(graph);
    }
    memory_free(visits);
    memory_free(sorted);
    return status;
}

static void mark_producer(const Graph *graph, int value, const bool *known, bool *needed)
{
    if (value != NO_VALUE && !known[value] && graph->values[value].producer != NO_NODE)
        needed[graph->values[value].producer] = true;
}

void graph_mark_needed(const Graph *graph, const bool *known, const bool *wanted, bool *needed)
{
    memset(needed, 0, (size_t)graph->node_count * sizeof *needed);
    for (int v = 0; v < graph->value_count; v++)
        if (wanted[v])
            mark_producer(graph, v, known, needed);
    for (int n = graph->node_count - 1; n >= 0; n--)
        for (int i = 0; needed[n] && i < node_reads(&graph->nodes[n]); i++)
            mark_producer(graph, graph->nodes[n].inputs[i], known, needed);
}

void graph_release(Graph *graph)
{
    for (int v = 0; graph->values && v < graph->value_count; v++)
        tensor_release(&graph->values[v].constant);
    for (int n = 0; graph->nodes && n < graph->node_count; n++)
        for (int a = 0; graph->nodes[n].attributes && a < graph->nodes[n].attribute_count; a++) {
            Attribute *attribute = &graph->nodes[n].attributes[a];
            if (attribute->kind == ATTRIBUTE_TENSOR && attribute->tensor)
                tensor_release(attribute->tensor);
            if (attribute->kind == ATTRIBUTE_GRAPH && attribute->graph)
                graph_release(attribute->graph);
        }
}

const Attribute *node_attribute(const Node *node, const char *name)
{
    for (int a = 0; a < node->attribute_count; a++)
        if (strcmp(node->attributes[a].name, name) == 0)
            return &node->attributes[a];
    return NULL;
}

bool node_is(const Node *node, const char *op_type)
{
    return node->op && !node->op->domain && node->op->name[0] == op_type[0] &&
           strcmp(node->op->name, op_type) == 0;
}

Status node_error(const Graph *graph, const Node *node, Status status)
{
    if (node->name[0] || node->output_count == 0 || node->outputs[0] == NO_VALUE)
        return error_context(status, "node \"%.200s\" (%s)", node->name, node->op_type);
    return error_context(status, "the node of \"%.200s\" (%s)",
                         graph->values[node->outputs[0]].name, node->op_type);
}
