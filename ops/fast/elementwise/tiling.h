/* Cuts a strided loop into two-dimensional blocks, for steps that visit each element once. */
#ifndef KARAT_OPS_FAST_ELEMENTWISE_TILING_H
#define KARAT_OPS_FAST_ELEMENTWISE_TILING_H

#include "core/view.h"
#include "ops/fast/kernels.h"

typedef struct {
    Loop loop;            /* of rank 2 or more; blocks cover its last two axes */
    int64_t rows, length; /* of a whole block */
    int64_t row_blocks, length_blocks, count;
} Tiling;

/* The loop over views of one shape, in the memory order of the first. */
Loop loop_over_views(const View *views, int count);

/* Moves an axis of the loop to another place. */
void loop_move_axis(Loop *loop, int from, int to);

/* Blocks cover only the last two axes. If those hold few elements, this brings a longer one next to
 * the last. */
void loop_enlarge_blocks(Loop *loop);

/* Blocks of at most `elements`, with rows of at most `longest`. */
Tiling tiling_create(const Loop *loop, int64_t elements, int64_t longest);

/* Block number `index` of each operand, given its first element and its type. */
void tiling_patches(const Tiling *tiling, int64_t index, void *const *data, const Type *types,
                    Patch *patches);

#endif
