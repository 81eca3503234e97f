/* Gather: picks parts of a tensor by index. With a matrix and axis 0,
 *
 *     Gather           y[i][j] = data[indices[i]][j]         whole rows
 *     GatherElements   y[i][j] = data[indices[i][j]][j]      one index for each element
 *     GatherND         y[i]    = data[indices[i][0]][indices[i][1]]
 *
 * A negative index counts from the end. One outside the axis is an error. */
#include "ops/shape/gather.h"

#include <inttypes.h>

typedef struct {
    int axis;
} Gather;

Status gather_shape(const Shape *data, const Tensor *indices, int axis, Shape *shape)
{
    TRY(expect_type(indices, TYPES_INDEX, "the indices"));
    *shape = *data;
    shape->rank = axis;
    TRY(shape_append_range(shape, &indices->shape, 0, indices->shape.rank));
    TRY(shape_append_range(shape, data, axis + 1, data->rank));
    return shape_check(shape);
}

static Status prepare_gather(Call *call)
{
    const Tensor *data = call->in[0], *indices = call->in[1];
    Gather *gather = call->state;
    Shape shape;
    TRY(resolve_axis(attribute_int(call, "axis", 0), data->shape.rank, &gather->axis));
    TRY(gather_shape(&data->shape, indices, gather->axis, &shape));

    set_output(call, 0, data->type, &shape);
    call->task_count = shape_product(&shape, 0, gather->axis + indices->shape.rank);
    call->task_cost = copy_cost(bytes_from_axis(data, gather->axis + 1));
    return STATUS_OK;
}

static Status check_gather(const Call *call)
{
    const Gather *gather = call->state;
    return check_indices(call->in[1], &call->in[0]->shape.dims[gather->axis], 1);
}

/* A task copies what one index picks, at one position of the axes before `axis`. */
static void gather(const Call *call, Tasks tasks)
{
    const Tensor *data = call->in[0], *indices = call->in[1];
    int axis = ((const Gather *)call->state)->axis;
    int64_t length = data->shape.dims[axis], count = tensor_count(indices);
    int64_t bytes = bytes_from_axis(data, axis + 1);

    int64_t outer = tasks.begin / count, i = tasks.begin % count;
    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        int64_t picked = outer * length + from_front(index_at(indices, i), length);
        copy_item(call->out[0].data, task, data->data, picked, bytes);
        if (++i == count) {
            i = 0;
            outer++;
        }
    }
}

Status element_indexing_prepare(Call *call, ElementIndexing *indexing)
{
    const Shape *data = &call->in[0]->shape, *indices = &call->in[1]->shape;
    int axis;
    TRY(expect_type(call->in[1], TYPES_INDEX, "the indices"));
    TRY(expect_rank(call->in[1], data->rank, data->rank, "the indices"));
    TRY(resolve_axis(attribute_int(call, "axis", 0), data->rank, &axis));
    for (int i = 0; i < data->rank; i++)
        REQUIRE(i == axis || indices->dims[i] <= data->dims[i],
                "the indices (%s) are longer than the data (%s) along axis %d",
                shape_text(indices).text, shape_text(data).text, i);

    *indexing = (ElementIndexing){
        .axis = axis,
        .outer = shape_product(indices, 0, axis),
        .length = indices->dims[axis],
        .inner = shape_product(indices, axis + 1, indices->rank),
        .axis_length = data->dims[axis],
        .axis_stride = shape_product(data, axis + 1, data->rank),
        .others = strides_dense(data),
    };
    indexing->others.step[axis] = 0;
    return STATUS_OK;
}

static Status prepare_elements(Call *call)
{
    const Shape *shape = &call->in[1]->shape;
    TRY(element_indexing_prepare(call, call->state));
    set_output(call, 0, call->in[0]->type, shape);
    call->task_count = shape_product(shape, 0, shape->rank - 1);
    call->task_cost = 4 * shape->dims[shape->rank - 1];
    return STATUS_OK;
}

static Status check_elements(const Call *call)
{
    return check_indices(call->in[1], &((const ElementIndexing *)call->state)->axis_length, 1);
}

/* A task is one row along the last axis. An element has `size` bytes. */
static inline void gather_rows(const Call *call, Tasks tasks, int64_t size, Type index_type)
{
    /* Copies, which the compiler knows that the stores do not change. */
    const ElementIndexing *indexing = call->state;
    const Tensor indices = {.type = index_type, .data = call->in[1]->data};
    const int64_t length = indexing->axis_length, stride = indexing->axis_stride;
    const void *data = call->in[0]->data;
    void *y = call->out[0].data;

    const Shape *shape = &call->in[1]->shape;
    int64_t width = shape->dims[shape->rank - 1], step = indexing->others.step[shape->rank - 1];
    for (int64_t row = tasks.begin; row < tasks.end; row++) {
        int64_t place = strided_offset(shape, &indexing->others, row * width);
        for (int64_t i = row * width; i < (row + 1) * width; i++, place += step)
            copy_item(y, i, data, place + from_front(index_at(&indices, i), length) * stride, size);
    }
}

/* The usual types get a loop of their own, with no test of either in it. */
static void gather_elements(const Call *call, Tasks tasks)
{
    int64_t size = (int64_t)type_size(call->in[0]->type);
    if (size == sizeof(float) && call->in[1]->type == TYPE_INT64)
        gather_rows(call, tasks, sizeof(float), TYPE_INT64);
    else
        gather_rows(call, tasks, size, call->in[1]->type);
}

Status tuple_indexing_prepare(Call *call, int64_t batch_axes, TupleIndexing *indexing)
{
    const Shape *data = &call->in[0]->shape, *indices = &call->in[1]->shape;
    TRY(expect_type(call->in[1], TYPES_INDEX, "the indices"));
    TRY(expect_rank(call->in[1], 1, MAX_RANK, "the indices"));
    int last = indices->rank - 1;
    REQUIRE(batch_axes >= 0 && batch_axes <= last, "batch_dims is %" PRId64 ", not 0 to %d",
            batch_axes, last);
    REQUIRE(batch_axes + indices->dims[last] <= data->rank,
            "indices of shape %s address more axes than the data (%s) has",
            shape_text(indices).text, shape_text(data).text);
    for (int i = 0; i < batch_axes; i++)
        REQUIRE(indices->dims[i] == data->dims[i],
                "the indices (%s) and the data (%s) differ in their batch axes",
                shape_text(indices).text, shape_text(data).text);

    *indexing = (TupleIndexing){
        .batch_axes = (int)batch_axes,
        .depth = (int)indices->dims[last],
        .tuple_count = shape_product(indices, 0, last),
        .tuples_per_batch = shape_product(indices, (int)batch_axes, last),
    };
    TRY(shape_append_range(&indexing->slices, indices, 0, last));
    TRY(shape_append_range(&indexing->slices, data, indexing->batch_axes + indexing->depth,
                           data->rank));
    return shape_check(&indexing->slices);
}

Status tuple_indexing_check(const Call *call, const TupleIndexing *indexing)
{
    return check_indices(call->in[1], call->in[0]->shape.dims + indexing->batch_axes,
                         indexing->depth);
}

static int64_t slice_bytes(const Call *call)
{
    const TupleIndexing *indexing = call->state;
    return bytes_from_axis(call->in[0], indexing->batch_axes + indexing->depth);
}

static Status prepare_tuples(Call *call)
{
    TupleIndexing *indexing = call->state;
    TRY(tuple_indexing_prepare(call, attribute_int(call, "batch_dims", 0), indexing));
    set_output(call, 0, call->in[0]->type, &indexing->slices);
    call->task_count = indexing->tuple_count;
    call->task_cost = 4 * (int64_t)indexing->depth + copy_cost(slice_bytes(call));
    return STATUS_OK;
}

static Status check_tuples(const Call *call)
{
    return tuple_indexing_check(call, call->state);
}

/* A task copies one slice. */
static void gather_tuples(const Call *call, Tasks tasks)
{
    const TupleIndexing *indexing = call->state;
    const Tensor data = *call->in[0], indices = *call->in[1], y = call->out[0];
    int64_t bytes = slice_bytes(call), length = data.shape.dims[0];
    bool picks_rows = indexing->depth == 1 && indexing->batch_axes == 0; /* as after NonZero */
    for (int64_t tuple = tasks.begin; tuple < tasks.end; tuple++)
        copy_item(y.data, tuple, data.data,
                  picks_rows ? from_front(index_at(&indices, tuple), length)
                             : tuple_slice(call, indexing, tuple),
                  bytes);
}

#define GATHER(op_name, first_opset, State, prepare_function, check, copy)                 \
    {                                                                                      \
        .name = (op_name), .since = (first_opset), .inputs = {2, 2}, .outputs = {1, 1},    \
        .types = TYPES_TENSOR, .state_size = sizeof(State), .prepare = (prepare_function), \
        .run = (check), .kernel = (copy)                                                   \
    }

static const Operator operators[] = {
    GATHER("Gather", 1, Gather, prepare_gather, check_gather, gather),
    GATHER("GatherElements", 11, ElementIndexing, prepare_elements, check_elements,
           gather_elements),
    GATHER("GatherND", 11, TupleIndexing, prepare_tuples, check_tuples, gather_tuples),
};
OPERATOR_FILE(gather, operators);
