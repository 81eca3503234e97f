/* Sums, means and extremes, over axes that are neighbours in memory. */
#include "ops/math/reduce.h"

#include <math.h>

#include "ops/fast/nn/norm.h"

/* A long reduction is cut into parts for the threads, by its size alone so that the bits stay. */
enum { BLOCK_COLUMNS = 256, PART_ELEMENTS = 1 << 16, MOST_PARTS = 64 };

typedef enum { FOLD_SUM, FOLD_LARGEST, FOLD_LEAST } Fold;

/* The input is (outer, length, inner), and the output (outer, parts, inner). */
typedef struct {
    const Kernels *kernels;
    Fold fold;
    const float *input;
    float *output;
    int64_t outer, length, inner, parts;
    float divisor;
} SumStep;

static void fold_block(const SumStep *step, float *y, const float *x, int64_t rows, int64_t columns)
{
    const Kernels *kernels = step->kernels;
    if (step->fold == FOLD_SUM && step->inner == 1) {
        *y = kernels->sum_row(x, rows) / step->divisor;
    } else if (step->fold == FOLD_SUM) {
        kernels->sum_columns(y, x, step->inner, rows, columns, step->divisor);
    } else if (step->inner == 1) {
        Extremes found = kernels->extremes(x, rows);
        *y = found.has_nan ? NAN : step->fold == FOLD_LEAST ? found.lowest : found.highest;
    } else {
        kernels->extreme_columns(y, x, step->inner, rows, columns, step->fold == FOLD_LEAST);
    }
}

static void run_blocks(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const SumStep *step = context;
    int64_t blocks = divide_up(step->inner, BLOCK_COLUMNS);
    for (int64_t task = begin; task < end; task++) {
        int64_t row = task / blocks, column = task % blocks * BLOCK_COLUMNS;
        int64_t outer = row / step->parts, part = row % step->parts;
        int64_t first = part * step->length / step->parts;
        fold_block(step, step->output + row * step->inner + column,
                   step->input + (outer * step->length + first) * step->inner + column,
                   (part + 1) * step->length / step->parts - first,
                   min_int(step->inner - column, BLOCK_COLUMNS));
    }
}

static Status run_sum(void *parameters, int threads)
{
    const SumStep *step = parameters;
    parallel_for(threads, step->outer * step->parts * divide_up(step->inner, BLOCK_COLUMNS),
                 step->length / step->parts * min_int(step->inner, BLOCK_COLUMNS) / 8 + 20,
                 run_blocks, parameters);
    return STATUS_OK;
}

static Status add_step(Plan *plan, const SumStep *sizes, const View *to, const View *from)
{
    SumStep *step;
    TRY_ALLOCATE(step, plan_step(plan, sizes->fold == FOLD_SUM ? "sum" : "extreme", run_sum,
                                 sizeof *step, 0));
    *step = *sizes;
    plan_bind(plan, &step->input, from);
    plan_bind(plan, &step->output, to);
    return STATUS_OK;
}

static Status plan_fold_steps(Plan *plan, SumStep sizes, const View *to, View from)
{
    int64_t parts =
        min_int(sizes.length * min_int(sizes.inner, BLOCK_COLUMNS) / PART_ELEMENTS, MOST_PARTS);
    if (parts > 1) {
        SumStep first = sizes;
        View partial;
        first.parts = parts;
        first.divisor = 1;
        TRY(plan_new_view(plan, TYPE_FLOAT32, &(Shape){3, {sizes.outer, parts, sizes.inner}},
                          layout_plain(), &partial));
        TRY(add_step(plan, &first, &partial, &from));
        from = partial;
        sizes.length = parts;
    }
    return add_step(plan, &sizes, to, &from);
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
    const char *name = call->node->op->name;
    bool global = strstr(name, "Global"), reduced[MAX_RANK], taken = false;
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
    SumStep sizes = {.kernels = plan_kernels(plan), .parts = 1};
    sizes.fold = strstr(name, "Max") ? FOLD_LARGEST : strstr(name, "Min") ? FOLD_LEAST : FOLD_SUM;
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

    sizes.divisor = call_is(call, "ReduceSum") ? 1 : (float)sizes.length;
    TRY(plan_fold_steps(plan, sizes, &sums, input));
    return plan_define(plan, output_value(call), &output);
}
