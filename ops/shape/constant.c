/* Tensors made from attributes and a few numbers.
 *
 *     Constant          the value of its one attribute
 *     ConstantOfShape   a given shape, filled with one value
 *     Range             start, start + delta, start + 2 * delta ... up to but without limit */
#include <math.h>

#include "ops/shape/indexing.h"

static Status evaluate_constant(Call *call)
{
    const Attribute *value = NULL;
    static const char *const names[] = {"value",        "sparse_value", "value_int",
                                        "value_ints",   "value_float",  "value_floats",
                                        "value_string", "value_strings"};
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        const Attribute *found = node_attribute(call->node, names[i]);
        REQUIRE(!found || !value, "both %s and %s are given", value->name, found->name);
        value = found ? found : value;
    }
    REQUIRE(value, "the attribute \"value\" is missing");

    Shape scalar = {0}, list = {1, {value->count}};
    Tensor *out = &call->out[0];
    switch (value->kind) {
    case ATTRIBUTE_TENSOR:
        return tensor_keep(value->tensor, out);
    case ATTRIBUTE_INT:
    case ATTRIBUTE_INTS:
        TRY(tensor_create(out, TYPE_INT64, value->kind == ATTRIBUTE_INT ? &scalar : &list));
        convert_elements(TYPE_INT64, out->data, TYPE_INT64, value->ints, value->count);
        return STATUS_OK;
    case ATTRIBUTE_FLOAT:
    case ATTRIBUTE_FLOATS:
        TRY(tensor_create(out, TYPE_FLOAT32, value->kind == ATTRIBUTE_FLOAT ? &scalar : &list));
        convert_elements(TYPE_FLOAT32, out->data, TYPE_FLOAT32, value->floats, value->count);
        return STATUS_OK;
    case ATTRIBUTE_STRING:
    case ATTRIBUTE_STRINGS:
        return fail(STATUS_UNSUPPORTED, "string tensors are not supported");
    default:
        return fail(STATUS_INVALID, "the attribute \"%s\" holds no tensor", value->name);
    }
}

typedef struct {
    char element[sizeof(double)];
} Fill;

static Status prepare_fill(Call *call)
{
    const Tensor *value = attribute_tensor(call, "value");
    if (value) {
        TRY(expect_scalar(value, TYPES_TENSOR, "the value"));
        memcpy(((Fill *)call->state)->element, value->data, type_size(value->type));
    }

    IntList dims;
    Shape shape;
    TRY(input_ints(call, 0, &dims));
    TRY(shape_from_list(dims, &shape));
    set_output(call, 0, value ? value->type : TYPE_FLOAT32, &shape);
    return STATUS_OK;
}

static void fill(const Call *call, Tasks tasks)
{
    int64_t size = (int64_t)type_size(call->out[0].type);
    fill_items((char *)call->out[0].data + tasks.begin * size, tasks.end - tasks.begin,
               ((const Fill *)call->state)->element, size);
}

/* Unsigned, because the distance between two int64 values need not fit in one. */
static double count_integer_steps(int64_t start, int64_t limit, int64_t delta)
{
    if (delta > 0 ? limit <= start : limit >= start)
        return 0;
    uint64_t distance = (uint64_t)max_int(start, limit) - (uint64_t)min_int(start, limit);
    uint64_t step = delta > 0 ? (uint64_t)delta : -(uint64_t)delta;
    uint64_t count = (distance - 1) / step + 1;
    return (double)count;
}

/* The count is a discrete decision, so it is made in the type that the specification names: in
 * float32, 0.3 / 0.1 is 3, although the exact quotient of those two floats is a little more. */
static double count_real_steps(double start, double limit, double delta, Type type)
{
    return ceil(round_to_type(type, round_to_type(type, limit - start) / delta));
}

static Status prepare_range(Call *call)
{
    static const char *const roles[] = {"the start", "the limit", "the delta"};
    const Tensor *start = call->in[0], *limit = call->in[1], *delta = call->in[2];
    for (int i = 0; i < 3; i++) {
        TRY(expect_same_type(call->in[i], start, roles[i]));
        TRY(expect_count(call->in[i], 1, roles[i]));
        TRY(needs_data(call, i));
    }
    REQUIRE(tensor_real(delta, 0) != 0, "the delta is 0");

    int64_t stash_type = attribute_int(call, "stash_type", TYPE_FLOAT32);
    REQUIRE(type_in(stash_type, TYPES_FLOAT), "stash_type is not a floating-point type");
    Type counted_in = type_size(start->type) == 2 ? (Type)stash_type : start->type;

    double count = type_is_float(start->type)
                       ? count_real_steps(tensor_real(start, 0), tensor_real(limit, 0),
                                          tensor_real(delta, 0), counted_in)
                       : count_integer_steps(tensor_integer(start, 0), tensor_integer(limit, 0),
                                             tensor_integer(delta, 0));
    if (!(count <= (double)MAX_ELEMENTS))
        return fail(STATUS_LIMIT, "the range would have %g elements", count);
    set_output(call, 0, start->type, &(Shape){1, {count > 0 ? (int64_t)count : 0}});
    return STATUS_OK;
}

static void range(const Call *call, Tasks tasks)
{
    bool real = type_is_float(call->out[0].type);
    for (int64_t i = tasks.begin; i < tasks.end; i++)
        if (real)
            output_reals(call, 0)[i] = *input_reals(call, 0) + (double)i * *input_reals(call, 2);
        else
            output_integers(call, 0)[i] =
                (int64_t)((uint64_t)*input_integers(call, 0) +
                          (uint64_t)i * (uint64_t)*input_integers(call, 2));
}

static const Operator operators[] = {
    {.name = "Constant", .since = 1, .outputs = {1, 1}, .evaluate = evaluate_constant},
    {.name = "ConstantOfShape",
     .since = 9,
     .inputs = {1, 1},
     .outputs = {1, 1},
     .types = TYPES_INDEX,
     .state_size = sizeof(Fill),
     .prepare = prepare_fill,
     .kernel = fill},
    {.name = "Range",
     .since = 11,
     .inputs = {3, 3},
     .outputs = {1, 1},
     .types = TYPES_FLOAT | TYPES_SIGNED,
     .elements = ELEMENTS_WIDE,
     .prepare = prepare_range,
     .kernel = range},
};
OPERATOR_FILE(constant, operators);
