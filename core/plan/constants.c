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
    }
    return STATUS_OK;
}

static Status take_outputs(Plan *plan, const Call *call, bool transient)
{
    for (int i = 0; i < call->output_count; i++) {
        int index = call->node->outputs[i];
        PlanValue *value = index == NO_VALUE ? NULL : &plan->values[index];
        if (!value || value->given != NOT_GIVEN || value->tensor.data)
            continue;
        uint64_t identity = value->tensor.identity;
        TRY(tensor_keep(&call->out[i], &value->tensor));
        value->tensor.identity = identity;
        value->transient = transient;
        if (transient)
            TRY(list_append(plan, &plan->transients, index));
    }
    return STATUS_OK;
}

Status plan_fold(Plan *plan, int index, bool transient)
{
    const Node *node = &plan->graph->nodes[index];
    Tensor *inputs;
    TRY_ALLOCATE(inputs, plan_allocate_briefly(plan, (size_t)node_reads(node), sizeof *inputs));
    Call call = {0};
    Status status = gather_inputs(plan, node, inputs);
    if (status == STATUS_OK) {
        status = call_begin(&call, plan->runtime, node, inputs);
        if (status == STATUS_OK)
            status = call_compute(&call, &plan->workspace);
        status = node_error(plan->graph, node, status);
    }
    if (status == STATUS_OK)
        status = runtime_poll(plan->runtime);
    if (status == STATUS_OK)
        status = take_outputs(plan, &call, transient);
    call_release(&call);
    for (int i = 0; i < node->input_count; i++)
        tensor_release(&inputs[i]);
    return status;
}

Status plan_constant(Plan *plan, int index, const Tensor **tensor)
{
    *tensor = &plan->values[index].tensor;
    if (!(*tensor)->data && type_in((*tensor)->type, TYPES_TENSOR) &&
        plan->graph->values[index].producer != NO_NODE)
        return plan_fold(plan, plan->graph->values[index].producer, true);
    if ((*tensor)->storage && (*tensor)->storage->mapped)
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

Status plan_pin_constant(Plan *plan, int index)
{
    const Tensor *tensor;
    Tensor aligned;
    TRY(plan_constant(plan, index, &tensor));
    TRY(tensor_keep(tensor, &aligned));
    tensor_release(&plan->values[index].tensor);
    plan->values[index].tensor = aligned;
    plan->values[index].transient = false;
    return STATUS_OK;
}

void plan_release_transients(Plan *plan)
{
    for (int i = 0; i < plan->transients.count; i++) {
        PlanValue *value = &plan->values[plan->transients.items[i]];
        Tensor *tensor = &value->tensor;
        buffer_drop_pages(tensor->storage, tensor->data, tensor_bytes(tensor));
        if (value->transient) {
            buffer_release(tensor->storage);
            tensor->data = tensor->storage = NULL;
            value->transient = false;
        }
    }
    plan->transients = (IndexList){0};
    pool_free(&plan->brief_pool);
}

static Status keep(Plan *plan, Buffer *buffer)
{
    Buffer **kept;
    TRY_ALLOCATE(kept,
                 pool_grow(&plan->pool, plan->kept, (size_t)plan->kept_count, sizeof(Buffer *)));
    kept[plan->kept_count++] = buffer_retain(buffer);
    plan->kept = kept;
    return STATUS_OK;
}

Status plan_packed(Plan *plan, uint64_t identity, size_t bytes, Packer *pack, const void *context,
                   const void **data)
{
    WeightCache *cache = identity_lasts(identity) ? plan->runtime->weights : NULL;
    *data = cache ? weight_cache_find(cache, identity, bytes) : NULL;
    if (*data)
        return STATUS_OK;

    Buffer *buffer;
    TRY_ALLOCATE(buffer, buffer_create(bytes));
    Status status = pack(plan, context, buffer->data);
    if (status == STATUS_OK)
        status = runtime_poll(plan->runtime);
    if (status == STATUS_OK && cache) {
        status = weight_cache_add(cache, &(PackedWeights){identity, buffer->data, bytes, buffer});
        *data = weight_cache_find(cache, identity, bytes); /* another thread may have been first */
    }
    if (status == STATUS_OK && !*data) {
        status = keep(plan, buffer);
        *data = buffer->data;
    }
    buffer_release(buffer);
    return status;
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
    const PlanValue *value = &plan->values[index];
    const Tensor *tensor = &value->tensor;
    const void *data = tensor->data;
    if (!data || value->transient || tensor->type != type || !tensor_is_aligned(tensor))
        TRY(plan_packed(plan, identity_derive(tensor->identity, &type, sizeof type),
                        (size_t)tensor_count(tensor) * type_size(type), pack_converted,
                        &(Conversion){index, type}, &data));
    return plan_fixed_view(plan, type, &tensor->shape, data, view);
}
