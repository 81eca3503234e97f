/* The activation functions that RNN, GRU and LSTM choose by name. */
#ifndef KARAT_OPS_NN_GATE_ACTIVATION_H
#define KARAT_OPS_NN_GATE_ACTIVATION_H

#include "core/operator.h"

typedef enum {
    GATE_SIGMOID,
    GATE_TANH,
    GATE_RELU,
    GATE_AFFINE,
    GATE_LEAKY_RELU,
    GATE_THRESHOLDED_RELU,
    GATE_SCALED_TANH,
    GATE_HARD_SIGMOID,
    GATE_ELU,
    GATE_SOFTSIGN,
    GATE_SOFTPLUS,
    GATE_FUNCTION_COUNT
} GateFunction;

typedef struct {
    GateFunction function;
    double alpha, beta;
} GateActivation;

/* If the node has `activations`, puts the first `count` of them, with their activation_alpha and
 * activation_beta, in the place of the defaults in `activations`. */
Status gate_activations_read(Call *call, int count, GateActivation *activations);

double gate_activate(const GateActivation *activation, double x);

#endif
