/* Operators that repeat or index, as simpler ones that move whole rows or nothing at all. */
#include "ops/fast/expand/parts.h"
#include "ops/nn/softmax.h"

/* Each axis that is repeated gains one before it, along which an Expand repeats it. */
void expand_tile(const Expansion *e)
{
    const Shape *from = &e->call->in[0]->shape, *to = &e->call->out[0].shape;
    Shape narrow = {0}, wide = {0};
    if (2 * from->rank > MAX_RANK)
        return;
    for (int axis = 0; axis < from->rank; axis++) {
        narrow.dims[narrow.rank++] = 1;
        wide.dims[wide.rank++] = to->dims[axis] / from->dims[axis];
        narrow.dims[narrow.rank++] = wide.dims[wide.rank++] = from->dims[axis];
    }
    replace(e, apply(e, "Expand",
                     OF(reshaped(e, input(e, 0), &narrow), integers(e, wide.dims, wide.rank))));
}

/* PyTorch picks whole slices with an index for each element: one line of indices, along `axis`,
 * that an Expand or a Tile repeats over all the data's other axes. Returns that line. */
static int line_of_indices(const Expansion *e, int *axis)
{
    const Call *repeat = plan_producer(e->plan, input(e, 1));
    if (call_is(repeat, "Reshape") && strcmp(repeat->node->op_type, "Tile") == 0)
        repeat = plan_producer(e->plan, input_value(repeat, 0));
    const Shape *data = &e->call->in[0]->shape, *indices = &e->call->in[1]->shape;
    if (!call_is(repeat, "Expand") ||
        resolve_axis(attribute_int(e->call, "axis", 0), data->rank, axis) != STATUS_OK)
        return NO_VALUE;
    for (int i = 0; i < data->rank; i++)
        if (i != *axis && indices->dims[i] != data->dims[i])
            return NO_VALUE;

    /* All that varies must lie along one axis, with as many elements after it as after `axis`. */
    const Shape *line = &repeat->in[0]->shape, *wide = &repeat->out[0].shape;
    int64_t length = indices->dims[*axis], after = shape_product(indices, *axis + 1, indices->rank);
    for (int back = 1; back <= line->rank && shape_count(line) == length; back++)
        if (line->dims[line->rank - back] == length &&
            (length == 1 || shape_product(wide, wide->rank - back + 1, wide->rank) == after))
            return reshaped(e, input_value(repeat, 0), &(Shape){1, {length}});
    return NO_VALUE;
}

void expand_gather_elements(const Expansion *e)
{
    int axis, line = line_of_indices(e, &axis);
    if (line != NO_VALUE)
        replace(e, apply_with(e, "Gather", OF(input(e, 0), line), WITH_INT("axis", axis)));
}

void expand_scatter_elements(const Expansion *e)
{
    int axis, line = line_of_indices(e, &axis);
    if (line == NO_VALUE || axis != 0 ||
        strcmp(attribute_string(e->call, "reduction", "none"), "none") != 0)
        return;
    Shape column = {2, {e->call->in[1]->shape.dims[0], 1}};
    replace(e, apply(e, "ScatterND", OF(input(e, 0), reshaped(e, line, &column), input(e, 2))));
}

void expand_hardmax(const Expansion *e)
{
    const SoftmaxRows *rows = e->call->state;
    const Tensor *x = e->call->in[0];
    if (!is_single(x->type) || rows->length > INT32_MAX)
        return;
    Shape shape = {3, {tensor_count(x) / rows->length / rows->inner, rows->length, rows->inner}};
    int best = apply_with(e, "ArgMax", OF(reshaped(e, input(e, 0), &shape)), WITH_INT("axis", 1));
    int bounds[] = {integers(e, (int64_t[]){0}, 1), integers(e, &rows->length, 1),
                    integers(e, (int64_t[]){1}, 1)};
    for (int i = 0; i < 3; i++)
        bounds[i] = reshaped(e, bounds[i], &(Shape){0});
    int places =
        reshaped(e, apply(e, "Range", (Operands){bounds, 3}), &(Shape){2, {rows->length, 1}});
    replace(e, widened(e, apply(e, "Equal", OF(places, best))));
}
