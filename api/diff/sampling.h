/* The operators that read an image at computed coordinates. */
#ifndef KARAT_API_DIFF_SAMPLING_H
#define KARAT_API_DIFF_SAMPLING_H

#include "api/diff/rounding.h"
#include "core/runtime.h"

/* A deformable convolution, however it is spelled, and which of its inputs is which. */
bool is_deformable(const Node *node);
int deformable_weights(const Node *node);
int deformable_offsets(const Node *node);

/* Changes the offsets among `inputs` so that each coordinate is a value of the arithmetic's type.
 * CUDA kernels add the tap's position in that type, and float16 has no fractions past 1024. */
Status round_coordinates(Runtime *runtime, const Node *node, Tensor *inputs, int arithmetic);

/* A backend under which a deformable convolution rounds its samples to tf32, as the matrix product
 * of a CUDA kernel does. */
typedef struct {
    Backend backend; /* first, so that its address is that of the whole */
    RoundMode mode;
} SampleRounding;

SampleRounding sample_rounding(RoundMode mode);

#endif
