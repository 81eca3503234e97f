/* ONNX Runtime's forms of Gelu (domain com.microsoft). A bias runs along the last axis.
 *
 *     Gelu        Gelu(x)
 *     BiasGelu    Gelu(x + bias)
 *     FastGelu    Gelu(x + bias) with the tanh approximation; the bias is optional
 *     QuickGelu   x * sigmoid(alpha * x), which with an alpha of 1 is also its SiLU */
#include "ops/math/activation.h"

static void biased_kernel(const Call *call, Tasks tasks)
{
    const double *x = input_reals(call, 0), *bias = input_reals(call, 1);
    int64_t length = tensor_count(call->in[1]);
    for (int64_t i = tasks.begin; i < tasks.end; i++)
        output_reals(call, 0)[i] = activate(call->state, x[i] + bias[i % length]);
}

static Status prepare(Call *call, Activation activation)
{
    const Tensor *x = call->in[0], *bias = optional_input(call, 1);
    if (bias) {
        TRY(expect_rank(x, 1, MAX_RANK, "the input"));
        TRY(expect_same_type(bias, x, "the bias"));
        TRY(expect_count(bias, x->shape.dims[x->shape.rank - 1], "the bias"));
        call->kernel = biased_kernel;
    }
    *(Activation *)call->state = activation;
    set_output(call, 0, x->type, &x->shape);
    call->task_cost = 60;
    return STATUS_OK;
}

static Status prepare_erf(Call *call)
{
    return prepare(call, (Activation){.function = gelu_erf});
}

static Status prepare_tanh(Call *call)
{
    return prepare(call, (Activation){.function = gelu_tanh});
}

static Status prepare_quick(Call *call)
{
    Activation swish;
    activation_named("Swish", &swish);
    swish.alpha = attribute_float(call, "alpha", 1.702F);
    return prepare(call, swish);
}

#define GELU(op_name, least_inputs, most_inputs, prepare_function)                      \
    {                                                                                   \
        .name = (op_name), .domain = "com.microsoft", .since = 1,                       \
        .inputs = {least_inputs, most_inputs}, .outputs = {1, 1}, .types = TYPES_FLOAT, \
        .elements = ELEMENTS_REAL, .state_size = sizeof(Activation),                    \
        .prepare = (prepare_function), .kernel = activation_kernel                      \
    }

static const Operator operators[] = {
    GELU("Gelu", 1, 1, prepare_erf),
    GELU("BiasGelu", 2, 2, prepare_erf),
    GELU("FastGelu", 1, 2, prepare_tanh),
    GELU("QuickGelu", 1, 1, prepare_quick),
};
OPERATOR_FILE(gelu, operators);
