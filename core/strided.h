/* Strides: how Transpose, Slice, Expand and broadcasting read a tensor without moving it.
 * Element (i, j, ...) lies i * step[0] + j * step[1] + ... elements from the first. */
#ifndef KARAT_CORE_STRIDED_H
#define KARAT_CORE_STRIDED_H

#include "core/tensor.h"

typedef struct {
    int64_t step[MAX_RANK];
} Strides;

/* The strides of a dense row-major tensor. */
Strides strides_dense(const Shape *shape);

/* The shape that NumPy's broadcasting gives `a` and `b`. `result` may be either of them. */
Status shape_broadcast(const Shape *a, const Shape *b, Shape *result);
bool shape_broadcasts_to(const Shape *from, const Shape *to);

/* The strides that read a tensor as if it had the larger shape `to`: 0 along each repeated axis. */
Strides strides_broadcast(const Shape *from, const Strides *strides, const Shape *to);

/* Where element number `index`, counted in row-major order over `shape`, lies. */
int64_t strided_offset(const Shape *shape, const Strides *strides, int64_t index);

/* Steps `position` to the next in row-major order. Returns false after the last. */
bool position_next(int64_t *position, const int64_t *dims, int rank);

/* A loop over several operands at once, with axes of length 1 dropped and neighbouring axes joined
 * wherever every operand allows it. The last axis is the inner loop; the rank is at least 1. */
enum { MAX_LOOP_OPERANDS = 8 };
typedef struct {
    Shape shape;
    int operand_count;
    Strides strides[MAX_LOOP_OPERANDS];
} Loop;

Loop loop_create(const Shape *shape, const Strides *strides, int operand_count);

/* Copies every element of `shape`, each of `size` bytes, between two strided arrays. */
void strided_copy(const Shape *shape, size_t size, void *destination, const Strides *to,
                  const void *source, const Strides *from);

#endif
