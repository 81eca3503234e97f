#include "onnx/tensor.h"

#include <inttypes.h>
#include <string.h>

enum {
    LOCATION_EXTERNAL = 1,
    SMALL_TENSOR_BYTES = 16384 /* up to here a copy, which is aligned, beats touching the file */
};

static size_t bytes_in_file(const Tensor *tensor)
{
    return (size_t)divide_up(tensor_count(tensor) * type_bits(tensor->type), 8);
}

static Status read_shape(const int64_t *dims, size_t rank, Shape *shape)
{
    *shape = (Shape){0};
    for (size_t i = 0; i < rank; i++)
        TRY(shape_append(shape, dims[i]));
    return shape_check(shape);
}

/* Files pack small types from the low bits up, so that 6 bits may lie across two bytes. Memory
 * gives each element a byte. */
static void unpack_bits(const uint8_t *packed, Tensor *tensor)
{
    int bits = type_bits(tensor->type);
    int sign = type_in(tensor->type, TYPES_SIGNED) ? 1 << (bits - 1) : 0;
    uint8_t *elements = tensor->data;
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++) {
        int64_t byte = i * bits / 8, shift = i * bits % 8;
        int pair = packed[byte] | (shift + bits > 8 ? packed[byte + 1] << 8 : 0);
        int value = pair >> shift & ((1 << bits) - 1);
        elements[i] = (uint8_t)((value ^ sign) - sign);
    }
}

static void pack_bits(const Tensor *tensor, uint8_t *zeroed)
{
    int bits = type_bits(tensor->type);
    const uint8_t *elements = tensor->data;
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++) {
        int64_t byte = i * bits / 8, shift = i * bits % 8;
        int pair = (elements[i] & ((1 << bits) - 1)) << shift;
        zeroed[byte] |= (uint8_t)pair;
        if (shift + bits > 8)
            zeroed[byte + 1] |= (uint8_t)(pair >> 8);
    }
}

static Status expect_stored(const Tensor *layout, size_t stored, size_t needed, const char *unit)
{
    REQUIRE(stored == needed, "it holds %zu %s, and %s of shape %s needs %zu", stored, unit,
            type_name(layout->type), shape_text(&layout->shape).text, needed);
    return STATUS_OK;
}

/* In the functions below, `layout` has the type and the shape, and no data. */
static Status from_raw(const Tensor *layout, Stored raw, Tensor *tensor)
{
    Span bytes = raw.bytes;
    TRY(expect_stored(layout, bytes.size, bytes_in_file(layout), "bytes"));
    bool packed = type_bits(layout->type) < 8;
    if (raw.storage && bytes.size > SMALL_TENSOR_BYTES && !packed && layout->type != TYPE_BOOL) {
        *tensor = *layout;
        tensor->data = (void *)bytes.data;
        tensor->storage = buffer_retain(raw.storage);
        return STATUS_OK;
    }

    TRY(tensor_create(tensor, layout->type, &layout->shape));
    if (bytes.size == 0)
        return STATUS_OK;
    if (layout->type == TYPE_BOOL)
        convert_elements(TYPE_BOOL, tensor->data, TYPE_UINT8, bytes.data, tensor_count(tensor));
    else if (packed)
        unpack_bits(bytes.data, tensor);
    else
        memcpy(tensor->data, bytes.data, bytes.size);
    return STATUS_OK;
}

/* float_data and double_data: raw data too, though it may come in several runs. */
static Status from_runs(const Tensor *layout, const ProtobufCBinaryData *runs, size_t count,
                        Buffer *storage, Tensor *tensor)
{
    if (count == 1)
        return from_raw(layout, (Stored){wire_span(runs[0]), storage}, tensor);

    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += wire_span(runs[i]).size;
    TRY(expect_stored(layout, size, bytes_in_file(layout), "bytes"));
    TRY(tensor_create(tensor, layout->type, &layout->shape));
    uint8_t *next = tensor->data;
    for (size_t i = 0; i < count; i++) {
        Span run = wire_span(runs[i]);
        if (run.size)
            memcpy(next, run.data, run.size);
        next += run.size;
    }
    return STATUS_OK;
}

/* Integer lists: the low bytes of each entry are one element, or one byte of packed elements. That
 * holds for the bits of the 16-bit and 8-bit floats too. */
static Status from_entries(const Tensor *layout, const void *entries, size_t count,
                           size_t entry_size, Tensor *tensor)
{
    size_t width = type_size(layout->type);
    TRY(expect_stored(layout, count, bytes_in_file(layout) / width, "values"));
    Buffer *raw;
    TRY_ALLOCATE(raw, buffer_create(count * width));
    for (size_t i = 0; i < count; i++)
        memcpy((uint8_t *)raw->data + i * width, (const uint8_t *)entries + i * entry_size, width);
    Status status = from_raw(layout, (Stored){{raw->data, count * width}, raw}, tensor);
    buffer_release(raw);
    return status;
}

/* float6 does not fill a byte evenly, so each entry holds just one. */
static Status from_float6_entries(const Tensor *layout, const int32_t *entries, size_t count,
                                  Tensor *tensor)
{
    TRY(expect_stored(layout, count, (size_t)tensor_count(layout), "values"));
    TRY(tensor_create(tensor, layout->type, &layout->shape));
    for (size_t i = 0; i < count; i++)
        ((uint8_t *)tensor->data)[i] = entries[i] & ((1 << type_bits(layout->type)) - 1);
    return STATUS_OK;
}

Status onnx_read_tensor(const Onnx__Tensor *proto, TensorSource source, Tensor *tensor)
{
    *tensor = (Tensor){0};
    REQUIRE(proto->data_type > TYPE_UNDEFINED, "it has no element type");
    if (proto->data_type >= TYPE_COUNT)
        return fail(STATUS_UNSUPPORTED, "element type %d is newer than this release",
                    proto->data_type);
    Tensor layout = {.type = (Type)proto->data_type};
    if (!type_in(layout.type, TYPES_TENSOR))
        return fail(STATUS_UNSUPPORTED, "%s tensors are not supported", type_name(layout.type));
    if (proto->segment)
        return fail(STATUS_UNSUPPORTED, "tensors stored in segments are not supported");
    TRY(read_shape(proto->dims, proto->n_dims, &layout.shape));

    Stored raw = {wire_span(proto->raw_data), source.storage};
    if (proto->data_location == LOCATION_EXTERNAL && raw.bytes.size == 0) {
        REQUIRE(source.external, "its data is in another file, which only a model may refer to");
        TRY(external_read(source.external, proto, bytes_in_file(&layout), &raw));
    }
    if (raw.bytes.size > 0)
        return from_raw(&layout, raw, tensor);

    switch (layout.type) {
    case TYPE_FLOAT32:
        return from_runs(&layout, proto->float_data, proto->n_float_data, source.storage, tensor);
    case TYPE_FLOAT64:
        return from_runs(&layout, proto->double_data, proto->n_double_data, source.storage, tensor);
    case TYPE_INT64:
        return from_entries(&layout, proto->int64_data, proto->n_int64_data, 8, tensor);
    case TYPE_UINT32:
    case TYPE_UINT64:
        return from_entries(&layout, proto->uint64_data, proto->n_uint64_data, 8, tensor);
    case TYPE_FLOAT6E2M3:
    case TYPE_FLOAT6E3M2:
        return from_float6_entries(&layout, proto->int32_data, proto->n_int32_data, tensor);
    default:
        return from_entries(&layout, proto->int32_data, proto->n_int32_data, 4, tensor);
    }
}

/* The indices are one flat position for each value, or a row of coordinates. */
static Status sparse_position(const Tensor *indices, int64_t row, const Shape *shape,
                              int64_t *position)
{
    bool flat = indices->shape.rank == 1;
    int columns = flat ? 1 : shape->rank;
    *position = 0;
    for (int axis = 0; axis < columns; axis++) {
        int64_t size = flat ? shape_count(shape) : shape->dims[axis];
        int64_t index = tensor_integer(indices, row * columns + axis);
        REQUIRE(index >= 0 && index < size, "the sparse index %" PRId64 " is outside shape %s",
                index, shape_text(shape).text);
        *position = *position * size + index;
    }
    return STATUS_OK;
}

static Status scatter(const Tensor *values, const Tensor *indices, const Shape *shape,
                      Tensor *dense)
{
    int64_t count = tensor_count(values);
    Shape flat = {1, {count}}, rows = {2, {count, shape->rank}};
    REQUIRE(count == 0 ||
                (type_in(indices->type, TYPES_SIGNED) &&
                 (shape_equal(&indices->shape, &flat) || shape_equal(&indices->shape, &rows))),
            "the sparse indices must be integers of shape %s or %s", shape_text(&flat).text,
            shape_text(&rows).text);

    TRY(tensor_create(dense, values->type, shape));
    memset(dense->data, 0, tensor_bytes(dense));
    size_t width = type_size(values->type);
    for (int64_t i = 0; i < count; i++) {
        int64_t position;
        TRY(sparse_position(indices, i, shape, &position));
        memcpy((uint8_t *)dense->data + position * width, (uint8_t *)values->data + i * width,
               width);
    }
    return STATUS_OK;
}

Status onnx_read_sparse_tensor(const Onnx__SparseTensor *proto, TensorSource source, Tensor *dense)
{
    *dense = (Tensor){0};
    REQUIRE(proto->values, "a sparse tensor has no values");
    Shape shape;
    TRY(read_shape(proto->dims, proto->n_dims, &shape));

    Tensor values, indices = {0};
    TRY(onnx_read_tensor(proto->values, source, &values));
    Status status = proto->indices ? onnx_read_tensor(proto->indices, source, &indices) : STATUS_OK;
    if (status == STATUS_OK)
        status = scatter(&values, &indices, &shape, dense);
    if (status != STATUS_OK)
        tensor_release(dense);
    tensor_release(&values);
    tensor_release(&indices);
    return status;
}

Status onnx_write_tensor(const Tensor *tensor, const char *name, Pool *pool, Onnx__Tensor **proto)
{
    if (!type_in(tensor->type, TYPES_TENSOR))
        return fail(STATUS_BAD_INPUT, "a TensorProto cannot hold a %s", type_name(tensor->type));
    Onnx__Tensor message = ONNX__TENSOR__INIT;
    if (*name)
        message.name = (char *)name;
    message.n_dims = (size_t)tensor->shape.rank;
    TRY_ALLOCATE(message.dims,
                 pool_copy(pool, tensor->shape.dims, message.n_dims, sizeof *message.dims));
    message.has_data_type = message.has_raw_data = true;
    message.data_type = (int32_t)tensor->type;
    message.raw_data = (ProtobufCBinaryData){bytes_in_file(tensor), tensor->data};
    if (type_bits(tensor->type) < 8) {
        TRY_ALLOCATE(message.raw_data.data, pool_allocate(pool, message.raw_data.len, 1));
        pack_bits(tensor, message.raw_data.data);
    }
    TRY_ALLOCATE(*proto, pool_copy(pool, &message, 1, sizeof message));
    return STATUS_OK;
}
