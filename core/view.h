/* Views: where and how a value lies in memory while a plan runs. Since a view has strides,
 * channels-last, a transpose and a slice of a Concat are all the same thing. */
#ifndef KARAT_CORE_VIEW_H
#define KARAT_CORE_VIEW_H

#include "core/strided.h"

typedef struct View {
    int region;     /* one of the plan's blocks of memory */
    int64_t offset; /* in elements */
    Type type;      /* as stored: `fast` keeps a float16 value as float32 */
    Shape shape;
    Strides strides;
} View;

/* An order of the axes in memory, outermost first. */
typedef struct {
    int axes[MAX_RANK];

    /* Rows along the innermost axis may be further apart than their length, all by one pitch. */
    bool pitched;
} Layout;

Layout layout_plain(void);
Layout layout_channels_last(int rank); /* axis 1 innermost, pitched */
Layout layout_of(const View *view);    /* the order that it has; not pitched */

static inline Layout layout_pitched(Layout layout)
{
    layout.pitched = true;
    return layout;
}

/* The strides of a gapless tensor in this order. */
Strides layout_strides(const Layout *layout, const Shape *shape);

bool view_has_layout(const View *view, const Layout *layout);

/* The distance between rows, for a view that has the layout. */
int64_t view_pitch(const View *view, const Layout *layout);

/* The same elements with the axes renumbered so that `layout` is the plain order. */
View view_permute(const View *view, const Layout *layout);

View view_slice(const View *view, int axis, int64_t start, int64_t length);
View view_broadcast(const View *view, const Shape *shape);

/* The same elements in row-major order under another shape, if strides can express that. */
bool view_reshape(const View *view, const Shape *shape, View *reshaped);

bool view_repeats(const View *view); /* along some axis, as after Expand */
bool view_equal(const View *a, const View *b);

#endif
