#include "ops/fast/elementwise/tiling.h"

void loop_move_axis(Loop *loop, int from, int to)
{
    for (int axis = from, next; axis != to; axis = next) {
        next = axis + (to > from ? 1 : -1);
        for (int i = -1; i < loop->operand_count; i++) {
            int64_t *values = i < 0 ? loop->shape.dims : loop->strides[i].step, kept = values[axis];
            values[axis] = values[next];
            values[next] = kept;
        }
    }
}

void loop_enlarge_blocks(Loop *loop)
{
    const int64_t *dims = loop->shape.dims, smallest_block = 256; /* that pays for finding it */
    int last = loop->shape.rank - 1;
    for (int axis = last - 1; axis >= 0 && dims[last] * dims[last - 1] < smallest_block; axis--)
        if (dims[axis] > dims[last - 1])
            loop_move_axis(loop, axis, last - 1);
}

Loop loop_over_views(const View *views, int count)
{
    Layout layout = layout_of(&views[0]);
    Strides strides[MAX_LOOP_OPERANDS];
    for (int i = 0; i < count; i++)
        strides[i] = view_permute(&views[i], &layout).strides;
    Shape shape = view_permute(&views[0], &layout).shape;
    Loop loop = loop_create(&shape, strides, count);
    if (loop.shape.rank == 1) {
        loop.shape.dims[loop.shape.rank++] = 1;
        loop_move_axis(&loop, 1, 0);
    }
    return loop;
}

Tiling tiling_create(const Loop *loop, int64_t elements, int64_t longest)
{
    Tiling tiling = {.loop = *loop};
    int rank = loop->shape.rank;
    int64_t rows = loop->shape.dims[rank - 2], length = loop->shape.dims[rank - 1];
    tiling.length = min_int(length, longest);
    tiling.rows = min_int(rows, elements / tiling.length);
    tiling.row_blocks = divide_up(rows, tiling.rows);
    tiling.length_blocks = divide_up(length, tiling.length);
    tiling.count =
        shape_product(&loop->shape, 0, rank - 2) * tiling.row_blocks * tiling.length_blocks;
    return tiling;
}

void tiling_patches(const Tiling *tiling, int64_t index, void *const *data, const Type *types,
                    Patch *patches)
{
    const Loop *loop = &tiling->loop;
    int last = loop->shape.rank - 1;
    int64_t position[MAX_RANK];
    position[last] = index % tiling->length_blocks * tiling->length;
    index /= tiling->length_blocks;
    position[last - 1] = index % tiling->row_blocks * tiling->rows;
    index /= tiling->row_blocks;
    for (int axis = last - 2; axis >= 0; index /= loop->shape.dims[axis--])
        position[axis] = index % loop->shape.dims[axis];

    int64_t rows = min_int(tiling->rows, loop->shape.dims[last - 1] - position[last - 1]);
    int64_t length = min_int(tiling->length, loop->shape.dims[last] - position[last]);
    for (int i = 0; i < loop->operand_count; i++) {
        const int64_t *step = loop->strides[i].step;
        int64_t offset = 0;
        for (int axis = 0; axis <= last; axis++)
            offset += position[axis] * step[axis];
        patches[i] = (Patch){(char *)data[i] + offset * (int64_t)type_size(types[i]),
                             types[i],
                             rows,
                             length,
                             step[last - 1],
                             step[last]};
    }
}
