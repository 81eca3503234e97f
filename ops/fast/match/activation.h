/* Recognising activations, whether they are one node or several. */
#ifndef KARAT_OPS_FAST_MATCH_ACTIVATION_H
#define KARAT_OPS_FAST_MATCH_ACTIVATION_H

#include "ops/fast/lowering.h"
#include "ops/math/activation.h"

/* Whether the kernels have this activation, given by the name of its operator. */
bool fusable_activation(const char *name, const Activation *reference, FusedActivation *activation);

/* Whether the node by itself is such an activation of its input 0. */
bool activation_of_node(const Plan *plan, const Call *call, FusedActivation *activation);

enum { MOST_ACTIVATION_NODES = 10 };

typedef struct {
    FusedActivation activation;
    const Call *nodes[MOST_ACTIVATION_NODES]; /* the last gives the result */
    int count;
} ActivationMatch;

/* Whether all that reads `value` is one activation, with nothing else looking inside. */
bool match_activation(const Plan *plan, int value, ActivationMatch *match);

#endif
