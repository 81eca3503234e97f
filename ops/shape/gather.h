/* How indices address a tensor. Each Scatter writes where the matching Gather reads. */
#ifndef KARAT_OPS_SHAPE_GATHER_H
#define KARAT_OPS_SHAPE_GATHER_H

#include "ops/shape/indexing.h"

/* Gather: the axes of the indices take the place of `axis`. */
Status gather_shape(const Shape *data, const Tensor *indices, int axis, Shape *shape);

/* GatherElements and ScatterElements: the indices, seen as (outer, length, inner), hold a position
 * along `axis` for each element. On the other axes an element keeps its own position. */
typedef struct {
    int axis;
    int64_t outer, length, inner;
    int64_t axis_length, axis_stride; /* in the data */
    Strides others;                   /* of the data, with 0 along `axis` */
} ElementIndexing;

/* The data is input 0 and the indices are input 1, here and below. */
Status element_indexing_prepare(Call *call, ElementIndexing *indexing);

/* GatherND and ScatterND: the last axis of the indices holds `depth` coordinates, which pick one
 * slice of the data. The first `batch_axes` axes of both run side by side. */
typedef struct {
    int batch_axes, depth;
    int64_t tuple_count, tuples_per_batch;
    Shape slices; /* the shape of all the picked slices together */
} TupleIndexing;

Status tuple_indexing_prepare(Call *call, int64_t batch_axes, TupleIndexing *indexing);
Status tuple_indexing_check(const Call *call, const TupleIndexing *indexing);

/* The number of the slice that tuple number `tuple` picks. */
static inline int64_t tuple_slice(const Call *call, const TupleIndexing *indexing, int64_t tuple)
{
    const int64_t *lengths = call->in[0]->shape.dims + indexing->batch_axes;
    int64_t slice = indexing->batch_axes > 0 ? tuple / indexing->tuples_per_batch : 0;
    for (int i = 0; i < indexing->depth; i++)
        slice = slice * lengths[i] +
                from_front(index_at(call->in[1], tuple * indexing->depth + i), lengths[i]);
    return slice;
}

#endif
