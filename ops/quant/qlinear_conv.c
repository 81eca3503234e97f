/* QLinearConv and ConvInteger: Conv in integers.
 *
 * Write x = (qx - x_zero) * x_scale and w = (qw - w_zero) * w_scale (see quantize.c). One output
 * uses a single filter, so both scales are the same in all of its products, and leave the sum:
 *
 *     sum = bias + Conv(qx - x_zero, qw - w_zero)        whole numbers: no rounding at all
 *     y   = sum * x_scale * w_scale
 *     qy  = saturate(round(y / y_scale) + y_zero)
 *
 * That is why each filter may have its own scale, while the input has only one, and why the int32
 * bias is stored with the scale x_scale * w_scale. The padding is the real number 0, or qx =
 * x_zero.
 *
 * ConvInteger stops at the sum, and has no bias.
 *
 * Here the sums are made by Conv itself (see wrapped.h), since float64 holds them exactly. The
 * state is a Wrapped: the operands are x, w and the bias, and the inner state is a ConvGeometry. */
#include "ops/nn/conv.h"
#include "ops/nn/cost.h"
#include "ops/quant/wrapped.h"

enum { X, W, BIAS };

/* A task is one output row, which holds the sums. */
static void requantize(const Call *call, Tasks tasks)
{
    const Wrapped *wrapped = call->state;
    const ConvGeometry *conv = wrapped->inner.state;
    int64_t length = conv->window.row_length,
            filter_size = conv->group_in_channels * conv->window.taps;

    for (int64_t row = tasks.begin; row < tasks.end; row++) {
        double x_scale = operand_scale(call, &wrapped->operands[X], 0);
        double w_scale =
            operand_scale(call, &wrapped->operands[W], conv_row_channel(conv, row) * filter_size);
        double *y = output_reals(call, 0) + row * length;
        for (int64_t column = 0; column < length; column++)
            y[column] *= x_scale * w_scale;
        wrapped_quantize(call, y, length);
    }
}

static Status prepare_sums(Call *call, const Operand *operands, int count)
{
    Wrapped *wrapped = call->state;
    TRY(wrapped_begin(call, operands, count));
    TRY(expect_type(call->in[operands[W].values], TYPES_BYTE, "the weights"));
    TRY(operand_per_line(call, &wrapped->operands[W], 0, 1));
    REQUIRE(wrapped->operands[W].scales.granularity != PER_BLOCK,
            "the weights need one scale, or one for each output channel");
    return wrapped_prepare(call, "", "Conv", 11, TYPE_INT32);
}

static Status prepare_qlinear(Call *call)
{
    static const Operand operands[] = {[X] = OPERAND(CENTERED, 0, 1, 2),
                                       [W] = OPERAND(CENTERED, 3, 4, 5),
                                       [BIAS] = OPERAND(CENTERED, 8, ABSENT, ABSENT)};
    if (optional_input(call, 8))
        TRY(expect_type(call->in[8], TYPE_BIT(TYPE_INT32), "the bias"));
    TRY(prepare_sums(call, operands, 3));

    const ConvGeometry *conv = ((const Wrapped *)call->state)->inner.state;
    call->task_count = conv->batch * conv->out_channels * conv->window.row_count;
    call->task_cost = CYCLES_DIVIDE * conv->window.row_length;
    return wrapped_quantize_output(call, 6, 7, call->in[0]->type);
}

static Status prepare_integer(Call *call)
{
    static const Operand operands[] = {
        [X] = OPERAND(CENTERED, 0, ABSENT, 2), [W] = OPERAND(CENTERED, 1, ABSENT, 3)};
    return prepare_sums(call, operands, 2);
}

static const Operator operators[] = {
    {.name = "QLinearConv",
     .since = 10,
     .inputs = {8, 9},
     .outputs = {1, 1},
     .types = TYPES_BYTE,
     WRAPPED(Wrapped),
     .prepare = prepare_qlinear,
     .kernel = requantize},
    {.name = "ConvInteger",
     .since = 10,
     .inputs = {2, 4},
     .outputs = {1, 1},
     .types = TYPES_BYTE,
     WRAPPED(Wrapped),
     .prepare = prepare_integer},
};
OPERATOR_FILE(qlinear_conv, operators);
