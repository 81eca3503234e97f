/* RotaryEmbedding, in all its spellings: one pass, which reads the heads where they lie. */
#include "ops/fast/nn/rotary.h"

#include "core/call.h"
#include "ops/fast/nn/attention.h"
#include "ops/nn/rotary_embedding.h"

typedef struct {
    const Call *call;
    const float *x, *cosines, *sines;
    float *y;
    Heads from, to;
    ThreadScratch angles;
} RotaryStep;

static void turn_halves(float *y, const float *x, const float *cosines, const float *sines,
                        int64_t pairs)
{
#pragma omp simd
    for (int64_t i = 0; i < pairs; i++) {
        float a = x[i], b = x[pairs + i];
        y[i] = a * cosines[i] - b * sines[i];
        y[pairs + i] = a * sines[i] + b * cosines[i];
    }
}

static void turn_neighbours(float *y, const float *x, const float *cosines, const float *sines,
                            int64_t pairs)
{
#pragma omp simd
    for (int64_t i = 0; i < pairs; i++) {
        float a = x[2 * i], b = x[2 * i + 1];
        y[2 * i] = a * cosines[i] - b * sines[i];
        y[2 * i + 1] = a * sines[i] + b * cosines[i];
    }
}

void turn_head(const Rotation *rotation, const float *cosines, const float *sines, const float *x,
               float *y)
{
    int64_t turned = 2 * rotation->pairs;
    (rotation->interleaved ? turn_neighbours : turn_halves)(y, x, cosines, sines, rotation->pairs);
    memcpy(y + turned, x + turned, (size_t)(rotation->size - turned) * sizeof *y);
}

/* For a token with several positions, each pair has its own row of the tables. */
static void gather_angles(const RotaryStep *step, int64_t token, float *angles)
{
    const Rotary *rotary = step->call->state;
    int64_t pairs = rotary->rotation.pairs, starts[ROTARY_STREAMS];
    for (int stream = 0; stream < ROTARY_STREAMS; stream++)
        starts[stream] = rotary_table_row(step->call, stream, token) * pairs;
    for (int64_t i = 0; i < pairs; i++) {
        angles[i] = (float)rotary->scale * step->cosines[starts[rotary->streams[i]] + i];
        angles[pairs + i] = (float)rotary->scale * step->sines[starts[rotary->streams[i]] + i];
    }
}

static void turn_tokens(void *context, int64_t begin, int64_t end, int thread)
{
    const RotaryStep *step = context;
    const Rotary *rotary = step->call->state;
    int64_t pairs = rotary->rotation.pairs;
    float *angles = scratch_of(&step->angles, thread);
    for (int64_t task = begin; task < end; task++) {
        int64_t start = rotary_table_row(step->call, 0, task) * pairs;
        int64_t batch = task / step->from.tokens, token = task % step->from.tokens;
        if (rotary->streams)
            gather_angles(step, task, angles);
        const float *cosines = rotary->streams ? angles : step->cosines + start;
        const float *sines = rotary->streams ? angles + pairs : step->sines + start;
        for (int64_t head = 0; head < step->from.heads; head++)
            turn_head(&rotary->rotation, cosines, sines,
                      step->x + heads_offset(&step->from, batch, head, token),
                      step->y + heads_offset(&step->to, batch, head, token));
    }
}

static Status run_rotary(void *parameters, int threads)
{
    const RotaryStep *step = parameters;
    TRY(rotary_check_positions(step->call));
    parallel_for(threads, step->from.batch * step->from.tokens, step->from.heads * step->from.size,
                 turn_tokens, parameters);
    return STATUS_OK;
}

static Heads heads_in(const View *view, Heads heads)
{
    Strides strides = heads_view(view, &heads).strides;
    heads.batch_step = strides.step[0];
    heads.head_step = strides.step[1];
    heads.token_step = strides.step[2];
    return heads;
}

/* The input with its features side by side, and the output in the same order of axes. */
static Status plan_heads(Plan *plan, Call *call, View *x, View *y)
{
    TRY(plan_view(plan, input_value(call, 0), x));
    int last = x->shape.rank - 1;
    Layout layout = layout_of(x);
    if (layout_strides(&layout, &x->shape).step[last] != 1)
        layout = layout_plain();
    if (x->type != TYPE_FLOAT32 || x->strides.step[last] != 1)
        TRY(plan_view_as(plan, input_value(call, 0), TYPE_FLOAT32, layout, x));
    return fast_output(plan, output_value(call), TYPE_FLOAT32, layout, y);
}

Status lower_rotary(Plan *plan, Call *call)
{
    const Rotary *rotary = call->state;
    const Tensor *positions = optional_input(call, rotary->positions);
    if (!is_single(call->in[0]->type))
        return STATUS_OK;
    View x, y, tables[2], places;
    for (int i = 0; i < 2; i++)
        TRY(plan_view_as(plan, input_value(call, rotary->cosines + i), TYPE_FLOAT32, layout_plain(),
                         &tables[i]));
    if (positions)
        TRY(plan_view_as(plan, input_value(call, rotary->positions), positions->type,
                         layout_plain(), &places));
    TRY(plan_heads(plan, call, &x, &y));

    RotaryStep *step;
    TRY(plan_keep_call(plan, call, &call));
    TRY_ALLOCATE(step, plan_step(plan, "rotary", run_rotary, sizeof *step, 0));
    *step = (RotaryStep){
        .call = call, .from = heads_in(&x, rotary->layout), .to = heads_in(&y, rotary->layout)};
    plan_bind(plan, &step->x, &x);
    plan_bind(plan, &step->y, &y);
    plan_bind(plan, &step->cosines, &tables[0]);
    plan_bind(plan, &step->sines, &tables[1]);
    if (positions)
        plan_bind(plan, &call_input(call, rotary->positions)->data, &places);
    plan_thread_scratch(plan, &step->angles, 2 * (size_t)rotary->rotation.pairs * sizeof(float));
    return STATUS_OK;
}
