/* The same elements in the same order, under another shape. Nothing is copied.
 *
 *     Reshape     any shape with as many elements. A 0 keeps the input's dimension (unless
 *                 `allowzero` is set), and one -1 stands for whatever is left
 *     Flatten     a matrix: the axes before `axis` become the rows, the others the columns
 *     Squeeze     drops axes of length 1: those listed, or else all of them
 *     Unsqueeze   inserts axes of length 1, at the listed positions of the output
 *     Identity    changes nothing; it also takes sequences and optionals */
#include <inttypes.h>

#include "ops/shape/indexing.h"

static Status prepare_reshape(Call *call)
{
    const Shape *from = &call->in[0]->shape;
    bool zero_keeps = !attribute_int(call, "allowzero", 0);
    IntList dims;
    TRY(ints_from_attribute_or_input(call, "shape", 5, 1, &dims));
    REQUIRE(dims.present, "the new shape is missing");

    Shape shape = {0};
    int open_axis = -1;
    for (int axis = 0; axis < dims.count; axis++) {
        int64_t dim = dims.values[axis];
        if (dim == 0 && zero_keeps) {
            REQUIRE(axis < from->rank, "a 0 asks for dimension %d of an input of shape %s", axis,
                    shape_text(from).text);
            dim = from->dims[axis];
        } else if (dim == -1) {
            REQUIRE(open_axis < 0, "the new shape has more than one -1");
            open_axis = axis;
            dim = 1;
        }
        TRY(shape_append(&shape, dim));
    }
    TRY(shape_check(&shape));

    int64_t count = shape_count(from), known = shape_count(&shape);
    if (open_axis >= 0) {
        bool divides = known > 0 && count % known == 0;
        shape.dims[open_axis] = divides ? count / known : -1;
        known = divides ? count : -1;
    }
    REQUIRE(known == count, "cannot reshape %s (%" PRId64 " elements) to %s", shape_text(from).text,
            count, shape_text(&shape).text);
    set_output(call, 0, call->in[0]->type, &shape);
    return STATUS_OK;
}

static Status prepare_flatten(Call *call)
{
    const Shape *from = &call->in[0]->shape;
    int64_t given = attribute_int(call, "axis", 1);
    int axis = from->rank; /* allowed here: it leaves one column */
    if (given != from->rank)
        TRY(resolve_axis(given, from->rank, &axis));

    Shape shape = {2, {shape_product(from, 0, axis), shape_product(from, axis, from->rank)}};
    set_output(call, 0, call->in[0]->type, &shape);
    return STATUS_OK;
}

static Status prepare_squeeze(Call *call)
{
    const Shape *from = &call->in[0]->shape;
    IntList list;
    Axes axes;
    TRY(ints_from_attribute_or_input(call, "axes", 13, 1, &list));
    TRY(resolve_axes(list, from->rank, &axes));

    Shape shape = {0};
    for (int axis = 0; axis < from->rank; axis++) {
        int64_t dim = from->dims[axis];
        bool dropped = list.count > 0 ? axes.listed[axis] : dim == 1;
        REQUIRE(!dropped || dim == 1, "cannot squeeze axis %d of %s: its length is not 1", axis,
                shape_text(from).text);
        if (!dropped)
            shape.dims[shape.rank++] = dim;
    }
    set_output(call, 0, call->in[0]->type, &shape);
    return STATUS_OK;
}

static Status prepare_unsqueeze(Call *call)
{
    const Shape *from = &call->in[0]->shape;
    IntList list;
    TRY(ints_from_attribute_or_input(call, "axes", 13, 1, &list));
    REQUIRE(list.present, "the axes are missing");

    Shape shape = *from;
    for (int64_t i = 0; i < list.count; i++)
        TRY(shape_append(&shape, 1));
    Axes axes;
    TRY(resolve_axes(list, shape.rank, &axes));
    for (int axis = 0, next = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axes.listed[axis] ? 1 : from->dims[next++];
    set_output(call, 0, call->in[0]->type, &shape);
    return STATUS_OK;
}

static Status prepare_identity(Call *call)
{
    set_output(call, 0, call->in[0]->type, &call->in[0]->shape);
    return STATUS_OK;
}

#define RESHAPE(op_name, most_inputs, input_types, prepare_function)                  \
    {                                                                                 \
        .name = (op_name), .since = 1, .inputs = {1, most_inputs}, .outputs = {1, 1}, \
        .types = (input_types), .flags = OP_RESHAPES, .prepare = (prepare_function)   \
    }

static const Operator operators[] = {
    RESHAPE("Reshape", 2, TYPES_TENSOR, prepare_reshape),
    RESHAPE("Flatten", 1, TYPES_TENSOR, prepare_flatten),
    RESHAPE("Squeeze", 2, TYPES_TENSOR, prepare_squeeze),
    RESHAPE("Unsqueeze", 2, TYPES_TENSOR, prepare_unsqueeze),
    RESHAPE("Identity", 1, TYPES_VALUE, prepare_identity),

    /* In a model that ONNX Runtime optimised for a GPU, and saved. */
    RESHAPE("MemcpyFromHost", 1, TYPES_VALUE, prepare_identity),
    RESHAPE("MemcpyToHost", 1, TYPES_VALUE, prepare_identity),
};
OPERATOR_FILE(reshape, operators);
