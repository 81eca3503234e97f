#include "core/precision.h"

#include <math.h>
#include <string.h>

#include "core/identity.h"

static Type held_type(Precision precision)
{
    switch (precision) {
    case PRECISION_F64:
        return TYPE_FLOAT64;
    case PRECISION_F16:
        return TYPE_FLOAT16;
    case PRECISION_BF16:
        return TYPE_BFLOAT16;
    case PRECISION_F32:
    case PRECISION_TF32:
        return TYPE_FLOAT32;
    default:
        return TYPE_UNDEFINED;
    }
}

/* As tensor_keep, with any floats in `type` unless that is TYPE_UNDEFINED. Types of 8 bits and
 * fewer are a model's way of quantising, and stay. */
static Status with_floats_as(Type type, const Tensor *value, Tensor *result)
{
    if (type && type_in(value->type, TYPES_FLOAT) && value->type != type)
        return tensor_convert(value, type, result);
    if (!type || value->type != TYPE_SEQUENCE)
        return tensor_keep(value, result);

    TRY(sequence_create(result, tensor_count(value)));
    Status status = STATUS_OK;
    for (int64_t i = 0; i < tensor_count(value) && status == STATUS_OK; i++)
        status = with_floats_as(type, &sequence_items(value)[i], &sequence_items(result)[i]);
    if (status != STATUS_OK)
        tensor_release(result);
    return status;
}

Status precision_export(Precision precision, const Tensor *value, Tensor *exported)
{
    if (precision == PRECISION_MODEL)
        return tensor_keep(value, exported);
    TRY(with_floats_as(precision == PRECISION_F64 ? TYPE_FLOAT64 : TYPE_FLOAT32, value, exported));
    exported->identity = 0;
    return STATUS_OK;
}

/* tf32 is float32 with 10 bits of fraction, here rounded to nearest even. */
static Status round_to_tf32(const Tensor *tensor, Tensor *rounded)
{
    enum { DROPPED_BITS = 13 };
    const uint32_t dropped = (1U << DROPPED_BITS) - 1;
    TRY(tensor_convert(tensor, TYPE_FLOAT32, rounded));
    float *x = rounded->data;
    for (int64_t i = 0, count = tensor_count(rounded); i < count; i++) {
        if (isnan(x[i]))
            continue;
        uint32_t bits;
        memcpy(&bits, &x[i], sizeof bits);
        bits = (bits + dropped / 2 + (bits >> DROPPED_BITS & 1)) & ~dropped;
        memcpy(&x[i], &bits, sizeof bits);
    }
    return STATUS_OK;
}

/* Whether any input of one of these types is not a constant. */
static bool any_varies(const Node *node, const Tensor *inputs, TypeSet types)
{
    for (int i = 0; i < node_reads(node); i++)
        if (type_in(inputs[i].type, types) && !inputs[i].identity)
            return true;
    return false;
}

/* One attempt at a node. */
typedef struct {
    Runtime *runtime;
    const Node *node;
    const Tensor *inputs;
    Precision precision;
    Type input_type; /* of the floats that the operator sees */
    Buffer **workspace;
} Attempt;

static Status adapt_inputs(const Attempt *attempt, Tensor *adapted)
{
    const Node *node = attempt->node;
    unsigned flags = node->op->flags;

    /* Constants that meet no varying float, such as the scale of DequantizeLinear, have nothing to
     * agree with. What a subgraph captures is adapted by the nodes that read it. */
    bool meet = node->op->evaluate || any_varies(node, attempt->inputs, TYPES_FLOAT);
    int adapted_count = !meet ? 0 : flags & OP_SETTINGS ? 1 : node->input_count;

    for (int i = 0; i < node_reads(node); i++) {
        const Tensor *input = &attempt->inputs[i];
        if (attempt->precision == PRECISION_TF32 && flags & OP_PRODUCT && i < 2 &&
            type_in(input->type, TYPES_FLOAT))
            TRY(round_to_tf32(input, &adapted[i]));
        else if (attempt->input_type && i < adapted_count && input->type != attempt->input_type)
            TRY(with_floats_as(attempt->input_type, input, &adapted[i]));
        else if (tensor_is_aligned(input) ||
                 i >= attempt->node->input_count) /* a subgraph sees to its own */
            adapted[i] = tensor_share(input);
        else
            TRY(tensor_keep(input, &adapted[i]));
    }
    return STATUS_OK;
}

static Status compute(Call *call, const Attempt *attempt)
{
    const Node *node = attempt->node;
    Tensor *adapted;
    TRY_ALLOCATE(adapted, memory_allocate_zeroed((size_t)node_reads(node), sizeof *adapted));
    Status status = adapt_inputs(attempt, adapted);
    if (status == STATUS_OK)
        status = call_begin(call, attempt->runtime, node, adapted);
    if (status == STATUS_OK) {
        call->float_type = held_type(attempt->precision);
        status = call_compute(call, attempt->workspace);
    }
    for (int i = 0; i < node_reads(node); i++)
        tensor_release(&adapted[i]);
    memory_free(adapted);
    return status;
}

/* An operator that only moves data may have passed on floats of another type. */
static Status adapt_outputs(Call *call, Type type)
{
    for (int i = 0; i < call->output_count; i++) {
        Tensor *output = &call->out[i];
        if (type_in(output->type, TYPES_FLOAT) && output->type != type) {
            Tensor converted;
            TRY(tensor_convert(output, type, &converted));
            tensor_release(output);
            *output = converted;
        }
    }
    return STATUS_OK;
}

Status call_at_precision(Call *call, Runtime *runtime, const Node *node, const Tensor *inputs,
                         Precision precision, Buffer **workspace)
{
    *call = (Call){0};
    if (!node->op)
        return call_begin(call, runtime, node, inputs); /* which says so */

    unsigned flags = node->op->flags;
    bool constant = precision != PRECISION_MODEL && !(flags & OP_RANDOM) &&
                    (flags & OP_READS_SHAPE || !any_varies(node, inputs, TYPES_VALUE));
    if (constant)
        precision = PRECISION_MODEL;
    Type type = held_type(precision);

    Attempt attempt = {runtime, node, inputs, precision, type, workspace};
    Status status = compute(call, &attempt);
    if (status == STATUS_INVALID && type && type != TYPE_FLOAT32 && !node->op->evaluate) {
        /* A few operators are defined for float32 alone. */
        call_release(call);
        attempt.input_type = TYPE_FLOAT32;
        status = compute(call, &attempt);
    }
    TRY(status);

    for (int i = 0; i < call->output_count; i++)
        call->out[i].identity =
            constant ? identity_of_bytes(&node->ordinal, sizeof node->ordinal) : 0;
    return type ? adapt_outputs(call, type) : STATUS_OK;
}
