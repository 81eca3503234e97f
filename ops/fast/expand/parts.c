#include "ops/fast/expand/parts.h"

#include "ops/table.h"

enum { PART_OPSET = 23 };

Node part_named(const char *name, Operands inputs)
{
    static const char prefix[] = "com.microsoft.";
    bool microsoft = strncmp(name, prefix, strlen(prefix)) == 0;
    int opset = microsoft ? 1 : PART_OPSET;
    return (Node){.opset = opset,
                  .op = microsoft ? operator_find("com.microsoft", name + strlen(prefix), opset)
                                  : operator_find("", name, opset),
                  .inputs = (int *)inputs.values,
                  .input_count = inputs.count,
                  .output_count = 1};
}

int apply(const Expansion *e, const char *name, Operands inputs)
{
    Node part = part_named(name, inputs);
    return plan_add_part(e->plan, e->call, &part);
}

int apply_with(const Expansion *e, const char *name, Operands inputs, Attribute attribute)
{
    Node part = part_named(name, inputs);
    part.attributes = &attribute;
    part.attribute_count = 1;
    return plan_add_part(e->plan, e->call, &part);
}

int real(const Expansion *e, double number)
{
    return plan_add_constant(e->plan, &(Shape){0}, TYPE_FLOAT32, &number);
}

int integers(const Expansion *e, const int64_t *numbers, int count)
{
    double elements[2 * MAX_RANK];
    convert_elements(TYPE_FLOAT64, elements, TYPE_INT64, numbers, count);
    return plan_add_constant(e->plan, &(Shape){1, {count}}, TYPE_INT64, elements);
}

int converted(const Expansion *e, int x, Type type)
{
    if (x == NO_VALUE || plan_tensor(e->plan, x)->type == type)
        return x;
    return apply_with(e, "Cast", OF(x), WITH_INT("to", type));
}

int widened(const Expansion *e, int x)
{
    return converted(e, x, TYPE_FLOAT32);
}

int reshaped(const Expansion *e, int x, const Shape *shape)
{
    if (x == NO_VALUE || shape_equal(&plan_tensor(e->plan, x)->shape, shape))
        return x;
    return apply_with(e, "Reshape", OF(x, integers(e, shape->dims, shape->rank)),
                      WITH_INT("allowzero", 1));
}

int transposed(const Expansion *e, int x, const int64_t *order, int rank)
{
    for (int axis = 0; axis < rank; axis++)
        if (order[axis] != axis)
            return apply_with(e, "Transpose", OF(x),
                              (Attribute){"perm", ATTRIBUTE_INTS, rank, .ints = order});
    return x;
}

int reduced(const Expansion *e, const char *name, int x, const bool *axes, int rank)
{
    int64_t list[MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < rank; axis++)
        if (axes[axis])
            list[count++] = axis;
    return count == 0 ? x : apply(e, name, OF(x, integers(e, list, count)));
}

int sliced(const Expansion *e, int x, int axis, int64_t start, int64_t length)
{
    return apply(e, "Slice",
                 OF(x, integers(e, &start, 1), integers(e, (int64_t[]){start + length}, 1),
                    integers(e, (int64_t[]){axis}, 1)));
}

int plus(const Expansion *e, int x, int addend)
{
    return addend == NO_VALUE ? x : apply(e, "Add", OF(x, addend));
}

void replace(const Expansion *e, int result)
{
    const Tensor *output = &e->call->out[0];
    result = converted(e, reshaped(e, result, &output->shape), output->type);
    if (e->call->output_count == 1)
        plan_replace(e->plan, e->call, &result);
}
