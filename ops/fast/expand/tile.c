/* Tile is a broadcast along a new axis before each of the old. */
#include "ops/fast/expand/parts.h"

void expand_tile(const Expansion *e)
{
    const Shape *from = &e->call->in[0]->shape, *to = &e->call->out[0].shape;
    if (2 * from->rank > MAX_RANK)
        return;
    Shape once = {.rank = 2 * from->rank}, repeated = once;
    for (int axis = 0; axis < from->rank; axis++) {
        once.dims[2 * axis] = 1;
        repeated.dims[2 * axis] = to->dims[axis] / from->dims[axis];
        once.dims[2 * axis + 1] = repeated.dims[2 * axis + 1] = from->dims[axis];
    }
    int x = reshaped(e, input(e, 0), &once);
    replace(e, apply(e, "Expand", OF(x, integers(e, repeated.dims, repeated.rank))));
}
