#ifndef KARAT_OPS_CONTRIB_GATES_H
#define KARAT_OPS_CONTRIB_GATES_H

#include "core/operator.h"

/* The state of GatedRMSNorm. */
typedef struct {
    int64_t length; /* of a row */
    double epsilon;
    bool silu; /* or else the gate is a sigmoid */
} GatedNorm;

enum { DECAY_BIAS = 1, DECAY_SCALE, DECAY_RATE }; /* inputs of LinearAttentionGate */

#endif
