/* ArgMax and ArgMin, with the axis innermost: where a convolution leaves its classes anyway. */
#include <math.h>

#include "ops/fast/lowering.h"

typedef struct {
    const Kernels *kernels;
    const float *input;
    int64_t *output;
    int64_t rows, length, pitch;
    float sign;     /* -1 for the least */
    bool backwards; /* so that the last of equals wins */
} ArgStep;

static void run_rows(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const ArgStep *step = context;
    int64_t first = step->backwards ? step->length - 1 : 0, way = step->backwards ? -1 : 1;
    for (int64_t row = begin; row < end; row++) {
        const float *x = step->input + row * step->pitch;
        Extremes found = {.has_nan = true};
        if (!step->backwards && step->length >= step->kernels->lanes)
            found = step->kernels->extremes(x, step->length);
        if (!found.has_nan) {
            step->output[row] =
                step->kernels->find(x, step->length, step->sign > 0 ? found.highest : found.lowest);
            continue;
        }
        float best = -INFINITY;
        int64_t place = first;
        for (int64_t seen = 0, i = first; seen < step->length; seen++, i += way) {
            float value = step->sign * x[i];
            if (isnan(value)) {
                place = i;
                break;
            }
            place += (i - place) & -(int64_t)(value > best); /* a branch here is hard to predict */
            best = value > best ? value : best;
        }
        step->output[row] = place;
    }
}

static Status run_arg(void *parameters, int threads)
{
    const ArgStep *step = parameters;
    parallel_for(threads, step->rows, 3 * step->length, run_rows, parameters);
    return STATUS_OK;
}

Status lower_arg_extreme(Plan *plan, Call *call)
{
    const Shape *shape = &call->in[0]->shape;
    int axis;
    if (!is_single(call->in[0]->type))
        return STATUS_OK;
    TRY(resolve_axis(attribute_int(call, "axis", 0), shape->rank, &axis));
    Layout layout = layout_with_innermost(shape->rank, axis);
    View input, output;
    TRY(plan_view_as(plan, input_value(call, 0), TYPE_FLOAT32, layout, &input));
    TRY(fast_output(plan, output_value(call), TYPE_INT64, layout_plain(), &output));

    ArgStep *step;
    TRY_ALLOCATE(step, plan_step(plan, "place of extreme", run_arg, sizeof *step, 0));
    *step = (ArgStep){.kernels = plan_kernels(plan),
                      .rows = shape_count(&output.shape),
                      .length = shape->dims[axis],
                      .pitch = view_pitch(&input, &layout),
                      .sign = call_is(call, "ArgMax") ? 1 : -1,
                      .backwards = attribute_int(call, "select_last_index", 0)};
    plan_bind(plan, &step->input, &input);
    plan_bind(plan, &step->output, &output);
    return STATUS_OK;
}
