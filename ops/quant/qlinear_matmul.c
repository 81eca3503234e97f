/* Matrix products in integers. As in qlinear_conv.c, the scales leave the sum, so A may have one
 * for each row and B one for each column:
 *
 *     sum[i][j] = sum over k of (a[i][k] - a_zero[i]) * (b[k][j] - b_zero[j])
 *     y[i][j]   = sum[i][j] * a_scale[i] * b_scale[j]
 *
 *     MatMulInteger           the sum, as int32
 *     QLinearMatMul           y, quantised
 *     QGemm                   with Gemm's transposes, an int32 C in the sum and a factor alpha
 *                             on y; quantised if the output has a scale
 *     MatMulIntegerToFloat    y plus a bias
 *     DynamicQuantizeMatMul   the same, for a float A that goes through DynamicQuantizeLinear */
#include "ops/quant/qlinear_matmul.h"

#include "ops/math/matmul.h"
#include "ops/nn/cost.h"

enum { A, B, C };

/* The tasks are those of MatMul: pieces of rows, which hold the sums. */
static void rescale(const Call *call, Tasks tasks)
{
    const IntegerProduct *product = call->state;
    const Operand *operands = product->wrapped.operands;
    const MatMul *matmul = product->wrapped.inner.state;
    const double *bias = input_reals(call, product->bias);

    for (int64_t t = tasks.begin; t < tasks.end; t++) {
        MatMulTask task = matmul_task(matmul, t);
        double *y = output_reals(call, 0) + task.first;
        double row_scale = product->alpha * operand_scale(call, &operands[A], task.a);
        for (int64_t j = 0; j < task.columns; j++) {
            y[j] *= row_scale * operand_scale(call, &operands[B], task.b + j * matmul->b.column);
            if (bias)
                y[j] += bias[task.first % matmul->columns + j];
        }
        wrapped_quantize(call, y, task.columns);
    }
}

/* Where an operator keeps what, among its inputs. */
typedef struct {
    Operand operands[3];
    bool is_gemm;
    int bias, y_scale, y_zero_point;
} InputOrder;

static Status prepare_operands(Call *call, const InputOrder *order)
{
    TRY(wrapped_begin(call, order->operands, order->is_gemm ? 3 : 2));
    Operand *operands = ((Wrapped *)call->state)->operands;
    int a_depth = order->is_gemm && attribute_int(call, "transA", 0) ? -2 : -1;
    int b_depth = order->is_gemm && attribute_int(call, "transB", 0) ? -1 : -2;
    TRY(operand_per_line(call, &operands[A], a_depth == -1 ? -2 : -1, a_depth));
    return operand_per_line(call, &operands[B], b_depth == -1 ? -2 : -1, b_depth);
}

static Status prepare(Call *call)
{
    const InputOrder *order = call->node->op->details;
    IntegerProduct *product = call->state;
    const Tensor *scale = optional_input(call, order->operands[B].scale);
    TRY(prepare_operands(call, order));
    TRY(wrapped_prepare(call, "", order->is_gemm ? "Gemm" : "MatMul", 13,
                        scale ? scale->type : TYPE_INT32));

    MatMul *matmul = product->wrapped.inner.state;
    product->alpha = matmul->alpha; /* Gemm would leave C out of it */
    matmul->alpha = 1;
    product->bias = order->bias;
    if (optional_input(call, order->bias)) {
        TRY(expect_type(call->in[order->bias], TYPES_FLOAT, "the bias"));
        TRY(expect_count(call->in[order->bias], matmul->columns, "the bias"));
    }

    call->kernel = scale ? rescale : NULL;
    call->task_count =
        matmul->batch_count * matmul->rows * divide_up(matmul->columns, MATMUL_TASK_COLUMNS);
    call->task_cost =
        (CYCLES_CONVERT + CYCLES_DIVIDE) * min_int(matmul->columns, MATMUL_TASK_COLUMNS);
    if (!optional_input(call, order->y_scale))
        return STATUS_OK;
    return wrapped_quantize_output(call, order->y_scale, order->y_zero_point, call->in[0]->type);
}

static const InputOrder integer = {
    .operands = {OPERAND(CENTERED, 0, ABSENT, 2), OPERAND(CENTERED, 1, ABSENT, 3)},
    .bias = ABSENT,
    .y_scale = ABSENT};
static const InputOrder qlinear = {
    .operands = {OPERAND(CENTERED, 0, 1, 2), OPERAND(CENTERED, 3, 4, 5)},
    .bias = ABSENT,
    .y_scale = 6,
    .y_zero_point = 7};
static const InputOrder gemm = {.operands = {OPERAND(CENTERED, 0, 1, 2), OPERAND(CENTERED, 3, 4, 5),
                                             OPERAND(CENTERED, 6, ABSENT, ABSENT)},
                                .is_gemm = true,
                                .bias = ABSENT,
                                .y_scale = 7,
                                .y_zero_point = 8};
static const InputOrder to_float = {
    .operands = {OPERAND(CENTERED, 0, 2, 4), OPERAND(CENTERED, 1, 3, 5)},
    .bias = 6,
    .y_scale = ABSENT};
static const InputOrder dynamic = {
    .operands = {OPERAND(DYNAMIC, 0, ABSENT, ABSENT), OPERAND(CENTERED, 1, 2, 3)},
    .bias = 4,
    .y_scale = ABSENT};

#define PRODUCT(op_name, op_domain, first_opset, least, most, input_types, order)                  \
    {                                                                                              \
        .name = (op_name), .domain = (op_domain), .since = (first_opset), .inputs = {least, most}, \
        .outputs = {1, 1}, .types = (input_types), WRAPPED(IntegerProduct), .details = &(order),   \
        .prepare = prepare                                                                         \
    }

static const Operator operators[] = {
    PRODUCT("MatMulInteger", NULL, 10, 2, 4, TYPES_BYTE, integer),
    PRODUCT("QLinearMatMul", NULL, 10, 8, 8, TYPES_BYTE | TYPES_SMALL_FLOAT, qlinear),
    PRODUCT("QGemm", "com.microsoft", 1, 5, 9, TYPES_BYTE, gemm),
    PRODUCT("MatMulIntegerToFloat", "com.microsoft", 1, 4, 7, TYPES_BYTE, to_float),
    PRODUCT("DynamicQuantizeMatMul", "com.microsoft", 1, 3, 5, TYPES_FLOAT, dynamic),
};
OPERATOR_FILE(qlinear_matmul, operators);
