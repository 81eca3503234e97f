/* MatMul and Gemm. A task is one block of one matrix of the batch. */
#include "ops/math/matmul.h"

#include "ops/twins/block.h"

static RowBlocks matmul_row_blocks(const Call *call)
{
    const MatMul *p = call->state;
    return row_blocks(call, p->rows, p->batch_count * divide_up(p->columns, BLOCK_COLUMNS));
}

static void finish_row(const Call *call, double *sums, int64_t matrix, int64_t row, int64_t column,
                       int64_t count)
{
    const MatMul *p = call->state;
    Floats c = input_floats(call, 2);
    int64_t first = strided_offset(&p->batch, &p->c_batch, matrix) + row * p->c.row;
    for (int64_t j = 0; p->alpha != 1 && j < count; j++)
        sums[j] *= p->alpha;
    for (int64_t j = 0; p->beta != 0 && j < count; j++)
        sums[j] += p->beta * float_at(c, first + (column + j) * p->c.column);
}

static void kernel(const Call *call, Tasks tasks)
{
    const MatMul *p = call->state;
    RowBlocks cut = matmul_row_blocks(call);
    int64_t column_blocks = divide_up(p->columns, BLOCK_COLUMNS);
    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        int64_t row = task % cut.count * cut.rows,
                column = task / cut.count % column_blocks * BLOCK_COLUMNS;
        int64_t matrix = task / cut.count / column_blocks;
        Block block = block_begin(call, tasks.scratch, min_int(cut.rows, p->rows - row),
                                  min_int(BLOCK_COLUMNS, p->columns - column));
        Factors factors = {
            .depth = p->depth,
            .a = floats_from(input_floats(call, 0),
                             strided_offset(&p->batch, &p->a_batch, matrix) + row * p->a.row),
            .b = floats_from(input_floats(call, 1),
                             strided_offset(&p->batch, &p->b_batch, matrix) + column * p->b.column),
            .a_row_step = p->a.row,
            .a_depth_step = p->a.column,
            .b_depth_step = p->b.row,
            .stretches = &(Stretch){.count = block.columns, .to_step = 1, .from_step = p->b.column},
            .stretch_count = 1,
        };
        block_accumulate(&block, &factors);

        for (int64_t i = 0; i < block.rows; i++) {
            finish_row(call, block.scratch->sums[i], matrix, row + i, column, block.columns);
            int64_t first = (matrix * p->rows + row + i) * p->columns + column;
            block.kernels->store(floats_from(output_floats(call), first), 1, block.scratch->sums[i],
                                 block.columns);
        }
    }
}

void choose_matmul_twin(Call *call)
{
    enum { SMALLEST_PRODUCT = 64 }; /* of rows and columns: below it, a tile is mostly waste */
    const MatMul *p = call->state;
    if (call->kernel != matmul_kernel || p->depth == 0 || p->rows * p->columns < SMALLEST_PRODUCT)
        return;
    use_stored_floats(call);
    RowBlocks cut = matmul_row_blocks(call);
    call->kernel = kernel;
    call->task_count = p->batch_count * divide_up(p->columns, BLOCK_COLUMNS) * cut.count;
    call->task_cost = twin_task_cost(call);
    call->task_scratch_bytes = sizeof(BlockScratch);
}
