/* CumSum. The running sums are float64, so a long one drifts no more than in `exact`. */
#include "ops/math/cumulative.h"
#include "ops/fast/lowering.h"

enum { BLOCK_COLUMNS = MOST_RUNNING_SUMS };

/* The tensors are (outer, length, inner). */
typedef struct {
    const Kernels *kernels;
    const Cumulative *settings;
    const float *x;
    float *y;
} CumulativeStep;

static void run_blocks(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const CumulativeStep *step = context;
    const Cumulative *c = step->settings;
    int64_t inner = c->lines.step, length = c->lines.length,
            blocks = divide_up(inner, BLOCK_COLUMNS);
    for (int64_t task = begin; task < end; task++) {
        int64_t first = task % blocks * BLOCK_COLUMNS,
                columns = min_int(inner - first, BLOCK_COLUMNS);
        int64_t at = (task / blocks * length + (c->reverse ? length - 1 : 0)) * inner + first;
        Patch x = {.data = (float *)step->x + at,
                   .rows = length,
                   .length = columns,
                   .row_step = c->reverse ? -inner : inner};
        step->kernels->running_sums(step->y + at, &x);
    }
}

static Status run_cumulative(void *parameters, int threads)
{
    const Lines *lines = &((const CumulativeStep *)parameters)->settings->lines;
    parallel_for(threads, lines->count / lines->step * divide_up(lines->step, BLOCK_COLUMNS),
                 lines->length * (4 + min_int(lines->step, BLOCK_COLUMNS)), run_blocks, parameters);
    return STATUS_OK;
}

Status lower_cumulative_sum(Plan *plan, Call *call)
{
    const Cumulative *settings = call->state;
    if (!is_single(call->out[0].type) || settings->exclusive)
        return STATUS_OK;
    View x, y;
    CumulativeStep *step;
    TRY(plan_view_as(plan, input_value(call, 0), TYPE_FLOAT32, layout_plain(), &x));
    TRY(fast_output(plan, output_value(call), TYPE_FLOAT32, layout_plain(), &y));
    TRY_ALLOCATE(step, plan_step(plan, "running sum", run_cumulative, sizeof *step, 0));
    *step = (CumulativeStep){.kernels = plan_kernels(plan), .settings = settings};
    plan_bind(plan, &step->x, &x);
    plan_bind(plan, &step->y, &y);
    return STATUS_OK;
}
