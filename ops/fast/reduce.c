/* ReduceSum, ReduceMean and GlobalAveragePool, over axes that are neighbours in memory. */
#include "ops/math/reduce.h"

#include "ops/fast/norm.h"

enum { BLOCK_COLUMNS = 256 };

/* The input is (outer, length, inner), and the output (outer, inner). */
typedef struct {
    const Kernels *kernels;
    const float *input;
    float *output;
    int64_t outer, length, inner;
    float factor;
} SumStep;

static void run_sums(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const SumStep *step = context;
    int64_t blocks = divide_up(step->inner, BLOCK_COLUMNS);
    for (int64_t task = begin; task < end; task++) {
        int64_t outer = task / blocks, column = task % blocks * BLOCK_COLUMNS;
        const float *x = step->input + outer * step->length * step->inner + column;
        float *y = step->output + outer * step->inner + column;
        if (step->inner == 1)
            *y = step->kernels->sum_row(x, step->length) * step->factor;
        else
            step->kernels->sum_columns(y, x, step->inner, step->length,
                                       min_int(step->inner - column, BLOCK_COLUMNS), step->factor);
    }
}

static Status run_sum(void *parameters, int threads)
{
    const SumStep *step = parameters;
    parallel_for(threads, step->outer * divide_up(step->inner, BLOCK_COLUMNS),
                 step->length * min_int(step->inner, BLOCK_COLUMNS) / 8 + 20, run_sums, parameters);
    return STATUS_OK;
}

/* Fills in the sizes, or returns false if other axes lie between the reduced ones. */
static bool split_axes(const Shape *shape, const bool *reduced, const Layout *layout,
                       SumStep *sizes)
{
    sizes->outer = sizes->length = sizes->inner = 1;
    for (int i = 0; i < shape->rank; i++) {
        int64_t dim = shape->dims[layout->axes[i]];
        if (reduced[layout->axes[i]] && dim > 1 && sizes->inner > 1)
            return false;
        *(reduced[layout->axes[i]] ? &sizes->length
          : sizes->length > 1      ? &sizes->inner
                                   : &sizes->outer) *= dim;
    }
    return true;
}

Status lower_reduce(Plan *plan, Call *call)
{
    const Shape *shape = &call->in[0]->shape;
    bool global = call_is(call, "GlobalAveragePool"), reduced[MAX_RANK], taken = false;
    if (!is_single(call->out[0].type))
        return STATUS_OK;
    if (call_is(call, "ReduceMean"))
        TRY(try_spelled_out_norm(plan, call, &taken));
    if (taken)
        return STATUS_OK;

    Shape kept = *shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        reduced[axis] = global ? axis >= 2 : ((const Reduction *)call->state)->reduced[axis];
        kept.dims[axis] = reduced[axis] ? 1 : kept.dims[axis];
    }
    View input, sums, output;
    SumStep sizes = {.kernels = plan_kernels(plan)};
    TRY(plan_view(plan, input_value(call, 0), &input));
    Layout layout = layout_of(&input);
    if (!split_axes(shape, reduced, &layout, &sizes)) {
        for (int pass = 0, i = 0; pass < 2; pass++) /* the kept axes, then the reduced ones */
            for (int axis = 0; axis < shape->rank; axis++)
                if (reduced[axis] == pass)
                    layout.axes[i++] = axis;
        split_axes(shape, reduced, &layout, &sizes);
    }
    TRY(plan_view_as(plan, input_value(call, 0), TYPE_FLOAT32, layout, &input));
    TRY(plan_new_view(plan, TYPE_FLOAT32, &kept, layout, &sums));
    view_reshape(&sums, &call->out[0].shape, &output); /* which only drops axes of length 1 */

    SumStep *step;
    TRY_ALLOCATE(step, plan_step(plan, "sum", run_sum, sizeof *step, 0));
    *step = sizes;
    step->factor = call_is(call, "ReduceSum") ? 1 : 1 / (float)sizes.length;
    plan_bind(plan, &step->input, &input);
    plan_bind(plan, &step->output, &sums);
    return plan_define(plan, output_value(call), &output);
}
