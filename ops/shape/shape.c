/* Shape and Size: the dimensions of a tensor, and the number of its elements.
 *
 * From opset 15 Shape may give only the dimensions from `start` up to `end`. */
#include "ops/shape/indexing.h"

typedef struct {
    int64_t first_axis;
} Dimensions;

static int64_t clamp_axis(int64_t axis, int rank)
{
    return clamp_int(from_front(axis, rank), 0, rank);
}

static Status prepare_shape(Call *call)
{
    int rank = call->in[0]->shape.rank;
    int64_t start = clamp_axis(attribute_int(call, "start", 0), rank);
    int64_t end = clamp_axis(attribute_int(call, "end", rank), rank);
    ((Dimensions *)call->state)->first_axis = start;
    set_output(call, 0, TYPE_INT64, &(Shape){1, {max_int(end - start, 0)}});
    return STATUS_OK;
}

static Status run_shape(const Call *call)
{
    const Dimensions *dimensions = call->state;
    memcpy(call->out[0].data, call->in[0]->shape.dims + dimensions->first_axis,
           tensor_bytes(&call->out[0]));
    return STATUS_OK;
}

static Status prepare_size(Call *call)
{
    set_output(call, 0, TYPE_INT64, &(Shape){0});
    return STATUS_OK;
}

static Status run_size(const Call *call)
{
    *(int64_t *)call->out[0].data = tensor_count(call->in[0]);
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "Shape",
     .since = 1,
     .inputs = {1, 1},
     .outputs = {1, 1},
     .types = TYPES_TENSOR,
     .flags = OP_READS_SHAPE,
     .state_size = sizeof(Dimensions),
     .prepare = prepare_shape,
     .run = run_shape},
    {.name = "Size",
     .since = 1,
     .inputs = {1, 1},
     .outputs = {1, 1},
     .types = TYPES_TENSOR,
     .flags = OP_READS_SHAPE,
     .prepare = prepare_size,
     .run = run_size},
};
OPERATOR_FILE(shape, operators);
