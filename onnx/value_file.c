#include "onnx/value_file.h"

static const TensorSource copy_all = {0};

static Status expect_only_tensors(const Onnx__Container *proto, size_t allowed_sequences)
{
    if (proto->n_sparse_tensors || proto->n_maps || proto->n_optionals ||
        proto->n_sequences > allowed_sequences)
        return fail(STATUS_UNSUPPORTED, "it holds something other than dense tensors");
    return STATUS_OK;
}

static Status read_sequence(const Onnx__Container *proto, Tensor *sequence)
{
    TRY(expect_only_tensors(proto, 0));
    TRY(sequence_create(sequence, (int64_t)proto->n_tensors));
    Status status = STATUS_OK;
    for (size_t i = 0; i < proto->n_tensors && status == STATUS_OK; i++)
        status = onnx_read_tensor(proto->tensors[i], copy_all, &sequence_items(sequence)[i]);
    if (status != STATUS_OK)
        tensor_release(sequence);
    return status;
}

static Status read_optional(const Onnx__Container *proto, Tensor *value)
{
    TRY(expect_only_tensors(proto, 1));
    REQUIRE(proto->n_tensors + proto->n_sequences <= 1, "an optional holds several values");
    if (proto->n_tensors)
        return onnx_read_tensor(proto->tensors[0], copy_all, value);
    if (proto->n_sequences)
        return read_sequence(proto->sequences[0], value);
    value->type = TYPE_NONE;
    return STATUS_OK;
}

Status value_file_decode(Span bytes, ValueFile kind, Pool *scratch, Tensor *value,
                         const char **name)
{
    *value = (Tensor){0};
    ProtobufCMessage *message;
    if (kind == VALUE_FILE_TENSOR) {
        TRY(wire_decode(&onnx__tensor__descriptor, bytes, scratch, &message));
        const Onnx__Tensor *proto = (Onnx__Tensor *)message;
        *name = proto->name;
        return onnx_read_tensor(proto, copy_all, value);
    }
    TRY(wire_decode(&onnx__container__descriptor, bytes, scratch, &message));
    const Onnx__Container *proto = (Onnx__Container *)message;
    *name = proto->name;
    return kind == VALUE_FILE_SEQUENCE ? read_sequence(proto, value) : read_optional(proto, value);
}

static Status write_tensors(const Tensor *tensors, int64_t count, Pool *pool,
                            Onnx__Container *proto)
{
    proto->has_elem_type = true;
    proto->elem_type = ONNX__CONTAINER__KIND__TENSOR;
    proto->n_tensors = (size_t)count;
    TRY_ALLOCATE(proto->tensors, pool_allocate(pool, proto->n_tensors, sizeof(Onnx__Tensor *)));
    for (int64_t i = 0; i < count; i++)
        TRY(onnx_write_tensor(&tensors[i], "", pool, &proto->tensors[i]));
    return STATUS_OK;
}

Status value_file_encode(const Tensor *value, const char *name, ValueFile kind, Pool *scratch,
                         void **bytes, size_t *size)
{
    if (kind == VALUE_FILE_TENSOR) {
        Onnx__Tensor *proto;
        TRY(onnx_write_tensor(value, name, scratch, &proto));
        return wire_encode(&proto->base, bytes, size);
    }

    Onnx__Container outer = ONNX__CONTAINER__INIT, inner = ONNX__CONTAINER__INIT;
    Onnx__Container *sequence = &outer;
    outer.name = (char *)name;
    if (kind == VALUE_FILE_OPTIONAL && value->type == TYPE_SEQUENCE) {
        sequence = &inner;
        outer.has_elem_type = true;
        outer.elem_type = ONNX__CONTAINER__KIND__SEQUENCE;
        outer.n_sequences = 1;
        outer.sequences = &sequence;
    }
    if (value->type == TYPE_SEQUENCE)
        TRY(write_tensors(sequence_items(value), value->shape.dims[0], scratch, sequence));
    else if (value->type != TYPE_NONE)
        TRY(write_tensors(value, 1, scratch, &outer));
    return wire_encode(&outer.base, bytes, size);
}
