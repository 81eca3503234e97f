#ifndef KARAT_OPS_CONTRIB_ROTARY_H
#define KARAT_OPS_CONTRIB_ROTARY_H

#include "ops/nn/heads.h"
#include "ops/nn/rotation.h"

enum { ROTARY_POSITIONS = 1, ROTARY_COSINES, ROTARY_SINES }; /* inputs */

/* The state of ONNX Runtime's RotaryEmbedding and MRotaryEmbedding. */
typedef struct {
    Heads layout;
    Rotation rotation;
    bool from_offset;       /* position_ids is one number: the position of every first token */
    const uint8_t *streams; /* which of a token's positions each pair uses; NULL if it has one */
    double scale;           /* of the cosines and sines */
} MicrosoftRotary;

/* The position of token number `row` of the batch. position_ids is read as stored. */
int64_t rotary_position(const Call *call, int stream, int64_t row);

#endif
