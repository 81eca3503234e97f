#ifndef KARAT_OPS_SHAPE_CONCAT_H
#define KARAT_OPS_SHAPE_CONCAT_H

#include "core/tensor.h"

/* The state of Concat. Each input fills the next stretch of this axis of the output. An input with
 * no elements may have any shape, and adds nothing unless it fits the others. */
typedef struct {
    int axis;
} Concat;

/* Checks that `count` tensors can be joined along `axis`, which may count from the end. */
Status concat_shape(const Tensor *const *parts, int64_t count, int64_t axis, Concat *concat,
                    Shape *joined);

/* A row is one position in the axes before the joined one. Copies rows `begin` to `end - 1` of
 * `part` into `joined`, from `*offset` along the axis, and moves `*offset` on. */
void concat_copy(const Concat *concat, const Tensor *part, const Tensor *joined, int64_t *offset,
                 int64_t begin, int64_t end);

#endif
