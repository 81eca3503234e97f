/* Exporters spell SiLU, GELU and HardSwish in many ways: x * 0.5 first or last, a division or a
 * reciprocal, a cube by Pow or by Mul. So in place of a list of patterns, the nodes after a value x
 * are evaluated symbolically, into the form
 *
 *     factor(x) * gate(argument(x)) + rest(x)
 *
 * with three polynomials and one gate (sigmoid, tanh, erf or a clip), and that form is recognised.
 */
#include "ops/fast/match/activation.h"

#include <math.h>
#include <string.h>

bool fusable_activation(const char *name, const Activation *reference, FusedActivation *activation)
{
    float alpha = (float)reference->alpha, beta = (float)reference->beta;
    const float tanh_slope = (float)(M_2_SQRTPI * M_SQRT2); /* 2 sqrt(2 / pi) */
    const struct {
        const char *name;
        FusedActivation activation;
    } known[] = {
        {"Relu", {ACTIVATION_CLIP, 0, INFINITY}},
        {"Clip", {ACTIVATION_CLIP, alpha, beta}},
        {"LeakyRelu", {ACTIVATION_LEAKY, alpha, 0}},
        {"Sigmoid", {ACTIVATION_SIGMOID, 0, 0}},
        {"Tanh", {ACTIVATION_TANH, 0, 0}},
        {"Softplus", {ACTIVATION_SOFTPLUS, 0, 0}},
        {"Swish", {ACTIVATION_SILU, alpha, 0}},
        {"QuickGelu", {ACTIVATION_SILU, alpha, 0}},
        {"HardSigmoid", {ACTIVATION_HARD_SIGMOID, alpha, beta}},
        {"HardSwish", {ACTIVATION_HARD_SWISH, 1.0F / 6, 0.5F}},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (strcmp(name, known[i].name) == 0) {
            *activation = known[i].activation;
            return true;
        }
    if (reference->function == gelu_erf)
        *activation = (FusedActivation){ACTIVATION_GELU, (float)M_SQRT1_2, 0};
    else if (reference->function == gelu_tanh)
        *activation = (FusedActivation){ACTIVATION_GELU_TANH, tanh_slope, tanh_slope * 0.044715F};
    return reference->function == gelu_erf || reference->function == gelu_tanh;
}

bool activation_of_node(const Plan *plan, const Call *call, FusedActivation *activation)
{
    bool clips = call_is(call, "Clip");
    if (!is_single(call->out[0].type) || !(clips || call->node->op->kernel == activation_kernel))
        return false;
    Activation reference = *(const Activation *)call->state;
    if ((optional_input(call, 1) &&
         !(clips && plan_scalar(plan, input_value(call, 1), &reference.alpha))) ||
        (optional_input(call, 2) &&
         !(clips && plan_scalar(plan, input_value(call, 2), &reference.beta))))
        return false;
    return fusable_activation(call->node->op->name, &reference, activation);
}

/* ---- The symbolic form */

enum { TERMS = 4 };

typedef struct {
    double c[TERMS]; /* c[i] goes with x^i */
} Polynomial;

typedef struct {
    enum { GATE_NONE, GATE_SIGMOID, GATE_TANH, GATE_ERF, GATE_CLIP } gate;
    double lowest, highest; /* of a clip */
    Polynomial factor, argument, rest;
} Expression;

static Expression constant_expression(double value)
{
    return (Expression){.rest = {{value}}};
}

static bool multiply_polynomials(Polynomial *a, const Polynomial *b)
{
    Polynomial product = {{0}};
    for (int i = 0; i < TERMS; i++)
        for (int j = 0; j < TERMS; j++)
            if (i + j < TERMS)
                product.c[i + j] += a->c[i] * b->c[j];
            else if (a->c[i] != 0 && b->c[j] != 0)
                return false;
    *a = product;
    return true;
}

/* Each returns false if the result has no such form. */
static bool combine(bool multiply, Expression a, Expression b, Expression *result)
{
    *result = a.gate == GATE_NONE ? b : a;
    const Expression *plain = a.gate == GATE_NONE ? &a : &b;
    if (plain->gate != GATE_NONE)
        return false;
    if (multiply)
        return multiply_polynomials(&result->factor, &plain->rest) &&
               multiply_polynomials(&result->rest, &plain->rest);
    for (int i = 0; i < TERMS; i++)
        result->rest.c[i] += plain->rest.c[i];
    return true;
}

static bool apply_gate(const Plan *plan, const Call *call, Expression x, Expression *result)
{
    FusedActivation activation = {ACTIVATION_NONE, 0, 0};
    if (x.gate != GATE_NONE ||
        !(call_is(call, "Erf") || activation_of_node(plan, call, &activation)))
        return false;
    *result =
        (Expression){GATE_CLIP, activation.a, activation.b, .factor = {{1}}, .argument = x.rest};
    if (activation.kind == ACTIVATION_HARD_SIGMOID) {
        *result = (Expression){GATE_CLIP, 0, 1, .factor = {{1}}, .argument = x.rest};
        multiply_polynomials(&result->argument, &(Polynomial){{activation.a}});
        result->argument.c[0] += activation.b;
    } else if (activation.kind != ACTIVATION_CLIP) {
        result->gate = activation.kind == ACTIVATION_NONE   ? GATE_ERF
                       : activation.kind == ACTIVATION_TANH ? GATE_TANH
                                                            : GATE_SIGMOID;
        return activation.kind == ACTIVATION_NONE || activation.kind == ACTIVATION_TANH ||
               activation.kind == ACTIVATION_SIGMOID;
    }
    return true;
}

typedef struct {
    const Plan *plan;
    int values[MOST_ACTIVATION_NODES + 1]; /* x, then the output of each node */
    Expression expressions[MOST_ACTIVATION_NODES + 1];
    ActivationMatch found;
} Search;

static bool expression_of(const Search *search, int value, Expression *expression)
{
    for (int i = 0; i <= search->found.count; i++)
        if (search->values[i] == value) {
            *expression = search->expressions[i];
            return true;
        }
    double scalar = 0;
    bool constant = plan_scalar(search->plan, value, &scalar);
    *expression = constant_expression(scalar);
    return constant;
}

static bool evaluate(const Search *search, const Call *call, Expression *result)
{
    Expression a, b;
    double scalar = 0;
    if (!has_output(call, 0) || !is_single(call->out[0].type) ||
        !expression_of(search, input_value(call, 0), &a) ||
        !shape_equal(&call->out[0].shape, &plan_tensor(search->plan, search->values[0])->shape))
        return false;
    if (call_is(call, "Add") || call_is(call, "Mul"))
        return expression_of(search, input_value(call, 1), &b) &&
               combine(call_is(call, "Mul"), a, b, result);
    if (call_is(call, "Div"))
        return plan_scalar(search->plan, input_value(call, 1), &scalar) &&
               combine(true, a, constant_expression(1 / scalar), result);
    if (call_is(call, "Pow"))
        return plan_scalar(search->plan, input_value(call, 1), &scalar) &&
               (scalar == 2 || scalar == 3) && combine(true, a, a, result) &&
               (scalar == 2 || combine(true, *result, a, result));
    return apply_gate(search->plan, call, a, result);
}

/* Equal but for the rounding of a float32 constant, such as a sixth. */
static bool is(const Polynomial *p, Polynomial expected)
{
    for (int i = 0; i < TERMS; i++)
        if (!(fabs(p->c[i] - expected.c[i]) <= 0x1p-22 * fabs(expected.c[i])))
            return false;
    return true;
}

static bool recognise(const Expression *expression, FusedActivation *activation)
{
    const double *c = expression->argument.c;
    const Polynomial zero = {{0}}, x = {{0, 1}}, half_x = {{0, 0.5}};
    bool odd = c[0] == 0 && c[2] == 0, affine = c[2] == 0 && c[3] == 0;
    bool gated_half = odd && is(&expression->factor, half_x) && is(&expression->rest, half_x);
    double top = expression->highest;

    if (expression->gate == GATE_SIGMOID && odd && is(&expression->factor, x) &&
        is(&expression->rest, zero))
        *activation = (FusedActivation){affine ? ACTIVATION_SILU : ACTIVATION_GELU_TANH,
                                        (float)c[1], (float)c[3]};
    else if (expression->gate == GATE_TANH && gated_half) /* (1 + tanh u) / 2 is sigmoid(2 u) */
        *activation = (FusedActivation){ACTIVATION_GELU_TANH, (float)(2 * c[1]), (float)(2 * c[3])};
    else if (expression->gate == GATE_ERF && gated_half && affine && c[1] > 0)
        *activation = (FusedActivation){ACTIVATION_GELU, (float)c[1], 0};
    else if (expression->gate == GATE_CLIP && affine && expression->lowest == 0 && top > 0 &&
             isfinite(top) && is(&expression->rest, zero) &&
             is(&expression->factor, (Polynomial){{0, 1 / top}}))
        *activation =
            (FusedActivation){ACTIVATION_HARD_SWISH, (float)(c[1] / top), (float)(c[0] / top)};
    else
        return false;
    return true;
}

static bool is_taken(const Search *search, const Call *call)
{
    for (int i = 0; i < search->found.count; i++)
        if (search->found.nodes[i] == call)
            return true;
    return false;
}

/* The earliest node not yet taken that reads one of the first `count` values. */
static const Call *next_reader(const Search *search, int count)
{
    const Call *earliest = NULL;
    for (int i = 0; i < count; i++)
        for (int r = 0; r < plan_reader_count(search->plan, search->values[i]); r++) {
            const Call *call = plan_reader(search->plan, search->values[i], r);
            if (!is_taken(search, call) && (!earliest || plan_precedes(call, earliest)))
                earliest = call;
        }
    return earliest;
}

bool match_activation(const Plan *plan, int value, ActivationMatch *match)
{
    Search search = {plan, {value}, {{.rest = {{0, 1}}}}, {.count = 0}};
    ActivationMatch *found = &search.found;
    while (found->count < MOST_ACTIVATION_NODES &&
           !plan_is_exposed(plan, search.values[found->count]) &&
           plan_reader_count(plan, search.values[found->count]) <= MOST_ACTIVATION_NODES) {
        const Call *call = next_reader(&search, found->count + 1);
        Expression *expression = &search.expressions[found->count + 1];
        if (!call || !evaluate(&search, call, expression))
            break;
        found->nodes[found->count++] = call;
        search.values[found->count] = output_value(call);
        if (!next_reader(&search, found->count) && recognise(expression, &found->activation)) {
            *match = *found;
            return true;
        }
    }
    const Call *only = plan_sole_reader(plan, value);
    *match = (ActivationMatch){.nodes = {only}, .count = 1};
    return only && has_output(only, 0) && input_value(only, 0) == value &&
           activation_of_node(plan, only, &match->activation);
}
