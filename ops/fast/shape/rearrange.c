/* Concat, Pad, Gather and the pixel shuffles. A Concat costs nothing where its inputs were written
 * in place. */
#include "ops/fast/conv/interleave.h"
#include "ops/shape/concat.h"
#include "ops/shape/pad.h"

enum { DEEPEST_CONCAT = 4, MOST_READERS_SEARCHED = 64, MOST_PARTS_SEARCHED = 1024 };

static int concat_axis(const Call *concat)
{
    return ((const Concat *)concat->state)->axis;
}

static int64_t part_length(const Call *concat, int index)
{
    const Tensor *part = concat->in[index];
    return part && tensor_count(part) > 0 ? part->shape.dims[concat_axis(concat)] : 0;
}

/* Where `part` starts along the axis of `value`, if it is that or a slice of it; otherwise -1. */
static int64_t start_within(const Plan *plan, int part, int value, int axis)
{
    const Call *slice = part == value ? NULL : plan_producer(plan, part);
    if (!(call_is(slice, "Split") || call_is(slice, "Slice")) || input_value(slice, 0) != value)
        return part == value ? 0 : -1;
    const Shape *whole = &slice->in[0]->shape, *shape = &plan_tensor(plan, part)->shape;
    Strides dense = strides_dense(whole), strides;
    int output = 0;
    while (slice->node->outputs[output] != part)
        output++;
    int64_t offset = slice->node->op->restride(slice, output, &dense, &strides);
    for (int i = 0; i < whole->rank; i++)
        if ((shape->dims[i] > 1 && strides.step[i] != dense.step[i]) ||
            (i != axis && shape->dims[i] != whole->dims[i]))
            return -1;
    return offset / dense.step[axis];
}

/* Where a Concat has the whole of `value`, in one piece or in slices side by side; or -1. */
static int64_t start_in(const Plan *plan, const Call *concat, int value)
{
    int axis = concat_axis(concat);
    int64_t covered = 0, end = 0;
    for (int i = 0; i < concat->input_count; i++) {
        int64_t length = part_length(concat, i);
        int64_t start =
            length > 0 ? start_within(plan, input_value(concat, i), value, axis) : covered;
        covered = start == covered || start == 0 ? start + length : 0;
        end += length;
        if (covered == plan_tensor(plan, value)->shape.dims[axis])
            return end - covered;
    }
    return -1;
}

/* Of the Concats that read `part`, the largest that has the whole of `value`, if that is larger
 * than `best`. The others, as in a DenseNet, are often slices of it. */
static const Call *largest_concat(const Plan *plan, int part, int value, const Call *best)
{
    for (int i = (int)min_int(plan_reader_count(plan, part), MOST_READERS_SEARCHED) - 1; i >= 0;
         i--) {
        const Call *reader = plan_reader(plan, part, i);
        if (part == value && (call_is(reader, "Split") || call_is(reader, "Slice")) &&
            has_output(reader, 0))
            best = largest_concat(plan, output_value(reader), value, best);
        else if (call_is(reader, "Concat") && reader->input_count <= MOST_PARTS_SEARCHED &&
                 (!best || tensor_count(&reader->out[0]) > tensor_count(&best->out[0])) &&
                 start_in(plan, reader, value) >= 0)
            best = reader;
    }
    return best;
}

/* A kernel goes down a panel of columns. If the rows are a large power of two apart, their lines
 * all want the same few sets of the cache; one more line between rows spreads them over all. */
static Status new_place(Plan *plan, int value, Type type, Layout layout, View *view)
{
    const int64_t clashing_bytes = 2048, few_rows = 16;
    Shape shape = plan_tensor(plan, value)->shape;
    int axis = layout.axes[max_int(shape.rank - 1, 0)];
    int64_t size = (int64_t)type_size(type), length = shape.dims[axis];
    if (!layout.pitched || shape.rank < 2 || length * size % clashing_bytes != 0 ||
        shape_count(&shape) <= few_rows * length || plan_is_exposed(plan, value))
        return plan_new_view(plan, type, &shape, layout, view);
    shape.dims[axis] += CACHE_LINE / size;
    TRY(plan_new_view(plan, type, &shape, layout, view));
    *view = view_slice(view, axis, 0, length);
    return STATUS_OK;
}

static Status find_place(Plan *plan, int value, Type type, Layout layout, int depth, View *view)
{
    const Call *concat = depth < DEEPEST_CONCAT ? largest_concat(plan, value, value, NULL) : NULL;
    if (!concat)
        return new_place(plan, value, type, layout, view);

    /* The first input to be planned decides the layout of the whole. */
    View **reserved = plan_reservation(plan, output_value(concat));
    const Shape *whole = &concat->out[0].shape;
    View joined =
        *reserved
            ? **reserved
            : (View){.type = type, .shape = *whole, .strides = layout_strides(&layout, whole)};
    int axis = concat_axis(concat);
    int64_t start = start_in(plan, concat, value),
            length = plan_tensor(plan, value)->shape.dims[axis];
    *view = view_slice(&joined, axis, start, length);
    if (joined.type != type || !view_has_layout(view, &layout))
        return new_place(plan, value, type, layout, view);
    if (!*reserved) {
        /* A pitch on the whole suits this part only if the parts lie side by side in its rows. */
        layout.pitched &= layout.axes[whole->rank - 1] == axis;
        TRY(find_place(plan, output_value(concat), type, layout, depth + 1, &joined));
        TRY_ALLOCATE(*reserved, plan_copy(plan, &joined, 1, sizeof joined));
        *view = view_slice(&joined, axis, start, length);
    }
    return STATUS_OK;
}

Status fast_output(Plan *plan, int value, Type type, Layout layout, View *view)
{
    TRY(find_place(plan, value, type, layout, 0, view));
    return plan_define(plan, value, view);
}

/* Channels last if a convolution is to read the value; otherwise the order of `source`. */
static Layout layout_for_readers(const Plan *plan, int value, const View *source)
{
    for (int i = 0; i < plan_reader_count(plan, value); i++)
        if (call_is(plan_reader(plan, value, i), "Conv"))
            return layout_channels_last(source->shape.rank);
    return layout_of(source);
}

/* Such as the four slices of an image in a Focus layer. */
static bool are_few_planes(const Call *concat, const View *parts, const View *joined,
                           Planes *planes)
{
    if (concat_axis(concat) != 1 || concat->input_count > MOST_INTERLEAVED)
        return false;
    for (int i = 0; i < concat->input_count; i++) {
        if (part_length(concat, i) == 0 || parts[i].strides.step[1] == 1)
            return false;
        planes[i] = (Planes){parts[i], 0, 0};
    }
    return suits_interleaving(joined, planes, concat->input_count);
}

/* Whether the parts lie side by side already, in a larger Concat or in what was split. */
static bool are_joined(const Call *concat, const View *parts, View *joined)
{
    *joined = parts[0];
    joined->shape = concat->out[0].shape;
    int64_t start = 0;
    for (int i = 0; i < concat->input_count; start += part_length(concat, i++)) {
        View place = view_slice(joined, concat_axis(concat), start, part_length(concat, i));
        if (part_length(concat, i) == 0 || !view_equal(&place, &parts[i]))
            return false;
    }
    return true;
}

Status lower_concat(Plan *plan, Call *call)
{
    View *parts, joined;
    const View *largest = NULL;
    TRY_ALLOCATE(parts, plan_allocate_briefly(plan, (size_t)call->input_count, sizeof *parts));
    for (int i = 0; i < call->input_count; i++) {
        if (part_length(call, i) == 0)
            continue;
        TRY(plan_view(plan, input_value(call, i), &parts[i]));
        if (!largest || shape_count(&parts[i].shape) > shape_count(&largest->shape))
            largest = &parts[i];
    }
    int output = output_value(call);
    const View *reserved = *plan_reservation(plan, output);
    if (!reserved && are_joined(call, parts, &joined))
        return plan_define(plan, output, &joined);
    if (reserved)
        joined = *reserved;
    else if (largest)
        TRY(find_place(plan, output, largest->type, layout_for_readers(plan, output, largest), 0,
                       &joined));
    else
        return STATUS_OK;

    Planes planes[MOST_INTERLEAVED];
    if (!reserved && are_few_planes(call, parts, &joined, planes)) {
        TRY(plan_interleaving(plan, &joined, planes, call->input_count, 0));
        return plan_define(plan, output, &joined);
    }
    int64_t start = 0;
    for (int i = 0; i < call->input_count; start += part_length(call, i++)) {
        View place = view_slice(&joined, concat_axis(call), start, part_length(call, i));
        if (part_length(call, i) > 0 && !view_equal(&place, &parts[i]))
            TRY(fast_copy(plan, call->out[0].type, &place, &parts[i]));
    }
    return plan_define(plan, output, &joined);
}

/* Whether each border is a plain copy of a stretch of the input. */
static bool has_simple_borders(const Pad *pad, const Shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t most = pad->mode == PAD_REFLECT ? shape->dims[axis] - 1
                       : pad->mode == PAD_WRAP  ? shape->dims[axis]
                                                : INT64_MAX;
        if (min_int(pad->before[axis], pad->after[axis]) < 0 ||
            max_int(pad->before[axis], pad->after[axis]) > most)
            return false;
    }
    return true;
}

/* Axis by axis, from what is in the output already, which fills the corners too. */
static Status copy_borders(Plan *plan, const Call *call, const View *output, const View *input)
{
    const Pad *pad = call->state;
    int64_t direction = pad->mode == PAD_REFLECT ? -1 : pad->mode == PAD_WRAP;
    View done = *output;
    for (int axis = 0; axis < done.shape.rank; axis++)
        done = view_slice(&done, axis, pad->before[axis], input->shape.dims[axis]);
    TRY(fast_copy(plan, call->out[0].type, &done, input));

    for (int axis = 0; axis < done.shape.rank; axis++) {
        int64_t length = done.shape.dims[axis], before = pad->before[axis];
        const int64_t places[] = {-before, length}, widths[] = {before, pad->after[axis]};
        const int64_t sources[][2] = {[PAD_REFLECT] = {before, length - 2},
                                      [PAD_EDGE] = {0, length - 1},
                                      [PAD_WRAP] = {length - before, 0}};
        for (int side = 0; side < 2; side++) {
            View to = view_slice(&done, axis, places[side], widths[side]);
            View from = view_slice(&done, axis, sources[pad->mode][side], widths[side]);
            from.strides.step[axis] *= direction;
            TRY(fast_copy(plan, call->out[0].type, &to, &from));
        }
        done = view_slice(&done, axis, -before, output->shape.dims[axis]);
    }
    return STATUS_OK;
}

Status lower_pad(Plan *plan, Call *call)
{
    const Pad *pad = call->state;
    double fill = pad->value;
    Type type = call->out[0].type;
    if (!(is_single(type) || is_byte(type)) || !has_simple_borders(pad, &call->in[0]->shape) ||
        (optional_input(call, 2) && !plan_scalar(plan, input_value(call, 2), &fill)))
        return STATUS_OK;

    View input, output;
    TRY(plan_view(plan, input_value(call, 0), &input));
    Layout layout = layout_for_readers(plan, output_value(call), &input);
    TRY(fast_output(plan, output_value(call), is_byte(type) ? input.type : TYPE_FLOAT32, layout,
                    &output));
    return pad->mode == PAD_CONSTANT ? fast_pad(plan, type, &output, &input, pad->before, fill)
                                     : copy_borders(plan, call, &output, &input);
}

/* DepthToSpace and SpaceToDepth: one copy between two views as (n, c, i, j, y, x). */
Status lower_pixel_shuffle(Plan *plan, Call *call)
{
    View input, output;
    TRY(plan_view(plan, input_value(call, 0), &input));
    Layout layout = layout_for_readers(plan, output_value(call), &input);
    TRY(fast_output(plan, output_value(call), input.type, layout, &output));

    bool widens = call_is(call, "DepthToSpace");
    bool channel_first = strcmp(attribute_string(call, "mode", ""), "CRD") == 0;
    View *deep = widens ? &input : &output, *wide = widens ? &output : &input;
    int64_t b = attribute_int(call, "blocksize", 1), channels = wide->shape.dims[1];
    const int64_t *d = deep->strides.step, *w = wide->strides.step, *size = deep->shape.dims;
    int64_t c = channel_first ? b * b * d[1] : d[1], j = channel_first ? d[1] : channels * d[1];
    Shape shape = {6, {size[0], channels, b, b, size[2], size[3]}};
    Strides in_deep = {{d[0], c, b * j, j, d[2], d[3]}};
    Strides in_wide = {{w[0], w[1], w[2], w[3], b * w[2], b * w[3]}};
    deep->shape = wide->shape = shape;
    deep->strides = in_deep;
    wide->strides = in_wide;
    return fast_copy(plan, call->out[0].type, &output, &input);
}

/* With one constant index, it is a slice. */
Status lower_gather(Plan *plan, Call *call)
{
    const Shape *shape = &call->in[0]->shape;
    double index;
    int axis;
    if (!plan_scalar(plan, input_value(call, 1), &index))
        return STATUS_OK;
    TRY(resolve_axis(attribute_int(call, "axis", 0), shape->rank, &axis));
    index += index < 0 ? (double)shape->dims[axis] : 0;
    if (index < 0 || index >= (double)shape->dims[axis])
        return STATUS_OK; /* for the reference to report */

    View view;
    TRY(plan_view(plan, input_value(call, 0), &view));
    view = view_slice(&view, axis, (int64_t)index, 1);
    return view_reshape(&view, &call->out[0].shape, &view)
               ? plan_define(plan, output_value(call), &view)
               : STATUS_OK;
}
