/* Constants in a plan: folding them, on demand, and keeping what is packed from them. */
#include <string.h>

#include "core/plan/internal.h"

void *plan_allocate(Plan *plan, size_t count, size_t size)
{
    return pool_allocate(&plan->pool, count, size);
}

void *plan_allocate_briefly(Plan *plan, size_t count, size_t size)
{
    return pool_allocate(&plan->brief_pool, count, size);
}

void *plan_allocate_draft(Plan *plan, size_t count, size_t size)
{
    return pool_allocate(&plan->draft, count, size);
}

void *plan_copy(Plan *plan, const void *source, size_t count, size_t size)
{
    return pool_copy(&plan->pool, source, count, size);
}

/* The inputs of a node that is to be folded, aligned. The caller releases them. */
static Status gather_inputs(Plan *plan, const Node *node, Tensor *inputs)
{
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i] == NO_VALUE)
            continue;
        const Tensor *tensor = plan_tensor(plan, node->inputs[i]);
        if (node->op->flags & OP_READS_SHAPE) {
            inputs[i] = (Tensor){.type = tensor->type, .shape = tensor->shape};
            continue;
        }
        TRY(plan_constant(plan, node->inputs[i], &tensor));
        TRY(tensor_keep(tensor, &inputs[i]));
        if (inputs[i].data != tensor->data) /* a copy, so the file's pages are not needed */
            buffer_drop_pages(tensor->storage, tensor->data, tensor_bytes(tensor));
    }
    return STATUS_OK;
}

/* The output, if it is the plan's to fill in and has no data yet; or NULL. */
static PlanValue *unfolded_output(const Plan *plan, const Node *node, int index)
{
    PlanValue *value = node->outputs[index] == NO_VALUE ? NULL : plan->values[node->outputs[index]];
    return value && value->given == NOT_GIVEN && !value->tensor.data ? value : NULL;
}

/* Takes over the reference of `tensor`, and makes it the value's for as long as the plan lasts. */
static Status keep_as(Plan *plan, uint64_t key, Tensor *tensor, PlanValue *value)
{
    const Tensor *kept;
    TRY(memo_add(plan, key, tensor, &kept));
    value->tensor = *kept;
    return STATUS_OK;
}

static Status take_output(Plan *plan, const Call *call, int index, bool transient)
{
    PlanValue *value = unfolded_output(plan, call->node, index);
    if (!value)
        return STATUS_OK;
    uint64_t identity = value->tensor.identity;
    Tensor result;
    if (transient)
        TRY(list_append(plan, &plan->transients, call->node->outputs[index]));
    TRY(tensor_keep(&call->out[index], &result));
    result.identity = is_named_by_contents(&result)
                          ? identity_of_contents(&result, identity_lasts(identity))
                          : identity;
    if (!transient)
        return keep_as(plan, identity, &result, value);
    value->tensor = result;
    value->transient = true;
    return STATUS_OK;
}

static Status compute_outputs(Plan *plan, const PlanNode *planned, bool transient)
{
    const Node *node = planned->node;
    Tensor *inputs;
    TRY_ALLOCATE(inputs, plan_allocate_briefly(plan, (size_t)node_reads(node), sizeof *inputs));
    Call call = {0};
    plan->read_weights = true;
    Status status = gather_inputs(plan, node, inputs);
    if (status == STATUS_OK) {
        status = call_begin(&call, plan->runtime, node, inputs);
        if (status == STATUS_OK)
            status = call_compute(&call, &plan->workspace);
        status = plan_node_error(plan, planned, status);
    }
    if (status == STATUS_OK)
        status = runtime_poll(plan->runtime);
    for (int i = 0; i < node->output_count && status == STATUS_OK; i++)
        status = take_output(plan, &call, i, transient);
    call_release(&call);
    for (int i = 0; i < node->input_count; i++)
        tensor_release(&inputs[i]);
    return status;
}

Status plan_fold(Plan *plan, PlanNode *planned, bool transient)
{
    bool complete = true;
    for (int i = 0; i < planned->node->output_count; i++) {
        PlanValue *value = unfolded_output(plan, planned->node, i);
        const Tensor *earlier = NULL;
        if (value)
            TRY(memo_find(plan, value->tensor.identity, &earlier));
        if (earlier)
            value->tensor = *earlier;
        complete &= !value || earlier;
    }
    return complete ? STATUS_OK : compute_outputs(plan, planned, transient);
}

static bool awaits_folding(const PlanValue *value)
{
    return !value->tensor.data && type_in(value->tensor.type, TYPES_TENSOR) && value->producer;
}

Status plan_constant(Plan *plan, int index, const Tensor **tensor)
{
    PlanValue *value = plan->values[index];
    *tensor = &value->tensor;
    if (awaits_folding(value))
        return plan_fold(plan, value->producer, true);
    if (value->tensor.storage && value->tensor.storage->mapped)
        return list_append(plan, &plan->transients, index); /* so that its pages are dropped */
    return STATUS_OK;
}

Status plan_constant_as(Plan *plan, int value, Type type, const void **data)
{
    const Tensor *tensor;
    TRY(plan_constant(plan, value, &tensor));
    *data = tensor->data;
    if (tensor->type == type)
        return STATUS_OK;
    void *converted;
    TRY_ALLOCATE(converted,
                 plan_allocate_briefly(plan, (size_t)tensor_count(tensor), type_size(type)));
    convert_elements(type, converted, tensor->type, tensor->data, tensor_count(tensor));
    *data = converted;
    return STATUS_OK;
}

bool plan_scalar(const Plan *plan, int value, double *scalar)
{
    if (!plan_is_constant(plan, value))
        return false;
    const Tensor *tensor = plan_tensor(plan, value);
    if (!tensor->data || !type_in(tensor->type, TYPES_TENSOR) || tensor_count(tensor) != 1)
        return false;
    *scalar = tensor_real(tensor, 0);
    return true;
}

Status plan_pin_constant(Plan *plan, int index, bool aligned)
{
    PlanValue *value = plan->values[index];
    if (awaits_folding(value))
        TRY(plan_fold(plan, value->producer, false));
    Tensor tensor = value->tensor;
    if (value->transient) {
        value->transient = false;
        return keep_as(plan, tensor.identity, &tensor, value);
    }
    if (!aligned || tensor_is_aligned(&tensor))
        return STATUS_OK;

    const Tensor *earlier;
    uint64_t key = identity_derive(tensor.identity, "aligned", strlen("aligned"));
    TRY(memo_find(plan, key, &earlier));
    if (earlier) {
        value->tensor = *earlier;
        return STATUS_OK;
    }
    TRY(tensor_keep(&value->tensor, &tensor));
    buffer_drop_pages(value->tensor.storage, value->tensor.data, tensor_bytes(&tensor));
    return keep_as(plan, key, &tensor, value);
}

void plan_release_transients(Plan *plan)
{
    for (int i = 0; i < plan->transients.count; i++) {
        PlanValue *value = plan->values[plan->transients.items[i]];
        Tensor *tensor = &value->tensor;
        if (plan->read_weights)
            buffer_drop_pages(tensor->storage, tensor->data, tensor_bytes(tensor));
        if (value->transient) {
            buffer_release(tensor->storage);
            tensor->data = tensor->storage = NULL;
            value->transient = false;
        }
    }
    plan->transients.count = 0;
    plan->read_weights = false;
    pool_clear(&plan->brief_pool);
}

static Status pack_anew(Plan *plan, size_t bytes, Packer *pack, const void *context, Tensor *packed)
{
    Buffer *buffer;
    TRY_ALLOCATE(buffer, buffer_create(bytes));
    *packed = (Tensor){.type = TYPE_UINT8,
                       .shape = {1, {(int64_t)bytes}},
                       .data = buffer->data,
                       .storage = buffer};
    plan->read_weights = true;
    Status status = pack(plan, context, buffer->data);
    if (status == STATUS_OK)
        status = runtime_poll(plan->runtime);
    if (status != STATUS_OK)
        tensor_release(packed);
    return status;
}

Status plan_packed(Plan *plan, uint64_t identity, size_t bytes, Packer *pack, const void *context,
                   const void **data)
{
    WeightCache *cache = identity_lasts(identity) ? plan->runtime->weights : NULL;
    *data = cache ? weight_cache_find(cache, identity, bytes) : NULL;
    if (*data)
        return STATUS_OK;

    const Tensor *kept;
    Tensor packed;
    uint64_t key = identity_derive(identity, &bytes, sizeof bytes);
    TRY(memo_find(plan, key, &kept));
    if (!kept)
        TRY(pack_anew(plan, bytes, pack, context, &packed));
    if (!kept && cache) {
        Status status =
            weight_cache_add(cache, &(PackedWeights){identity, packed.data, bytes, packed.storage});
        *data = weight_cache_find(cache, identity, bytes); /* another thread may have been first */
        if (status != STATUS_OK || *data) {
            tensor_release(&packed);
            return status;
        }
    }
    if (!kept)
        TRY(memo_add(plan, key, &packed, &kept));
    *data = kept->data;
    return STATUS_OK;
}

typedef struct {
    int value;
    Type type;
} Conversion;

static Status pack_converted(Plan *plan, const void *context, void *destination)
{
    const Conversion *conversion = context;
    const Tensor *tensor;
    TRY(plan_constant(plan, conversion->value, &tensor));
    convert_elements(conversion->type, destination, tensor->type, tensor->data,
                     tensor_count(tensor));
    return STATUS_OK;
}

Status plan_constant_view(Plan *plan, int index, Type type, View *view)
{
    const PlanValue *value = plan->values[index];
    const Tensor *tensor = &value->tensor;
    const void *data = tensor->data;
    if (!data || value->transient || tensor->type != type || !tensor_is_aligned(tensor))
        TRY(plan_packed(plan, identity_derive(tensor->identity, &type, sizeof type),
                        (size_t)tensor_count(tensor) * type_size(type), pack_converted,
                        &(Conversion){index, type}, &data));
    return plan_fixed_view(plan, type, &tensor->shape, data, view);
}
