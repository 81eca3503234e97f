/* Slice and Split: parts of a tensor. A part starts at an offset and has strides of its own (see
 * core/strided.h).
 *
 *     Slice   x[start:end:step] along each listed axis. Negative bounds count from the end, and
 *             bounds outside the axis are clamped to it. DynamicSlice is its name in the
 *             experiment that made the bounds inputs, before opset 10
 *     Split   consecutive parts along one axis, of given lengths or else of equal ones */
#include <inttypes.h>

#include "ops/shape/indexing.h"

typedef struct {
    int64_t start[MAX_RANK], step[MAX_RANK];
} Slice;

/* Turns the bounds into the position of the first element, and returns the number of elements. */
static int64_t slice_axis(int64_t length, int64_t *start, int64_t end, int64_t step)
{
    *start = from_front(*start, length);
    end = from_front(end, length);

    /* Going backwards, the place past the last element is -1. */
    int64_t most = step > 0 ? length : length - 1;
    *start = clamp_int(*start, 0, most);
    end = clamp_int(end, step > 0 ? 0 : -1, most);
    return step > 0 ? divide_up(max_int(end - *start, 0), step)
                    : divide_up(max_int(*start - end, 0), -step);
}

static Status prepare_slice(Call *call)
{
    Shape shape = call->in[0]->shape;
    IntList starts, ends, listed_axes, steps;
    int inputs_since = node_is(call->node, "DynamicSlice") ? 1 : 10;
    TRY(ints_from_attribute_or_input(call, "starts", inputs_since, 1, &starts));
    TRY(ints_from_attribute_or_input(call, "ends", inputs_since, 2, &ends));
    TRY(ints_from_attribute_or_input(call, "axes", inputs_since, 3, &listed_axes));
    TRY(input_ints(call, 4, &steps));
    REQUIRE(starts.present && ends.present, "the starts or the ends are missing");
    REQUIRE(ends.count == starts.count && (!steps.present || steps.count == starts.count) &&
                (!listed_axes.present || listed_axes.count == starts.count),
            "the starts, ends, axes and steps differ in length");
    REQUIRE(starts.count <= shape.rank, "there are %" PRId64 " starts, and the input has %d axes",
            starts.count, shape.rank);
    Axes axes;
    TRY(resolve_axes(listed_axes, shape.rank, &axes));

    Slice *slice = call->state;
    for (int axis = 0; axis < shape.rank; axis++)
        slice->step[axis] = 1;
    for (int i = 0; i < starts.count; i++) {
        int axis = axes.axis[i];
        int64_t start = starts.values[i];
        int64_t step = steps.present ? clamp_int(steps.values[i], -MAX_ELEMENTS, MAX_ELEMENTS) : 1;
        REQUIRE(step != 0, "the step along axis %d is 0", axis);
        shape.dims[axis] = slice_axis(shape.dims[axis], &start, ends.values[i], step);

        /* A start or a step that is never used may lie far outside the tensor. */
        slice->start[axis] = shape.dims[axis] > 0 ? start : 0;
        slice->step[axis] = shape.dims[axis] > 1 ? step : 1;
    }
    set_output(call, 0, call->in[0]->type, &shape);
    return STATUS_OK;
}

static int64_t slice(const Call *call, int output, const Strides *from, Strides *to)
{
    const Slice *slice = call->state;
    int64_t offset = 0;
    for (int axis = 0; axis < call->out[output].shape.rank; axis++) {
        offset += slice->start[axis] * from->step[axis];
        to->step[axis] = slice->step[axis] * from->step[axis];
    }
    return offset;
}

typedef struct {
    int axis;
    int64_t *starts; /* of each part along the axis */
} Split;

static Status read_part_lengths(Call *call, IntList *lengths)
{
    /* Opset 1 took the lengths as an input too. */
    TRY(ints_from_attribute_or_input(call, "split", optional_input(call, 1) ? 1 : 13, 1, lengths));
    int64_t parts = lengths->count > 0 ? lengths->count
                                       : attribute_int(call, "num_outputs", call->output_count);
    REQUIRE(parts == call->output_count,
            "%" PRId64 " parts are asked for, and there are %d outputs", parts, call->output_count);
    return STATUS_OK;
}

static Status prepare_split(Call *call)
{
    Split *split = call->state;
    Shape shape = call->in[0]->shape;
    IntList lengths;
    TRY(resolve_axis(attribute_int(call, "axis", 0), shape.rank, &split->axis));
    TRY(read_part_lengths(call, &lengths));

    int parts = call->output_count;
    int64_t total = shape.dims[split->axis], start = 0;
    /* From opset 18 the last of the equal parts may be shorter. */
    REQUIRE(lengths.count > 0 || call->opset >= 18 || total % parts == 0,
            "an axis of length %" PRId64 " has no %d equal parts", total, parts);

    TRY_ALLOCATE(split->starts, pool_allocate(&call->pool, (size_t)parts, sizeof(int64_t)));
    for (int i = 0; i < parts; i++) {
        int64_t length =
            lengths.count > 0 ? lengths.values[i] : min_int(divide_up(total, parts), total - start);
        REQUIRE(length >= 0 && length <= total - start,
                "part %d, of length %" PRId64 ", does not fit in an axis of length %" PRId64, i,
                length, total);
        shape.dims[split->axis] = length;
        set_output(call, i, call->in[0]->type, &shape);
        split->starts[i] = length > 0 ? start : 0;
        start += length;
    }
    REQUIRE(start == total, "the parts add up to %" PRId64 ", and the axis has length %" PRId64,
            start, total);
    return STATUS_OK;
}

static int64_t split(const Call *call, int output, const Strides *from, Strides *to)
{
    const Split *split = call->state;
    *to = *from;
    return split->starts[output] * from->step[split->axis];
}

static const Operator operators[] = {
    {.name = "Slice",
     .since = 1,
     .inputs = {1, 5},
     .outputs = {1, 1},
     .types = TYPES_TENSOR,
     .state_size = sizeof(Slice),
     .prepare = prepare_slice,
     .restride = slice},
    {.name = "DynamicSlice",
     .since = 1,
     .inputs = {3, 4},
     .outputs = {1, 1},
     .types = TYPES_TENSOR,
     .state_size = sizeof(Slice),
     .prepare = prepare_slice,
     .restride = slice},
    {.name = "Split",
     .since = 1,
     .inputs = {1, 2},
     .outputs = {1, MANY},
     .types = TYPES_TENSOR,
     .state_size = sizeof(Split),
     .prepare = prepare_split,
     .restride = split},
};
OPERATOR_FILE(slice, operators);
