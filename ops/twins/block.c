#include "ops/twins/block.h"

#include <string.h>

RowBlocks row_blocks(const Call *call, int64_t rows, int64_t others)
{
    int64_t threads = call->runtime->threads;
    int64_t for_threads = threads > 1 ? divide_up(2 * threads, others) : 1;
    int64_t count = max_int(divide_up(rows, BLOCK_ROWS), for_threads);
    int64_t each = round_up(divide_up(rows, count), TWIN_ROWS);
    return (RowBlocks){each, divide_up(rows, each)};
}

Block block_begin(const Call *call, BlockScratch *scratch, int64_t rows, int64_t columns)
{
    /* Two float32 values have 48 bits between them, and a range that a double easily holds. */
    bool exact = call->in[0]->type != TYPE_FLOAT64 && call->in[1]->type != TYPE_FLOAT64;
    const TwinKernels *kernels = twin_kernels(call);
    for (int64_t row = 0; row < round_up(rows, TWIN_ROWS); row++)
        memset(scratch->sums[row], 0, (size_t)round_up(columns, kernels->strip) * sizeof(double));
    return (Block){
        .kernels = kernels, .scratch = scratch, .rows = rows, .columns = columns, .exact = exact};
}

void block_accumulate(const Block *block, const Factors *factors)
{
    const TwinKernels *kernels = block->kernels;
    BlockScratch *scratch = block->scratch;
    int64_t strip_count = divide_up(block->columns, kernels->strip);
    memset(scratch->line, 0, sizeof scratch->line);

    for (int64_t first = 0; first < factors->depth; first += BLOCK_DEPTH) {
        int64_t depth = min_int(BLOCK_DEPTH, factors->depth - first);
        for (int64_t k = 0; k < depth; k++) {
            kernels->widen(scratch->line,
                           floats_from(factors->b, (first + k) * factors->b_depth_step),
                           factors->stretches, factors->stretch_count);
            kernels->pack(scratch->strips, strip_count, k, scratch->line);
        }
        for (int64_t row = 0; row < block->rows; row += TWIN_ROWS) {
            /* A tile that reaches past the last row repeats it, and those sums are never read. */
            Stretch rows[TWIN_ROWS];
            for (int64_t i = 0; i < TWIN_ROWS; i++)
                rows[i] =
                    (Stretch){.count = depth,
                              .to = i * BLOCK_DEPTH,
                              .to_step = 1,
                              .from = min_int(row + i, block->rows - 1) * factors->a_row_step +
                                      first * factors->a_depth_step,
                              .from_step = factors->a_depth_step};
            kernels->widen(scratch->a, factors->a, rows, TWIN_ROWS);
            kernels->multiply(scratch->sums[row], scratch->a, scratch->strips, strip_count, depth,
                              block->exact);
        }
    }
}

int64_t twin_task_cost(const Call *call)
{
    enum { MULTIPLY_ADDS_PER_CYCLE = 4 }; /* one vector of doubles with AVX2 */
    double cycles = call->multiply_adds / MULTIPLY_ADDS_PER_CYCLE / (double)call->task_count + 1;
    return cycles < (double)MAX_ELEMENTS ? (int64_t)cycles : MAX_ELEMENTS;
}
