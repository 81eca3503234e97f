#include "core/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

Status shape_check(const Shape *shape)
{
    if (shape->rank < 0 || shape->rank > MAX_RANK)
        return fail(STATUS_LIMIT, "a rank of %d is past the limit of %d", shape->rank, MAX_RANK);
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        REQUIRE(shape->dims[axis] >= 0, "the shape %s has a negative dimension",
                shape_text(shape).text);
        if (__builtin_mul_overflow(count, max_int(shape->dims[axis], 1), &count) ||
            count > MAX_ELEMENTS)
            return fail(STATUS_LIMIT, "the shape %s is past the limit of 2^%d elements",
                        shape_text(shape).text, MAX_ELEMENT_BITS);
    }
    return STATUS_OK;
}

Status shape_append(Shape *shape, int64_t dim)
{
    if (shape->rank >= MAX_RANK)
        return fail(STATUS_LIMIT, "a shape is past the limit of %d dimensions", MAX_RANK);
    shape->dims[shape->rank++] = dim;
    return STATUS_OK;
}

bool shape_equal(const Shape *a, const Shape *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

int64_t shape_product(const Shape *shape, int begin, int end)
{
    uint64_t product = 1; /* wraps harmlessly on a shape that shape_check is about to refuse */
    for (int axis = begin; axis < end; axis++)
        product *= (uint64_t)shape->dims[axis];
    return (int64_t)product;
}

int64_t shape_count(const Shape *shape)
{
    return shape_product(shape, 0, shape->rank);
}

ShapeText shape_text(const Shape *shape)
{
    ShapeText result = {"scalar"};
    size_t length = 0;
    for (int axis = 0; axis < shape->rank && length < sizeof result.text; axis++)
        length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%" PRId64,
                                   axis > 0 ? "x" : "", shape->dims[axis]);
    return result;
}

static Status create(Tensor *tensor, Type type, const Shape *shape, size_t element_size)
{
    TRY(shape_check(shape));
    Buffer *storage;
    TRY_ALLOCATE(storage, buffer_create((size_t)shape_count(shape) * element_size));
    *tensor = (Tensor){.type = type, .shape = *shape, .data = storage->data, .storage = storage};
    return STATUS_OK;
}

Status tensor_create(Tensor *tensor, Type type, const Shape *shape)
{
    return create(tensor, type, shape, type_size(type));
}

static void release_items(Buffer *storage)
{
    Tensor *items = storage->data;
    for (size_t i = 0; i < storage->bytes / sizeof *items; i++)
        tensor_release(&items[i]);
}

Status sequence_create(Tensor *sequence, int64_t length)
{
    TRY(create(sequence, TYPE_SEQUENCE, &(Shape){1, {length}}, sizeof(Tensor)));
    memset(sequence->data, 0, sequence->storage->bytes);
    sequence->storage->finalize = release_items;
    return STATUS_OK;
}

Tensor tensor_share(const Tensor *tensor)
{
    buffer_retain(tensor->storage);
    return *tensor;
}

Status tensor_keep(const Tensor *tensor, Tensor *kept)
{
    if (!type_in(tensor->type, TYPES_TENSOR) || (tensor->storage && tensor_is_aligned(tensor))) {
        *kept = tensor_share(tensor);
        return STATUS_OK;
    }
    uint64_t identity = tensor->identity;
    TRY(tensor_convert(tensor, tensor->type, kept));
    kept->identity = identity;
    return STATUS_OK;
}

Status tensor_convert(const Tensor *tensor, Type type, Tensor *converted)
{
    Tensor result;
    TRY(tensor_create(&result, type, &tensor->shape));
    convert_elements(type, result.data, tensor->type, tensor->data, tensor_count(tensor));
    *converted = result;
    return STATUS_OK;
}

void tensor_release(Tensor *tensor)
{
    buffer_release(tensor->storage);
    *tensor = (Tensor){0};
}

bool tensor_is_aligned(const Tensor *tensor)
{
    size_t size = type_size(tensor->type);
    return size == 0 || (uintptr_t)tensor->data % size == 0;
}

static void read_element(const Tensor *tensor, int64_t index, Type type, void *value)
{
    const char *element = (const char *)tensor->data + (size_t)index * type_size(tensor->type);
    convert_elements(type, value, tensor->type, element, 1);
}

double tensor_real(const Tensor *tensor, int64_t index)
{
    double value = 0;
    read_element(tensor, index, TYPE_FLOAT64, &value);
    return value;
}

int64_t tensor_integer(const Tensor *tensor, int64_t index)
{
    int64_t value = 0;
    read_element(tensor, index, TYPE_INT64, &value);
    return value;
}
