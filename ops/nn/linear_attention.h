#ifndef KARAT_OPS_NN_LINEAR_ATTENTION_H
#define KARAT_OPS_NN_LINEAR_ATTENTION_H

#include "ops/nn/heads.h"

enum { QUERY, KEY, VALUE, PAST_STATE, DECAY, BETA }; /* inputs */
enum { PRESENT_STATE = 1, ALL_STATES };              /* outputs */

/* The state of LinearAttention. */
typedef struct {
    Heads query, key, value, output;
    Heads decay; /* of size 1, or with an entry for each row of S */
    Heads beta;  /* of size 1 */
    double scale;
} LinearAttention;

#endif
