#include "api/diff/layout.h"

#include "core/strided.h"

bool is_channels_last_of(const Shape *shape, const Shape *channels_first)
{
    int rank = shape->rank;
    if (rank < 3 || rank != channels_first->rank)
        return false;
    Shape moved = *channels_first;
    for (int axis = 1; axis < rank; axis++)
        moved.dims[axis] = channels_first->dims[axis + 1 < rank ? axis + 1 : 1];
    return shape_equal(shape, &moved);
}

Status move_channels(const Tensor *tensor, const Shape *shape, ChannelMove move, Tensor *moved)
{
    TRY(tensor_create(moved, tensor->type, shape));
    int64_t channels = shape->dims[1], pixels = shape_product(shape, 2, shape->rank);
    Shape images = {3, {shape->dims[0], channels, pixels}};
    Strides first = strides_dense(&images), last = {{channels * pixels, 1, channels}};
    bool to_front = move == CHANNELS_TO_FRONT;
    strided_copy(&images, type_size(tensor->type), moved->data, to_front ? &first : &last,
                 tensor->data, to_front ? &last : &first);
    return STATUS_OK;
}

Status reverse_axis(const Tensor *tensor, int axis, Tensor *reversed)
{
    TRY(tensor_create(reversed, tensor->type, &tensor->shape));
    if (tensor_count(tensor) == 0)
        return STATUS_OK;
    Strides forwards = strides_dense(&tensor->shape), backwards = forwards;
    backwards.step[axis] = -forwards.step[axis];
    size_t size = type_size(tensor->type);
    size_t last = (size_t)((tensor->shape.dims[axis] - 1) * forwards.step[axis]);
    strided_copy(&tensor->shape, size, reversed->data, &forwards,
                 (const char *)tensor->data + last * size, &backwards);
    return STATUS_OK;
}
