#include "ops/math/arguments.h"

#include <inttypes.h>

#include "ops/shape/indexing.h"

Status attribute_type(Call *call, const char *name, Type fallback, TypeSet allowed, Type *type)
{
    REQUIRE(fallback != TYPE_UNDEFINED || has_attribute(call, name),
            "the attribute \"%s\" is missing", name);
    int64_t number = attribute_int(call, name, fallback);
    REQUIRE(number > TYPE_UNDEFINED && number < TYPE_COUNT,
            "the attribute \"%s\" is %" PRId64 ", which names no type", name, number);
    *type = (Type)number;
    if (!type_in(number, TYPES_TENSOR))
        return fail(STATUS_UNSUPPORTED, "%s tensors are not supported", type_name(*type));
    REQUIRE(type_in(number, allowed), "the output cannot be %s", type_name(*type));
    return STATUS_OK;
}

Status input_int(Call *call, int index, const char *role, int64_t *value)
{
    const Tensor *input = optional_input(call, index);
    if (!input)
        return STATUS_OK;
    TRY(expect_scalar(input, TYPES_INTEGER, role));
    TRY(needs_data(call, index));
    *value = tensor_integer(input, 0);
    return STATUS_OK;
}
