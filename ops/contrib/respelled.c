#include "ops/contrib/respelled.h"

#include "core/call.h"

static Status override(Call *call, Node *copy, Attribute attribute)
{
    Attribute *attributes;
    size_t count = (size_t)copy->attribute_count;
    TRY_ALLOCATE(attribute.ints, pool_copy(&call->pool, attribute.ints, (size_t)attribute.count,
                                           sizeof *attribute.ints));
    TRY_ALLOCATE(attributes, pool_allocate(&call->pool, count + 1, sizeof *attributes));
    attributes[0] = attribute; /* the first of a name is the one that is found */
    for (size_t i = 0; i < count; i++)
        attributes[i + 1] = copy->attributes[i];
    copy->attributes = attributes;
    copy->attribute_count++;
    return STATUS_OK;
}

Status override_ints(Call *call, Node *copy, const char *name, const int64_t *values, int64_t count)
{
    return override(call, copy, (Attribute){name, ATTRIBUTE_INTS, count, .ints = values});
}

Status override_int(Call *call, Node *copy, const char *name, int64_t value)
{
    return override(call, copy, (Attribute){name, ATTRIBUTE_INT, 1, .ints = &value});
}

int64_t reserve_scratch(Call *call, size_t bytes)
{
    int64_t offset = call->scratch_bytes;
    /* Capped, so that the sum cannot overflow. The core refuses much less than this. */
    call->scratch_bytes = min_int(offset + (int64_t)align_to_line(bytes), INT64_MAX / 4);
    return offset;
}

/* ---- Rearranging */

void channels_order(int rank, bool to_first, int64_t *order)
{
    order[0] = 0;
    for (int axis = 1; axis < rank; axis++)
        order[axis] = to_first ? (axis == 1 ? rank - 1 : axis - 1) : axis % (rank - 1) + 1;
}

/* A tensor's elements in another order: those of `shape`, read by `steps`. */
typedef struct {
    Shape shape;
    Strides steps;
} Reading;

static Reading moving_channels(const Shape *shape, bool to_first)
{
    int64_t order[MAX_RANK];
    channels_order(shape->rank, to_first, order);
    Strides dense = strides_dense(shape);
    Reading reading = {.shape.rank = shape->rank};
    for (int axis = 0; axis < shape->rank; axis++) {
        reading.shape.dims[axis] = shape->dims[order[axis]];
        reading.steps.step[axis] = dense.step[order[axis]];
    }
    return reading;
}

static Reading repeating_heads(const Shape *shape, const RespelledInput *input)
{
    int64_t size = shape->dims[shape->rank - 1] / input->heads;
    int64_t heads = shape_product(shape, 0, shape->rank - 1) * input->heads;
    return (Reading){{3, {heads, input->repeats, size}}, {{size, 0, 1}}};
}

static void rearrange(const Reading *reading, const Tensor *from, void *to)
{
    Strides dense = strides_dense(&reading->shape);
    if (tensor_count(from) > 0)
        strided_copy(&reading->shape, type_size(from->type), to, &dense, from->data,
                     &reading->steps);
}

static bool is_rearranged(const Respelled *r, int index)
{
    return r->inputs[index].repeats > 1 || (r->channels_last && index == 0);
}

/* ---- Prepare and run */

void respelled_begin(const Call *call, Respelled *r, const Operator *op, int opset)
{
    *r = (Respelled){.node = *call->node};
    r->node.op = op;
    r->node.op_type = op->name;
    r->node.domain = op->domain ? op->domain : "";
    r->node.opset = opset;
    r->node.input_count = (int)min_int(call->input_count, MOST_RESPELLED_INPUTS);
    r->node.capture_count = 0;
    for (int i = 0; i < MOST_RESPELLED_INPUTS; i++)
        r->inputs[i].source = i;
}

static Status describe_input(Call *call, Respelled *r, int index, Tensor *description)
{
    RespelledInput *input = &r->inputs[index];
    const Tensor *source = optional_input(call, input->source);
    if (source || input->fixed)
        *description = source ? *source : *input->fixed;
    if (!source || !is_rearranged(r, index))
        return STATUS_OK;

    TRY(expect_rank(source, 3, MAX_RANK, "the input"));
    *description = (Tensor){.type = source->type, .shape = source->shape};
    int64_t *last = &description->shape.dims[source->shape.rank - 1];
    if (input->repeats > 1)
        TRY(checked_multiply(*last, input->repeats, last));
    else
        description->shape = moving_channels(&source->shape, true).shape;
    TRY(shape_check(&description->shape));
    input->offset = reserve_scratch(call, tensor_bytes(description));
    return STATUS_OK;
}

Status respelled_prepare(Call *call, Respelled *r)
{
    Tensor *inputs;
    TRY_ALLOCATE(inputs, pool_allocate(&call->pool, MOST_RESPELLED_INPUTS, sizeof *inputs));
    for (int i = 0; i < r->node.input_count; i++)
        TRY(describe_input(call, r, i, &inputs[i]));

    Call *inner = &r->inner;
    TRY(call_prepare_inner(call, inner, &r->node, inputs, call->float_type));

    for (int i = 0; i < min_int(call_output_slots(inner), call_output_slots(call)); i++)
        call->out[i] = inner->out[i];
    if (r->channels_last) {
        call->out[0].shape = moving_channels(&inner->out[0].shape, false).shape;
        r->output_offset = reserve_scratch(call, tensor_bytes(&inner->out[0]));
    }
    r->workspace_offset = reserve_scratch(call, call_workspace_bytes(inner));
    call->multiply_adds = inner->multiply_adds;
    call->elements = ELEMENTS_RAW;
    call->kernel = NULL;
    return STATUS_OK;
}

Status respelled_execute(const Call *call, Respelled *r)
{
    Call *inner = &r->inner;
    char *scratch = call->scratch;
    for (int i = 0; i < r->node.input_count; i++) {
        const RespelledInput *input = &r->inputs[i];
        const Tensor *source = optional_input(call, input->source);
        if (!source)
            continue;
        call_input(inner, i)->data = is_rearranged(r, i) ? scratch + input->offset : source->data;
        if (!is_rearranged(r, i))
            continue;
        Reading reading = input->repeats > 1 ? repeating_heads(&source->shape, input)
                                             : moving_channels(&source->shape, true);
        rearrange(&reading, source, scratch + input->offset);
    }
    for (int i = 0; i < min_int(call_output_slots(inner), call_output_slots(call)); i++)
        inner->out[i].data = call->out[i].data;
    if (!r->channels_last)
        return call_execute(inner, scratch + r->workspace_offset);

    inner->out[0].data = scratch + r->output_offset;
    TRY(call_execute(inner, scratch + r->workspace_offset));
    Reading reading = moving_channels(&inner->out[0].shape, false);
    rearrange(&reading, &inner->out[0], call->out[0].data);
    return STATUS_OK;
}

Status respelled_run(const Call *call)
{
    return respelled_execute(call, call->state);
}
