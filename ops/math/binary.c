/* Broadcasting, as in NumPy: the two shapes are lined up at their last axes, and an operand is
 * repeated along each axis where it has one element or none at all. Nothing is copied; such an axis
 * is simply read with a stride of 0. */
#include "ops/math/binary.h"

BinaryRun *binary_run_for(const BinaryFormula *formula, Type type)
{
    if (type_is_float(type))
        return formula->real;
    return type_in(type, TYPES_SIGNED) ? formula->signed_integer : formula->unsigned_integer;
}

Status binary_aligned_shape(Call *call, Shape *b)
{
    const Shape *a = &call->in[0]->shape;
    *b = call->in[1]->shape;
    if (call->opset >= 7 || !attribute_int(call, "broadcast", 0) || !has_attribute(call, "axis") ||
        shape_count(b) == 1)
        return STATUS_OK;

    int axis;
    TRY(resolve_axis(attribute_int(call, "axis", 0), a->rank, &axis));
    REQUIRE(axis + b->rank <= a->rank, "shape %s does not fit into %s at axis %d",
            shape_text(b).text, shape_text(a).text, axis);
    while (axis + b->rank < a->rank)
        b->dims[b->rank++] = 1;
    return STATUS_OK;
}

Status binary_prepare_with(Call *call, const Shape *b, Type type, BinaryRun *apply)
{
    const Shape *a = &call->in[0]->shape;
    Shape shape;
    TRY(shape_broadcast(a, b, &shape));
    set_output(call, 0, type, &shape);
    *(Binary *)call->state = (Binary){broadcast_loop(&shape, (const Shape *[]){a, b}, 2), apply};
    return STATUS_OK;
}

Status binary_prepare_formula(Call *call, const BinaryFormula *formula)
{
    Type type = call->in[0]->type;
    Shape b;
    TRY(expect_same_type(call->in[1], call->in[0], "the second operand"));
    TRY(binary_aligned_shape(call, &b));
    return binary_prepare_with(call, &b, type, binary_run_for(formula, type));
}

Status binary_prepare(Call *call)
{
    return binary_prepare_formula(call, call->node->op->details);
}

void binary_kernel(const Call *call, Tasks tasks)
{
    const Binary *binary = call->state;
    for (Run run; next_run(&binary->loop, &tasks, &run);)
        binary->apply(call->wide_out[0], call->wide_in[0], call->wide_in[1], &run);
}
