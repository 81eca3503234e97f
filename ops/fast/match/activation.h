/* Recognising activations, whether they are one node or several. */
#ifndef KARAT_OPS_FAST_MATCH_ACTIVATION_H
#define KARAT_OPS_FAST_MATCH_ACTIVATION_H

#include "ops/fast/lowering.h"
#include "ops/math/activation.h"

/* Whether the kernels have this activation, given by the name of its operator. */
bool curve_named(const char *name, const Activation *activation, Curve *curve);

/* Whether the node by itself is such an activation of its input 0. */
bool curve_of_node(const Plan *plan, const Call *call, Curve *curve);

enum { MOST_CURVE_NODES = 10 };

typedef struct {
    Curve curve;
    const Call *nodes[MOST_CURVE_NODES]; /* the last gives the result */
    int count;
} CurveMatch;

/* Whether all that reads `value` is one activation, with nothing else looking inside. */
bool match_curve(const Plan *plan, int value, CurveMatch *match);

#endif
