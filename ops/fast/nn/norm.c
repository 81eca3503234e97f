/* Operators that work on one row at a time: Softmax and the layer normalisations. */
#include "ops/fast/nn/norm.h"

#include <math.h>

#include "ops/fast/match/bytes.h"
#include "ops/nn/layer_norm.h"
#include "ops/nn/softmax.h"

/* Rows go through each pass together, so that none waits for its own sums. */
enum { MOST_TOGETHER = 32, BLOCK_FLOATS = 2048 };

typedef struct {
    const Kernels *kernels;
    Patch input; /* of all the rows */
    int64_t block_rows, scratch_pitch;
    bool softmax, logarithms;
    RowNorm norm;
    Instruction dequantize; /* with a scale if the input is quantised */
    Epilogue output;        /* likewise its quantizer */
    ThreadScratch scratch;  /* a block of floats, if either is */
} RowStep;

/* y = (x - the largest) - log(the sum of the exponentials), which pass through y. */
static void log_softmax(const RowStep *step, const Patch *x, const Patch *y)
{
    float largest[MOST_TOGETHER], totals[MOST_TOGETHER];
    step->kernels->exponentials(
        &(ScoreRows){.x = *x, .y = *y, .factor = 1, .largest = largest, .totals = totals});
    for (int64_t r = 0; r < x->rows; r++) {
        const float *from = (const float *)x->data + r * x->row_step,
                    terms[] = {largest[r], logf(totals[r])};
        float *to = (float *)y->data + r * y->row_step;
        for (int i = 0; i < 2; i++, from = to)
            step->kernels->execute(
                &(Instruction){DO_DEQUANTIZE, .quantizer = {.scale = 1, .zero_point = terms[i]}},
                to, (const float *[]){from, from, from}, x->length);
    }
}

static void transform(const RowStep *step, const Patch *x, const Patch *y)
{
    float totals[MOST_TOGETHER];
    if (step->logarithms) {
        log_softmax(step, x, y);
        return;
    }
    if (step->softmax) {
        step->kernels->exponentials(&(ScoreRows){.x = *x, .y = *y, .factor = 1, .totals = totals});
        step->kernels->divide_rows(y, totals, false);
        return;
    }
    for (int64_t r = 0; r < x->rows; r++)
        step->kernels->normalize_row((float *)y->data + r * y->row_step,
                                     (const float *)x->data + r * x->row_step, &step->norm);
}

static void dequantize_rows(const RowStep *step, const Patch *to, Patch from)
{
    from.rows = 1;
    for (int64_t r = 0; r < to->rows; r++) {
        float *row = (float *)to->data + r * to->row_step;
        step->kernels->load(row, &from);
        step->kernels->execute(&step->dequantize, row, (const float *[]){row, row, row},
                               to->length);
        from.data = (char *)from.data + from.row_step * (int64_t)type_size(from.type);
    }
}

static void run_blocks(void *context, int64_t begin, int64_t end, int thread)
{
    const RowStep *step = context;
    bool widens = step->dequantize.quantizer.scale != 0,
         narrows = step->output.quantizer.scale != 0;
    for (int64_t first = begin * step->block_rows; first < end * step->block_rows;
         first += step->block_rows) {
        Patch x = step->input;
        x.data = (char *)x.data + first * x.row_step * (int64_t)type_size(x.type);
        x.rows = min_int(x.rows - first, step->block_rows);
        Patch floats = {.data = scratch_of(&step->scratch, thread),
                        .rows = x.rows,
                        .length = x.length,
                        .row_step = step->scratch_pitch};
        Patch y = floats;
        if (widens)
            dequantize_rows(step, &floats, x);
        if (!narrows) {
            y.row_step = step->output.pitch;
            y.data = (float *)step->output.output + first * y.row_step;
        }
        transform(step, widens ? &floats : &x, &y);
        if (narrows)
            step->kernels->finish(&step->output, &(Sums){.data = y.data,
                                                         .pitch = y.row_step,
                                                         .rows = y.rows,
                                                         .columns = y.length,
                                                         .first_pixel = first});
    }
}

static Status run_row_step(void *parameters, int threads)
{
    const RowStep *step = parameters;
    parallel_for(threads, divide_up(step->input.rows, step->block_rows),
                 step->block_rows * (step->norm.length + 80), run_blocks, parameters);
    return STATUS_OK;
}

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

Status plan_rows(Plan *plan, const RowJob *job)
{
    const Shape *shape = &plan_tensor(plan, job->input)->shape;
    Layout layout = row_layout(shape, job);
    View input, output, scale, bias;
    Quantized source;
    Narrowing narrowing;
    bool widens =
        !job->logarithms && is_plain_dequantize(plan, plan_postponed(plan, job->input), &source);
    bool narrows = match_narrowing(plan, job->output, &narrowing);
    int from = widens ? source.values : job->input,
        to = narrows ? narrowing.function.output : job->output;
    TRY(plan_view(plan, from, &input));
    TRY(plan_view_as(plan, from, widens ? input.type : TYPE_FLOAT32, layout, &input));
    if (job->scale != NO_VALUE)
        TRY(plan_view_as(plan, job->scale, TYPE_FLOAT32, layout_plain(), &scale));
    if (job->bias != NO_VALUE)
        TRY(plan_view_as(plan, job->bias, TYPE_FLOAT32, layout_plain(), &bias));
    TRY(fast_output(plan, to, narrows ? storage_type(plan, to) : TYPE_FLOAT32, layout, &output));

    RowStep *step;
    TRY_ALLOCATE(step, plan_step(plan, job->softmax ? "softmax" : "layer norm", run_row_step,
                                 sizeof *step, 0));
    *step = (RowStep){
        .kernels = plan_kernels(plan),
        .input = {.type = input.type,
                  .rows = shape_count(shape) / job->length,
                  .length = job->length,
                  .row_step = layout.pitched ? view_pitch(&input, &layout) : job->length,
                  .step = 1},
        .block_rows = min_int(divide_up(BLOCK_FLOATS, job->length), MOST_TOGETHER),
        .scratch_pitch = widens || narrows ? round_up(job->length, MOST_LANES) : 0,
        .softmax = job->softmax,
        .logarithms = job->logarithms,
        .norm = {.length = job->length, .epsilon = (float)job->epsilon, .centred = job->centred},
        .dequantize.operation = DO_DEQUANTIZE,
        .output = {.type = output.type,
                   .pitch = layout.pitched ? view_pitch(&output, &layout) : job->length}};
    if (widens)
        step->dequantize.quantizer = quantizer_for(plan, &source, input.type);
    if (narrows)
        TRY(narrowing_plan(plan, &narrowing, &step->output));
    plan_thread_scratch(plan, &step->scratch,
                        (size_t)(step->block_rows * step->scratch_pitch) * sizeof(float));
    plan_bind(plan, &step->input.data, &input);
    plan_bind(plan, &step->output.output, &output);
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
    plan_absorb(plan, call);
    return plan_rows(plan, &(RowJob){.input = input_value(call, 0),
                                     .output = output_value(call),
                                     .scale = NO_VALUE,
                                     .bias = NO_VALUE,
                                     .length = rows->length,
                                     .inner = rows->inner,
                                     .softmax = true,
                                     .logarithms = call_is(call, "LogSoftmax")});
}

Status lower_layer_norm(Plan *plan, Call *call)
{
    const LayerNorm *norm = call->state;
    if (!is_single(call->in[0]->type) || !is_single(call->out[0].type) || !norm->per_column ||
        has_output(call, 1) || has_output(call, 2))
        return STATUS_OK;
    plan_absorb(plan, call);
    return plan_rows(plan, &(RowJob){.input = input_value(call, 0),
                                     .output = output_value(call),
                                     .scale = input_value(call, 1),
                                     .bias = input_value(call, 2),
                                     .length = norm->length,
                                     .inner = 1,
                                     .centred = norm->centred,
                                     .epsilon = norm->epsilon});
}
