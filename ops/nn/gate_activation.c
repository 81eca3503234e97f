#include "ops/nn/gate_activation.h"

#include <inttypes.h>
#include <strings.h>

/* Unlike the operator of that name, it keeps a value that equals the threshold. */
static double thresholded_relu(double x, const Activation *a)
{
    return x < a->alpha ? 0 : x;
}

/* Those with no formula here are the operators of ops/math/activation.c. */
typedef struct {
    GateActivation activation;
    int parameters; /* none, alpha, or alpha and beta */
} Choice;

static const Choice choices[] = {
    {{.name = "Sigmoid"}, 0},
    {{.name = "Tanh"}, 0},
    {{.name = "Relu"}, 0},
    {{.name = "Softsign"}, 0},
    {{.name = "Softplus"}, 0},
    {{.name = "LeakyRelu"}, 1},
    {{.name = "Elu"}, 1},
    {{.name = "HardSigmoid"}, 2},
    {{"ThresholdedRelu", {thresholded_relu, 1, 0}}, 1},
    {{.name = "Affine"}, 2},
    {{.name = "ScaledTanh"}, 2},
};

static Choice choice_named(const char *name)
{
    for (size_t i = 0; i < sizeof choices / sizeof *choices; i++) {
        Choice choice = choices[i];
        if (strcasecmp(choice.activation.name, name) != 0)
            continue;
        if (!choice.activation.formula.function)
            activation_named(choice.activation.name, &choice.activation.formula);
        return choice;
    }
    return (Choice){.parameters = 0};
}

GateActivation gate_activation_named(const char *name)
{
    return choice_named(name).activation;
}

/* Only the functions that have a parameter use up an entry of its list. */
static double take_next(FloatList *list, double fallback)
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
        Choice choice = choice_named(names.values[i]);
        REQUIRE(choice.activation.name, "the activation \"%s\" is unknown", names.values[i]);
        Activation *formula = &choice.activation.formula;
        if (choice.parameters >= 1)
            formula->alpha = take_next(&alphas, formula->alpha);
        if (choice.parameters >= 2)
            formula->beta = take_next(&betas, formula->beta);
        activations[i] = choice.activation;
    }
    return STATUS_OK;
}
