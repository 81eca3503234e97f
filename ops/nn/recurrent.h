#ifndef KARAT_OPS_NN_RECURRENT_H
#define KARAT_OPS_NN_RECURRENT_H

#include "ops/nn/gate_activation.h"

enum { WEIGHTS = 1, RECURRENCE, BIAS, LENGTHS, INITIAL_H, INITIAL_C, PEEPHOLES }; /* inputs */
enum { ALL_H, LAST_H, LAST_C };                                                   /* outputs */
enum { MAX_ACTIVATIONS = 3 }; /* in one direction */
enum { LSTM_GATES = 4 };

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

static inline bool recurrent_goes_backwards(const Recurrent *layer, int64_t direction)
{
    return layer->direction == REVERSE || direction == 1;
}

/* The steps of one sequence. Both functions read sequence_lens as stored. */
static inline int64_t recurrent_length(const Call *call, int64_t sequence)
{
    const Tensor *lengths = optional_input(call, LENGTHS);
    return lengths ? tensor_integer(lengths, sequence) : ((const Recurrent *)call->state)->steps;
}

Status recurrent_check_lengths(const Call *call);

/* ---- For an LSTM that has its own way to multiply */

/* LSTM's prepare, where R is (directions, hidden_size, gates * hidden_size). The caller checks W
 * and R. */
Status lstm_prepare_transposed(Call *call);

/* One unit of the state, in one step. */
typedef struct {
    const Recurrent *layer;
    const GateActivation *activations;
    const double *peepholes; /* that of its first gate, or NULL */
    double sums[LSTM_GATES]; /* gate(x, h) */
} LstmUnit;

/* Updates the unit's cell, and returns its new h. */
double lstm_update(const LstmUnit *unit, double *c);

#endif
