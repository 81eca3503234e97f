/* What the operators that move elements have in common: axes, indices and copies. */
#ifndef KARAT_OPS_SHAPE_INDEXING_H
#define KARAT_OPS_SHAPE_INDEXING_H

#include <string.h>

#include "core/operator.h"

#define TYPES_INDEX (TYPE_BIT(TYPE_INT32) | TYPE_BIT(TYPE_INT64))

/* Different axes of one tensor, each counted from the front. */
typedef struct {
    int count;
    int axis[MAX_RANK];
    bool listed[MAX_RANK]; /* by axis */
} Axes;

/* Checks a list of axes. One that is not present stands for all `rank` of them, in order. */
Status resolve_axes(IntList list, int rank, Axes *axes);

/* The shape that a list of dimensions spells, checked. */
Status shape_from_list(IntList dims, Shape *shape);

/* Appends dims[begin] to dims[end - 1] of `from`. */
Status shape_append_range(Shape *shape, const Shape *from, int begin, int end);

/* Inserts a dimension before `axis`, and checks the result. */
Status shape_insert(Shape *shape, int axis, int64_t dim);
void shape_remove(Shape *shape, int axis);

/* The shape of input 0 and the attribute "axis"; without the attribute, the input as one row. */
Status axis_or_flat(Call *call, Shape *shape, int *axis);

/* One element, of one of the types. Files give such a tensor rank 0 or rank 1. */
Status expect_scalar(const Tensor *tensor, TypeSet types, const char *role);

static inline int64_t clamp_int(int64_t x, int64_t least, int64_t most)
{
    return min_int(max_int(x, least), most);
}

/* From 0 to period - 1, for a negative `x` too. */
static inline int64_t modulo(int64_t x, int64_t period)
{
    return (x % period + period) % period;
}

/* Element `i` of an int32 or int64 tensor. */
static inline int64_t index_at(const Tensor *indices, int64_t i)
{
    return indices->type == TYPE_INT64 ? ((const int64_t *)indices->data)[i]
                                       : ((const int32_t *)indices->data)[i];
}

/* A negative index counts from the end. */
static inline int64_t from_front(int64_t index, int64_t length)
{
    return index < 0 ? index + length : index;
}

/* Checks -length <= index < length for each element. The elements take the `length_count` lengths
 * in turn: one for Gather, and one for each coordinate for GatherND. */
Status check_indices(const Tensor *indices, const int64_t *lengths, int64_t length_count);

/* Checks least <= element <= most throughout an int32 or int64 tensor. */
Status check_range(const Tensor *tensor, int64_t least, int64_t most, const char *role);

/* Copies item `from` of `source` to item `to` of `destination`. An item is `bytes` long. */
static inline void copy_item(void *destination, int64_t to, const void *source, int64_t from,
                             int64_t bytes)
{
    char *target = (char *)destination + to * bytes;
    const char *origin = (const char *)source + from * bytes;
    /* With a size that the compiler knows, the call becomes a single move. */
    if (bytes == 4)
        memcpy(target, origin, 4);
    else if (bytes == 8)
        memcpy(target, origin, 8);
    else
        memcpy(target, origin, (size_t)bytes);
}

/* The bytes that the axes from `axis` on take together. */
static inline int64_t bytes_from_axis(const Tensor *tensor, int axis)
{
    return shape_product(&tensor->shape, axis, tensor->shape.rank) *
           (int64_t)type_size(tensor->type);
}

/* A rough Call.task_cost for copying. */
static inline int64_t copy_cost(int64_t bytes)
{
    return 4 + bytes / 8;
}

/* A new tensor with positions `start` to `start + length - 1` of `whole` along `axis`. */
Status copy_part(const Tensor *whole, int axis, int64_t start, int64_t length, Tensor *part);

/* Writes `count` copies of an item. */
void fill_items(void *destination, int64_t count, const void *item, int64_t bytes);

/* For an operator that reads a few rows of a large table, which is not worth widening whole. */
static inline void widen_row(const Tensor *table, int64_t row, int64_t length, double *wide)
{
    const char *stored = (const char *)table->data + row * length * type_size(table->type);
    convert_elements(TYPE_FLOAT64, wide, table->type, stored, length);
}

#endif
