#ifndef KARAT_OPS_FAST_NN_RECURRENT_H
#define KARAT_OPS_FAST_NN_RECURRENT_H

#include "ops/fast/lowering.h"
#include "ops/nn/recurrent.h"

typedef struct {
    FusedActivation of[2][MAX_ACTIVATIONS]; /* each direction */
} GateActivations;

/* Whether the kernels have the layer's types, settings and activations. */
bool recurrent_suits_kernels(const Call *call, GateActivations *activations);

/* Where a step finds the tensors that all recurrent layers have; NULL for those left out. */
typedef struct {
    const float *x, *bias, *initial[2];
    float *outputs[LAST_C + 1];
} RecurrentData;

typedef struct {
    View in[INITIAL_C + 1], out[LAST_C + 1];
} RecurrentViews;

/* Before and after plan_step. Both leave W and R to the caller. */
Status recurrent_views(Plan *plan, Call *call, RecurrentViews *views);
void recurrent_bind(Plan *plan, Call *call, const RecurrentViews *views, RecurrentData *data);

/* Copies row `from_row`, of `size` floats. A missing source is zeros, and a missing destination is
 * not wanted. */
void copy_state_row(int64_t size, float *to, int64_t to_row, const float *from, int64_t from_row);

#endif
