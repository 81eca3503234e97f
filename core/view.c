#include "core/view.h"

#include <stdlib.h>

Layout layout_plain(void)
{
    Layout layout = {{0}, false};
    for (int i = 0; i < MAX_RANK; i++)
        layout.axes[i] = i;
    return layout;
}

Layout layout_channels_last(int rank)
{
    Layout layout = layout_pitched(layout_plain());
    for (int i = 1; i < rank; i++)
        layout.axes[i] = i + 1 < rank ? i + 1 : 1;
    return layout;
}

Layout layout_of(const View *view)
{
    /* Sort by falling stride. The stride of an axis of length 1, or of a repeated one, says
     * nothing about the order, so such an axis keeps its place. */
    const int64_t *step = view->strides.step;
    Layout layout = layout_plain();
    int places[MAX_RANK], count = 0;
    for (int axis = 0; axis < view->shape.rank; axis++) {
        if (view->shape.dims[axis] == 1 || step[axis] == 0)
            continue;
        int i = count++;
        places[i] = axis;
        for (; i > 0 && llabs(step[layout.axes[places[i - 1]]]) < llabs(step[axis]); i--)
            layout.axes[places[i]] = layout.axes[places[i - 1]];
        layout.axes[places[i]] = axis;
    }
    return layout;
}

Strides layout_strides(const Layout *layout, const Shape *shape)
{
    Strides strides = {{0}};
    int64_t step = 1;
    for (int i = shape->rank - 1; i >= 0; i--) {
        strides.step[layout->axes[i]] = step;
        step *= shape->dims[layout->axes[i]];
    }
    return strides;
}

int64_t view_pitch(const View *view, const Layout *layout)
{
    int rank = view->shape.rank;
    for (int i = rank - 2; i >= 0; i--)
        if (view->shape.dims[layout->axes[i]] > 1)
            return view->strides.step[layout->axes[i]];
    return rank > 0 ? view->shape.dims[layout->axes[rank - 1]] : 1;
}

bool view_has_layout(const View *view, const Layout *layout)
{
    if (shape_count(&view->shape) == 0)
        return true;
    int64_t expected = 1;
    for (int i = view->shape.rank - 1; i >= 0; i--) {
        int64_t length = view->shape.dims[layout->axes[i]];
        if (length > 1 && view->strides.step[layout->axes[i]] != expected)
            return false;
        expected *= length;
        if (layout->pitched && i == view->shape.rank - 1)
            expected = max_int(expected, view_pitch(view, layout));
    }
    return true;
}

View view_permute(const View *view, const Layout *layout)
{
    View permuted = *view;
    for (int i = 0; i < view->shape.rank; i++) {
        permuted.shape.dims[i] = view->shape.dims[layout->axes[i]];
        permuted.strides.step[i] = view->strides.step[layout->axes[i]];
    }
    return permuted;
}

View view_slice(const View *view, int axis, int64_t start, int64_t length)
{
    View slice = *view;
    slice.offset += start * view->strides.step[axis];
    slice.shape.dims[axis] = length;
    return slice;
}

View view_broadcast(const View *view, const Shape *shape)
{
    View larger = *view;
    larger.strides = strides_broadcast(&view->shape, &view->strides, shape);
    larger.shape = *shape;
    return larger;
}

bool view_reshape(const View *view, const Shape *shape, View *reshaped)
{
    /* Join all axes that can be joined. Each new axis must then fit inside one of those runs. */
    Loop runs = loop_create(&view->shape, &view->strides, 1);
    View result = {view->region, view->offset, view->type, *shape, strides_dense(shape)};
    int run = runs.shape.rank - 1;
    int64_t taken = 1; /* of the current run */
    for (int axis = shape->rank - 1; axis >= 0 && shape_count(shape) > 0; axis--) {
        if (shape->dims[axis] > 1 && taken == runs.shape.dims[run]) {
            run--;
            taken = 1;
        }
        result.strides.step[axis] = taken * runs.strides[0].step[run];
        taken *= shape->dims[axis];
        if (runs.shape.dims[run] % taken != 0)
            return false;
    }
    *reshaped = result;
    return true;
}

bool view_repeats(const View *view)
{
    for (int axis = 0; axis < view->shape.rank; axis++)
        if (view->shape.dims[axis] > 1 && view->strides.step[axis] == 0)
            return true;
    return false;
}

bool view_equal(const View *a, const View *b)
{
    if (a->region != b->region || a->offset != b->offset || a->type != b->type ||
        !shape_equal(&a->shape, &b->shape))
        return false;
    for (int axis = 0; axis < a->shape.rank; axis++)
        if (a->shape.dims[axis] > 1 && a->strides.step[axis] != b->strides.step[axis])
            return false;
    return true;
}
