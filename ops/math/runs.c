#include "ops/math/runs.h"

bool next_run(const Loop *loop, Tasks *elements, Run *run)
{
    if (elements->begin >= elements->end)
        return false;
    int last = loop->shape.rank - 1;
    int64_t rest = elements->begin, row_length = loop->shape.dims[last];
    *run = (Run){.first = rest,
                 .length = min_int(row_length - rest % row_length, elements->end - rest)};
    for (int axis = last; axis >= 0; axis--) {
        int64_t position = rest % loop->shape.dims[axis];
        rest /= loop->shape.dims[axis];
        for (int k = 0; k < loop->operand_count; k++)
            run->offset[k] += position * loop->strides[k].step[axis];
    }
    for (int k = 0; k < loop->operand_count; k++)
        run->step[k] = loop->strides[k].step[last];
    elements->begin += run->length;
    return true;
}

Strides dense_broadcast(const Shape *from, const Shape *to)
{
    Strides dense = strides_dense(from);
    return strides_broadcast(from, &dense, to);
}

Loop broadcast_loop(const Shape *to, const Shape *const *operands, int operand_count)
{
    Strides strides[MAX_RUN_OPERANDS];
    for (int k = 0; k < operand_count; k++)
        strides[k] = dense_broadcast(operands[k], to);
    return loop_create(to, strides, operand_count);
}
