/* MatMul and Gemm in float64, by OpenBLAS on tiles of a fixed size. */
#include "ops/fast/gemm/blas.h"
#include "ops/fast/lowering.h"
#include "ops/math/matmul.h"

enum { TILE = 128 };

typedef struct {
    const MatMul *geometry;
    const double *a, *b, *c;
    double *y;
} DoubleStep;

static void run_tiles(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const DoubleStep *step = context;
    const MatMul *g = step->geometry;
    int64_t across = divide_up(g->columns, TILE), down = divide_up(g->rows, TILE);
    for (int64_t task = begin; task < end; task++) {
        int64_t matrix = task / across / down, row = task / across % down * TILE,
                column = task % across * TILE;
        DoubleGemm p = {min_int(g->rows - row, TILE),
                        g->depth,
                        min_int(g->columns - column, TILE),
                        step->a + strided_offset(&g->batch, &g->a_batch, matrix) + row * g->a.row,
                        step->b + strided_offset(&g->batch, &g->b_batch, matrix) +
                            column * g->b.column,
                        g->a.row,
                        g->a.column,
                        g->b.row,
                        g->b.column,
                        step->y + (matrix * g->rows + row) * g->columns + column,
                        g->columns};
        int64_t c = strided_offset(&g->batch, &g->c_batch, matrix) + column * g->c.column;
        bool done = blas_multiply_doubles(&p);
        for (int64_t i = 0; i < p.rows; i++) {
            double *y = p.y + i * p.y_pitch;
            if (!done)
                vector_times_matrix(y, p.a + i * g->a.row, g->a.column, p.b, g->b, g->depth,
                                    p.columns);
            for (int64_t j = 0; j < p.columns; j++)
                y[j] =
                    g->alpha * y[j] +
                    (step->c ? g->beta * step->c[c + (row + i) * g->c.row + j * g->c.column] : 0);
        }
    }
}

static Status run_double_product(void *parameters, int threads)
{
    const MatMul *g = ((const DoubleStep *)parameters)->geometry;
    parallel_for(threads, g->batch_count * divide_up(g->rows, TILE) * divide_up(g->columns, TILE),
                 min_int(g->rows, TILE) * min_int(g->columns, TILE) * g->depth / 4, run_tiles,
                 parameters);
    return STATUS_OK;
}

Status lower_double_matmul(Plan *plan, Call *call)
{
    const MatMul *g = call->state;
    if (call->node->op->domain)
        return STATUS_OK;
    View inputs[3], output;
    int count = g->beta == 0 ? 2 : 3;
    for (int i = 0; i < count; i++)
        TRY(plan_view_as(plan, input_value(call, i), TYPE_FLOAT64, layout_plain(), &inputs[i]));
    TRY(fast_output(plan, output_value(call), TYPE_FLOAT64, layout_plain(), &output));

    DoubleStep *step;
    TRY_ALLOCATE(step, plan_step(plan, "gemm float64", run_double_product, sizeof *step,
                                 2 * call->multiply_adds));
    const double **operands[] = {&step->a, &step->b, &step->c};
    step->geometry = g;
    for (int i = 0; i < count; i++)
        plan_bind(plan, operands[i], &inputs[i]);
    plan_bind(plan, &step->y, &output);
    return STATUS_OK;
}
