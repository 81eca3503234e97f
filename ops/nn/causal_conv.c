/* CausalConvWithState: a depthwise 1-D convolution that looks only backwards, so that a sequence
 * can be fed piece by piece. With k taps, which lie `dilation` apart:
 *
 *     line     = the (k - 1) * dilation values of the state (zeros at first), then the input
 *     y[t]     = activation(bias + sum over j of w[j] * line[t + j * dilation])
 *     state    = as many values from the end of the line
 *
 * ONNX Runtime's operator of this name may be channels_last. All the axes after the time are then
 * channels. */
#include "ops/nn/causal_conv.h"

#include "ops/interruption.h"
#include "ops/math/elementary.h"
#include "ops/nn/cost.h"

/* Where time `t` of a task's line is, in a tensor whose lines have `length`. */
static int64_t place(const CausalConv *conv, int64_t task, int64_t length, int64_t t)
{
    if (!conv->channels_last)
        return task * length + t;
    return (task / conv->channels * length + t) * conv->channels + task % conv->channels;
}

/* A task is one channel of one sequence. */
static void kernel(const Call *call, Tasks tasks)
{
    const CausalConv *conv = call->state;
    const double *bias = input_reals(call, CAUSAL_BIAS), *past = input_reals(call, CAUSAL_PAST);
    int64_t kept = conv->kept, length = conv->length;
    double *line = tasks.scratch;

    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        for (int64_t t = 0; t < kept; t++)
            line[t] = past ? past[place(conv, task, kept, t)] : 0;
        for (int64_t t = 0; t < length; t++)
            line[kept + t] = input_reals(call, 0)[place(conv, task, length, t)];

        int64_t channel = task % conv->channels;
        const double *filter = input_reals(call, CAUSAL_WEIGHTS) + channel * conv->taps;
        for (int64_t t = 0; t < length && !must_stop_at(call, t, conv->taps); t++) {
            double sum = 0;
            for (int64_t j = 0; j < conv->taps; j++)
                sum += filter[j] * line[t + j * conv->dilation];
            if (bias)
                sum += bias[channel];
            output_reals(call, 0)[place(conv, task, length, t)] =
                conv->silu ? sum * exact_sigmoid(sum) : sum;
        }

        for (int64_t t = 0; t < kept; t++)
            output_reals(call, CAUSAL_PRESENT)[place(conv, task, kept, t)] = line[length + t];
    }
}

static Status prepare(Call *call)
{
    CausalConv *conv = call->state;
    const Tensor *x = call->in[0];
    TRY(expect_rank(x, 3, conv->channels_last ? MAX_RANK : 3, "the input"));
    TRY(expect_rank(call->in[CAUSAL_WEIGHTS], 3, 3, "the weights"));
    static const char *const activations[] = {"none", "silu", "swish", NULL};
    int activation, time = conv->channels_last ? 1 : 2;
    TRY(attribute_choice(call, "activation", activations, &activation));

    conv->channels = time == 1 ? shape_product(&x->shape, 2, x->shape.rank) : x->shape.dims[1];
    conv->length = x->shape.dims[time];
    conv->taps = call->in[CAUSAL_WEIGHTS]->shape.dims[2];
    conv->dilation = attribute_int(call, "dilation", 1);
    conv->silu = activation != 0;
    REQUIRE(conv->taps >= 1, "the weights have no taps");
    REQUIRE(conv->dilation >= 1, "the dilation must be positive");
    TRY(checked_multiply(conv->taps - 1, conv->dilation, &conv->kept));
    Shape state = x->shape, filters = {3, {conv->channels, 1, conv->taps}};
    state.dims[time] = conv->kept;
    TRY(expect_operand(call, CAUSAL_WEIGHTS, &filters, "the weights"));
    TRY(expect_operand(call, CAUSAL_BIAS, &(Shape){1, {conv->channels}}, "the bias"));
    TRY(expect_operand(call, CAUSAL_PAST, &state, "past_state"));

    set_output(call, 0, x->type, &x->shape);
    set_output(call, CAUSAL_PRESENT, x->type, &state);
    call->multiply_adds = (double)tensor_count(x) * (double)conv->taps;
    call->task_count = x->shape.dims[0] * conv->channels;
    call->task_cost = task_cost_of(conv->length, CYCLES_EXP + conv->taps);
    call->task_scratch_bytes = (conv->kept + conv->length) * (int64_t)sizeof(double);
    return STATUS_OK;
}

static Status prepare_microsoft(Call *call)
{
    static const struct {
        const char *name;
        int64_t usual;
    } for_gpus[] = {
        {"ndim", 1},           {"state_window", 0},         {"state_length", 0},
        {"input_channels", 0}, {"input_channel_offset", 0}, {"state_channels_last", -1}};
    for (size_t i = 0; i < sizeof for_gpus / sizeof *for_gpus; i++)
        if (attribute_int(call, for_gpus[i].name, for_gpus[i].usual) != for_gpus[i].usual)
            return fail(STATUS_UNSUPPORTED, "this %s is not supported: export the model for a CPU",
                        for_gpus[i].name);
    ((CausalConv *)call->state)->channels_last = attribute_int(call, "channels_last", 0);
    return prepare(call);
}

#define CAUSAL_CONV(op_domain, first_opset, prepare_function)                                 \
    {                                                                                         \
        .name = "CausalConvWithState", .domain = (op_domain), .since = (first_opset),         \
        .inputs = {2, 4}, .outputs = {1, 2}, .types = TYPES_FLOAT, .elements = ELEMENTS_REAL, \
        .flags = OP_PRODUCT, .state_size = sizeof(CausalConv), .prepare = (prepare_function), \
        .kernel = kernel                                                                      \
    }

static const Operator operators[] = {
    CAUSAL_CONV(NULL, 27, prepare),
    CAUSAL_CONV("com.microsoft", 1, prepare_microsoft),
};
OPERATOR_FILE(causal_conv, operators);
