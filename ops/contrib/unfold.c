/* UnfoldTensor (domain com.microsoft): PyTorch's Tensor.unfold. Windows of `size` elements start
 * `step` apart along the axis `dim`. That axis then counts the windows, and a new last one runs
 * through each. */
#include <inttypes.h>

#include "core/operator.h"

/* The state is the strides that read the input as the output. */
static Status run(const Call *call)
{
    const Tensor *y = &call->out[0];
    Strides dense = strides_dense(&y->shape);
    strided_copy(&y->shape, type_size(y->type), y->data, &dense, call->in[0]->data, call->state);
    return STATUS_OK;
}

static Status prepare(Call *call)
{
    Shape shape = call->in[0]->shape;
    int axis;
    TRY(resolve_axis(attribute_int(call, "dim", -1), shape.rank, &axis));
    int64_t length = shape.dims[axis];
    int64_t size = attribute_int(call, "size", 0), step = attribute_int(call, "step", 1);
    REQUIRE(size >= 1 && size <= length && step >= 1,
            "windows of %" PRId64 " that are %" PRId64 " apart do not suit an axis of %" PRId64,
            size, step, length);

    Strides *strides = call->state;
    *strides = strides_dense(&shape);
    shape.dims[axis] = (length - size) / step + 1;
    TRY(shape_append(&shape, size));
    strides->step[shape.rank - 1] = strides->step[axis];
    strides->step[axis] *= min_int(step, length); /* a longer step is never taken */
    set_output(call, 0, call->in[0]->type, &shape);
    return shape_check(&shape);
}

static const Operator operators[] = {
    {.name = "UnfoldTensor",
     .domain = "com.microsoft",
     .since = 1,
     .inputs = {1, 1},
     .outputs = {1, 1},
     .types = TYPES_TENSOR,
     .state_size = sizeof(Strides),
     .prepare = prepare,
     .run = run},
};
OPERATOR_FILE(unfold, operators);
