/* What planning can know of a graph before it sees any size. Exporters write thousands of nodes
 * that state a constant or do arithmetic on shapes. The outline drops the first kind, and lets a
 * plan find the results of the second in the memo without looking at the node itself. */
#include <string.h>

#include "core/plan/internal.h"

bool is_named_by_contents(const Tensor *tensor)
{
    return type_in(tensor->type, TYPE_BIT(TYPE_INT64) | TYPE_BIT(TYPE_INT32) | TYPES_BOOL) &&
           tensor_count(tensor) <= (int64_t)2 * MAX_RANK;
}

uint64_t identity_of_contents(const Tensor *tensor, bool lasts)
{
    uint64_t identity =
        identity_derive(lasts ? identity_of_initializer(0) : 0, &tensor->type, sizeof tensor->type);
    identity =
        identity_derive(identity, tensor->shape.dims, (size_t)tensor->shape.rank * sizeof(int64_t));
    return identity_derive(identity, tensor->data, tensor_bytes(tensor));
}

uint64_t identity_of_form(const Tensor *tensor)
{
    return identity_derive((uint64_t)tensor->type << 2, tensor->shape.dims,
                           (size_t)tensor->shape.rank * sizeof(int64_t));
}

/* ---- What a node computes */

static uint64_t with_text(uint64_t identity, const char *text)
{
    return identity_derive(identity, text, strlen(text));
}

/* An attribute that would be slow to compare makes its node one of a kind. */
static uint64_t with_attribute(uint64_t identity, const Node *node, const Attribute *attribute)
{
    const int64_t form[] = {attribute->kind, attribute->count};
    identity = identity_derive(with_text(identity, attribute->name), form, sizeof form);
    if (attribute->kind == ATTRIBUTE_INT || attribute->kind == ATTRIBUTE_INTS)
        return identity_derive(identity, attribute->ints,
                               (size_t)attribute->count * sizeof(int64_t));
    if (attribute->kind == ATTRIBUTE_FLOAT || attribute->kind == ATTRIBUTE_FLOATS)
        return identity_derive(identity, attribute->floats,
                               (size_t)attribute->count * sizeof(float));
    if (attribute->kind == ATTRIBUTE_STRING)
        return with_text(identity, attribute->strings[0]);
    if (attribute->kind == ATTRIBUTE_TENSOR && tensor_count(attribute->tensor) <= SMALL_CONSTANT)
        return identity_combine(identity, identity_of_contents(attribute->tensor, true));
    return identity_derive(identity, &node->ordinal, sizeof node->ordinal);
}

uint64_t operation_of(const Node *node)
{
    const int form[] = {node->opset, node->output_count};
    uint64_t identity = identity_derive(identity_of_initializer(0), form, sizeof form);
    identity = with_text(with_text(identity, node->domain), node->op_type);
    for (int a = 0; a < node->attribute_count; a++)
        identity = with_attribute(identity, node, &node->attributes[a]);
    return identity;
}

/* ---- Making an outline */

static Status take_initializers(Outline *outline)
{
    const Graph *graph = outline->source;
    for (int v = 0; v < graph->value_count; v++) {
        const Tensor *initializer = &graph->values[v].constant;
        outline->producers[v] = NO_NODE;
        if (initializer->type == TYPE_UNDEFINED || graph->values[v].producer != NO_NODE)
            continue;
        outline->constants[v] = initializer;
        if (initializer->identity && !is_named_by_contents(initializer))
            continue;
        Tensor *named;
        TRY_ALLOCATE(named, pool_copy(&outline->pool, initializer, 1, sizeof *named));
        named->identity = identity_of_contents(initializer, true);
        outline->constants[v] = named;
    }
    return STATUS_OK;
}

static bool has_one_foldable_output(const Node *node)
{
    return node->op && !(node->op->flags & OP_RANDOM) && !node_has_subgraph(node) &&
           node->output_count == 1 && node->outputs[0] != NO_VALUE;
}

static bool states_a_constant(const Node *node)
{
    return has_one_foldable_output(node) && node->op->evaluate && node_reads(node) == 0;
}

/* A node that fails stays in the outline, and fails the plan that needs it. */
static Status take_stated_constant(Runtime *runtime, Outline *outline, const Node *node)
{
    Call call;
    Status status = call_begin(&call, runtime, node, NULL);
    if (status == STATUS_OK)
        status = call_compute(&call, NULL);
    if (status == STATUS_OK && type_in(call.out[0].type, TYPES_TENSOR)) {
        Tensor *constant = &outline->held[outline->held_count++];
        *constant = tensor_share(&call.out[0]);
        constant->identity = tensor_count(constant) <= SMALL_CONSTANT
                                 ? identity_of_contents(constant, true)
                                 : operation_of(node);
        outline->constants[node->outputs[0]] = constant;
    }
    call_release(&call);
    return status == STATUS_NO_MEMORY ? status : STATUS_OK;
}

static Status take_node(Outline *outline, int index)
{
    const Node *node = &outline->source->nodes[index];
    bool foldable = has_one_foldable_output(node) && !outline->observed;
    OutlineNode *taken = &outline->nodes[outline->node_count];
    *taken = (OutlineNode){.reads = node_reads(node),
                           .index = index,
                           .output = foldable ? node->outputs[0] : NO_VALUE,
                           .reads_shape = foldable && (node->op->flags & OP_READS_SHAPE),
                           .operation = operation_of(node)};
    TRY_ALLOCATE(taken->inputs,
                 pool_copy(&outline->pool, node->inputs, (size_t)taken->reads, sizeof(int)));
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NO_VALUE)
            outline->producers[node->outputs[i]] = outline->node_count;
    outline->node_count++;
    return STATUS_OK;
}

static Status fill_outline(Runtime *runtime, Outline *outline)
{
    const Graph *graph = outline->source;
    size_t values = (size_t)graph->value_count, stating = 0;
    for (int n = 0; n < graph->node_count; n++)
        stating += states_a_constant(&graph->nodes[n]);
    Pool *pool = &outline->pool;
    TRY_ALLOCATE(outline->nodes,
                 pool_allocate(pool, (size_t)graph->node_count, sizeof(OutlineNode)));
    TRY_ALLOCATE(outline->producers, pool_allocate(pool, values, sizeof(int)));
    TRY_ALLOCATE(outline->constants, pool_allocate(pool, values, sizeof(const Tensor *)));
    TRY_ALLOCATE(outline->held, pool_allocate(pool, stating, sizeof(Tensor)));
    TRY(take_initializers(outline));
    for (int n = 0; n < graph->node_count; n++) {
        const Node *node = &graph->nodes[n];
        bool stated = states_a_constant(node) && !outline->observed;
        if (stated)
            TRY(take_stated_constant(runtime, outline, node));
        if (!stated || !outline->constants[node->outputs[0]])
            TRY(take_node(outline, n));
    }
    return STATUS_OK;
}

static void outline_free(Outline *outline)
{
    if (!outline)
        return;
    for (int i = 0; i < outline->held_count; i++)
        tensor_release(&outline->held[i]);
    pool_free(&outline->pool);
    memory_free(outline);
}

/* ---- A session's outlines, in an open-addressed table that is at most half full */

static Outline **slot_for(const PlanCache *cache, const Graph *graph, bool observed)
{
    size_t i = (uintptr_t)graph % cache->outline_capacity;
    while (cache->outlines[i] &&
           (cache->outlines[i]->source != graph || cache->outlines[i]->observed != observed))
        i = (i + 1) % cache->outline_capacity;
    return &cache->outlines[i];
}

static Status make_room(PlanCache *cache)
{
    if (2 * (cache->outline_count + 1) <= cache->outline_capacity)
        return STATUS_OK;
    Outline **old = cache->outlines, **larger;
    size_t capacity = cache->outline_capacity;
    TRY_ALLOCATE(larger, memory_allocate_zeroed(2 * capacity + 7, sizeof(Outline *)));
    cache->outlines = larger;
    cache->outline_capacity = 2 * capacity + 7;
    for (size_t i = 0; i < capacity; i++)
        if (old[i])
            *slot_for(cache, old[i]->source, old[i]->observed) = old[i];
    memory_free(old);
    return STATUS_OK;
}

Status outline_get(Runtime *runtime, const Graph *graph, const Outline **outline)
{
    PlanCache *cache = runtime->plans;
    TRY(make_room(cache));
    Outline **slot = slot_for(cache, graph, is_observed(runtime)), *made;
    if (!*slot) {
        TRY_ALLOCATE(made, memory_allocate(1, sizeof *made));
        *made = (Outline){.source = graph, .observed = is_observed(runtime)};
        Status status = fill_outline(runtime, made);
        if (status != STATUS_OK) {
            outline_free(made);
            return status;
        }
        *slot = made;
        cache->outline_count++;
    }
    *outline = *slot;
    return STATUS_OK;
}

void outlines_free(PlanCache *cache)
{
    for (size_t i = 0; i < cache->outline_capacity; i++)
        outline_free(cache->outlines[i]);
    memory_free(cache->outlines);
}
