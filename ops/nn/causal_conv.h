#ifndef KARAT_OPS_NN_CAUSAL_CONV_H
#define KARAT_OPS_NN_CAUSAL_CONV_H

#include "core/operator.h"

enum { CAUSAL_WEIGHTS = 1, CAUSAL_BIAS, CAUSAL_PAST }; /* inputs */
enum { CAUSAL_PRESENT = 1 };                           /* output */

/* The state of CausalConvWithState, in either domain. */
typedef struct {
    int64_t channels, length, taps, dilation;
    int64_t kept; /* the length of the past and of the present */
    bool silu;
    bool channels_last; /* the input and the states are (batch, time, ...) */
} CausalConv;

#endif
