/* Operators that work on one row at a time: Softmax and the layer normalisations. */
#include "ops/fast/nn/norm.h"

#include "ops/fast/match/affine.h"
#include "ops/math/reduce.h"
#include "ops/nn/layer_norm.h"
#include "ops/nn/softmax.h"

typedef struct {
    const Kernels *kernels;
    const float *input;
    float *output;
    int64_t rows, input_pitch, output_pitch;
    bool softmax;
    RowNorm norm;
} RowStep;

static void run_rows(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const RowStep *step = context;
    const Kernels *kernels = step->kernels;
    for (int64_t r = begin; r < end; r++) {
        const float *x = step->input + r * step->input_pitch;
        float *y = step->output + r * step->output_pitch;
        if (step->softmax)
            kernels->scale_row(y, y, 1 / kernels->exponentials(y, x, 1, NULL, step->norm.length),
                               step->norm.length);
        else
            kernels->normalize_row(y, x, &step->norm);
    }
}

static Status run_row_step(void *parameters, int threads)
{
    const RowStep *step = parameters;
    parallel_for(threads, step->rows, step->norm.length + 80, run_rows, parameters);
    return STATUS_OK;
}

typedef struct {
    int input, output, scale, bias; /* values; the last two may be NO_VALUE */
    int64_t length, inner;          /* the rows are the middle of (outer, length, inner) */
    bool softmax, centred;
    double epsilon;
} RowJob;

/* The order that makes each row gapless. If it is a single axis, the rows may lie apart. */
static Layout row_layout(const Shape *shape, const RowJob *job)
{
    int axis = shape->rank - 1;
    for (int64_t inner = 1; axis > 0 && (inner < job->inner || shape->dims[axis] == 1); axis--)
        inner *= shape->dims[axis];
    if (axis < 0 || shape->dims[axis] != job->length)
        return layout_plain();
    return layout_with_innermost(shape->rank, axis);
}

static Status plan_rows(Plan *plan, const RowJob *job)
{
    const Shape *shape = &plan_tensor(plan, job->input)->shape;
    Layout layout = row_layout(shape, job);
    View input, output, scale, bias;
    TRY(plan_view_as(plan, job->input, TYPE_FLOAT32, layout, &input));
    if (job->scale != NO_VALUE)
        TRY(plan_view_as(plan, job->scale, TYPE_FLOAT32, layout_plain(), &scale));
    if (job->bias != NO_VALUE)
        TRY(plan_view_as(plan, job->bias, TYPE_FLOAT32, layout_plain(), &bias));
    TRY(fast_output(plan, job->output, TYPE_FLOAT32, layout, &output));

    RowStep *step;
    TRY_ALLOCATE(step, plan_step(plan, job->softmax ? "softmax" : "layer norm", run_row_step,
                                 sizeof *step, 0));
    *step = (RowStep){
        plan_kernels(plan),
        .rows = shape_count(shape) / job->length,
        .input_pitch = layout.pitched ? view_pitch(&input, &layout) : job->length,
        .output_pitch = layout.pitched ? view_pitch(&output, &layout) : job->length,
        .softmax = job->softmax,
        .norm = {.length = job->length, .epsilon = (float)job->epsilon, .centred = job->centred}};
    plan_bind(plan, &step->input, &input);
    plan_bind(plan, &step->output, &output);
    if (job->scale != NO_VALUE)
        plan_bind(plan, &step->norm.scale, &scale);
    if (job->bias != NO_VALUE)
        plan_bind(plan, &step->norm.bias, &bias);
    return STATUS_OK;
}

Status lower_softmax(Plan *plan, Call *call)
{
    const SoftmaxRows *rows = call->state;
    if (!is_single(call->out[0].type))
        return STATUS_OK;
    return plan_rows(plan, &(RowJob){.input = input_value(call, 0),
                                     .output = output_value(call),
                                     .scale = NO_VALUE,
                                     .bias = NO_VALUE,
                                     .length = rows->length,
                                     .inner = rows->inner,
                                     .softmax = true});
}

Status lower_layer_norm(Plan *plan, Call *call)
{
    const LayerNorm *norm = call->state;
    if (!is_single(call->in[0]->type) || !is_single(call->out[0].type) || !norm->per_column ||
        has_output(call, 1) || has_output(call, 2))
        return STATUS_OK;
    return plan_rows(plan, &(RowJob){.input = input_value(call, 0),
                                     .output = output_value(call),
                                     .scale = input_value(call, 1),
                                     .bias = input_value(call, 2),
                                     .length = norm->length,
                                     .inner = 1,
                                     .centred = norm->centred,
                                     .epsilon = norm->epsilon});
}

/* ---- Before opset 17 there was no operator for it:
 *
 *     d = x - ReduceMean(x)
 *     y = d / Sqrt(ReduceMean(d^2) + epsilon) [* scale] [+ bias] */

/* The one axis that a ReduceMean takes and keeps, or -1. */
static int mean_axis(const Call *call)
{
    int axis = -1, count = 0;
    for (int i = 0; call_is(call, "ReduceMean") && i < call->in[0]->shape.rank; i++)
        if (((const Reduction *)call->state)->reduced[i]) {
            axis = i;
            count++;
        }
    return count == 1 && ((const Reduction *)call->state)->keep_dims ? axis : -1;
}

static const Call *then(const Plan *plan, const Call *call, const char *op_type)
{
    const Call *next = call ? plan_sole_reader(plan, output_value(call)) : NULL;
    return call_is(next, op_type) && broadcasts_plainly(next) ? next : NULL;
}

static bool is_square(const Plan *plan, const Call *call, int value)
{
    double exponent;
    return input_value(call, 0) == value &&
           (call_is(call, "Mul")
                ? input_value(call, 1) == value
                : call_is(call, "Pow") && plan_scalar(plan, input_value(call, 1), &exponent) &&
                      exponent == 2);
}

/* Takes the next node if it applies a constant vector along the row. */
static int take_vector(Plan *plan, const char *op_type, int axis, const Call **last)
{
    const Call *next = then(plan, *last, op_type);
    const Shape *shape = &(*last)->out[0].shape;
    if (!next || !is_affine(plan, next, output_value(*last), axis))
        return NO_VALUE;
    int vector = other_input(next, output_value(*last));
    if (tensor_count(plan_tensor(plan, vector)) != shape->dims[axis])
        return NO_VALUE;
    plan_absorb(plan, *last = next);
    return vector;
}

Status try_spelled_out_norm(Plan *plan, Call *mean, bool *taken)
{
    int axis = mean_axis(mean), x = input_value(mean, 0);
    const Shape *shape = &mean->in[0]->shape;
    const Call *subtract = then(plan, mean, "Sub");
    *taken = false;
    if (axis < 0 || !subtract || input_value(subtract, 0) != x)
        return STATUS_OK;
    int d = output_value(subtract);
    if (plan_is_exposed(plan, d) || plan_reader_count(plan, d) != 2)
        return STATUS_OK;

    const Call *square = plan_reader(plan, d, 0), *divide = plan_reader(plan, d, 1);
    const Call *variance = is_square(plan, square, d) ? then(plan, square, "ReduceMean") : NULL;
    const Call *add = then(plan, variance, "Add"), *root = then(plan, add, "Sqrt");
    RowJob job = {.input = x,
                  .length = shape->dims[axis],
                  .inner = shape_product(shape, axis + 1, shape->rank),
                  .centred = true};
    if (then(plan, root, "Div") != divide || input_value(divide, 0) != d ||
        mean_axis(variance) != axis || !shape_equal(&divide->out[0].shape, shape) ||
        !plan_scalar(plan, other_input(add, output_value(variance)), &job.epsilon))
        return STATUS_OK;

    const Call *nodes[] = {mean, subtract, square, variance, add, root, divide}, *last = divide;
    for (size_t i = 0; i < sizeof nodes / sizeof(const Call *); i++)
        plan_absorb(plan, nodes[i]);
    job.scale = take_vector(plan, "Mul", axis, &last);
    job.bias = take_vector(plan, "Add", axis, &last);
    job.output = output_value(last);
    *taken = true;
    return plan_rows(plan, &job);
}
