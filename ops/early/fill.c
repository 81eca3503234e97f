/* Caffe2's constants. PyTorch before 1.1 wrote the first for the zeros that start an RNN.
 *
 *     ConstantFill      every element is `value`, in the type `dtype`
 *     GivenTensorFill   the elements are `values`
 *
 * With no input, the shape is the attribute `shape`. Otherwise it is that of the input, or with
 * `input_as_shape` the input's elements; and `extra_shape` is appended. */
#include <inttypes.h>

#include "ops/math/arguments.h"
#include "ops/shape/indexing.h"

/* The state is a FloatList of one value for all, or one for each. */
static void kernel(const Call *call, Tasks tasks)
{
    const FloatList *list = call->state;
    for (int64_t i = tasks.begin; i < tasks.end; i++)
        output_reals(call, 0)[i] = list->values[list->count == 1 ? 0 : i];
}

static Status read_shape(Call *call, Shape *shape)
{
    const Tensor *input = optional_input(call, 0);
    IntList dims = attribute_ints(call, "shape"), extra = attribute_ints(call, "extra_shape");
    REQUIRE(!input || dims.count == 0, "it has both an input and the attribute \"shape\"");
    bool spelled_out = !input || attribute_int(call, "input_as_shape", 0);
    if (input && spelled_out)
        TRY(input_ints(call, 0, &dims));
    TRY(shape_from_list(dims, shape));
    if (!spelled_out)
        *shape = input->shape;

    for (int64_t i = 0; i < extra.count; i++)
        TRY(shape_append(shape, extra.values[i]));
    call->raw_inputs = 1U << 0;
    return shape_check(shape);
}

static Status prepare_constant(Call *call)
{
    Type type;
    Shape shape;
    TRY(attribute_type(call, "dtype", TYPE_FLOAT32, TYPES_NUMBER | TYPES_BOOL, &type));
    TRY(read_shape(call, &shape));
    float *value;
    TRY_ALLOCATE(value, pool_allocate(&call->pool, 1, sizeof *value));
    *value = (float)attribute_float(call, "value", 0);
    *(FloatList *)call->state = (FloatList){value, 1};
    set_output(call, 0, type, &shape);
    return STATUS_OK;
}

static Status prepare_given(Call *call)
{
    Shape shape;
    TRY(read_shape(call, &shape));
    FloatList *list = call->state;
    *list = attribute_floats(call, "values");
    REQUIRE(list->count == shape_count(&shape), "there are %" PRId64 " values for the shape %s",
            list->count, shape_text(&shape).text);
    const Tensor *input = optional_input(call, 0);
    set_output(call, 0, input && type_in(input->type, TYPES_FLOAT) ? input->type : TYPE_FLOAT32,
               &shape);
    return STATUS_OK;
}

#define FILL(op_name, prepare_function)                                                            \
    {                                                                                              \
        .name = (op_name), .since = 1, .inputs = {0, 1}, .outputs = {1, 1}, .types = TYPES_TENSOR, \
        .elements = ELEMENTS_REAL, .state_size = sizeof(FloatList), .prepare = (prepare_function), \
        .kernel = kernel                                                                           \
    }

static const Operator operators[] = {
    FILL("ConstantFill", prepare_constant),
    FILL("GivenTensorFill", prepare_given),
};
OPERATOR_FILE(early_fill, operators);
