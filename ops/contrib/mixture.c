/* MoE and QMoE (domain com.microsoft): a mixture of experts. Each expert is a small network,
 *
 *     expert(x) = W2 activation(W1 x + b1) + b2
 *
 * and each token visits only the k experts to which its row of `router_probs` gives the highest
 * scores. The output is the sum of theirs, weighted by the softmax of those scores. The softmax is
 * over the chosen experts, except in a MoE without normalize_routing_weights, where it is over all.
 * QMoE has quantised weights, and may be given the experts' shares outright in `router_weights`.
 *
 * With SwiGLU, W1 has two neighbouring rows for each unit, a gate and a value:
 *
 *     activation = gate * sigmoid(alpha * gate) * (value + beta)     both clipped to swiglu_limit
 */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ops/contrib/experts.h"
#include "ops/math/activation.h"
#include "ops/math/elementary.h"
#include "ops/nn/cost.h"
#include "ops/nn/softmax.h"

enum { SCORES = 1 }; /* an input */

/* ONNX Runtime's QMoE skips an expert whose share is no more than this. */
static const double LEAST_QUANTIZED_SHARE = 1e-8F;

typedef struct {
    ExpertMatrix first, second;
    int third_weights, given_shares; /* inputs */
    int64_t tokens, chosen;
    bool normalized, swiglu;
    Activation activation; /* its function is NULL for the identity; SwiGLU has alpha and beta */
    double limit;
} Mixture;

/* The scratch has a Route for each chosen expert of each token, and then the units of each. */
typedef struct {
    int64_t expert;
    double share; /* 0 if it is skipped */
} Route;

static double *units_of(const Call *call, int64_t route)
{
    const Mixture *m = call->state;
    return (double *)((Route *)call->scratch + m->tokens * m->chosen) + route * m->second.depth;
}

/* Of two experts with one score, the later is chosen first. */
static void choose_experts(const Mixture *m, const double *scores, Route *routes, bool *taken)
{
    memset(taken, 0, (size_t)m->first.experts * sizeof *taken);
    for (int64_t i = 0; i < m->chosen; i++) {
        int64_t best = -1;
        for (int64_t expert = 0; expert < m->first.experts; expert++)
            if (!taken[expert] &&
                (best < 0 || scores[expert] >= scores[best] || isnan(scores[expert])))
                best = expert;
        taken[best] = true;
        routes[i].expert = best;
    }
}

/* A task is one token. */
static void route_kernel(const Call *call, Tasks tasks)
{
    const Mixture *m = call->state;
    const double *given = input_reals(call, m->given_shares);
    int64_t experts = m->first.experts;
    bool quantized = m->first.bits > 0;
    double *softmax = tasks.scratch;
    for (int64_t token = tasks.begin; token < tasks.end; token++) {
        const double *scores = input_reals(call, SCORES) + token * experts;
        Route *routes = (Route *)call->scratch + token * m->chosen;
        choose_experts(m, scores, routes, tasks.scratch);
        softmax_row(scores, softmax, experts, 1);

        const double *shares = given ? given + token * experts : softmax;
        double total = 0;
        for (int64_t i = 0; i < m->chosen; i++)
            total += shares[routes[i].expert];
        if (!m->normalized && (given || !quantized))
            total = 1;
        for (int64_t i = 0; i < m->chosen; i++) {
            double share = total == 0 ? 0 : shares[routes[i].expert] / total;
            routes[i].share = quantized && share <= LEAST_QUANTIZED_SHARE ? 0 : share;
        }
    }
}

static double swiglu(const Mixture *m, double gate, double value)
{
    gate = gate > m->limit ? m->limit : gate;
    value = clip_between(value, &(Activation){.alpha = -m->limit, .beta = m->limit});
    return gate * exact_sigmoid(m->activation.alpha * gate) * (value + m->activation.beta);
}

/* A task is one unit of one route. */
static void unit_kernel(const Call *call, Tasks tasks)
{
    const Mixture *m = call->state;
    const ExpertMatrix *w = &m->first;
    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        int64_t route = task / m->second.depth, unit = task % m->second.depth;
        int64_t expert = ((const Route *)call->scratch)[route].expert;
        const double *x = input_reals(call, 0) + route / m->chosen * w->depth;
        double y =
            expert_row_product(call, w, expert, m->swiglu ? 2 * unit : unit, x, tasks.scratch);
        if (m->swiglu)
            y = swiglu(m, y, expert_row_product(call, w, expert, 2 * unit + 1, x, tasks.scratch));
        else if (m->activation.function)
            y = activate(&m->activation, y);
        units_of(call, route)[unit] = y;
    }
}

/* A task is one output element. */
static void kernel(const Call *call, Tasks tasks)
{
    const Mixture *m = call->state;
    const Route *routes = call->scratch;
    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        int64_t token = task / m->second.rows, row = task % m->second.rows;
        double sum = 0;
        for (int64_t i = token * m->chosen; i < (token + 1) * m->chosen; i++)
            if (routes[i].share != 0)
                sum += routes[i].share * expert_row_product(call, &m->second, routes[i].expert, row,
                                                            units_of(call, i), tasks.scratch);
        output_reals(call, 0)[task] = sum;
    }
}

static Status run(const Call *call)
{
    const Mixture *m = call->state;
    run_tasks(call, route_kernel, m->tokens, task_cost_of(m->first.experts, 40 + m->chosen));
    run_tasks(call, unit_kernel, m->tokens * m->chosen * m->second.depth, 8 * m->first.depth);
    return STATUS_OK;
}

/* ---- Shapes and checks */

static Status read_activation(Call *call, Mixture *m)
{
    enum { RELU, GELU, SILU, IDENTITY, SWIGLU };
    static const char *const names[] = {"relu", "gelu", "silu", "identity", "swiglu", NULL};
    int choice;
    TRY(attribute_choice(call, "activation_type", names, &choice));
    if (choice == RELU || choice == SILU)
        activation_named(choice == RELU ? "Relu" : "Swish", &m->activation);
    if (choice == GELU)
        m->activation.function = gelu_tanh;
    m->swiglu = choice == SWIGLU;
    if (!m->swiglu)
        return STATUS_OK;
    if (attribute_int(call, "swiglu_fusion", 0) != 1 ||
        attribute_int(call, "swiglu_limit_after_activation", 0))
        return fail(STATUS_UNSUPPORTED, "SwiGLU is supported with swiglu_fusion 1, and the limit "
                                        "before the activation: export the model for a CPU");
    m->activation.alpha = attribute_float(call, "activation_alpha", 1);
    m->activation.beta = attribute_float(call, "activation_beta", 0);
    m->limit = attribute_float(call, "swiglu_limit", INFINITY);
    return STATUS_OK;
}

static Status prepare_matrices(Call *call, Mixture *m, int64_t experts, int64_t width)
{
    const Tensor *second = optional_input(call, m->second.weights);
    REQUIRE(second, "fc2_experts_weights is left out");
    TRY(expect_rank(second, 3, 3, "fc2_experts_weights"));
    int64_t packed = m->second.bits ? 8 / m->second.bits : 1;
    int64_t units = shape_product(&second->shape, 1, 3) * packed / max_int(width, 1);
    REQUIRE(width > 0 && units > 0, "the experts are empty");
    m->first.experts = m->second.experts = experts;
    m->first.depth = m->second.rows = width;
    m->first.rows = m->swiglu ? 2 * units : units;
    m->second.depth = units;
    TRY(expert_matrix_check(call, &m->second, "fc2"));
    return expert_matrix_check(call, &m->first, "fc1");
}

static Status prepare_mixture(Call *call, Mixture *m)
{
    const Tensor *x = call->in[0];
    if (optional_input(call, m->third_weights) || attribute_int(call, "use_sparse_mixer", 0))
        return fail(STATUS_UNSUPPORTED,
                    "fc3_experts_weights and use_sparse_mixer are not supported");
    TRY(read_activation(call, m));
    TRY(expect_rank(x, 2, 3, "the input"));
    TRY(expect_rank(call->in[SCORES], 2, 2, "router_probs"));
    int64_t width = x->shape.dims[x->shape.rank - 1], experts = call->in[SCORES]->shape.dims[1];
    m->tokens = shape_product(&x->shape, 0, x->shape.rank - 1);
    TRY(expect_operand(call, SCORES, &(Shape){2, {m->tokens, experts}}, "router_probs"));
    TRY(expect_operand(call, m->given_shares, &call->in[SCORES]->shape, "router_weights"));
    m->normalized = attribute_int(call, "normalize_routing_weights", 0) == 1;
    m->chosen = attribute_int(call, "k", 1);
    REQUIRE(m->chosen >= 1 && m->chosen <= experts,
            "k is %" PRId64 ", and there are %" PRId64 " experts", m->chosen, experts);
    TRY(prepare_matrices(call, m, experts, width));

    int64_t routes = m->tokens * m->chosen, units = m->second.depth, all_units;
    TRY(checked_multiply(routes, units, &all_units));
    set_output(call, 0, x->type, &x->shape);
    call->scratch_bytes = routes * (int64_t)sizeof(Route) + all_units * (int64_t)sizeof(double);
    call->task_scratch_bytes = max_int(experts, max_int(width, units)) * (int64_t)sizeof(double);
    call->task_cost = task_cost_of(m->chosen, 4 * units);
    call->multiply_adds = (double)routes * (double)width * (double)(m->first.rows + units);
    return STATUS_OK;
}

static Status prepare_floats(Call *call)
{
    Mixture *m = call->state;
    *m = (Mixture){.first = {.weights = 2, .bias = 3},
                   .second = {.weights = 4, .bias = 5},
                   .third_weights = 6,
                   .given_shares = MANY};
    return prepare_mixture(call, m);
}

static Status read_bits(Call *call, const char *name, int *bits)
{
    int64_t given = attribute_int(call, name, attribute_int(call, "expert_weight_bits", 4));
    if (given != 2 && given != 4 && given != 8)
        return fail(STATUS_UNSUPPORTED,
                    "the weights have %" PRId64 " bits, and must have 2, 4 or 8", given);
    *bits = (int)given;
    return STATUS_OK;
}

static Status prepare_quantized(Call *call)
{
    Mixture *m = call->state;
    *m = (Mixture){.first = {.weights = 2, .scales = 3, .bias = 4, .zero_points = 11},
                   .second = {.weights = 5, .scales = 6, .bias = 7, .zero_points = 12},
                   .third_weights = 8,
                   .given_shares = 14};
    if (strcmp(attribute_string(call, "quant_type", "int"), "int") != 0 ||
        attribute_int(call, "weights_prepacked", 0) == 1)
        return fail(STATUS_UNSUPPORTED,
                    "the weights are not plain integers: export the model for a CPU");
    TRY(read_bits(call, "fc1_expert_weight_bits", &m->first.bits));
    TRY(read_bits(call, "fc2_expert_weight_bits", &m->second.bits));
    return prepare_mixture(call, m);
}

#define MIXTURE(op_name, most_inputs, prepare_function)                                            \
    {                                                                                              \
        .name = (op_name), .domain = "com.microsoft", .since = 1, .inputs = {3, most_inputs},      \
        .outputs = {1, 1}, .types = TYPES_FLOAT, .elements = ELEMENTS_REAL,                        \
        .state_size = sizeof(Mixture), .prepare = (prepare_function), .run = run, .kernel = kernel \
    }

static const Operator operators[] = {
    MIXTURE("MoE", 8, prepare_floats),
    MIXTURE("QMoE", 21, prepare_quantized),
};
OPERATOR_FILE(mixture, operators);
