#include "ops/shape/indexing.h"

#include <inttypes.h>

Status resolve_axes(IntList list, int rank, Axes *axes)
{
    *axes = (Axes){0};
    for (int64_t i = 0; i < (list.present ? list.count : rank); i++) {
        int axis;
        TRY(resolve_axis(list.present ? list.values[i] : i, rank, &axis));
        REQUIRE(!axes->listed[axis], "axis %d is listed twice", axis);
        axes->listed[axis] = true;
        axes->axis[axes->count++] = axis;
    }
    return STATUS_OK;
}

Status shape_from_list(IntList dims, Shape *shape)
{
    *shape = (Shape){0};
    for (int64_t i = 0; i < dims.count; i++)
        TRY(shape_append(shape, dims.values[i]));
    return shape_check(shape);
}

Status shape_append_range(Shape *shape, const Shape *from, int begin, int end)
{
    for (int axis = begin; axis < end; axis++)
        TRY(shape_append(shape, from->dims[axis]));
    return STATUS_OK;
}

Status shape_insert(Shape *shape, int axis, int64_t dim)
{
    TRY(shape_append(shape, dim));
    for (int i = shape->rank - 1; i > axis; i--)
        shape->dims[i] = shape->dims[i - 1];
    shape->dims[axis] = dim;
    return shape_check(shape);
}

void shape_remove(Shape *shape, int axis)
{
    shape->rank--;
    for (int i = axis; i < shape->rank; i++)
        shape->dims[i] = shape->dims[i + 1];
}

Status axis_or_flat(Call *call, Shape *shape, int *axis)
{
    const Tensor *x = call->in[0];
    *shape = has_attribute(call, "axis") ? x->shape : (Shape){1, {tensor_count(x)}};
    return resolve_axis(attribute_int(call, "axis", 0), shape->rank, axis);
}

Status expect_scalar(const Tensor *tensor, TypeSet types, const char *role)
{
    TRY(expect_type(tensor, types, role));
    return expect_count(tensor, 1, role);
}

Status check_range(const Tensor *tensor, int64_t least, int64_t most, const char *role)
{
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++) {
        int64_t value = index_at(tensor, i);
        if (value < least || value > most)
            return fail(STATUS_BAD_INPUT, "%s %" PRId64 " is not between %" PRId64 " and %" PRId64,
                        role, value, least, most);
    }
    return STATUS_OK;
}

Status check_indices(const Tensor *indices, const int64_t *lengths, int64_t length_count)
{
    const Tensor all = *indices; /* a copy, which the compiler knows will not change */
    int64_t count = tensor_count(indices);
    for (int64_t axis = 0; axis < length_count; axis++)
        for (int64_t i = axis, length = lengths[axis]; i < count; i += length_count)
            if (index_at(&all, i) < -length || index_at(&all, i) >= length)
                return fail(STATUS_BAD_INPUT,
                            "index %" PRId64 " is out of range for an axis of length %" PRId64,
                            index_at(&all, i), length);
    return STATUS_OK;
}

Status copy_part(const Tensor *whole, int axis, int64_t start, int64_t length, Tensor *part)
{
    Shape shape = whole->shape;
    shape.dims[axis] = length;
    TRY(tensor_create(part, whole->type, &shape));
    if (tensor_count(part) == 0)
        return STATUS_OK;

    Strides from = strides_dense(&whole->shape), to = strides_dense(&shape);
    const char *first = (const char *)whole->data + start * bytes_from_axis(whole, axis + 1);
    strided_copy(&shape, type_size(whole->type), part->data, &to, first, &from);
    return STATUS_OK;
}

void fill_items(void *destination, int64_t count, const void *item, int64_t bytes)
{
    if (count == 0)
        return;
    /* Each copy doubles what is there. */
    memcpy(destination, item, (size_t)bytes);
    for (int64_t done = 1; done < count; done *= 2)
        memcpy((char *)destination + done * bytes, destination,
               (size_t)(min_int(done, count - done) * bytes));
}
