/* The small operators around linear attention and experts (domain com.microsoft).
 *
 *     GatedAdd              x + y * gate, with one gate for each row
 *     GatedRMSNorm          RMSNormalization(x, scale) * silu(gate), or * sigmoid(gate)
 *     LinearAttentionGate   decay_scale * softplus(a + dt_bias), and sigmoid(b) */
#include "ops/contrib/gates.h"

#include <inttypes.h>

#include "ops/math/activation.h"
#include "ops/math/elementary.h"
#include "ops/nn/layer_norm.h"

static int64_t row_length(const Tensor *tensor)
{
    return tensor->shape.dims[tensor->shape.rank - 1];
}

/* ---- GatedAdd. The product is rounded, as it would be after a Mul. */

static void add_kernel(const Call *call, Tasks tasks)
{
    const double *x = input_reals(call, 0), *y = input_reals(call, 1), *gate = input_reals(call, 2);
    int64_t length = row_length(call->in[0]);
    for (int64_t i = tasks.begin; i < tasks.end; i++)
        output_reals(call, 0)[i] = x[i] + round_to_type(call->out[0].type, y[i] * gate[i / length]);
}

static Status prepare_add(Call *call)
{
    if (optional_input(call, 3))
        return fail(STATUS_UNSUPPORTED, "gate_weight is not supported: export the model for a CPU");
    Shape shape = call->in[0]->shape;
    TRY(expect_rank(call->in[0], 1, MAX_RANK, "the input"));
    TRY(expect_operand(call, 1, &shape, "the scaled input"));
    set_output(call, 0, call->in[0]->type, &shape);
    call->task_cost = 20;
    shape.dims[shape.rank - 1] = 1;
    return expect_operand(call, 2, &shape, "the gate");
}

/* ---- GatedRMSNorm. A task is one row, which is as long as the scale. */

static void norm_kernel(const Call *call, Tasks tasks)
{
    const GatedNorm *norm = call->state;
    const double *scale = input_reals(call, 1);
    for (int64_t row = tasks.begin; row < tasks.end; row++) {
        int64_t start = row * norm->length;
        const double *gate = input_reals(call, 2) + start;
        double *y = output_reals(call, 0) + start;
        standardize_row(input_reals(call, 0) + start, y, norm->length, norm->epsilon, false);
        for (int64_t i = 0; i < norm->length; i++)
            y[i] *= scale[i] * exact_sigmoid(gate[i]) * (norm->silu ? gate[i] : 1);
    }
}

static Status prepare_norm(Call *call)
{
    static const char *const activations[] = {"silu", "swish", "sigmoid", NULL};
    const Tensor *x = call->in[0];
    int activation;
    TRY(attribute_choice(call, "activation", activations, &activation));
    TRY(expect_rank(x, 1, MAX_RANK, "the input"));
    int64_t length = tensor_count(call->in[1]);
    TRY(expect_operand(call, 1, &(Shape){1, {length}}, "the scale"));
    TRY(expect_operand(call, 2, &x->shape, "the gate"));
    REQUIRE(length > 0 && row_length(x) % length == 0,
            "the input's %" PRId64 " features do not divide into rows of the scale's %" PRId64,
            row_length(x), length);

    *(GatedNorm *)call->state =
        (GatedNorm){length, attribute_float(call, "epsilon", 1e-5F), activation != 2};
    set_output(call, 0, x->type, &x->shape);
    call->task_count = tensor_count(x) / length;
    call->task_cost = 60 * length;
    return STATUS_OK;
}

/* ---- LinearAttentionGate. The state is the Activation of softplus. */

static void decay_kernel(const Call *call, Tasks tasks)
{
    const double *bias = input_reals(call, DECAY_BIAS), *scale = input_reals(call, DECAY_SCALE);
    int64_t heads = row_length(call->in[0]);
    for (int64_t i = tasks.begin; i < tasks.end; i++) {
        output_reals(call, 0)[i] =
            scale[i % heads] * activate(call->state, input_reals(call, 0)[i] + bias[i % heads]);
        if (has_output(call, 1))
            output_reals(call, 1)[i] = exact_sigmoid(input_reals(call, DECAY_RATE)[i]);
    }
}

static Status prepare_decay(Call *call)
{
    const Tensor *a = call->in[0];
    TRY(expect_rank(a, 1, MAX_RANK, "a"));
    for (int i = DECAY_BIAS; i <= DECAY_SCALE; i++) {
        const char *role = i == DECAY_BIAS ? "dt_bias" : "decay_scale";
        TRY(expect_type(call->in[i], TYPES_FLOAT, role));
        TRY(expect_count(call->in[i], row_length(a), role));
    }
    TRY(expect_operand(call, DECAY_RATE, &a->shape, "b"));
    REQUIRE(!has_output(call, 1) || optional_input(call, DECAY_RATE), "beta needs the input b");

    activation_named("Softplus", call->state);
    for (int i = 0; i < call->output_count; i++)
        set_output(call, i, a->type, &a->shape);
    call->task_cost = 150;
    return STATUS_OK;
}

#define GATE(op_name, most_inputs, most_outputs, size, job)                                   \
    {                                                                                         \
        .name = (op_name), .domain = "com.microsoft", .since = 1, .inputs = {3, most_inputs}, \
        .outputs = {1, most_outputs}, .types = TYPES_FLOAT, .elements = ELEMENTS_REAL,        \
        .state_size = (size), .prepare = prepare_##job, .kernel = job##_kernel                \
    }

static const Operator operators[] = {
    GATE("GatedAdd", 4, 1, 0, add),
    GATE("GatedRMSNorm", 3, 1, sizeof(GatedNorm), norm),
    GATE("LinearAttentionGate", 4, 2, sizeof(Activation), decay),
};
OPERATOR_FILE(gates, operators);
