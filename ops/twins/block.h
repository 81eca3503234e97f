/* One block of a matrix product, A (rows, depth) B (depth, columns), summed by rising depth.
 * Conv and MatMul differ only in where they fetch A and B from. */
#ifndef KARAT_OPS_TWINS_BLOCK_H
#define KARAT_OPS_TWINS_BLOCK_H

#include "ops/twins/twins.h"

enum { BLOCK_ROWS = 43 * TWIN_ROWS }; /* just over 256, which channel counts are multiples of */

/* A task's scratch. */
typedef struct {
    double strips[BLOCK_COLUMNS * BLOCK_DEPTH];
    double a[TWIN_ROWS * BLOCK_DEPTH];
    double line[BLOCK_COLUMNS];
    double sums[BLOCK_ROWS][BLOCK_COLUMNS];
} BlockScratch;

typedef struct {
    const TwinKernels *kernels;
    BlockScratch *scratch;
    int64_t rows, columns;
    bool exact; /* every product fits a double */
} Block;

/* How a product of many rows is cut into blocks, and so into tasks. */
typedef struct {
    int64_t rows, count;
} RowBlocks;

/* `others` is the number of tasks that each block of rows makes. Fewer rows give more threads work.
 */
RowBlocks row_blocks(const Call *call, int64_t rows, int64_t others);

/* Sets the sums to zero. */
Block block_begin(const Call *call, BlockScratch *scratch, int64_t rows, int64_t columns);

/* A (rows, depth) and B (depth, columns) of some stretch of the depth. A row of B is made of
 * `stretches`, and of zeros between them. */
typedef struct {
    int64_t depth;
    Floats a, b;
    int64_t a_row_step, a_depth_step, b_depth_step;
    const Stretch *stretches;
    int64_t stretch_count;
} Factors;

void block_accumulate(const Block *block, const Factors *factors);

/* Call.task_cost, once the multiply-adds and the number of tasks are set. */
int64_t twin_task_cost(const Call *call);

#endif
