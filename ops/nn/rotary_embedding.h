#ifndef KARAT_OPS_NN_ROTARY_EMBEDDING_H
#define KARAT_OPS_NN_ROTARY_EMBEDDING_H

#include "ops/nn/heads.h"
#include "ops/nn/rotation.h"

/* The state of RotaryEmbedding, in either domain, and of MRotaryEmbedding. */
typedef struct {
    Heads layout;
    Rotation rotation;
    int cosines, positions; /* inputs, read as stored; the sines follow the cosines */
    int64_t angle_rows;     /* of all sequences, or of one that serves them all */

    /* Only ONNX Runtime's operators have these. */
    bool from_offset;       /* position_ids is one number: the position of every first token */
    const uint8_t *streams; /* which of a token's positions each pair uses; NULL if it has one */
    double scale;           /* of the cosines and sines */
} Rotary;

enum { ROTARY_STREAMS = 3 };

/* The row of the tables for token number `token` of the batch. */
int64_t rotary_table_row(const Call *call, int stream, int64_t token);

/* The operator's `run` and `kernel`, and what its prepare does last. */
Status rotary_check_positions(const Call *call);
Kernel rotary_kernel;
void rotary_set_output(Call *call);

#endif
