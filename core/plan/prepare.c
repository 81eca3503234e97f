/* Preparing a plan's nodes. A network repeats its layers, so most nodes do what an earlier one did,
 * to tensors of the same shapes. Such nodes share one prepared call. */
#include "core/plan/internal.h"

enum { BUCKETS = 256 };

typedef struct Prepared {
    uint64_t key;
    const Call *call; /* NULL if prepare asked for more data */
    struct Prepared *next;
} Prepared;

/* What prepare is shown of the constants. The less it sees, the more nodes are alike. */
typedef enum { SHOW_SIZES, SHOW_ALL } Shown;

static bool shows_data(const PlanValue *value, Shown shown)
{
    const Tensor *tensor = &value->tensor;
    return tensor->data && !value->transient &&
           (shown == SHOW_ALL || is_named_by_contents(tensor)) && tensor_is_aligned(tensor);
}

/* The call and its tables last as long as the plan. */
static Status prepare_anew(Plan *plan, const Node *node, Shown shown, Call **made)
{
    Call *call;
    Tensor *inputs;
    TRY_ALLOCATE(call, *made = plan_allocate(plan, 1, sizeof *call));
    TRY_ALLOCATE(inputs, plan_allocate(plan, (size_t)node_reads(node), sizeof *inputs));
    for (int i = 0; i < node_reads(node); i++) {
        const PlanValue *value = node->inputs[i] == NO_VALUE ? NULL : plan->values[node->inputs[i]];
        if (value && shows_data(value, shown))
            inputs[i] = value->tensor;
        else if (value)
            inputs[i] = (Tensor){.type = value->tensor.type, .shape = value->tensor.shape};
    }
    Status status = call_begin_in(call, plan->runtime, node, inputs, plan->pool);
    if (status == STATUS_OK)
        status = call_prepare(call);
    plan->pool = call->pool;
    call->pool = (Pool){0};
    return status;
}

/* All that prepare can see. */
static uint64_t key_of(const Plan *plan, const PlanNode *planned, Shown shown)
{
    const Node *node = planned->node;
    uint64_t key = identity_combine(planned->function, (uintptr_t)node->op);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] == NO_VALUE)
            key = identity_combine(key, (uint64_t)i);
    for (int i = 0; i < node_reads(node); i++) {
        const PlanValue *value = node->inputs[i] == NO_VALUE ? NULL : plan->values[node->inputs[i]];
        key = identity_combine(key, !value                     ? 0
                                    : shows_data(value, shown) ? value->tensor.identity
                                                               : identity_of_form(&value->tensor));
    }
    return key;
}

static Status prepare_shared(Plan *plan, PlanNode *planned, Shown shown)
{
    if (!plan->prepared)
        TRY_ALLOCATE(plan->prepared, plan_allocate_draft(plan, BUCKETS, sizeof(Prepared *)));
    uint64_t key = key_of(plan, planned, shown);
    Prepared **link = &plan->prepared[(key >> 2) % BUCKETS];
    while (*link && (*link)->key != key)
        link = &(*link)->next;
    if (!*link) {
        Call *call;
        Status status = prepare_anew(plan, planned->node, shown, &call);
        if (status != STATUS_OK && status != STATUS_NEEDS_DATA)
            return status;
        TRY_ALLOCATE(*link, plan_allocate_draft(plan, 1, sizeof(Prepared)));
        **link = (Prepared){key, status == STATUS_OK ? call : NULL, NULL};
    }
    if (!(*link)->call)
        return STATUS_NEEDS_DATA;
    planned->call = *(*link)->call;
    planned->call.node = planned->node;
    return STATUS_OK;
}

Status plan_prepare(Plan *plan, PlanNode *planned)
{
    const Node *node = planned->node;
    Status status = prepare_shared(plan, planned, SHOW_SIZES);
    if (status != STATUS_NEEDS_DATA)
        return status;
    for (int i = 0; i < node->input_count; i++)
        if (plan_is_constant(plan, node->inputs[i]))
            TRY(plan_pin_constant(plan, node->inputs[i], true));
    return prepare_shared(plan, planned, SHOW_ALL);
}

Status plan_keep_call(Plan *plan, const Call *call, Call **kept)
{
    return prepare_anew(plan, call->node, SHOW_ALL, kept);
}
