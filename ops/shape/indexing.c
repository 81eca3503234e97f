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

Status check_indices(const Tensor *indices, const int64_t *lengths, int64_t length_count)
{
    int64_t count = tensor_count(indices);
    for (int64_t first = 0; first < count; first += length_count)
        for (int64_t i = 0; i < length_count; i++) {
            int64_t index = index_at(indices, first + i);
            if (index < -lengths[i] || index >= lengths[i])
                return fail(STATUS_BAD_INPUT,
                            "index %" PRId64 " is out of range for an axis of length %" PRId64,
                            index, lengths[i]);
        }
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
