/* A dense tensor seen as the lines of elements that run along one of its axes. */
#ifndef KARAT_OPS_MATH_LINES_H
#define KARAT_OPS_MATH_LINES_H

#include "core/tensor.h"

typedef struct {
    int64_t count, length;
    int64_t step; /* from one element of a line to the next */
} Lines;

static inline Lines lines_along(const Shape *shape, int axis)
{
    int64_t step = shape_product(shape, axis + 1, shape->rank);
    return (Lines){shape_product(shape, 0, axis) * step, shape->dims[axis], step};
}

static inline int64_t line_start(const Lines *lines, int64_t line)
{
    return line / lines->step * lines->length * lines->step + line % lines->step;
}

#endif
