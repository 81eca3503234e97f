/* Products that ONNX Runtime's optimiser has joined with their neighbours (domain com.microsoft).
 *
 *     FusedConv     activation(Conv(x, weights, bias) + residual)
 *     FusedGemm     activation(Gemm(a, b, c))
 *     FusedMatMul   alpha * MatMul(a, b), where a Transpose may come before either factor */
#include "ops/contrib/fused.h"

#include <string.h>

static Status read_activation(Call *call, Activation *activation)
{
    const char *name = attribute_string(call, "activation", "");
    if (name[0] == '\0' || activation_named(name, activation))
        return STATUS_OK;
    if (strcmp(name, "Clip") != 0)
        return fail(STATUS_UNSUPPORTED, "the activation \"%s\" is not supported", name);
    REQUIRE(attribute_floats(call, "activation_params").count == 2,
            "Clip needs its two bounds in activation_params");
    activation->function = clip_between;
    return STATUS_OK;
}

static void activate_all(const Activation *activation, double *y, int64_t count)
{
    for (int64_t i = 0; activation->function && i < count; i++)
        y[i] = activate(activation, y[i]);
}

static Status prepare_conv(Call *call)
{
    FusedConv *fused = call->state;
    const Tensor *x = call->in[0];
    TRY(conv_geometry(call, &x->shape, &call->in[1]->shape, &fused->conv));
    TRY(conv_check_operands(&fused->conv, x, call->in[1], optional_input(call, 2)));
    TRY(conv_set_output(call, &fused->conv, x->type));
    TRY(expect_operand(call, FUSED_CONV_RESIDUAL, &call->out[0].shape, "the residual"));

    TRY(read_activation(call, &fused->activation));
    FloatList parameters = attribute_floats(call, "activation_params");
    if (parameters.count > 0)
        fused->activation.alpha = parameters.values[0];
    if (parameters.count > 1)
        fused->activation.beta = parameters.values[1];
    return STATUS_OK;
}

/* A task is one output row. */
static void conv_kernel(const Call *call, Tasks tasks)
{
    const FusedConv *fused = call->state;
    const double *bias = input_reals(call, 2), *residual = input_reals(call, FUSED_CONV_RESIDUAL);
    int64_t length = fused->conv.window.row_length;
    for (int64_t row = tasks.begin; row < tasks.end; row++) {
        double *y = output_reals(call, 0) + row * length;
        conv_row(call, &fused->conv, row, y);
        double channel_bias = bias ? bias[conv_row_channel(&fused->conv, row)] : 0;
        for (int64_t i = 0; i < length; i++)
            y[i] = y[i] + channel_bias + (residual ? residual[row * length + i] : 0);
        activate_all(&fused->activation, y, length);
    }
}

static Status prepare_gemm(Call *call)
{
    Activation *activation = &((FusedGemm *)call->state)->activation;
    TRY(read_activation(call, activation));
    const char *beta =
        has_attribute(call, "activation_gamma") ? "activation_gamma" : "activation_beta";
    activation->alpha = attribute_float(call, "activation_alpha", (float)activation->alpha);
    activation->beta = attribute_float(call, beta, (float)activation->beta);
    return gemm_prepare(call);
}

static void gemm_kernel(const Call *call, Tasks tasks)
{
    const FusedGemm *fused = call->state;
    matmul_kernel(call, tasks);
    for (int64_t t = tasks.begin; t < tasks.end; t++) {
        MatMulTask task = matmul_task(&fused->product, t);
        activate_all(&fused->activation, output_reals(call, 0) + task.first, task.columns);
    }
}

static void swap_with_next(int64_t *values, int axis)
{
    int64_t held = values[axis];
    values[axis] = values[axis + 1];
    values[axis + 1] = held;
}

/* A factor as the product sees it. With `batch_after_first`, its first axis is really the one
 * before the last; `transpose` then swaps the last two. */
static void view_factor(const Shape *stored, bool batch_after_first, bool transpose, Shape *shape,
                        Strides *strides)
{
    *shape = *stored;
    *strides = strides_dense(stored);
    for (int axis = 0; axis + 1 < shape->rank; axis++)
        if (axis + 2 < shape->rank ? batch_after_first : transpose) {
            swap_with_next(shape->dims, axis);
            swap_with_next(strides->step, axis);
        }
}

static Status prepare_matmul(Call *call)
{
    bool transpose_a = attribute_int(call, "transA", 0),
         transpose_b = attribute_int(call, "transB", 0);
    Shape a, b;
    Strides a_strides, b_strides;
    view_factor(&call->in[0]->shape, attribute_int(call, "transBatchA", 0), transpose_a, &a,
                &a_strides);
    view_factor(&call->in[1]->shape, attribute_int(call, "transBatchB", 0), transpose_b, &b,
                &b_strides);

    MatMul *product = call->state;
    TRY(matmul_geometry_of_views(&a, &a_strides, &b, &b_strides, product));
    product->transpose_a = transpose_a && a.rank > 1;
    product->transpose_b = transpose_b && b.rank > 1;
    product->alpha = attribute_float(call, "alpha", 1);
    return matmul_prepare_tasks(call);
}

#define FUSED(op_name, most_inputs, State, product)                                              \
    {                                                                                            \
        .name = (op_name), .domain = "com.microsoft", .since = 1, .inputs = {2, most_inputs},    \
        .outputs = {1, 1}, .types = TYPES_FLOAT, .elements = ELEMENTS_REAL, .flags = OP_PRODUCT, \
        .state_size = sizeof(State), .prepare = prepare_##product, .kernel = product##_kernel    \
    }

static const Operator operators[] = {
    FUSED("FusedConv", 4, FusedConv, conv), FUSED("FusedGemm", 3, FusedGemm, gemm),
    FUSED("FusedMatMul", 2, MatMul, matmul),
    FUSED("TransposeMatMul", 2, MatMul, matmul), /* its earlier name */
};
OPERATOR_FILE(fused, operators);
