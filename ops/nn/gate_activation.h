/* The activation functions that RNN, GRU and LSTM choose by name. */
#ifndef KARAT_OPS_NN_GATE_ACTIVATION_H
#define KARAT_OPS_NN_GATE_ACTIVATION_H

#include "ops/math/activation.h"

typedef struct {
    const char *name; /* as its operator spells it */
    Activation formula;
} GateActivation;

/* With its default parameters. `name` is NULL if there is none; its case does not matter. */
GateActivation gate_activation_named(const char *name);

/* If the node has `activations`, puts the first `count` of them, with their activation_alpha and
 * activation_beta, in the place of the defaults in `activations`. */
Status gate_activations_read(Call *call, int count, GateActivation *activations);

#endif
