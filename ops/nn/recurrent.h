#ifndef KARAT_OPS_NN_RECURRENT_H
#define KARAT_OPS_NN_RECURRENT_H

#include "ops/nn/gate_activation.h"

enum { WEIGHTS = 1, RECURRENCE, BIAS, LENGTHS, INITIAL_H, INITIAL_C, PEEPHOLES }; /* inputs */
enum { ALL_H, LAST_H, LAST_C };                                                   /* outputs */
enum { MAX_ACTIVATIONS = 3 }; /* in one direction */

typedef enum { FORWARD, REVERSE, BIDIRECTIONAL } Direction;

/* The state of RNN, GRU and LSTM. */
typedef struct {
    int64_t steps, batch, input_size, hidden_size, gates, directions;
    Direction direction;
    bool batch_first; /* layout = 1 */
    bool linear_before_reset, input_forget;
    double clip;
    GateActivation activations[2][MAX_ACTIVATIONS]; /* for each direction */
} Recurrent;

/* The row of the input, of a state and of ALL_H that belongs to one sequence. */
static inline int64_t recurrent_input_row(const Recurrent *layer, int64_t sequence, int64_t t)
{
    return layer->batch_first ? sequence * layer->steps + t : t * layer->batch + sequence;
}

static inline int64_t recurrent_state_row(const Recurrent *layer, int64_t direction,
                                          int64_t sequence)
{
    return layer->batch_first ? sequence * layer->directions + direction
                              : direction * layer->batch + sequence;
}

static inline int64_t recurrent_output_row(const Recurrent *layer, int64_t direction,
                                           int64_t sequence, int64_t t)
{
    return layer->batch_first ? (sequence * layer->steps + t) * layer->directions + direction
                              : (t * layer->directions + direction) * layer->batch + sequence;
}

#endif
