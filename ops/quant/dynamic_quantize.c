/* DynamicQuantizeLinear: QuantizeLinear to uint8, with a scale and a zero point that it chooses so
 * that the 256 values just cover this input. It gives those two as further outputs.
 *
 *     scale      = (max(x, 0) - min(x, 0)) / 255
 *     zero_point = round(-min(x, 0) / scale)
 *
 * The range always includes 0, so that padding and the zeros of a Relu are stored exactly. All of
 * it is computed in float32, as the specification has it: the last bit of the scale moves
 * roundings. */
#include "ops/nn/cost.h"
#include "ops/quant/quantize.h"

DynamicRange dynamic_range(const double *x, int64_t count)
{
    double lowest = 0, highest = 0;
    for (int64_t i = 0; i < count; i++) {
        lowest = x[i] < lowest ? x[i] : lowest;
        highest = x[i] > highest ? x[i] : highest;
    }
    DynamicRange range = {.scale = ((float)highest - (float)lowest) / UINT8_MAX};
    if (range.scale == 0) /* any scale stores zeros */
        range.scale = 1;
    range.zero_point = (float)dynamic_quantize(range, -lowest);
    return range;
}

static Status prepare(Call *call)
{
    set_output(call, 0, TYPE_UINT8, &call->in[0]->shape);
    set_output(call, 1, TYPE_FLOAT32, &(Shape){0});
    set_output(call, 2, TYPE_UINT8, &(Shape){0});
    call->task_cost = CYCLES_DIVIDE;
    return STATUS_OK;
}

static Status choose_range(const Call *call)
{
    DynamicRange range = dynamic_range(input_reals(call, 0), tensor_count(call->in[0]));
    *output_reals(call, 1) = range.scale;
    *output_reals(call, 2) = range.zero_point;
    return STATUS_OK;
}

static void kernel(const Call *call, Tasks tasks)
{
    DynamicRange range = {(float)*output_reals(call, 1), (float)*output_reals(call, 2)};
    const double *x = input_reals(call, 0);
    double *y = output_reals(call, 0);
    for (int64_t i = tasks.begin; i < tasks.end; i++)
        y[i] = dynamic_quantize(range, x[i]);
}

static const Operator operators[] = {
    {.name = "DynamicQuantizeLinear",
     .since = 11,
     .inputs = {1, 1},
     .outputs = {1, 3},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .prepare = prepare,
     .run = choose_range,
     .kernel = kernel},
};
OPERATOR_FILE(dynamic_quantize, operators);
