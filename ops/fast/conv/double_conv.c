/* Conv in float64, by OpenBLAS: the weights times the unfolded inputs of a tile of outputs. */
#include "ops/fast/gemm/blas.h"
#include "ops/fast/lowering.h"
#include "ops/math/matmul.h"
#include "ops/nn/conv.h"

enum { TILE = 96, LONGEST_SUM = 1 << 16 };

typedef struct {
    const ConvGeometry *geometry;
    const double *inputs[3]; /* the image, the weights, and the bias or NULL */
    double *output;
    int64_t depth, tiles;
    ThreadScratch unfolded; /* (depth, TILE) */
} DoubleConvStep;

/* The input under a tap, within a plane; -1 for padding. */
static int64_t source_of(const Window *window, const int64_t *position, const int64_t *tap)
{
    int64_t source = 0;
    for (int axis = 0; axis < window->rank; axis++) {
        int64_t at = window_reach(window, axis, position[axis], tap[axis]);
        if (at < 0 || at >= window->input[axis])
            return -1;
        source = source * window->input[axis] + at;
    }
    return source;
}

static void unfold(const ConvGeometry *g, const double *planes, int64_t first, int64_t count,
                   double *unfolded)
{
    const Window *window = &g->window;
    int64_t tap[MAX_RANK] = {0}, position[MAX_RANK], sources[TILE];
    for (int64_t t = 0; t < window->taps; t++, position_next(tap, window->kernel, window->rank)) {
        position_of(first, window->output, window->rank, position);
        for (int64_t i = 0; i < count; i++, position_next(position, window->output, window->rank))
            sources[i] = source_of(window, position, tap);
        for (int64_t c = 0; c < g->group_in_channels; c++) {
            double *row = unfolded + (c * window->taps + t) * TILE;
            for (int64_t i = 0; i < count; i++)
                row[i] = sources[i] < 0 ? 0 : planes[c * window->input_size + sources[i]];
        }
    }
}

/* A task is one tile of one group of one image. */
static void run_tiles(void *context, int64_t begin, int64_t end, int thread)
{
    const DoubleConvStep *step = context;
    const ConvGeometry *g = step->geometry;
    const double *bias = step->inputs[2];
    double *unfolded = scratch_of(&step->unfolded, thread);
    for (int64_t task = begin; task < end; task++) {
        int64_t group = task / step->tiles, first = task % step->tiles * TILE;
        int64_t channel = group % g->groups * g->group_out_channels, plane = g->window.output_size;
        DoubleGemm p = {.rows = g->group_out_channels,
                        .depth = step->depth,
                        .columns = min_int(plane - first, TILE),
                        .a = step->inputs[1] + channel * step->depth,
                        .b = unfolded,
                        .a_row_step = step->depth,
                        .a_column_step = 1,
                        .b_row_step = TILE,
                        .b_column_step = 1,
                        .y = step->output + group * g->group_out_channels * plane + first,
                        .y_pitch = plane};
        unfold(g, step->inputs[0] + group * g->group_in_channels * g->window.input_size, first,
               p.columns, unfolded);
        bool done = blas_multiply_doubles(&p);
        for (int64_t i = 0; i < p.rows; i++) {
            double *y = p.y + i * plane;
            if (!done)
                vector_times_matrix(y, p.a + i * p.depth, 1, p.b, (MatrixSteps){TILE, 1}, p.depth,
                                    p.columns);
            for (int64_t j = 0; bias && j < p.columns; j++)
                y[j] += bias[channel + i];
        }
    }
}

static Status run_double_conv(void *parameters, int threads)
{
    const DoubleConvStep *step = parameters;
    const ConvGeometry *g = step->geometry;
    parallel_for(threads, g->batch * g->groups * step->tiles,
                 TILE * step->depth * (g->group_out_channels / 4 + 1), run_tiles, parameters);
    return STATUS_OK;
}

Status lower_double_conv(Plan *plan, Call *call)
{
    /* Unfolding pays only if several channels of the output then share it. */
    const ConvGeometry *g = call->state;
    int64_t depth = g->group_in_channels * g->window.taps;
    if (!call_is(call, "Conv") || g->group_out_channels < 4 || depth > LONGEST_SUM)
        return STATUS_OK;
    View inputs[3], output;
    int count = optional_input(call, 2) ? 3 : 2;
    for (int i = 0; i < count; i++)
        TRY(plan_view_as(plan, input_value(call, i), TYPE_FLOAT64, layout_plain(), &inputs[i]));
    TRY(fast_output(plan, output_value(call), TYPE_FLOAT64, layout_plain(), &output));

    DoubleConvStep *step;
    TRY_ALLOCATE(step, plan_step(plan, "unfolded float64", run_double_conv, sizeof *step,
                                 2 * call->multiply_adds));
    *step = (DoubleConvStep){g, .depth = depth, .tiles = divide_up(g->window.output_size, TILE)};
    for (int i = 0; i < count; i++)
        plan_bind(plan, &step->inputs[i], &inputs[i]);
    plan_bind(plan, &step->output, &output);
    plan_thread_scratch(plan, &step->unfolded, (size_t)depth * TILE * sizeof(double));
    return STATUS_OK;
}
