#include "core/strided.h"

#include <string.h>

Strides strides_dense(const Shape *shape)
{
    Strides strides = {{0}};
    uint64_t step = 1; /* wraps harmlessly on a shape that shape_check is about to refuse */
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        strides.step[axis] = (int64_t)step;
        step *= (uint64_t)shape->dims[axis];
    }
    return strides;
}

/* Broadcasting lines shapes up at their ends, and fills the shorter one with 1. */
static int64_t dim_from_end(const Shape *shape, int back)
{
    return back <= shape->rank ? shape->dims[shape->rank - back] : 1;
}

Status shape_broadcast(const Shape *a, const Shape *b, Shape *result)
{
    Shape joint = {.rank = a->rank > b->rank ? a->rank : b->rank};
    for (int back = 1; back <= joint.rank; back++) {
        int64_t x = dim_from_end(a, back), y = dim_from_end(b, back);
        REQUIRE(x == y || x == 1 || y == 1, "the shapes %s and %s do not broadcast",
                shape_text(a).text, shape_text(b).text);
        joint.dims[joint.rank - back] = x == 1 ? y : x;
    }
    TRY(shape_check(&joint));
    *result = joint;
    return STATUS_OK;
}

bool shape_broadcasts_to(const Shape *from, const Shape *to)
{
    for (int back = 1; back <= from->rank; back++)
        if (dim_from_end(from, back) != 1 && dim_from_end(from, back) != dim_from_end(to, back))
            return false;
    return from->rank <= to->rank;
}

Strides strides_broadcast(const Shape *from, const Strides *strides, const Shape *to)
{
    Strides result = {{0}};
    for (int back = 1; back <= to->rank; back++)
        if (dim_from_end(from, back) != 1)
            result.step[to->rank - back] = strides->step[from->rank - back];
    return result;
}

int64_t strided_offset(const Shape *shape, const Strides *strides, int64_t index)
{
    int64_t offset = 0;
    for (int axis = shape->rank - 1; axis >= 0 && index > 0; axis--) {
        offset += index % shape->dims[axis] * strides->step[axis];
        index /= shape->dims[axis];
    }
    return offset;
}

bool position_next(int64_t *position, const int64_t *dims, int rank)
{
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (++position[axis] < dims[axis])
            return true;
        position[axis] = 0;
    }
    return false;
}

Loop loop_create(const Shape *shape, const Strides *strides, int operand_count)
{
    Loop loop = {.shape = {0, {1}}, .operand_count = operand_count};
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t length = shape->dims[axis];
        if (length == 1)
            continue;
        int last = loop.shape.rank - 1;
        bool joins = last >= 0;
        for (int i = 0; joins && i < operand_count; i++)
            joins = loop.strides[i].step[last] == strides[i].step[axis] * length;
        if (joins) {
            loop.shape.dims[last] *= length;
        } else {
            last = loop.shape.rank++;
            loop.shape.dims[last] = length;
        }
        for (int i = 0; i < operand_count; i++)
            loop.strides[i].step[last] = strides[i].step[axis];
    }
    if (loop.shape.rank == 0)
        loop.shape.rank = 1;
    return loop;
}

static inline void copy_elements(char *to, int64_t to_step, const char *from, int64_t from_step,
                                 int64_t count, int64_t size)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_step * size, from + i * from_step * size, (size_t)size);
}

/* With a constant size, each memcpy of copy_elements compiles to one move. */
static void copy_row(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
                     int64_t size)
{
    if (to_step == 1 && from_step == 1)
        memcpy(to, from, (size_t)(count * size));
    else if (size == 4)
        copy_elements(to, to_step, from, from_step, count, 4);
    else if (size == 1)
        copy_elements(to, to_step, from, from_step, count, 1);
    else if (size == 8)
        copy_elements(to, to_step, from, from_step, count, 8);
    else
        copy_elements(to, to_step, from, from_step, count, size);
}

void strided_copy(const Shape *shape, size_t size, void *destination, const Strides *to,
                  const void *source, const Strides *from)
{
    if (shape_count(shape) == 0)
        return;
    Loop loop = loop_create(shape, (Strides[]){*to, *from}, 2);
    const int64_t *to_step = loop.strides[0].step, *from_step = loop.strides[1].step;
    int inner = loop.shape.rank - 1;
    int64_t position[MAX_RANK] = {0};
    do {
        int64_t to_offset = 0, from_offset = 0;
        for (int axis = 0; axis < inner; axis++) {
            to_offset += position[axis] * to_step[axis];
            from_offset += position[axis] * from_step[axis];
        }
        copy_row((char *)destination + to_offset * (int64_t)size, to_step[inner],
                 (const char *)source + from_offset * (int64_t)size, from_step[inner],
                 loop.shape.dims[inner], (int64_t)size);
    } while (position_next(position, loop.shape.dims, inner));
}
