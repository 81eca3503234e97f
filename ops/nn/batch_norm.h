#ifndef KARAT_OPS_NN_BATCH_NORM_H
#define KARAT_OPS_NN_BATCH_NORM_H

#include <stdbool.h>
#include <stdint.h>

enum { BATCH_NORM_SCALE = 1, BATCH_NORM_BIAS, BATCH_NORM_MEAN, BATCH_NORM_VARIANCE }; /* inputs */

/* The state of BatchNormalization: the input seen as (batch, channels, plane_size). Each of the
 * other inputs has `channels` elements. Under the old `spatial = 0`, every element of an image is a
 * channel of its own, so `channels` need not be the input's second dimension. */
typedef struct {
    int64_t batch, channels, plane_size;
    double epsilon;
    bool training; /* the statistics come from the input, so nothing can be folded */
    double momentum;
} BatchNorm;

#endif
