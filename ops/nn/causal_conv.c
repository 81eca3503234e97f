/* CausalConvWithState: a depthwise 1-D convolution that looks only backwards, so that a sequence
 * can be fed piece by piece. With k taps, which lie `dilation` apart:
 *
 *     line     = the (k - 1) * dilation values of the state (zeros at first), then the input
 *     y[t]     = activation(bias + sum over j of w[j] * line[t + j * dilation])
 *     state    = as many values from the end of the line */
#include "core/operator.h"
#include "ops/math/elementary.h"
#include "ops/nn/cost.h"

enum { WEIGHTS = 1, BIAS, PAST_STATE }; /* inputs */
enum { PRESENT_STATE = 1 };             /* output */

typedef struct {
    int64_t channels, length, taps, dilation;
    int64_t kept; /* the length of the state */
    bool silu;
} CausalConv;

/* A task is one channel of one sequence. */
static void kernel(const Call *call, Tasks tasks)
{
    const CausalConv *conv = call->state;
    const double *bias = input_reals(call, BIAS), *past = input_reals(call, PAST_STATE);
    int64_t kept = conv->kept;
    double *line = tasks.scratch;

    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        for (int64_t t = 0; t < kept; t++)
            line[t] = past ? past[task * kept + t] : 0;
        for (int64_t t = 0; t < conv->length; t++)
            line[kept + t] = input_reals(call, 0)[task * conv->length + t];

        int64_t channel = task % conv->channels;
        const double *filter = input_reals(call, WEIGHTS) + channel * conv->taps;
        for (int64_t t = 0; t < conv->length; t++) {
            double sum = 0;
            for (int64_t j = 0; j < conv->taps; j++)
                sum += filter[j] * line[t + j * conv->dilation];
            if (bias)
                sum += bias[channel];
            output_reals(call, 0)[task * conv->length + t] =
                conv->silu ? sum * exact_sigmoid(sum) : sum;
        }

        for (int64_t t = 0; t < kept; t++)
            output_reals(call, PRESENT_STATE)[task * kept + t] = line[conv->length + t];
    }
}

static Status prepare(Call *call)
{
    const Tensor *x = call->in[0];
    TRY(expect_rank(x, 3, 3, "the input"));
    TRY(expect_rank(call->in[WEIGHTS], 3, 3, "the weights"));
    static const char *const activations[] = {"none", "silu", "swish", NULL};
    int activation;
    TRY(attribute_choice(call, "activation", activations, &activation));

    CausalConv *conv = call->state;
    *conv = (CausalConv){.channels = x->shape.dims[1],
                         .length = x->shape.dims[2],
                         .taps = call->in[WEIGHTS]->shape.dims[2],
                         .dilation = attribute_int(call, "dilation", 1),
                         .silu = activation != 0};
    REQUIRE(conv->taps >= 1, "the weights have no taps");
    REQUIRE(conv->dilation >= 1, "the dilation must be positive");
    TRY(checked_multiply(conv->taps - 1, conv->dilation, &conv->kept));
    Shape state = {3, {x->shape.dims[0], conv->channels, conv->kept}};
    TRY(expect_operand(call, WEIGHTS, &(Shape){3, {conv->channels, 1, conv->taps}}, "the weights"));
    TRY(expect_operand(call, BIAS, &(Shape){1, {conv->channels}}, "the bias"));
    TRY(expect_operand(call, PAST_STATE, &state, "past_state"));

    set_output(call, 0, x->type, &x->shape);
    set_output(call, PRESENT_STATE, x->type, &state);
    call->multiply_adds = (double)tensor_count(x) * (double)conv->taps;
    call->task_count = x->shape.dims[0] * conv->channels;
    call->task_cost = task_cost_of(conv->length, CYCLES_EXP + conv->taps);
    call->task_scratch_bytes = (conv->kept + conv->length) * (int64_t)sizeof(double);
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "CausalConvWithState",
     .since = 27,
     .inputs = {2, 4},
     .outputs = {1, 2},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .flags = OP_PRODUCT,
     .state_size = sizeof(CausalConv),
     .prepare = prepare,
     .kernel = kernel},
};
OPERATOR_FILE(causal_conv, operators);
