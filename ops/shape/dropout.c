/* Dropout: zeroes random elements during training. In inference it passes its input on, and its
 * mask, the optional second output, says that every element was kept. */
#include "ops/shape/indexing.h"

static Status prepare(Call *call)
{
    const Tensor *x = call->in[0], *ratio = optional_input(call, 1),
                 *training = optional_input(call, 2);
    if (ratio)
        TRY(expect_scalar(ratio, TYPES_FLOAT | TYPES_SMALL_FLOAT, "the ratio"));
    if (training)
        TRY(expect_scalar(training, TYPES_BOOL, "training_mode"));

    set_output(call, 0, x->type, &x->shape);
    if (has_output(call, 1))
        set_output(call, 1, call->opset >= 10 ? TYPE_BOOL : x->type, &x->shape);
    return STATUS_OK;
}

static Status run(const Call *call)
{
    const Tensor *ratio = optional_input(call, 1), *training = optional_input(call, 2);
    if (training && tensor_integer(training, 0) && (!ratio || tensor_real(ratio, 0) != 0))
        return fail(STATUS_UNSUPPORTED,
                    "training mode is not supported: export the model in evaluation mode");

    memcpy(call->out[0].data, call->in[0]->data, tensor_bytes(call->in[0]));
    if (has_output(call, 1)) {
        const Tensor *mask = &call->out[1];
        char kept[sizeof(double)];
        round_elements(mask->type, kept, &(double){1}, 1);
        fill_items(mask->data, tensor_count(mask), kept, (int64_t)type_size(mask->type));
    }
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "Dropout",
     .since = 1,
     .inputs = {1, 3},
     .outputs = {1, 2},
     .types = TYPES_FLOAT | TYPES_SMALL_FLOAT,
     .prepare = prepare,
     .run = run},
};
OPERATOR_FILE(dropout, operators);
