/* Optionals: a value that may be absent. A full optional is simply its content (see tensor.h).
 *
 *     Optional             its input; with none, an empty optional
 *     OptionalHasElement   whether there is something in it
 *     OptionalGetElement   its content, which must be there */
#include "core/operator.h"

static const Tensor *content(const Call *call)
{
    const Tensor *input = optional_input(call, 0);
    return input && input->type != TYPE_NONE ? input : NULL;
}

static Status wrap(Call *call)
{
    if (content(call))
        return tensor_keep(content(call), &call->out[0]);
    call->out[0] = (Tensor){.type = TYPE_NONE};
    return STATUS_OK;
}

static Status has_element(Call *call)
{
    TRY(tensor_create(&call->out[0], TYPE_BOOL, &(Shape){0}));
    *(uint8_t *)call->out[0].data = content(call) != NULL;
    return STATUS_OK;
}

static Status get_element(Call *call)
{
    if (!content(call))
        return fail(STATUS_BAD_INPUT, "the optional is empty");
    return wrap(call);
}

#define OPTIONAL(op_name, least_inputs, function)                                       \
    {                                                                                   \
        .name = (op_name), .since = 15, .inputs = {least_inputs, 1}, .outputs = {1, 1}, \
        .types = TYPES_VALUE, .evaluate = (function)                                    \
    }

static const Operator operators[] = {
    OPTIONAL("Optional", 0, wrap),
    OPTIONAL("OptionalHasElement", 0, has_element),
    OPTIONAL("OptionalGetElement", 1, get_element),
};
OPERATOR_FILE(optional, operators);
