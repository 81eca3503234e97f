/* RNN, GRU and LSTM. What the input gives each gate is one product for all steps. Each step then
 * multiplies the state, with that as the residual and the gate's activation as the activation. */
#include "ops/fast/nn/recurrent.h"

#include <math.h>

#include "core/call.h"
#include "ops/fast/gemm/layer.h"
#include "ops/interruption.h"
#include "ops/nn/cost.h"

enum { MOST_GATES = 4, SEQUENCES = 4 * MR, INPUT_ROWS = 8 * MR };

/* What a task holds for its sequences: the gates, then these. Each is (SEQUENCES, hidden_size). */
enum { OLD_H = MOST_GATES, OLD_C, NEW_H, NEW_C, PLANES };

typedef struct {
    const Call *call;
    const Recurrent *layer;
    GateActivations activations;
    Packing packings[2];   /* of one gate of W, and of R */
    const char *packed[2]; /* by direction and gate */
    RecurrentData data;
    float *padded_bias;
    float *from_input; /* (directions, gates, steps * batch, hidden_size) */
    ThreadScratch planes, partial_sums;
} RecurrentStep;

typedef struct {
    const RecurrentStep *step;
    int64_t direction, first, rows; /* the sequences, or the rows of the input */
    int64_t t;
    float *planes[PLANES];
    void *partial_sums;
} Block;

/* `a` times one gate of W or of R, which is input WEIGHTS + `which`, plus its bias. */
static void multiply(const Block *b, int which, int64_t gate, const float *a, Epilogue epilogue)
{
    const RecurrentStep *step = b->step;
    const Packing *packing = &step->packings[which];
    int64_t gates = step->layer->gates;
    const char *packed =
        step->packed[which] + (size_t)(b->direction * gates + gate) * packed_bytes(packing);
    epilogue.type = epilogue.residual_type = TYPE_FLOAT32;
    epilogue.pitch = packing->columns;
    if (step->data.bias)
        epilogue.bias =
            step->padded_bias + ((2 * b->direction + which) * gates + gate) * packing->columns;

    Gemm gemm = gemm_of(packing, packed, 0, packing->columns);
    gemm.rows = b->rows;
    gemm.a = (const char *)a;
    gemm.a_pitch = packing->depth * WORD_BYTES;
    gemm.partial_sums = b->partial_sums;
    gemm.epilogue = &epilogue;
    run_gemm(packing, &gemm);
}

static float *from_input(const Block *b, int64_t gate, int64_t row)
{
    const Recurrent *layer = b->step->layer;
    return b->step->from_input +
           ((b->direction * layer->gates + gate) * layer->steps * layer->batch + row) *
               layer->hidden_size;
}

static void multiply_inputs(void *context, int64_t begin, int64_t end, int thread)
{
    const RecurrentStep *step = context;
    const Recurrent *layer = step->layer;
    int64_t rows = layer->steps * layer->batch, blocks = divide_up(rows, INPUT_ROWS);
    for (int64_t task = begin; task < end; task++) {
        int64_t gate = task / blocks % layer->gates, first = task % blocks * INPUT_ROWS;
        Block b = {step, task / blocks / layer->gates, first, min_int(rows - first, INPUT_ROWS),
                   .partial_sums = scratch_of(&step->partial_sums, thread)};
        multiply(&b, 0, gate, step->data.x + first * layer->input_size,
                 (Epilogue){.output = from_input(&b, gate, first)});
    }
}

/* ---- One step, from the OLD planes to the NEW */

static void open_gate(const Block *b, int gate, int activation, int state, int result)
{
    const Recurrent *layer = b->step->layer;
    multiply(b, 1, gate, b->planes[state],
             (Epilogue){.residual = from_input(b, gate, recurrent_input_row(layer, b->first, b->t)),
                        .residual_pitch = recurrent_input_row(layer, 1, 0) * layer->hidden_size,
                        .activation = b->step->activations.of[b->direction][activation],
                        .output = b->planes[result]});
}

static void compute(const Block *b, int result, Instruction instruction)
{
    const int *from = instruction.operands;
    b->step->packings[0].kernels->execute(
        &instruction, b->planes[result],
        (const float *[]){b->planes[from[0]], b->planes[from[1]], b->planes[from[2]]},
        b->rows * b->step->layer->hidden_size);
}

static void gru_step(const Block *b)
{
    enum { UPDATE, RESET, CANDIDATE, SPARE };
    const Recurrent *layer = b->step->layer;
    open_gate(b, UPDATE, 0, OLD_H, UPDATE);
    open_gate(b, RESET, 0, OLD_H, RESET);
    if (layer->linear_before_reset) {
        for (int64_t r = 0; r < b->rows; r++)
            memcpy(b->planes[CANDIDATE] + r * layer->hidden_size,
                   from_input(b, CANDIDATE, recurrent_input_row(layer, b->first + r, b->t)),
                   (size_t)layer->hidden_size * sizeof(float));
        multiply(b, 1, CANDIDATE, b->planes[OLD_H], (Epilogue){.output = b->planes[SPARE]});
        compute(b, SPARE, (Instruction){DO_MULTIPLY_ADD, .operands = {RESET, SPARE, CANDIDATE}});
        compute(b, CANDIDATE,
                (Instruction){DO_ACTIVATION,
                              {SPARE},
                              .activation = b->step->activations.of[b->direction][1]});
    } else {
        compute(b, SPARE, (Instruction){DO_MULTIPLY, .operands = {RESET, OLD_H}});
        open_gate(b, CANDIDATE, 1, SPARE, CANDIDATE);
    }
    compute(b, SPARE, (Instruction){DO_SUBTRACT, .operands = {OLD_H, CANDIDATE}});
    compute(b, NEW_H, (Instruction){DO_MULTIPLY_ADD, .operands = {UPDATE, SPARE, CANDIDATE}});
}

static void lstm_step(const Block *b)
{
    enum { INPUT, OUTPUT, FORGET, CANDIDATE };
    for (int gate = INPUT; gate <= CANDIDATE; gate++)
        open_gate(b, gate, gate == CANDIDATE, OLD_H, gate);
    compute(b, INPUT, (Instruction){DO_MULTIPLY, .operands = {INPUT, CANDIDATE}});
    compute(b, NEW_C, (Instruction){DO_MULTIPLY_ADD, .operands = {FORGET, OLD_C, INPUT}});
    compute(b, NEW_H,
            (Instruction){
                DO_ACTIVATION, {NEW_C}, .activation = b->step->activations.of[b->direction][2]});
    compute(b, NEW_H, (Instruction){DO_MULTIPLY, .operands = {OUTPUT, NEW_H}});
}

/* ---- A block of sequences */

void copy_state_row(int64_t size, float *to, int64_t to_row, const float *from, int64_t from_row)
{
    if (to && from)
        memcpy(to + to_row * size, from + from_row * size, (size_t)size * sizeof *to);
    else if (to)
        memset(to + to_row * size, 0, (size_t)size * sizeof *to);
}

static void walk(Block *b)
{
    const RecurrentStep *step = b->step;
    const Recurrent *layer = step->layer;
    int64_t size = layer->hidden_size;
    int states = layer->gates == MOST_GATES ? 2 : 1;
    for (int64_t r = 0; r < b->rows; r++)
        for (int s = 0; s < states; s++)
            copy_state_row(size, b->planes[OLD_H + s], r, step->data.initial[s],
                           recurrent_state_row(layer, b->direction, b->first + r));

    for (int64_t i = 0; i < layer->steps && !must_stop(step->call); i++) {
        b->t = recurrent_goes_backwards(layer, b->direction) ? layer->steps - 1 - i : i;
        if (layer->gates == 1)
            open_gate(b, 0, 0, OLD_H, NEW_H);
        else
            (states == 2 ? lstm_step : gru_step)(b);
        for (int64_t r = 0; r < b->rows; r++) {
            bool inside = b->t < recurrent_length(step->call, b->first + r);
            for (int s = 0; inside && s < states; s++)
                copy_state_row(size, b->planes[OLD_H + s], r, b->planes[NEW_H + s], r);
            copy_state_row(size, step->data.outputs[ALL_H],
                           recurrent_output_row(layer, b->direction, b->first + r, b->t),
                           inside ? b->planes[NEW_H] : NULL, r);
        }
    }
    for (int64_t r = 0; r < b->rows; r++)
        for (int s = 0; s < states; s++)
            copy_state_row(
                size, step->data.outputs[LAST_H + s],
                recurrent_state_row(layer, b->direction, b->first + r),
                recurrent_length(step->call, b->first + r) > 0 ? b->planes[OLD_H + s] : NULL, r);
}

static void walk_blocks(void *context, int64_t begin, int64_t end, int thread)
{
    const RecurrentStep *step = context;
    const Recurrent *layer = step->layer;
    for (int64_t task = begin; task < end; task++) {
        int64_t first = task / layer->directions * SEQUENCES;
        Block b = {step, task % layer->directions, first, min_int(layer->batch - first, SEQUENCES),
                   .partial_sums = scratch_of(&step->partial_sums, thread)};
        for (int plane = 0; plane < PLANES; plane++)
            b.planes[plane] =
                (float *)scratch_of(&step->planes, thread) + plane * b.rows * layer->hidden_size;
        walk(&b);
    }
}

static int64_t bias_count(const Recurrent *layer)
{
    return 2 * layer->directions * layer->gates * layer->hidden_size;
}

static Status run_recurrent(void *parameters, int threads)
{
    const RecurrentStep *step = parameters;
    const Recurrent *layer = step->layer;
    TRY(recurrent_check_lengths(step->call));
    if (step->data.bias) {
        memcpy(step->padded_bias, step->data.bias, (size_t)bias_count(layer) * sizeof(float));
        memset(step->padded_bias + bias_count(layer), 0, MOST_LANES * sizeof(float));
    }
    int64_t rows = layer->steps * layer->batch, size = layer->hidden_size;
    parallel_for(threads, layer->directions * layer->gates * divide_up(rows, INPUT_ROWS),
                 min_int(rows, INPUT_ROWS) * layer->input_size * size / 8, multiply_inputs,
                 parameters);
    parallel_for(threads, layer->directions * divide_up(layer->batch, SEQUENCES),
                 task_cost_of(layer->steps * size, layer->gates * size), walk_blocks, parameters);
    return STATUS_OK;
}

/* ---- Planning */

bool recurrent_suits_kernels(const Call *call, GateActivations *activations)
{
    const Recurrent *layer = call->state;
    for (int d = 0; d < layer->directions; d++)
        for (int i = 0; i < MAX_ACTIVATIONS; i++) {
            const GateActivation *activation = &layer->activations[d][i];
            if (activation->name &&
                !fusable_activation(activation->name, &activation->formula, &activations->of[d][i]))
                return false;
        }
    return is_single(call->in[0]->type) && layer->hidden_size > 0 && !isfinite(layer->clip) &&
           !layer->input_forget && !optional_input(call, PEEPHOLES);
}

static bool is_common_input(const Call *call, int index)
{
    return index != WEIGHTS && index != RECURRENCE && optional_input(call, index);
}

Status recurrent_views(Plan *plan, Call *call, RecurrentViews *views)
{
    for (int i = 0; i <= INITIAL_C; i++)
        if (is_common_input(call, i))
            TRY(plan_view_as(plan, input_value(call, i),
                             i == LENGTHS ? call->in[i]->type : TYPE_FLOAT32, layout_plain(),
                             &views->in[i]));
    for (int i = ALL_H; i <= LAST_C; i++)
        if (has_output(call, i))
            TRY(fast_output(plan, call->node->outputs[i], TYPE_FLOAT32, layout_plain(),
                            &views->out[i]));
    plan_absorb(plan, call);
    return STATUS_OK;
}

void recurrent_bind(Plan *plan, Call *call, const RecurrentViews *views, RecurrentData *data)
{
    void *places[] = {&data->x, [BIAS] = &data->bias, [INITIAL_H] = &data->initial[0],
                      [INITIAL_C] = &data->initial[1]};
    for (int i = 0; i <= INITIAL_C; i++)
        if (is_common_input(call, i))
            plan_bind(plan, i == LENGTHS ? &call_input(call, i)->data : places[i], &views->in[i]);
    for (int i = ALL_H; i <= LAST_C; i++)
        if (has_output(call, i))
            plan_bind(plan, &data->outputs[i], &views->out[i]);
}

static Status plan_gates(Plan *plan, Call *call, int index, Packing *packing, View *packed)
{
    const Recurrent *layer = call->state;
    int64_t depth = call->in[index]->shape.dims[2], count = layer->directions * layer->gates,
            *starts;
    *packing =
        (Packing){plan_kernels(plan), WORD_FLOAT,  .columns = layer->hidden_size, .taps = 1,
                  .depth = depth,     .joined = 1, .column_step = depth,          .depth_step = 1};
    TRY_ALLOCATE(starts, plan_allocate(plan, (size_t)count, sizeof *starts));
    for (int64_t i = 0; i < count; i++)
        starts[i] = i * layer->hidden_size * depth;

    Layer weights = {
        .call = call, .kind = WORD_FLOAT, .weights = unquantized(input_value(call, index))};
    View source = {0};
    if (!plan_is_constant(plan, weights.weights.values))
        TRY(plan_view_as(plan, weights.weights.values, TYPE_FLOAT32, layout_plain(), &source));
    return layer_weights(plan, &weights, &(Matrices){*packing, count, starts}, &source, packed);
}

static void plan_buffers(Plan *plan, RecurrentStep *step)
{
    const Recurrent *layer = step->layer;
    int64_t size = layer->hidden_size,
            width = round_up(size, plan_kernels(plan)->panel_columns[WORD_FLOAT]);
    plan_scratch(plan, &step->padded_bias,
                 (size_t)(bias_count(layer) + MOST_LANES) * sizeof(float));
    plan_scratch(plan, &step->from_input,
                 (size_t)(layer->steps * layer->batch * bias_count(layer) / 2) * sizeof(float));
    plan_thread_scratch(plan, &step->planes, (size_t)(size * PLANES * SEQUENCES) * sizeof(float));
    plan_thread_scratch(plan, &step->partial_sums, (size_t)(INPUT_ROWS * width) * sizeof(float));
}

Status lower_recurrent(Plan *plan, Call *call)
{
    RecurrentStep settings = {.call = call, .layer = call->state}, *step;
    if (!recurrent_suits_kernels(call, &settings.activations))
        return STATUS_OK;

    View packed[2];
    RecurrentViews views;
    for (int i = 0; i < 2; i++)
        TRY(plan_gates(plan, call, WEIGHTS + i, &settings.packings[i], &packed[i]));
    TRY(recurrent_views(plan, call, &views));
    TRY(plan_keep_call(plan, call, &call));
    settings.call = call;
    TRY_ALLOCATE(
        step, plan_step(plan, "recurrent", run_recurrent, sizeof *step, 2 * call->multiply_adds));
    *step = settings;
    recurrent_bind(plan, call, &views, &step->data);
    for (int i = 0; i < 2; i++)
        plan_bind(plan, &step->packed[i], &packed[i]);
    plan_buffers(plan, step);
    return STATUS_OK;
}
