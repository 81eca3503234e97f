/* The first half of planning: the shape of every value, the fate of every node, and who reads what.
 * Shapes come from the real inputs through each operator's prepare, never from the file. */
#include "core/plan/internal.h"

/* A constant this small is folded at once, since a shape may depend on it. A larger one waits until
 * its data is needed, which for packed or quantised weights may be never. */
enum { SMALL_CONSTANT = 1024, LONGEST_LAZY_CHAIN = 16 };

Status list_append(Plan *plan, IndexList *list, int item)
{
    int *items;
    TRY_ALLOCATE(items, pool_grow(&plan->pool, list->items, (size_t)list->count, sizeof *items));
    items[list->count++] = item;
    list->items = items;
    return STATUS_OK;
}

static bool is_known(const PlanValue *value)
{
    return value->tensor.type != TYPE_UNDEFINED;
}

static Status take_initializer(Plan *plan, int index)
{
    const Value *source = &plan->graph->values[index];
    PlanValue *value = &plan->values[index];
    if (is_known(value) || source->producer != NO_NODE)
        return STATUS_OK;
    if (source->constant.type == TYPE_UNDEFINED)
        return fail(STATUS_BAD_INPUT, "no tensor was given for \"%s\"", source->name);
    value->tensor = tensor_share(&source->constant);
    if (!value->tensor.identity)
        value->tensor.identity = identity_of_bytes(&index, sizeof index);
    return STATUS_OK;
}

typedef struct {
    bool tensors, constant; /* of all the inputs */
    uint64_t identity;
    int waiting;
} Inputs;

static Status survey_inputs(Plan *plan, const Node *node, Tensor *tensors, Inputs *inputs)
{
    *inputs = (Inputs){true, true, identity_of_initializer(~node->ordinal), 0};
    for (int i = 0; i < node_reads(node); i++) {
        if (node->inputs[i] == NO_VALUE)
            continue;
        TRY(take_initializer(plan, node->inputs[i]));
        const Tensor *tensor = &plan->values[node->inputs[i]].tensor;
        tensors[i] = *tensor;
        if (!tensor_is_aligned(tensor))
            tensors[i].data = NULL;
        inputs->tensors &= type_in(tensor->type, TYPES_TENSOR);
        inputs->constant &= tensor->identity != 0;

        uint64_t identity = tensor->identity;
        if (!identity) /* then only its shape can go into a constant */
            identity =
                identity_of_bytes(tensor->shape.dims, (size_t)tensor->shape.rank * sizeof(int64_t));
        inputs->identity = identity_combine(inputs->identity, identity);
        if (tensor->identity && !tensor->data) {
            int producer = plan->graph->values[node->inputs[i]].producer;
            inputs->waiting = (int)max_int(inputs->waiting, plan->nodes[producer].waiting);
        }
    }
    return STATUS_OK;
}

/* If prepare asks for data, it gets that of every constant input and a second try. */
static Status prepare(Plan *plan, const Node *node, Tensor *tensors, Call *call)
{
    TRY(call_begin(call, plan->runtime, node, tensors));
    Status status = call_prepare(call);
    if (status != STATUS_NEEDS_DATA)
        return status;
    for (int i = 0; i < node->input_count; i++)
        if (plan_is_constant(plan, node->inputs[i])) {
            TRY(plan_pin_constant(plan, node->inputs[i]));
            tensors[i] = plan->values[node->inputs[i]].tensor;
        }
    call_release(call);
    TRY(call_begin(call, plan->runtime, node, tensors));
    return call_prepare(call);
}

static Status settle_outputs(Plan *plan, int index, const Inputs *inputs, bool constant)
{
    const Node *node = &plan->graph->nodes[index];
    PlanNode *planned = &plan->nodes[index];
    planned->state = constant ? NODE_FOLDED : NODE_PLANNED;
    planned->waiting = constant ? inputs->waiting + 1 : 0;

    bool fold_now = node->op->evaluate || (node->op->flags & OP_READS_SHAPE) ||
                    planned->waiting > LONGEST_LAZY_CHAIN;
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] == NO_VALUE || plan->values[node->outputs[i]].given != NOT_GIVEN)
            continue;
        Tensor *tensor = &plan->values[node->outputs[i]].tensor;
        if (!node->op->evaluate)
            *tensor =
                (Tensor){.type = planned->call.out[i].type, .shape = planned->call.out[i].shape};
        tensor->identity = constant ? identity_derive(inputs->identity, &i, sizeof i) : 0;
        fold_now |= tensor_count(tensor) <= SMALL_CONSTANT;
    }
    return constant && fold_now ? plan_fold(plan, index, false) : STATUS_OK;
}

Status plan_infer_node(Plan *plan, int index)
{
    const Node *node = &plan->graph->nodes[index];
    PlanNode *planned = &plan->nodes[index];
    if (!node->op)
        return node_error(plan->graph, node,
                          fail(STATUS_UNSUPPORTED, "the operator is not supported"));
    Tensor *tensors;
    Inputs inputs;
    TRY_ALLOCATE(tensors, plan_allocate_briefly(plan, (size_t)node_reads(node), sizeof *tensors));
    TRY(survey_inputs(plan, node, tensors, &inputs));

    planned->state = NODE_FRONTIER;
    bool constant = (inputs.constant || (node->op->flags & OP_READS_SHAPE)) &&
                    !(node->op->flags & OP_RANDOM) && !node_has_subgraph(node);
    if (node->op->evaluate ? !constant : !inputs.tensors)
        return STATUS_OK;
    if (!node->op->evaluate) {
        Status status = prepare(plan, node, tensors, &planned->call);
        if (status == STATUS_NEEDS_DATA)
            return STATUS_OK;
        TRY(node_error(plan->graph, node, status));
    }
    TRY(settle_outputs(plan, index, &inputs, constant));
    return constant ? STATUS_OK : plan_expand(plan, index);
}

/* Whether the node reads a value whose shape is not known yet. */
static bool must_wait(const Plan *plan, const Node *node)
{
    for (int i = 0; i < node_reads(node); i++) {
        int index = node->inputs[i];
        if (index != NO_VALUE && !(plan->reached[index] && is_known(&plan->values[index])) &&
            plan->source->values[index].producer != NO_NODE)
            return true;
    }
    return false;
}

static Status carry(Plan *plan, int index, bool for_frontier)
{
    /* A later plan can fold the model's own constants again, and may then never need their data. */
    PlanValue *value = &plan->values[index];
    bool refoldable = identity_lasts(value->tensor.identity) && !for_frontier && !plan->observed;
    if (!is_known(value) || value->returned || refoldable)
        return STATUS_OK;
    value->exposed = value->returned = true;
    return list_append(plan, &plan->carried, index);
}

static Status note_reader(Plan *plan, int index, int node)
{
    PlanValue *value = &plan->values[index];
    IndexList readers = {value->readers, value->reader_count};
    if (readers.count > 0 && readers.items[readers.count - 1] == node)
        return STATUS_OK;
    TRY(list_append(plan, &readers, node));
    value->readers = readers.items;
    value->reader_count = readers.count;
    return STATUS_OK;
}

static bool has_use(const Plan *plan, const Node *node)
{
    for (int i = 0; i < node->output_count; i++) {
        const PlanValue *value =
            node->outputs[i] == NO_VALUE ? NULL : &plan->values[node->outputs[i]];
        if (value && (value->exposed || value->reader_count > 0))
            return true;
    }
    return false;
}

/* Backwards, so that a node whose output is read for its shape alone drops out. */
static Status find_readers(Plan *plan)
{
    for (int d = 0; d < plan->deferred.count; d++) {
        const Node *node = &plan->source->nodes[plan->deferred.items[d]];
        for (int i = 0; i < node_reads(node); i++)
            if (node->inputs[i] != NO_VALUE && plan->reached[node->inputs[i]])
                TRY(carry(plan, node->inputs[i], false));
    }
    for (int n = plan->graph->node_count - 1; n >= 0; n--) {
        const Node *node = &plan->graph->nodes[n];
        NodeState *state = &plan->nodes[n].state;
        if (*state == NODE_PLANNED && !has_use(plan, node))
            *state = NODE_UNUSED;
        for (int i = 0; i < node_reads(node); i++) {
            if (node->inputs[i] != NO_VALUE && *state == NODE_PLANNED)
                TRY(note_reader(plan, node->inputs[i], n));
            if (node->inputs[i] != NO_VALUE && *state == NODE_FRONTIER)
                TRY(carry(plan, node->inputs[i], true));
        }
        for (int i = 0; i < node->output_count && *state == NODE_FRONTIER; i++)
            if (node->outputs[i] != NO_VALUE && !is_known(&plan->values[node->outputs[i]]))
                TRY(list_append(plan, &plan->frontier, node->outputs[i]));
    }
    return STATUS_OK;
}

static Status take_given(Plan *plan, const Binding *given, int count)
{
    TRY_ALLOCATE(plan->given, pool_copy(&plan->pool, given, (size_t)count, sizeof *given));
    plan->given_count = count;
    for (int i = 0; i < count; i++) {
        plan_reach_value(plan, given[i].value);
        Tensor *key = &plan->given[i].tensor;
        PlanValue *value = &plan->values[given[i].value];
        *key = (Tensor){.type = key->type, .shape = key->shape, .identity = key->identity};
        tensor_release(&value->tensor);
        value->given = i;
        value->tensor = *key;
        if (key->identity)
            TRY(tensor_keep(&given[i].tensor, &value->tensor));
    }
    return STATUS_OK;
}

static Status infer_graph(Plan *plan, const Binding *given, int given_count, const Binding *wanted,
                          int wanted_count)
{
    const Graph *graph = plan->source;
    size_t values = (size_t)graph->value_count, nodes = (size_t)graph->node_count;
    bool *is_given;
    TRY(plan_create_graph(plan));
    TRY_ALLOCATE(is_given, plan_allocate(plan, 2 * values + nodes, sizeof(bool)));
    bool *is_wanted = is_given + values, *needed = is_wanted + values;

    TRY(take_given(plan, given, given_count));
    for (int i = 0; i < given_count; i++)
        is_given[given[i].value] = true;
    for (int i = 0; i < wanted_count; i++) {
        is_wanted[wanted[i].value] = true;
        TRY(list_append(plan, &plan->wanted, wanted[i].value));
        plan_reach_value(plan, wanted[i].value);
        TRY(take_initializer(plan, wanted[i].value));
    }

    graph_mark_needed(graph, is_given, is_wanted, needed);
    for (int n = 0; n < graph->node_count; n++) {
        if (!needed[n])
            continue;
        if (must_wait(plan, &graph->nodes[n])) {
            TRY(list_append(plan, &plan->deferred, n));
            continue;
        }
        TRY(runtime_poll(plan->runtime));
        TRY(plan_infer_node(plan, plan_append_node(plan, &graph->nodes[n], n)));
        plan_release_transients(plan);
    }

    for (int i = 0; i < wanted_count; i++)
        plan->values[wanted[i].value].exposed = true;
    TRY(find_readers(plan));
    for (int i = 0; i < wanted_count; i++)
        plan->values[wanted[i].value].returned = is_known(&plan->values[wanted[i].value]);
    return STATUS_OK;
}

Status plan_infer(Runtime *runtime, const Graph *graph, const Binding *given, int given_count,
                  const Binding *wanted, int wanted_count, Plan **plan)
{
    TRY_ALLOCATE(*plan, memory_allocate(1, sizeof **plan));
    **plan = (Plan){.runtime = runtime,
                    .source = graph,
                    .isa = runtime->isa,
                    .threads = runtime->threads,
                    .observed = runtime->observer.value && runtime->depth == 0};
    return infer_graph(*plan, given, given_count, wanted, wanted_count);
}

void plan_free(Plan *plan)
{
    if (!plan)
        return;
    plan_free_graph(plan);
    for (int i = 0; i < plan->region_count; i++)
        buffer_release(plan->regions[i].result);
    for (int i = 0; i < plan->kept_count; i++)
        buffer_release(plan->kept[i]);
    buffer_release(plan->workspace);
    pool_free(&plan->brief_pool);
    pool_free(&plan->pool);
    memory_free(plan);
}

Status plan_count_multiply_adds(Runtime *runtime, const Graph *graph, const Binding *given,
                                int given_count, double *total)
{
    Binding *wanted;
    TRY_ALLOCATE(wanted, memory_allocate_zeroed((size_t)graph->output_count, sizeof *wanted));
    for (int i = 0; i < graph->output_count; i++)
        wanted[i].value = graph->outputs[i];
    Plan *plan;
    Status status =
        plan_infer(runtime, graph, given, given_count, wanted, graph->output_count, &plan);
    *total = 0;
    for (int n = 0; status == STATUS_OK && n < plan->graph->node_count; n++)
        if (plan->nodes[n].state == NODE_PLANNED)
            *total += plan->nodes[n].call.multiply_adds;
    plan_free(plan);
    memory_free(wanted);
    return status;
}
