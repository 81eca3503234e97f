/* RNN, GRU and LSTM: walk along a sequence, carrying a hidden state h from step to step.
 * They are built from gates. Each gate has its own rows of the weights W and R, and of the bias:
 *
 *     gate(x, h) = W x + Wb + R h + Rb
 *
 *     RNN    h' = tanh(gate(x, h))
 *
 *     GRU    update, reset = sigmoid(gate(x, h))
 *            h' = update * h + (1 - update) * tanh(gate(x, reset * h))
 *
 *     LSTM   input, output, forget = sigmoid(gate(x, h) + peephole * c)
 *            c' = forget * c + input * tanh(gate(x, h))       c, the cell, is a second state
 *            h' = output * tanh(c')
 *
 * `activations` can replace each sigmoid and tanh. A bidirectional layer is two layers, of which
 * the second walks backwards. */
#include "ops/nn/recurrent.h"

#include <inttypes.h>
#include <math.h>

#include "ops/interruption.h"
#include "ops/nn/cost.h"

/* One direction, part of the way along one sequence. */
typedef struct {
    const Recurrent *layer;
    const double *w, *r, *bias, *peepholes; /* the last two may be NULL */
    const GateActivation *activations;
    const double *x;        /* the input of this step */
    double *h, *c, *next_h; /* each of hidden_size; a step writes next_h and c */
    double *reset_h;
} Walk;

/* ---- One step */

/* In four running sums, so that an addition need not wait for the one before it. */
static double dot(const double *a, const double *b, int64_t length)
{
    double sums[4] = {0};
    int64_t i = 0;
    for (; i + 4 <= length; i += 4)
        for (int lane = 0; lane < 4; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    for (; i < length; i++)
        sums[0] += a[i] * b[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* W x + Wb, for one unit of a gate. */
static double from_input(const Walk *walk, int gate, int64_t unit)
{
    const Recurrent *layer = walk->layer;
    int64_t row = gate * layer->hidden_size + unit;
    double sum = dot(walk->w + row * layer->input_size, walk->x, layer->input_size);
    return walk->bias ? sum + walk->bias[row] : sum;
}

/* R h + Rb */
static double from_state(const Walk *walk, int gate, int64_t unit, const double *h)
{
    const Recurrent *layer = walk->layer;
    int64_t row = gate * layer->hidden_size + unit;
    double sum = dot(walk->r + row * layer->hidden_size, h, layer->hidden_size);
    return walk->bias ? sum + walk->bias[layer->gates * layer->hidden_size + row] : sum;
}

static double gate_sum(const Walk *walk, int gate, int64_t unit)
{
    return from_input(walk, gate, unit) + from_state(walk, gate, unit, walk->h);
}

static double clipped(const Recurrent *layer, double sum)
{
    return sum < -layer->clip ? -layer->clip : sum > layer->clip ? layer->clip : sum;
}

static double squash(const Walk *walk, int activation, double sum)
{
    return activate(&walk->activations[activation].formula, clipped(walk->layer, sum));
}

static void rnn_step(Walk *walk)
{
    for (int64_t unit = 0; unit < walk->layer->hidden_size; unit++)
        walk->next_h[unit] = squash(walk, 0, gate_sum(walk, 0, unit));
}

static void gru_step(Walk *walk)
{
    enum { UPDATE, RESET, CANDIDATE };
    const Recurrent *layer = walk->layer;

    /* linear_before_reset, which PyTorch uses, resets R h + Rb in the place of h. */
    for (int64_t unit = 0; unit < layer->hidden_size; unit++)
        walk->reset_h[unit] =
            squash(walk, 0, gate_sum(walk, RESET, unit)) *
            (layer->linear_before_reset ? from_state(walk, CANDIDATE, unit, walk->h)
                                        : walk->h[unit]);

    for (int64_t unit = 0; unit < layer->hidden_size; unit++) {
        double remembered = layer->linear_before_reset
                                ? walk->reset_h[unit]
                                : from_state(walk, CANDIDATE, unit, walk->reset_h);
        double candidate = squash(walk, 1, from_input(walk, CANDIDATE, unit) + remembered);
        double update = squash(walk, 0, gate_sum(walk, UPDATE, unit));
        walk->next_h[unit] = update * walk->h[unit] + (1 - update) * candidate;
    }
}

static double lstm_gate(const LstmUnit *unit, int gate, double c)
{
    double sum = unit->sums[gate];
    if (unit->peepholes)
        sum += unit->peepholes[gate * unit->layer->hidden_size] * c;
    return activate(&unit->activations[0].formula, clipped(unit->layer, sum));
}

double lstm_update(const LstmUnit *unit, double *c)
{
    enum { INPUT, OUTPUT, FORGET, CANDIDATE };
    double input = lstm_gate(unit, INPUT, *c);
    double forget = unit->layer->input_forget ? 1 - input : lstm_gate(unit, FORGET, *c);
    double candidate =
        activate(&unit->activations[1].formula, clipped(unit->layer, unit->sums[CANDIDATE]));
    *c = forget * *c + input * candidate;

    /* The output gate peeps at the new cell. */
    return lstm_gate(unit, OUTPUT, *c) * activate(&unit->activations[2].formula, *c);
}

static void lstm_step(Walk *walk)
{
    for (int64_t i = 0; i < walk->layer->hidden_size; i++) {
        LstmUnit unit = {walk->layer, walk->activations,
                         .peepholes = walk->peepholes ? walk->peepholes + i : NULL};
        for (int gate = 0; gate < LSTM_GATES; gate++)
            unit.sums[gate] = gate_sum(walk, gate, i);
        walk->next_h[i] = lstm_update(&unit, &walk->c[i]);
    }
}

/* What tells the three operators apart. */
typedef struct {
    void (*step)(Walk *walk);
    int gates, activation_count;
    const char *activations[MAX_ACTIVATIONS];
} Cell;

static const Cell rnn = {rnn_step, 1, 1, {"Tanh"}};
static const Cell gru = {gru_step, 3, 2, {"Sigmoid", "Tanh"}};
static const Cell lstm = {lstm_step, LSTM_GATES, 3, {"Sigmoid", "Tanh", "Tanh"}};

/* ---- One sequence */

/* Copies a state. A missing source is zeros, and a missing destination is not wanted. */
static void copy_state(double *to, int64_t to_row, const double *from, int64_t from_row,
                       int64_t size)
{
    for (int64_t i = 0; to && i < size; i++)
        to[to_row * size + i] = from ? from[from_row * size + i] : 0;
}

static double *output_if_wanted(const Call *call, int index)
{
    return has_output(call, index) ? output_reals(call, index) : NULL;
}

static Walk start_walk(const Call *call, int64_t direction, double *scratch)
{
    const Recurrent *layer = call->state;
    const double *bias = input_reals(call, BIAS), *peepholes = input_reals(call, PEEPHOLES);
    int64_t size = layer->hidden_size, rows_before = direction * layer->gates * size;
    return (Walk){.layer = layer,
                  .w = input_reals(call, WEIGHTS) + rows_before * layer->input_size,
                  .r = input_reals(call, RECURRENCE) + rows_before * size,
                  .bias = bias ? bias + 2 * rows_before : NULL,
                  .peepholes = peepholes ? peepholes + direction * 3 * size : NULL,
                  .activations = layer->activations[direction],
                  .h = scratch,
                  .c = scratch + size,
                  .next_h = scratch + 2 * size,
                  .reset_h = scratch + 3 * size};
}

static void walk_sequence(const Call *call, int64_t direction, int64_t sequence, double *scratch)
{
    const Recurrent *layer = call->state;
    const Cell *cell = call->node->op->details;
    int64_t length = recurrent_length(call, sequence), size = layer->hidden_size;
    bool backwards = recurrent_goes_backwards(layer, direction);

    Walk walk = start_walk(call, direction, scratch);
    int64_t state_row = recurrent_state_row(layer, direction, sequence);
    copy_state(walk.h, 0, input_reals(call, INITIAL_H), state_row, size);
    copy_state(walk.c, 0, input_reals(call, INITIAL_C), state_row, size);

    /* Beyond the end of a short sequence, the output is zero and the state stays as it is. */
    for (int64_t i = 0; i < layer->steps && !must_stop(call); i++) {
        int64_t t = backwards ? layer->steps - 1 - i : i;
        int64_t y_row = recurrent_output_row(layer, direction, sequence, t);
        if (t < length) {
            walk.x =
                input_reals(call, 0) + recurrent_input_row(layer, sequence, t) * layer->input_size;
            cell->step(&walk);
            copy_state(walk.h, 0, walk.next_h, 0, size);
        }
        copy_state(output_if_wanted(call, ALL_H), y_row, t < length ? walk.h : NULL, 0, size);
    }
    copy_state(output_if_wanted(call, LAST_H), state_row, length ? walk.h : NULL, 0, size);
    copy_state(output_if_wanted(call, LAST_C), state_row, length ? walk.c : NULL, 0, size);
}

/* A task is one direction of one sequence. */
static void kernel(const Call *call, Tasks tasks)
{
    const Recurrent *layer = call->state;
    for (int64_t task = tasks.begin; task < tasks.end; task++)
        walk_sequence(call, task / layer->batch, task % layer->batch, tasks.scratch);
}

/* ---- Shapes and checks */

Status recurrent_check_lengths(const Call *call)
{
    const Recurrent *layer = call->state;
    const Tensor *lengths = optional_input(call, LENGTHS);
    for (int64_t i = 0; lengths && i < layer->batch; i++) {
        int64_t length = tensor_integer(lengths, i);
        if (length < 0 || length > layer->steps)
            return fail(STATUS_BAD_INPUT,
                        "sequence_lens holds %" PRId64 ", and the input has %" PRId64 " steps",
                        length, layer->steps);
    }
    return STATUS_OK;
}

static Status read_attributes(Call *call, const Cell *cell, Recurrent *layer)
{
    static const char *const directions[] = {"forward", "reverse", "bidirectional", NULL};
    int direction;
    TRY(attribute_choice(call, "direction", directions, &direction));
    layer->direction = (Direction)direction;
    layer->directions = direction == BIDIRECTIONAL ? 2 : 1;
    layer->batch_first = attribute_int(call, "layout", 0);
    layer->linear_before_reset = attribute_int(call, "linear_before_reset", 0);
    layer->input_forget = attribute_int(call, "input_forget", 0);
    layer->clip = attribute_float(call, "clip", INFINITY);
    REQUIRE(layer->clip > 0, "clip is %g, and must be positive", layer->clip);

    layer->gates = cell->gates;
    GateActivation listed[2 * MAX_ACTIVATIONS];
    int each = cell->activation_count, count = (int)layer->directions * each;
    for (int i = 0; i < count; i++)
        listed[i] = gate_activation_named(cell->activations[i % each]);
    TRY(gate_activations_read(call, count, listed));
    for (int i = 0; i < count; i++)
        layer->activations[i / each][i % each] = listed[i];
    return STATUS_OK;
}

static Status check_weights(const Call *call, const Recurrent *layer)
{
    int64_t directions = layer->directions, size = layer->hidden_size, rows = layer->gates * size;
    TRY(expect_operand(call, WEIGHTS, &(Shape){3, {directions, rows, layer->input_size}}, "W"));
    return expect_operand(call, RECURRENCE, &(Shape){3, {directions, rows, size}}, "R");
}

static Status check_operands(Call *call, const Recurrent *layer, const Shape *state)
{
    int64_t directions = layer->directions, size = layer->hidden_size, rows = layer->gates * size;
    TRY(expect_operand(call, BIAS, &(Shape){2, {directions, 2 * rows}}, "the bias"));
    TRY(expect_operand(call, INITIAL_H, state, "initial_h"));
    TRY(expect_operand(call, INITIAL_C, state, "initial_c"));
    TRY(expect_operand(call, PEEPHOLES, &(Shape){2, {directions, 3 * size}}, "the peepholes"));
    if (!optional_input(call, LENGTHS))
        return STATUS_OK;
    call->raw_inputs = 1U << LENGTHS;
    TRY(expect_type(call->in[LENGTHS], TYPES_INTEGER, "sequence_lens"));
    return expect_count(call->in[LENGTHS], layer->batch, "sequence_lens");
}

static Status prepare_layer(Call *call, const Cell *cell, bool transposed)
{
    const Tensor *x = call->in[0];
    Recurrent *layer = call->state;
    TRY(expect_rank(x, 3, 3, "the input"));
    TRY(expect_rank(call->in[RECURRENCE], 3, 3, "R"));
    TRY(read_attributes(call, cell, layer));

    int64_t steps = layer->steps = x->shape.dims[layer->batch_first ? 1 : 0];
    int64_t batch = layer->batch = x->shape.dims[layer->batch_first ? 0 : 1];
    int64_t size = layer->hidden_size = call->in[RECURRENCE]->shape.dims[transposed ? 1 : 2];
    layer->input_size = x->shape.dims[2];
    REQUIRE(layer->input_size > 0, "the input has no features");
    REQUIRE(attribute_int(call, "hidden_size", size) == size,
            "hidden_size does not match R, which has shape %s",
            shape_text(&call->in[RECURRENCE]->shape).text);

    Shape all = {4, {steps, layer->directions, batch, size}},
          state = {3, {layer->directions, batch, size}};
    if (layer->batch_first) {
        all = (Shape){4, {batch, steps, layer->directions, size}};
        state = (Shape){3, {batch, layer->directions, size}};
    }
    TRY(shape_check(&all));
    if (!transposed)
        TRY(check_weights(call, layer));
    TRY(check_operands(call, layer, &state));
    for (int output = ALL_H; output <= LAST_C; output++)
        if (has_output(call, output))
            set_output(call, output, x->type, output == ALL_H ? &all : &state);

    int64_t products = layer->gates * (layer->input_size + size); /* of one unit, in one step */
    call->multiply_adds = (double)shape_count(&all) * (double)products;
    call->task_count = layer->directions * batch;
    call->task_cost = task_cost_of(steps * size, 3 * products);
    call->task_scratch_bytes = 4 * size * (int64_t)sizeof(double);
    return STATUS_OK;
}

Status lstm_prepare_transposed(Call *call)
{
    return prepare_layer(call, &lstm, true);
}

static Status prepare(Call *call)
{
    return prepare_layer(call, call->node->op->details, false);
}

#define RECURRENT_OPERATOR(op_name, cell, most_inputs, most_outputs)                     \
    {                                                                                    \
        .name = (op_name), .since = 1, .inputs = {3, (most_inputs)},                     \
        .outputs = {0, (most_outputs)}, .types = TYPES_FLOAT, .elements = ELEMENTS_REAL, \
        .flags = OP_PRODUCT, .state_size = sizeof(Recurrent), .details = &(cell),        \
        .prepare = prepare, .run = recurrent_check_lengths, .kernel = kernel             \
    }

static const Operator operators[] = {
    RECURRENT_OPERATOR("RNN", rnn, 6, 2),
    RECURRENT_OPERATOR("GRU", gru, 6, 2),
    RECURRENT_OPERATOR("LSTM", lstm, 8, 3),
};
OPERATOR_FILE(recurrent, operators);
