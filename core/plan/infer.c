/* The first half of planning: the shape of every value, and the fate of every node. Shapes come
 * from the real inputs through each operator's prepare, never from the file. */
#include "core/plan/internal.h"

enum { LONGEST_LAZY_CHAIN = 16 }; /* folding such a chain is a recursion */

/* NULL while not even its shape is known. */
static const Tensor *known_tensor(const Plan *plan, int index)
{
    const PlanValue *value = plan->values[index];
    if (!value)
        return plan->constants[index];
    return value->tensor.type == TYPE_UNDEFINED ? NULL : &value->tensor;
}

static Status expect_known(const Plan *plan, int index)
{
    if (known_tensor(plan, index) || plan->outline->producers[index] != NO_NODE)
        return STATUS_OK;
    return fail(STATUS_BAD_INPUT, "no tensor was given for \"%s\"",
                plan->source->values[index].name);
}

/* The identity of an operation's results, if its inputs make them constants; otherwise 0. Of an
 * input that is not itself a constant, only the type and the shape can go into one. */
static uint64_t folded_identity(const Plan *plan, uint64_t operation, const int *inputs, int count,
                                bool reads_shape)
{
    uint64_t identity = operation;
    for (int i = 0; i < count; i++) {
        const Tensor *input = inputs[i] == NO_VALUE ? NULL : known_tensor(plan, inputs[i]);
        uint64_t term = input ? input->identity : operation;
        if (!term && !reads_shape)
            return 0;
        if (input && !term)
            term = identity_of_form(input);
        identity = identity_combine(identity, term);
    }
    return identity;
}

static uint64_t output_identity(uint64_t identity, int output)
{
    return output == 0 ? identity : identity_derive(identity, &output, sizeof output);
}

/* ---- One node */

static int longest_lazy_chain(const Plan *plan, const Node *node)
{
    int longest = 0;
    for (int i = 0; i < node->input_count; i++) {
        const PlanValue *input = node->inputs[i] == NO_VALUE ? NULL : plan->values[node->inputs[i]];
        if (input && input->tensor.identity && !input->tensor.data && input->producer)
            longest = (int)max_int(longest, input->producer->waiting);
    }
    return longest;
}

/* `identity` is 0 unless the outputs are constants. */
static Status settle_outputs(Plan *plan, PlanNode *planned, uint64_t identity)
{
    const Node *node = planned->node;
    planned->state = identity ? NODE_FOLDED : NODE_PLANNED;
    planned->waiting = identity ? longest_lazy_chain(plan, node) + 1 : 0;
    bool fold_now = node->op->evaluate || (node->op->flags & OP_READS_SHAPE) ||
                    planned->waiting > LONGEST_LAZY_CHAIN;
    for (int i = 0; i < node->output_count; i++) {
        PlanValue *value = node->outputs[i] == NO_VALUE ? NULL : plan->values[node->outputs[i]];
        if (!value || value->given != NOT_GIVEN)
            continue;
        if (!node->op->evaluate) {
            value->tensor.type = planned->call.out[i].type;
            value->tensor.shape = planned->call.out[i].shape;
        }
        value->tensor.identity = identity ? output_identity(identity, i) : 0;
        fold_now |= identity && tensor_count(&value->tensor) <= SMALL_CONSTANT;
    }
    return identity && fold_now ? plan_fold(plan, planned, false) : STATUS_OK;
}

static bool reads_only_tensors(const Plan *plan, const Node *node)
{
    for (int i = 0; i < node_reads(node); i++)
        if (node->inputs[i] != NO_VALUE &&
            !type_in(plan->values[node->inputs[i]]->tensor.type, TYPES_TENSOR))
            return false;
    return true;
}

Status plan_infer_node(Plan *plan, PlanNode *planned)
{
    const Node *node = planned->node;
    if (!node->op)
        return plan_node_error(plan, planned,
                               fail(STATUS_UNSUPPORTED, "the operator is not supported"));
    uint64_t identity = folded_identity(plan, planned->operation, node->inputs, node_reads(node),
                                        node->op->flags & OP_READS_SHAPE);
    if (identity && (node->op->flags & OP_RANDOM || node_has_subgraph(node)))
        identity = 0;

    planned->state = NODE_FRONTIER;
    if (node->op->evaluate ? !identity : !reads_only_tensors(plan, node))
        return STATUS_OK;
    if (!node->op->evaluate) {
        Status status = plan_prepare(plan, planned);
        if (status == STATUS_NEEDS_DATA)
            return STATUS_OK;
        TRY(plan_node_error(plan, planned, status));
    }
    TRY(settle_outputs(plan, planned, identity));
    return identity ? STATUS_OK : plan_expand(plan, planned);
}

/* ---- The graph */

/* Arithmetic on shapes mostly gives what it gave in the last plan, or in the layer before. Such a
 * result needs no node: a backend looks behind a constant only to find how floats were made. */
static Status find_result(Plan *plan, const OutlineNode *node, bool *found)
{
    const Tensor *result = NULL;
    uint64_t identity =
        node->output == NO_VALUE || plan->values[node->output]
            ? 0
            : folded_identity(plan, node->operation, node->inputs, node->reads, node->reads_shape);
    if (identity)
        TRY(memo_find(plan, identity, &result));
    *found = result && is_named_by_contents(result);
    if (*found)
        plan->constants[node->output] = result;
    return STATUS_OK;
}

static Status take_node(Plan *plan, int place)
{
    const OutlineNode *node = &plan->outline->nodes[place];
    for (int i = 0; i < node->reads; i++)
        if (node->inputs[i] != NO_VALUE && !known_tensor(plan, node->inputs[i])) {
            TRY(expect_known(plan, node->inputs[i]));
            return list_append(plan, &plan->deferred, place);
        }
    bool found;
    TRY(find_result(plan, node, &found));
    if (found)
        return STATUS_OK;

    PlanNode *planned;
    TRY(runtime_poll(plan->runtime));
    TRY(plan_append_node(plan, &plan->source->nodes[node->index], node->index, node->operation,
                         &planned));
    TRY(plan_infer_node(plan, planned));
    plan_release_transients(plan);

    /* So that the plan is the same whether or not the memo had it. */
    PlanValue *result = node->output == NO_VALUE ? NULL : plan->values[node->output];
    if (result && result->tensor.identity && is_named_by_contents(&result->tensor))
        result->producer = NULL;
    return STATUS_OK;
}

static void mark_producer(const Plan *plan, int value, bool *needed)
{
    if (value != NO_VALUE && !plan->values[value] && plan->outline->producers[value] != NO_NODE)
        needed[plan->outline->producers[value]] = true;
}

/* Only the given values have been reached so far. */
static Status take_needed_nodes(Plan *plan)
{
    const Outline *outline = plan->outline;
    bool *needed;
    TRY_ALLOCATE(needed, plan_allocate_draft(plan, (size_t)outline->node_count, sizeof *needed));
    for (int i = 0; i < plan->wanted.count; i++) {
        TRY(expect_known(plan, plan->wanted.items[i]));
        mark_producer(plan, plan->wanted.items[i], needed);
    }
    for (int n = outline->node_count - 1; n >= 0; n--)
        for (int i = 0; needed[n] && i < outline->nodes[n].reads; i++)
            mark_producer(plan, outline->nodes[n].inputs[i], needed);
    for (int n = 0; n < outline->node_count; n++)
        if (needed[n])
            TRY(take_node(plan, n));
    return STATUS_OK;
}

static Status take_given(Plan *plan, Bindings given)
{
    TRY_ALLOCATE(plan->given, plan_allocate(plan, (size_t)given.count, sizeof(Binding)));
    for (int i = 0; i < given.count; i++) {
        const Binding *from = &given.items[i];
        Binding *kept = &plan->given[plan->given_count++];
        *kept = (Binding){from->value, {.type = from->tensor.type, .shape = from->tensor.shape}};
        if (from->tensor.identity && from->tensor.storage)
            kept->tensor = tensor_share(&from->tensor);
        else if (from->tensor.identity)
            TRY(tensor_keep(&from->tensor, &kept->tensor));
        TRY(plan_reach_value(plan, from->value));
        plan->values[from->value]->given = plan->given_count - 1;
        plan->values[from->value]->tensor = kept->tensor;
    }
    return STATUS_OK;
}

Status plan_infer(Runtime *runtime, const Graph *graph, Bindings given, Bindings wanted,
                  Plan **made)
{
    Plan *plan;
    TRY_ALLOCATE(plan, *made = memory_allocate(1, sizeof *plan));
    *plan = (Plan){.runtime = runtime,
                   .source = graph,
                   .isa = runtime->isa,
                   .threads = runtime->threads,
                   .observed = is_observed(runtime),
                   .serial = ++runtime->plans->serial,
                   .draft = runtime->plans->spare_draft};
    runtime->plans->spare_draft = (Pool){0};
    TRY(plan_create_graph(plan));
    TRY(take_given(plan, given));
    for (int i = 0; i < wanted.count; i++)
        TRY(list_append(plan, &plan->wanted, wanted.items[i].value));
    TRY(take_needed_nodes(plan));
    return plan_find_readers(plan);
}

/* ---- Questions that need no run */

/* `outputs` has room for all the graph's. Free the plan even after a failure. */
static Status infer_outputs(Runtime *runtime, const Graph *graph, Bindings given, Binding *outputs,
                            Plan **plan)
{
    *plan = NULL;
    for (int i = 0; i < graph->output_count; i++)
        outputs[i] = (Binding){.value = graph->outputs[i]};
    TRY(plan_cache_create(runtime));
    return plan_infer(runtime, graph, given, (Bindings){outputs, graph->output_count}, plan);
}

Status plan_output_shapes(Runtime *runtime, const Graph *graph, Bindings given, Binding *outputs)
{
    Plan *plan;
    Status status = infer_outputs(runtime, graph, given, outputs, &plan);
    for (int i = 0; status == STATUS_OK && i < graph->output_count; i++) {
        const PlanValue *value = plan->values[outputs[i].value];
        if (value && !(value->producer && value->producer->state == NODE_FRONTIER))
            outputs[i].tensor = (Tensor){.type = value->tensor.type, .shape = value->tensor.shape};
    }
    plan_free(plan);
    return status;
}

Status plan_count_multiply_adds(Runtime *runtime, const Graph *graph, const Binding *given,
                                int given_count, double *total)
{
    Binding *outputs;
    Plan *plan;
    TRY_ALLOCATE(outputs, memory_allocate((size_t)graph->output_count, sizeof *outputs));
    Status status =
        infer_outputs(runtime, graph, (Bindings){(Binding *)given, given_count}, outputs, &plan);
    *total = 0;
    for (int n = 0; status == STATUS_OK && n < plan->node_count; n++)
        if (plan->nodes[n]->state == NODE_PLANNED)
            *total += plan->nodes[n]->call.multiply_adds;
    plan_free(plan);
    memory_free(outputs);
    return status;
}
