/* SwiGLU and GeGLU, the gated linear units of a transformer's feed-forward block. One projection of
 * the tokens passes through an activation, and then says how much of another gets through:
 *
 *     y = activation(gate) * value        with Swish, or with Gelu */
#include "ops/math/activation.h"
#include "ops/nn/cost.h"

static void kernel(const Call *call, Tasks tasks)
{
    const double *gate = input_reals(call, 0), *value = input_reals(call, 1);
    double *y = output_reals(call, 0);
    for (int64_t i = tasks.begin; i < tasks.end; i++)
        y[i] = activate(call->state, gate[i]) * value[i];
}

static Status prepare_product(Call *call)
{
    TRY(expect_operand(call, 1, &call->in[0]->shape, "the value"));
    set_output(call, 0, call->in[0]->type, &call->in[0]->shape);
    call->task_cost = CYCLES_EXP;
    return STATUS_OK;
}

static Status prepare_swiglu(Call *call)
{
    Activation *swish = call->state;
    activation_named("Swish", swish);
    swish->alpha = attribute_float(call, "alpha", 1);
    return prepare_product(call);
}

static Status prepare_geglu(Call *call)
{
    TRY(read_gelu(call, call->state));
    return prepare_product(call);
}

#define GATED(op_name, first_opset, prepare_function)                                      \
    {                                                                                      \
        .name = (op_name), .since = (first_opset), .inputs = {2, 2}, .outputs = {1, 1},    \
        .types = TYPES_FLOAT, .elements = ELEMENTS_REAL, .state_size = sizeof(Activation), \
        .prepare = (prepare_function), .kernel = kernel                                    \
    }

static const Operator operators[] = {
    GATED("SwiGLU", 28, prepare_swiglu),
    GATED("GeGLU", 29, prepare_geglu),
};
OPERATOR_FILE(gated, operators);
