/* Comparisons, and operations on truth values and on bits, of tensors that broadcast (see
 * binary.c). Every comparison with a NaN is false. A shift to the right keeps the sign. One by the
 * type's width or more, or by a negative amount, leaves nothing else: 0, or -1. */
#include "ops/math/binary.h"

#define COMPARISON_RUNS(name, formula)                   \
    BINARY_RUN(name##_reals, int64_t, double, formula)   \
    BINARY_RUN(name##_signed, int64_t, int64_t, formula) \
    BINARY_RUN(name##_unsigned, int64_t, uint64_t, formula)

COMPARISON_RUNS(equal, a == b)
COMPARISON_RUNS(less, a < b)
COMPARISON_RUNS(at_most, a <= b)
COMPARISON_RUNS(greater, a > b)
COMPARISON_RUNS(at_least, a >= b)

BINARY_RUN(and_bits, uint64_t, uint64_t, (a & b))
BINARY_RUN(or_bits, uint64_t, uint64_t, a | b)
BINARY_RUN(xor_bits, uint64_t, uint64_t, a ^ b)
BINARY_RUN(shift_left, uint64_t, uint64_t, b < 64 ? a << b : 0)
BINARY_RUN(shift_right, uint64_t, uint64_t, b < 64 ? a >> b : 0)
BINARY_RUN(shift_right_signed, int64_t, int64_t, a >> (b >= 0 && b < 64 ? b : 63))

static Status prepare_comparison(Call *call)
{
    TRY(binary_prepare(call));
    call->out[0].type = TYPE_BOOL;
    return STATUS_OK;
}

static Status prepare_shift(Call *call)
{
    static const char *const directions[] = {"LEFT", "RIGHT", NULL};
    int right;
    REQUIRE(has_attribute(call, "direction"), "the attribute \"direction\" is missing");
    TRY(attribute_choice(call, "direction", directions, &right));
    return binary_prepare_formula(
        call, &(BinaryFormula){.signed_integer = right ? shift_right_signed : shift_left,
                               .unsigned_integer = right ? shift_right : shift_left});
}

#define COMPARISON(op_name, first_opset, type_set, runs)                              \
    BINARY_OPERATOR(op_name, first_opset, type_set, prepare_comparison, runs##_reals, \
                    runs##_signed, runs##_unsigned)

static const Operator operators[] = {
    COMPARISON("Equal", 1, TYPES_NUMBER | TYPES_BOOL, equal),
    COMPARISON("Less", 1, TYPES_NUMBER, less),
    COMPARISON("LessOrEqual", 12, TYPES_NUMBER, at_most),
    COMPARISON("Greater", 1, TYPES_NUMBER, greater),
    COMPARISON("GreaterOrEqual", 12, TYPES_NUMBER, at_least),
    BINARY_OPERATOR("And", 1, TYPES_BOOL, binary_prepare, .unsigned_integer = and_bits),
    BINARY_OPERATOR("Or", 1, TYPES_BOOL, binary_prepare, .unsigned_integer = or_bits),
    BINARY_OPERATOR("Xor", 1, TYPES_BOOL, binary_prepare, .unsigned_integer = xor_bits),
    BINARY_OPERATOR("BitwiseAnd", 18, TYPES_INTEGER, binary_prepare, NULL, and_bits, and_bits),
    BINARY_OPERATOR("BitwiseOr", 18, TYPES_INTEGER, binary_prepare, NULL, or_bits, or_bits),
    BINARY_OPERATOR("BitwiseXor", 18, TYPES_INTEGER, binary_prepare, NULL, xor_bits, xor_bits),
    BINARY_OPERATOR("BitShift", 11, TYPES_INTEGER, prepare_shift, .real = NULL),
};
OPERATOR_FILE(logic, operators);
