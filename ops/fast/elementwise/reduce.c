/* Sums, means and extremes, over axes that are neighbours in memory. */
#include "ops/math/reduce.h"

#include <math.h>

#include "ops/fast/nn/norm.h"

/* A long reduction is cut into parts for the threads, by its size alone so that the bits stay. */
enum { BLOCK_COLUMNS = 256, PART_ELEMENTS = 1 << 16, MOST_PARTS = 64 };

typedef enum { FOLD_SUM, FOLD_SQUARES, FOLD_LARGEST, FOLD_LEAST } Fold;

/* The input is (outer, length, inner), and the output (outer, parts, inner). */
typedef struct {
    const Kernels *kernels;
    Fold fold;
    const float *input, *centres; /* of the squares: (outer, inner) */
    float *output;
    int64_t outer, length, inner, parts;
    float divisor;
} SumStep;

static bool adds(const SumStep *step)
{
    return step->fold == FOLD_SUM || step->fold == FOLD_SQUARES;
}

static void fold_block(const SumStep *step, float *y, const float *x, const float *centres,
                       int64_t rows, int64_t columns)
{
    const Kernels *kernels = step->kernels;
    if (adds(step) && step->inner == 1) {
        *y = (centres ? kernels->sum_squares(x, rows, *centres) : kernels->sum_row(x, rows)) /
             step->divisor;
    } else if (adds(step)) {
        Patch block = {
            .data = (float *)x, .rows = rows, .length = columns, .row_step = step->inner};
        kernels->sum_columns(y, &block, centres, step->divisor);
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
    static const float zeros[BLOCK_COLUMNS];
    int64_t blocks = divide_up(step->inner, BLOCK_COLUMNS);
    for (int64_t task = begin; task < end; task++) {
        int64_t row = task / blocks, column = task % blocks * BLOCK_COLUMNS;
        int64_t outer = row / step->parts, part = row % step->parts;
        int64_t first = part * step->length / step->parts;
        const float *centres = step->fold != FOLD_SQUARES ? NULL
                               : step->centres ? step->centres + outer * step->inner + column
                                               : zeros;
        fold_block(step, step->output + row * step->inner + column,
                   step->input + (outer * step->length + first) * step->inner + column, centres,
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

static Status add_step(Plan *plan, const SumStep *sizes, const View *to, const View *from,
                       const View *centres)
{
    SumStep *step;
    TRY_ALLOCATE(step, plan_step(plan, adds(sizes) ? "sum" : "extreme", run_sum, sizeof *step, 0));
    *step = *sizes;
    plan_bind(plan, &step->input, from);
    plan_bind(plan, &step->output, to);
    if (centres)
        plan_bind(plan, &step->centres, centres);
    return STATUS_OK;
}

static Status plan_fold_steps(Plan *plan, SumStep sizes, const View *to, View from,
                              const View *centres)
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
        TRY(add_step(plan, &first, &partial, &from, centres));
        sizes.fold = adds(&sizes) ? FOLD_SUM : sizes.fold;
        centres = NULL;
        from = partial;
        sizes.length = parts;
    }
    return add_step(plan, &sizes, to, &from, centres);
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

/* A variance is one pass, if the square and the difference before it are still postponed. Changes
 * `*input` to what they read, and returns the centres or NO_VALUE. */
static int look_through_squares(const Plan *plan, const Shape *kept, int *input, Fold *fold)
{
    int squared = squared_value(plan, plan_postponed(plan, *input));
    if (*fold != FOLD_SUM || squared == NO_VALUE)
        return NO_VALUE;
    *fold = FOLD_SQUARES;
    *input = squared;
    const Call *subtract = plan_postponed(plan, squared);
    if (!call_is(subtract, "Sub") || !shape_equal(&subtract->in[1]->shape, kept) ||
        !shape_equal(&subtract->in[0]->shape, &subtract->out[0].shape))
        return NO_VALUE;
    *input = input_value(subtract, 0);
    return input_value(subtract, 1);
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
    View input, centres, sums, output;
    SumStep sizes = {.kernels = plan_kernels(plan), .parts = 1};
    sizes.fold = strstr(name, "Max") ? FOLD_LARGEST : strstr(name, "Min") ? FOLD_LEAST : FOLD_SUM;
    int x = input_value(call, 0), centre = look_through_squares(plan, &kept, &x, &sizes.fold);
    TRY(plan_view(plan, x, &input));
    Layout layout = layout_of(&input);
    if (!split_axes(shape, reduced, &layout, &sizes)) {
        for (int pass = 0, i = 0; pass < 2; pass++) /* the kept axes, then the reduced ones */
            for (int axis = 0; axis < shape->rank; axis++)
                if (reduced[axis] == pass)
                    layout.axes[i++] = axis;
        split_axes(shape, reduced, &layout, &sizes);
    }
    TRY(plan_view_as(plan, x, TYPE_FLOAT32, layout, &input));
    if (centre != NO_VALUE)
        TRY(plan_view_as(plan, centre, TYPE_FLOAT32, layout, &centres));
    TRY(plan_new_view(plan, TYPE_FLOAT32, &kept, layout, &sums));
    view_reshape(&sums, &call->out[0].shape, &output); /* which only drops axes of length 1 */

    sizes.divisor = call_is(call, "ReduceSum") ? 1 : (float)sizes.length;
    TRY(plan_fold_steps(plan, sizes, &sums, input, centre != NO_VALUE ? &centres : NULL));
    return plan_define(plan, output_value(call), &output);
}
