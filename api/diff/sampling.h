/* The operators that read an image at computed coordinates. */
#ifndef KARAT_API_DIFF_SAMPLING_H
#define KARAT_API_DIFF_SAMPLING_H

#include "core/runtime.h"

/* A deformable convolution, however it is spelled, and which of its inputs is which. */
bool is_deformable(const Node *node);
int deformable_weights(const Node *node);
int deformable_offsets(const Node *node);

/* Changes the offsets among `inputs` so that each coordinate is a value of the arithmetic's type.
 * CUDA kernels add the tap's position in that type, and float16 has no fractions past 1024. */
Status round_coordinates(Runtime *runtime, const Node *node, Tensor *inputs, int arithmetic);

#endif
