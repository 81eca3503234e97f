/* Cast and CastLike convert each element to another type, by the rules in core/types.h. BitCast
 * keeps the bits, and only gives them another type of the same width.
 *
 * A float8 result saturates unless `saturate` is 0: what is too large becomes the largest finite
 * value. float8e8m0 holds only powers of two, and `round_mode` says which neighbour is taken. */
#include <math.h>
#include <string.h>

#include "ops/math/arguments.h"

typedef enum { ROUND_UP, ROUND_DOWN, ROUND_NEAREST } RoundMode;

typedef struct {
    bool saturate;
    RoundMode round_mode;
} Cast;

static void convert_kernel(const Call *call, Tasks tasks)
{
    const Tensor *x = call->in[0], *y = &call->out[0];
    convert_elements(y->type, (char *)y->data + tasks.begin * type_size(y->type), x->type,
                     (const char *)x->data + tasks.begin * type_size(x->type),
                     tasks.end - tasks.begin);
}

/* The specification leaves a float that is out of an integer's range open. Its test data has those
 * narrower than a byte keep the low bits, which is what rounding an int64 output does. */
static void wrapping_kernel(const Call *call, Tasks tasks)
{
    convert_elements(TYPE_INT64, output_integers(call, 0) + tasks.begin, TYPE_FLOAT64,
                     input_reals(call, 0) + tasks.begin, tasks.end - tasks.begin);
}

static double clamp(double x, double lowest, double highest)
{
    return x < lowest ? lowest : x > highest ? highest : x;
}

static void saturating_kernel(const Call *call, Tasks tasks)
{
    double highest = type_highest(call->out[0].type);
    for (int64_t i = tasks.begin; i < tasks.end; i++)
        output_reals(call, 0)[i] = clamp(input_reals(call, 0)[i], -highest, highest);
}

static double to_power_of_two(double x, const Cast *cast)
{
    const double lowest = 0x1p-127, highest = 0x1p127;
    x = cast->saturate ? clamp(fabs(x), lowest, highest) : fabs(x);
    if (!(x >= lowest && x <= highest))
        return NAN;
    int exponent;
    double mantissa = 2 * frexp(x, &exponent); /* from 1 to 2 */
    bool up = cast->round_mode == ROUND_UP ? mantissa > 1
                                           : cast->round_mode == ROUND_NEAREST && mantissa >= 1.5;
    return ldexp(1, exponent - 1 + up);
}

static void power_of_two_kernel(const Call *call, Tasks tasks)
{
    for (int64_t i = tasks.begin; i < tasks.end; i++)
        output_reals(call, 0)[i] = to_power_of_two(input_reals(call, 0)[i], call->state);
}

static Status prepare_conversion(Call *call, Type to)
{
    static const char *const round_modes[] = {"up", "down", "nearest", NULL};
    int round_mode;
    TRY(attribute_choice(call, "round_mode", round_modes, &round_mode));
    Cast *cast = call->state;
    *cast = (Cast){attribute_int(call, "saturate", 1), (RoundMode)round_mode};

    if (to == TYPE_FLOAT8E8M0 || (cast->saturate && type_in(to, TYPES_SMALL_FLOAT))) {
        call->elements = ELEMENTS_REAL;
        call->kernel = to == TYPE_FLOAT8E8M0 ? power_of_two_kernel : saturating_kernel;
    } else if (type_is_float(call->in[0]->type) && type_in(to, TYPES_INTEGER) &&
               type_bits(to) < 8) {
        call->elements = ELEMENTS_WIDE;
        call->kernel = wrapping_kernel;
    }
    set_output(call, 0, to, &call->in[0]->shape);
    return STATUS_OK;
}

/* Before opset 6, `to` is the name of the type. */
static Status read_type_name(Call *call, Type *to)
{
    static const char *const names[] = {"FLOAT",  "UINT8",  "INT8", "UINT16",  "INT16",
                                        "INT32",  "INT64",  "BOOL", "FLOAT16", "DOUBLE",
                                        "UINT32", "UINT64", NULL};
    static const Type types[] = {TYPE_FLOAT32, TYPE_UINT8,   TYPE_INT8,   TYPE_UINT16,
                                 TYPE_INT16,   TYPE_INT32,   TYPE_INT64,  TYPE_BOOL,
                                 TYPE_FLOAT16, TYPE_FLOAT64, TYPE_UINT32, TYPE_UINT64};
    int choice;
    TRY(attribute_choice(call, "to", names, &choice));
    *to = types[choice];
    return STATUS_OK;
}

static Status prepare_cast(Call *call)
{
    Type to;
    const Attribute *given = node_attribute(call->node, "to");
    if (call->opset < 6 && given && given->kind == ATTRIBUTE_STRING)
        TRY(read_type_name(call, &to));
    else
        TRY(attribute_type(call, "to", TYPE_UNDEFINED, TYPES_TENSOR, &to));
    return prepare_conversion(call, to);
}

static Status prepare_cast_like(Call *call)
{
    TRY(expect_type(call->in[1], TYPES_TENSOR, "the target"));
    call->raw_inputs = 1U << 1;
    return prepare_conversion(call, call->in[1]->type);
}

static Status prepare_bit_cast(Call *call)
{
    Type from = call->in[0]->type, to;
    TRY(attribute_type(call, "to", TYPE_UNDEFINED, TYPES_TENSOR, &to));
    REQUIRE(type_bits(from) == type_bits(to), "%s has %d bits, and %s has %d", type_name(from),
            type_bits(from), type_name(to), type_bits(to));
    set_output(call, 0, to, &call->in[0]->shape);
    return STATUS_OK;
}

static void bit_cast_kernel(const Call *call, Tasks tasks)
{
    Type to = call->out[0].type;
    size_t size = type_size(to);
    const uint8_t *x = (const uint8_t *)call->in[0]->data + tasks.begin * size;
    uint8_t *y = (uint8_t *)call->out[0].data + tasks.begin * size;
    int64_t count = tasks.end - tasks.begin;

    /* A type that does not fill its byte has rules for the other bits, which a conversion keeps. */
    if (to == TYPE_FLOAT4E2M1)
        convert_elements(TYPE_UINT4, y, TYPE_UINT8, x, count);
    else if (to == TYPE_BOOL || (type_bits(to) < 8 && !type_is_float(to)))
        convert_elements(to, y, TYPE_UINT8, x, count);
    else
        memcpy(y, x, count * size);
}

#define CAST(op_name, first_opset, input_count, op_flags, prepare_function, kernel_function)       \
    {                                                                                              \
        .name = (op_name), .since = (first_opset), .inputs = {input_count, input_count},           \
        .outputs = {1, 1}, .types = TYPES_TENSOR, .flags = (op_flags), .state_size = sizeof(Cast), \
        .prepare = (prepare_function), .kernel = (kernel_function)                                 \
    }

static const Operator operators[] = {
    CAST("Cast", 1, 1, OP_CONVERTS, prepare_cast, convert_kernel),
    CAST("CastLike", 15, 2, OP_CONVERTS, prepare_cast_like, convert_kernel),
    CAST("BitCast", 26, 1, 0, prepare_bit_cast, bit_cast_kernel),
};
OPERATOR_FILE(cast, operators);
