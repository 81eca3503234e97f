#include "ops/nn/gate_activation.h"

#include <inttypes.h>
#include <math.h>
#include <strings.h>

#include "ops/math/elementary.h"

static const struct {
    const char *name;
    int parameters; /* none, alpha, or alpha and beta */
    float alpha, beta;
} functions[GATE_FUNCTION_COUNT] = {
    [GATE_SIGMOID] = {"Sigmoid", 0, 0, 0},
    [GATE_TANH] = {"Tanh", 0, 0, 0},
    [GATE_RELU] = {"Relu", 0, 0, 0},
    [GATE_AFFINE] = {"Affine", 2, 1, 0},
    [GATE_LEAKY_RELU] = {"LeakyRelu", 1, 0.01F, 0},
    [GATE_THRESHOLDED_RELU] = {"ThresholdedRelu", 1, 1, 0},
    [GATE_SCALED_TANH] = {"ScaledTanh", 2, 1, 1},
    [GATE_HARD_SIGMOID] = {"HardSigmoid", 2, 0.2F, 0.5F},
    [GATE_ELU] = {"Elu", 1, 1, 0},
    [GATE_SOFTSIGN] = {"Softsign", 0, 0, 0},
    [GATE_SOFTPLUS] = {"Softplus", 0, 0, 0},
};

double gate_activate(const GateActivation *activation, double x)
{
    double alpha = activation->alpha, beta = activation->beta, line = alpha * x + beta;
    switch (activation->function) {
    case GATE_SIGMOID:
        return exact_sigmoid(x);
    case GATE_TANH:
        return exact_tanh(x);
    case GATE_RELU:
        return x < 0 ? 0 : x;
    case GATE_AFFINE:
        return line;
    case GATE_LEAKY_RELU:
        return x < 0 ? alpha * x : x;
    case GATE_THRESHOLDED_RELU:
        return x < alpha ? 0 : x;
    case GATE_SCALED_TANH:
        return alpha * exact_tanh(beta * x);
    case GATE_HARD_SIGMOID:
        return line < 0 ? 0 : line > 1 ? 1 : line;
    case GATE_ELU:
        return x < 0 ? alpha * exact_expm1(x) : x;
    case GATE_SOFTSIGN:
        return x / (1 + fabs(x));
    default: /* Softplus, log(1 + e^x), in a form that cannot overflow */
        return (x > 0 ? x : 0) + exact_log1p(exact_exp(-fabs(x)));
    }
}

/* Only the functions that have a parameter use up an entry of its list. */
static double take_next(FloatList *list, float fallback)
{
    if (list->count == 0)
        return fallback;
    list->count--;
    return *list->values++;
}

Status gate_activations_read(Call *call, int count, GateActivation *activations)
{
    StringList names = attribute_strings(call, "activations");
    FloatList alphas = attribute_floats(call, "activation_alpha");
    FloatList betas = attribute_floats(call, "activation_beta");
    if (names.count == 0)
        return STATUS_OK;
    REQUIRE(names.count >= count, "activations has %" PRId64 " names, and needs %d", names.count,
            count);

    for (int i = 0; i < count; i++) {
        int f = 0;
        while (f < GATE_FUNCTION_COUNT && strcasecmp(functions[f].name, names.values[i]) != 0)
            f++;
        REQUIRE(f < GATE_FUNCTION_COUNT, "the activation \"%s\" is unknown", names.values[i]);
        activations[i] = (GateActivation){
            .function = (GateFunction)f,
            .alpha = functions[f].parameters >= 1 ? take_next(&alphas, functions[f].alpha) : 0,
            .beta = functions[f].parameters >= 2 ? take_next(&betas, functions[f].beta) : 0};
    }
    return STATUS_OK;
}
