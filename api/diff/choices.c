#include "api/diff/choices.h"

#include "api/diff/score.h"
#include "core/operator.h"

Status accept_equal_choices(const Stage *stage, const Node *node, const Tensor *theirs,
                            Tensor *expected)
{
    if (!is_listed(" TopK ArgMax ArgMin ", node->op->name))
        return STATUS_OK;
    const Tensor *input = &stage->marks[node->inputs[0]].tensor;
    const Attribute *given = node_attribute(node, "axis");
    bool is_top = node_is(node, "TopK");
    int axis;
    if (!type_in(input->type, TYPES_FLOAT) || tensor_count(input) == 0)
        return STATUS_OK;
    TRY(resolve_axis(given ? given->ints[0] : is_top ? -1 : 0, input->shape.rank, &axis));
    int64_t length = input->shape.dims[axis], chosen = is_top ? theirs->shape.dims[axis] : 1;
    int64_t inner = shape_product(&input->shape, axis + 1, input->shape.rank);

    Tensor accepted;
    TRY(widen(expected, &accepted));
    for (int64_t i = 0, count = tensor_count(theirs); i < count; i++) {
        double their = reals(theirs)[i], our = reals(expected)[i];
        int64_t first = i / (chosen * inner) * length * inner + i % inner;
        if (their >= 0 && their < (double)length &&
            tensor_real(input, first + (int64_t)their * inner) ==
                tensor_real(input, first + (int64_t)our * inner))
            reals(&accepted)[i] = their;
    }
    tensor_release(expected);
    *expected = accepted;
    return STATUS_OK;
}
