/* A network's first layer often has a wide kernel, a stride of 2 and three channels. With each 2 x
 * 2 square of the input as one pixel of four times the channels, a 6 x 6 kernel is 3 x 3 with no
 * stride, and suits Winograd's convolution. */
#include "ops/fast/conv/conv.h"
#include "ops/fast/conv/interleave.h"

enum { SQUARE = 4 };

static bool can_fold(const Convolution *conv)
{
    const Window *window = &conv->window;
    for (int axis = 1; axis < SPATIAL_AXES; axis++)
        if (window->stride[axis] != 2 || window->dilation[axis] != 1 || window->input[axis] < 2 ||
            (window->kernel[axis] != 4 && window->kernel[axis] != 6) ||
            window->pad_begin[axis] >= window->kernel[axis] || window->output[axis] < 4)
            return false;
    return conv->geometry->window.rank == 2 && !window->transposed && !conv->layer.integer &&
           conv->geometry->groups == 1 && conv->layer.merged_groups == 0 &&
           SQUARE * conv->geometry->in_channels <= MOST_INTERLEAVED;
}

/* Along an axis, the inputs of one parity in the padded image: those of the view, from `before` on.
 */
static View every_other(View view, int axis, int64_t pad, int parity, int64_t length,
                        int64_t *before)
{
    *before = (pad - parity + 1) / 2;
    int64_t first = 2 * *before + parity - pad;
    view.offset += first * view.strides.step[axis];
    view.strides.step[axis] *= 2;
    view.shape.dims[axis] = min_int((view.shape.dims[axis] - first + 1) / 2, length - *before);
    return view;
}

static Status fold_input(Plan *plan, const Convolution *conv, const Window *folded, View *input)
{
    View image;
    Planes parts[SQUARE];
    TRY(plan_view(plan, conv->layer.input.values, &image));
    if (image.type != TYPE_FLOAT32)
        TRY(plan_view_as(plan, conv->layer.input.values, TYPE_FLOAT32, layout_plain(), &image));
    for (int i = 0; i < SQUARE; i++) {
        const int64_t *pad = conv->window.pad_begin;
        View rows = every_other(image, 2, pad[1], i / 2, folded->input[1], &parts[i].top);
        parts[i].view = every_other(rows, 3, pad[2], i % 2, folded->input[2], &parts[i].left);
    }
    Shape shape = {
        4, {image.shape.dims[0], SQUARE * image.shape.dims[1], folded->input[1], folded->input[2]}};
    TRY(plan_new_view(plan, TYPE_FLOAT32, &shape, conv_layout(conv), input));
    return plan_interleaving(plan, input, parts, SQUARE, 0);
}

Status try_folding_stride(Plan *plan, const Convolution *conv, bool *taken)
{
    *taken = false;
    if (!can_fold(conv))
        return STATUS_OK;
    ConvGeometry geometry = *conv->geometry;
    Convolution folded = *conv;
    Window *window = &folded.window;
    geometry.in_channels = geometry.group_in_channels *= SQUARE;
    for (int axis = 1; axis < SPATIAL_AXES; axis++) {
        window->kernel[axis] /= 2;
        window->input[axis] = window->output[axis] + window->kernel[axis] - 1;
        window->stride[axis] = 1;
        window->pad_begin[axis] = window->pad_end[axis] = 0;
    }
    window->taps /= SQUARE;
    window->input_size = window->input[1] * window->input[2];
    folded.geometry = &geometry;
    folded.depth_step = window->taps;
    folded.folded = true;
    TRY(conv_make_phases(plan, &folded));

    WinogradTile form;
    View input;
    TRY(choose_winograd(plan, &folded, &form));
    *taken = form.outputs > 0;
    if (!*taken)
        return STATUS_OK;
    TRY(fold_input(plan, conv, window, &input));
    return plan_winograd(plan, &folded, form, &input);
}

Status fold_weights(Plan *plan, const Convolution *folded, const UnalignedFloat **weights)
{
    int64_t side = folded->window.kernel[2], channels = folded->geometry->in_channels / SQUARE;
    int64_t count = folded->geometry->out_channels * folded->column_step;
    float *to;
    TRY_ALLOCATE(to, plan_allocate_briefly(plan, (size_t)count, sizeof *to));

    /* From (column, channel, y, row parity, x, column parity) to have the parities second. */
    const Shape shape = {6, {folded->geometry->out_channels, 2, 2, channels, side, side}};
    const Strides from = {{folded->column_step, 2 * side, 1, SQUARE * side * side, 4 * side, 2}};
    Strides dense = strides_dense(&shape);
    strided_copy(&shape, sizeof *to, to, &dense, *weights, &from);
    *weights = to;
    return STATUS_OK;
}
