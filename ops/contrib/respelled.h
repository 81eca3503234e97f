/* An operator that is another one in a different spelling: its inputs in another order or layout,
 * or an input in the place of an attribute. This runs the other operator inside it, on the tensors
 * as they are stored. */
#ifndef KARAT_OPS_CONTRIB_RESPELLED_H
#define KARAT_OPS_CONTRIB_RESPELLED_H

#include "core/operator.h"

enum { MOST_RESPELLED_INPUTS = 20, NO_SOURCE = MANY };

typedef struct {
    int source;          /* an input of the node, or NO_SOURCE */
    const Tensor *fixed; /* stands in where the source is left out; may be NULL */

    /* If `repeats` is over 1, the last axis is cut into `heads` parts, and each comes so often. */
    int64_t heads, repeats;
    int64_t offset; /* of its rearranged copy, in the scratch */
} RespelledInput;

typedef struct {
    Node node; /* of the inner operator: its attributes, and the number of its inputs */
    RespelledInput inputs[MOST_RESPELLED_INPUTS];
    bool channels_last; /* input 0 and output 0 are (N, ..., C), and not (N, C, ...) */

    Call inner;
    int64_t output_offset, workspace_offset;
} Respelled;

/* Starts with the node's own inputs and attributes, which the caller may then change. */
void respelled_begin(const Call *call, Respelled *r, const Operator *op, int opset);

/* Prepares the inner operator, and takes over its outputs. */
Status respelled_prepare(Call *call, Respelled *r);
Status respelled_execute(const Call *call, Respelled *r);

/* For an operator whose whole state is a Respelled. */
Status respelled_run(const Call *call);
#define RESPELLED .state_size = sizeof(Respelled), .run = respelled_run

/* Gives a copy of the call's node an attribute of integers, which hides any of the same name. */
Status override_ints(Call *call, Node *copy, const char *name, const int64_t *values,
                     int64_t count);
Status override_int(Call *call, Node *copy, const char *name, int64_t value);

/* Transpose's `perm` that takes the channels from the last axis to axis 1, or back. */
void channels_order(int rank, bool to_first, int64_t *order);

/* Adds `bytes` to the call's scratch, and returns where they start. */
int64_t reserve_scratch(Call *call, size_t bytes);

#endif
