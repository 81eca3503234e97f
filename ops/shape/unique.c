/* Unique: the different slices along `axis` (or the different elements, without one), ascending or,
 * unless `sorted`, in the order of their first appearance. For x = 2 1 1 3 and sorted = 0:
 *
 *     y = 2 1 3     first index = 0 1 3     inverse = 0 1 1 2     counts = 1 2 1
 *
 * All NaNs count as one value, which comes last. */
#include <math.h>
#include <stdlib.h>

#include "ops/shape/indexing.h"

/* The input as (outer, length, inner), with each element turned into a key of the same order. */
typedef struct {
    Shape shape;
    int axis;
    int64_t outer, length, inner;
    uint64_t *keys;
} Slices;

/* Equal slices: `count` neighbours in the sorted order, from `start`. */
typedef struct {
    int64_t start, count;
    int64_t first; /* the least of their positions in the input */
} Group;

static uint64_t key_of(const Tensor *x, int64_t i)
{
    const uint64_t sign = (uint64_t)1 << 63;
    if (!type_is_float(x->type))
        return (uint64_t)tensor_integer(x, i) ^ (x->type == TYPE_UINT64 ? 0 : sign);

    double value = tensor_real(x, i), magnitude = fabs(value);
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    return isnan(value) ? UINT64_MAX : value < 0 ? sign - bits : sign + bits;
}

static int compare_slices(const Slices *slices, int64_t a, int64_t b)
{
    for (int64_t outer = 0; outer < slices->outer; outer++) {
        const uint64_t *keys = slices->keys + outer * slices->length * slices->inner;
        for (int64_t i = 0; i < slices->inner; i++) {
            uint64_t left = keys[a * slices->inner + i], right = keys[b * slices->inner + i];
            if (left != right)
                return left < right ? -1 : 1;
        }
    }
    return 0;
}

/* Merges the sorted runs from[start..middle) and from[middle..end). Of equal slices, the earlier
 * stays first. */
static void merge(const Slices *slices, const int64_t *from, int64_t *to, int64_t start,
                  int64_t middle, int64_t end)
{
    for (int64_t i = start, a = start, b = middle; i < end; i++) {
        bool takes_a = b == end || (a < middle && compare_slices(slices, from[a], from[b]) <= 0);
        to[i] = from[takes_a ? a++ : b++];
    }
}

/* The positions, by their slices. Unlike qsort, this can stop between its passes. */
static Status sort_positions(Call *call, const Slices *slices, int64_t **sorted)
{
    int64_t length = slices->length, *order, *spare;
    TRY_ALLOCATE(order, pool_allocate(&call->pool, (size_t)length, sizeof *order));
    TRY_ALLOCATE(spare, pool_allocate(&call->pool, (size_t)length, sizeof *spare));
    for (int64_t i = 0; i < length; i++)
        order[i] = i;
    for (int64_t run = 1; run < length; run *= 2) {
        TRY(runtime_poll(call->runtime));
        for (int64_t start = 0; start < length; start += 2 * run)
            merge(slices, order, spare, start, min_int(start + run, length),
                  min_int(start + 2 * run, length));
        int64_t *merged = spare;
        spare = order;
        order = merged;
    }
    *sorted = order;
    return STATUS_OK;
}

static int by_first_position(const void *left, const void *right)
{
    int64_t a = ((const Group *)left)->first, b = ((const Group *)right)->first;
    return (a > b) - (a < b);
}

/* Returns their number. */
static int64_t find_groups(const Slices *slices, const int64_t *order, Group *groups)
{
    int64_t count = 0;
    for (int64_t i = 0; i < slices->length; i++) {
        if (i == 0 || compare_slices(slices, order[i - 1], order[i]) != 0)
            groups[count++] = (Group){.start = i, .first = order[i]};
        groups[count - 1].count++;
    }
    return count;
}

static Status write_outputs(Call *call, const Slices *slices, const int64_t *order,
                            const Group *groups, int64_t count)
{
    const Tensor *x = call->in[0];
    Tensor *y = &call->out[0];
    Shape shape = slices->shape;
    shape.dims[slices->axis] = count;
    TRY(tensor_create(y, x->type, &shape));
    TRY(tensor_create(&call->out[1], TYPE_INT64, &(Shape){1, {count}}));
    TRY(tensor_create(&call->out[2], TYPE_INT64, &(Shape){1, {slices->length}}));
    TRY(tensor_create(&call->out[3], TYPE_INT64, &(Shape){1, {count}}));
    int64_t *firsts = call->out[1].data, *inverse = call->out[2].data, *counts = call->out[3].data;

    int64_t bytes = bytes_from_axis(y, slices->axis + 1);
    for (int64_t g = 0; g < count; g++) {
        firsts[g] = groups[g].first;
        counts[g] = groups[g].count;
        for (int64_t i = 0; i < groups[g].count; i++)
            inverse[order[groups[g].start + i]] = g;
        for (int64_t outer = 0; outer < slices->outer; outer++)
            copy_item(y->data, outer * count + g, x->data, outer * slices->length + firsts[g],
                      bytes);
    }
    return STATUS_OK;
}

static Status evaluate(Call *call)
{
    const Tensor *x = call->in[0];
    Slices slices;
    TRY(axis_or_flat(call, &slices.shape, &slices.axis));
    int64_t elements = tensor_count(x);
    slices.outer = elements > 0 ? shape_product(&slices.shape, 0, slices.axis) : 0;
    slices.length = slices.shape.dims[slices.axis];
    slices.inner = shape_product(&slices.shape, slices.axis + 1, slices.shape.rank);

    int64_t *order;
    Group *groups;
    TRY_ALLOCATE(slices.keys, pool_allocate(&call->pool, (size_t)elements, sizeof(uint64_t)));
    TRY_ALLOCATE(groups, pool_allocate(&call->pool, (size_t)slices.length, sizeof *groups));
    for (int64_t i = 0; i < elements; i++)
        slices.keys[i] = key_of(x, i);

    TRY(sort_positions(call, &slices, &order));
    int64_t count = find_groups(&slices, order, groups);
    if (!attribute_int(call, "sorted", 1))
        qsort(groups, (size_t)count, sizeof *groups, by_first_position);
    return write_outputs(call, &slices, order, groups, count);
}

static const Operator operators[] = {
    {.name = "Unique",
     .since = 11,
     .inputs = {1, 1},
     .outputs = {1, 4},
     .types = TYPES_TENSOR,
     .evaluate = evaluate},
};
OPERATOR_FILE(unique, operators);
