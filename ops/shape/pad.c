/* Pad: adds elements at both ends of each axis. A negative amount removes some, before any are
 * added. With two added on each side, the row 1 2 3 becomes
 *
 *     constant   0 0 | 1 2 3 | 0 0        edge   1 1 | 1 2 3 | 3 3
 *     reflect    3 2 | 1 2 3 | 2 1        wrap   2 3 | 1 2 3 | 1 2
 *
 * Two other operators are special cases:
 *
 *     Tile            repeats the tensor along each axis, which is to pad the end with `wrap`
 *     CenterCropPad   reaches a given size by cropping, or adding zeros, evenly on both sides */
#include "ops/shape/pad.h"

#include <inttypes.h>

#include "ops/nn/cost.h"
#include "ops/shape/indexing.h"

/* What is left of an axis of the input after cropping, and where it lies in the output. */
typedef struct {
    int64_t in_start, out_start, length;
} Kept;

static Kept kept_part(const Call *call, int axis)
{
    const Pad *pad = call->state;
    int64_t in_start = max_int(-pad->before[axis], 0);
    int64_t length = call->in[0]->shape.dims[axis] - in_start - max_int(-pad->after[axis], 0);
    if (length <= 0)
        return (Kept){0};
    return (Kept){in_start, max_int(pad->before[axis], 0), length};
}

enum { OUTSIDE = -1 };

/* The position in the input that `position` of the output shows, or OUTSIDE for the constant. */
static int64_t source_position(PadMode mode, Kept kept, int64_t position)
{
    int64_t i = position - kept.out_start, last = kept.length - 1;
    if (i >= 0 && i <= last)
        return kept.in_start + i;
    if (mode == PAD_CONSTANT)
        return OUTSIDE;
    if (mode == PAD_EDGE || last == 0)
        return kept.in_start + (i < 0 ? 0 : last);
    if (mode == PAD_WRAP)
        return kept.in_start + modulo(i, kept.length);
    i = modulo(i, 2 * last);
    return kept.in_start + (i <= last ? i : 2 * last - i);
}

/* A row runs along the last axis that changes. Returns the input's row for one of the output. */
static int64_t source_row(const Call *call, int64_t row)
{
    const Pad *pad = call->state;
    int64_t source = 0, stride = 1;
    for (int axis = pad->last_axis - 1; axis >= 0; axis--) {
        int64_t length = call->out[0].shape.dims[axis];
        int64_t position = source_position(pad->mode, kept_part(call, axis), row % length);
        if (position == OUTSIDE)
            return OUTSIDE;
        source += position * stride;
        stride *= call->in[0]->shape.dims[axis];
        row /= length;
    }
    return source;
}

/* A task is one row. Its items are `item` bytes long: all the axes after it, which do not change.
 */
static void kernel(const Call *call, Tasks tasks)
{
    const Pad *pad = call->state;
    const Tensor *x = call->in[0], *y = &call->out[0], *value = optional_input(call, 2);
    if (x->shape.rank == 0) {
        memcpy(y->data, x->data, tensor_bytes(x));
        return;
    }
    int64_t size = (int64_t)type_size(x->type), item = bytes_from_axis(x, pad->last_axis + 1);
    int64_t in_length = x->shape.dims[pad->last_axis], out_length = y->shape.dims[pad->last_axis];
    Kept kept = kept_part(call, pad->last_axis);

    char constant[sizeof(double)];
    if (value && tensor_count(value) > 0)
        memcpy(constant, value->data, (size_t)size);
    else
        round_elements(x->type, constant, &pad->value, 1);

    for (int64_t row = tasks.begin; row < tasks.end; row++) {
        char *out = (char *)y->data + row * out_length * item;
        int64_t source = source_row(call, row);
        for (int64_t i = 0, run; i < out_length; i += run) {
            int64_t from = source == OUTSIDE ? OUTSIDE : source_position(pad->mode, kept, i);
            if (from == OUTSIDE) {
                run = (source != OUTSIDE && i < kept.out_start ? kept.out_start : out_length) - i;
                fill_items(out + i * item, run * item / size, constant, size);
                continue;
            }
            bool ascends = i == kept.out_start || pad->mode == PAD_WRAP;
            run = ascends ? min_int(kept.in_start + kept.length - from, out_length - i) : 1;
            memcpy(out + i * item, (const char *)x->data + (source * in_length + from) * item,
                   (size_t)(run * item));
        }
    }
}

/* The part of prepare that follows from the amounts. */
static Status prepare_output(Call *call)
{
    Pad *pad = call->state;
    Shape shape = call->in[0]->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] += pad->before[axis] + pad->after[axis];
        REQUIRE(shape.dims[axis] >= 0, "the pads remove more than all of axis %d", axis);
        if (pad->before[axis] != 0 || pad->after[axis] != 0)
            pad->last_axis = axis;
    }
    TRY(shape_check(&shape));
    if (pad->mode != PAD_CONSTANT && shape_count(&shape) > 0)
        for (int axis = 0; axis < shape.rank; axis++)
            REQUIRE(kept_part(call, axis).length > 0, "axis %d has no elements to pad with", axis);

    set_output(call, 0, call->in[0]->type, &shape);
    call->task_count = shape_product(&shape, 0, pad->last_axis);
    call->task_cost = CYCLES_LOCATE + copy_cost(bytes_from_axis(&call->out[0], pad->last_axis));
    return STATUS_OK;
}

static Status prepare_pad(Call *call)
{
    static const char *const modes[] = {"constant", "reflect", "edge", "wrap", NULL};
    Pad *pad = call->state;
    int mode;
    TRY(attribute_choice(call, "mode", modes, &mode));
    pad->mode = (PadMode)mode;
    pad->value = attribute_float(call, "value", 0);

    const Tensor *value = optional_input(call, 2);
    if (value && tensor_count(value) > 0) {
        TRY(expect_same_type(value, call->in[0], "the constant value"));
        TRY(expect_count(value, 1, "the constant value"));
    }

    IntList pads, listed_axes;
    Axes axes;
    TRY(ints_from_attribute_or_input(call, call->opset < 2 ? "paddings" : "pads", 11, 1, &pads));
    TRY(input_ints(call, 3, &listed_axes));
    TRY(resolve_axes(listed_axes, call->in[0]->shape.rank, &axes));
    REQUIRE(pads.count == 2 * (int64_t)axes.count, "there are %" PRId64 " pads for %d axes, not %d",
            pads.count, axes.count, 2 * axes.count);
    for (int i = 0; i < pads.count; i++) {
        int64_t amount = pads.values[i];
        REQUIRE(amount >= -MAX_ELEMENTS && amount <= MAX_ELEMENTS,
                "the pad %" PRId64 " is out of range", amount);
        (i < axes.count ? pad->before : pad->after)[axes.axis[i % axes.count]] = amount;
    }
    return prepare_output(call);
}

static Status prepare_tile(Call *call)
{
    const Shape *shape = &call->in[0]->shape;
    IntList repeats;
    TRY(input_ints(call, 1, &repeats));
    REQUIRE(repeats.count == shape->rank, "there are %" PRId64 " repeats for %d axes",
            repeats.count, shape->rank);

    Pad *pad = call->state;
    pad->mode = PAD_WRAP;
    for (int axis = 0; axis < shape->rank; axis++) {
        REQUIRE(repeats.values[axis] >= 0, "the repeats of axis %d are negative", axis);
        int64_t length;
        TRY(checked_multiply(shape->dims[axis], repeats.values[axis], &length));
        pad->after[axis] = length - shape->dims[axis];
    }
    return prepare_output(call);
}

static Status prepare_center_crop_pad(Call *call)
{
    const Shape *shape = &call->in[0]->shape;
    IntList dims;
    Shape wanted;
    Axes axes;
    TRY(input_ints(call, 1, &dims));
    TRY(shape_from_list(dims, &wanted));
    TRY(resolve_axes(attribute_ints(call, "axes"), shape->rank, &axes));
    REQUIRE(wanted.rank == axes.count, "there are %d sizes for %d axes", wanted.rank, axes.count);

    Pad *pad = call->state;
    for (int i = 0; i < axes.count; i++) {
        int axis = axes.axis[i];
        int64_t change = wanted.dims[i] - shape->dims[axis];
        pad->before[axis] = change / 2; /* an odd element is added or removed at the end */
        pad->after[axis] = change - change / 2;
    }
    return prepare_output(call);
}

#define PADDING(op_name, first_opset, least_inputs, most_inputs, prepare_function)        \
    {                                                                                     \
        .name = (op_name), .since = (first_opset), .inputs = {least_inputs, most_inputs}, \
        .outputs = {1, 1}, .types = TYPES_TENSOR, .state_size = sizeof(Pad),              \
        .prepare = (prepare_function), .kernel = kernel                                   \
    }

static const Operator operators[] = {
    PADDING("Pad", 1, 1, 4, prepare_pad),
    PADDING("Tile", 1, 2, 2, prepare_tile),
    PADDING("CenterCropPad", 18, 2, 2, prepare_center_crop_pad),
};
OPERATOR_FILE(pad, operators);
