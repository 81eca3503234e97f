#ifndef KARAT_OPS_FAST_NN_ROTARY_H
#define KARAT_OPS_FAST_NN_ROTARY_H

#include "ops/nn/rotation.h"

/* As rotation_apply, in float32. */
void turn_head(const Rotation *rotation, const float *cosines, const float *sines, const float *x,
               float *y);

#endif
