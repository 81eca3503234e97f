/* The checks that operators make in prepare: see operator.h. */
#include <inttypes.h>

#include "core/operator.h"

Status needs_data(const Call *call, int index)
{
    const Tensor *input = optional_input(call, index);
    if (input && !input->data && tensor_count(input) > 0)
        return fail(STATUS_NEEDS_DATA, "the elements of input %d are not known", index);
    return STATUS_OK;
}

Status expect_type(const Tensor *tensor, TypeSet types, const char *role)
{
    REQUIRE(type_in(tensor->type, types), "%s cannot have type %s", role, type_name(tensor->type));
    return STATUS_OK;
}

Status expect_same_type(const Tensor *tensor, const Tensor *other, const char *role)
{
    REQUIRE(tensor->type == other->type, "%s must have type %s, not %s", role,
            type_name(other->type), type_name(tensor->type));
    return STATUS_OK;
}

Status expect_rank(const Tensor *tensor, int least, int most, const char *role)
{
    int rank = tensor->shape.rank;
    REQUIRE(rank >= least && rank <= most, "%s must have %s%d dimensions, not the shape %s", role,
            least == most  ? ""
            : rank < least ? "at least "
                           : "at most ",
            rank < least ? least : most, shape_text(&tensor->shape).text);
    return STATUS_OK;
}

Status expect_shape(const Tensor *tensor, const Shape *shape, const char *role)
{
    REQUIRE(shape_equal(&tensor->shape, shape), "%s must have the shape %s, not %s", role,
            shape_text(shape).text, shape_text(&tensor->shape).text);
    return STATUS_OK;
}

Status expect_count(const Tensor *tensor, int64_t count, const char *role)
{
    REQUIRE(tensor_count(tensor) == count, "%s must have %" PRId64 " element%s, not the shape %s",
            role, count, count == 1 ? "" : "s", shape_text(&tensor->shape).text);
    return STATUS_OK;
}

Status expect_operand(const Call *call, int index, const Shape *shape, const char *role)
{
    if (!optional_input(call, index))
        return STATUS_OK;
    TRY(expect_same_type(call->in[index], call->in[0], role));
    return expect_shape(call->in[index], shape, role);
}

Status resolve_axis(int64_t axis, int rank, int *resolved)
{
    REQUIRE(axis >= -rank && axis < rank, "axis %" PRId64 " is out of range for %d dimensions",
            axis, rank);
    *resolved = (int)(axis < 0 ? axis + rank : axis);
    return STATUS_OK;
}

static Status check_size(bool overflowed, int64_t size, int64_t a, char sign, int64_t b)
{
    if (overflowed || size > MAX_ELEMENTS || size < -MAX_ELEMENTS)
        return fail(STATUS_LIMIT, "the size %" PRId64 " %c %" PRId64 " is past the limit of 2^40",
                    a, sign, b);
    return STATUS_OK;
}

Status checked_multiply(int64_t a, int64_t b, int64_t *product)
{
    bool overflowed = __builtin_mul_overflow(a, b, product);
    return check_size(overflowed, *product, a, '*', b);
}

Status checked_add(int64_t a, int64_t b, int64_t *sum)
{
    bool overflowed = __builtin_add_overflow(a, b, sum);
    return check_size(overflowed, *sum, a, '+', b);
}
