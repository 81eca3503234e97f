/* DynamicQuantizeLSTM (domain com.microsoft): the LSTM of ops/nn/recurrent.c, with both of its
 * products in integers. W and R are stored in bytes, transposed, with a scale and a zero point for
 * each direction or for each column.
 *
 * The other factors go through DynamicQuantizeLinear: the input once, as a whole, and the states h
 * of the whole batch in every step. The sequences of a batch therefore touch each other's rounding,
 * and must keep step as they do in ONNX Runtime on one thread: walking backwards, each starts at
 * once, from its own last input. */
#include "ops/contrib/quantized_lstm.h"

#include <string.h>

#include "ops/interruption.h"
#include "ops/nn/cost.h"
#include "ops/quant/quantize.h"

typedef struct {
    const Call *call;
    int64_t direction;
    DynamicRange ranges[2]; /* of the input, and of the states before this step */
    double *h, *c;          /* (batch, hidden_size) */
    double *sums, *product; /* of all the gates of one sequence */
} Walk;

int64_t lstm_longest(const Call *call)
{
    int64_t longest = 0;
    for (int64_t i = 0; i < ((const Recurrent *)call->state)->batch; i++)
        longest = max_int(longest, recurrent_length(call, i));
    return longest;
}

/* Adds `row` times W or R to the sums, with that matrix's half of the bias. */
static void add_product(const Walk *walk, int matrix, const double *row)
{
    const Call *call = walk->call;
    int64_t depth = call->in[matrix]->shape.dims[1], columns = call->in[matrix]->shape.dims[2];
    const double *weights = input_reals(call, matrix) + walk->direction * depth * columns;
    DynamicRange range = walk->ranges[matrix - WEIGHTS];

    /* These are whole numbers, so the weights' zero point can leave the sum with no rounding. */
    double row_sum = 0;
    memset(walk->product, 0, (size_t)columns * sizeof *walk->product);
    for (int64_t k = 0; k < depth; k++) {
        double q = dynamic_quantize(range, row[k]) - range.zero_point;
        row_sum += q;
        for (int64_t j = 0; j < columns; j++)
            walk->product[j] += q * weights[k * columns + j];
    }

    const Tensor *scales = call->in[lstm_scale_input(matrix)];
    const Tensor *zero_points = call->in[lstm_zero_point_input(matrix)];
    const double *bias = input_reals(call, BIAS);
    for (int64_t j = 0; j < columns; j++) {
        double scale = tensor_real(scales, lstm_parameter_index(scales, walk->direction, j));
        double zero_point =
            tensor_real(zero_points, lstm_parameter_index(zero_points, walk->direction, j));
        walk->sums[j] += (walk->product[j] - row_sum * zero_point) * (range.scale * scale);
        if (bias)
            walk->sums[j] += bias[(2 * walk->direction + matrix - WEIGHTS) * columns + j];
    }
}

static void step_sequence(const Walk *walk, int64_t sequence, int64_t t)
{
    const Call *call = walk->call;
    const Recurrent *layer = call->state;
    const double *peepholes = input_reals(call, PEEPHOLES);
    int64_t size = layer->hidden_size;
    double *h = walk->h + sequence * size, *c = walk->c + sequence * size;

    memset(walk->sums, 0, (size_t)(LSTM_GATES * size) * sizeof *walk->sums);
    add_product(walk, WEIGHTS,
                input_reals(call, 0) + recurrent_input_row(layer, sequence, t) * layer->input_size);
    add_product(walk, RECURRENCE, h);
    for (int64_t i = 0; i < size; i++) {
        LstmUnit unit = {layer, layer->activations[walk->direction],
                         .peepholes =
                             peepholes ? peepholes + walk->direction * 3 * size + i : NULL};
        for (int gate = 0; gate < LSTM_GATES; gate++)
            unit.sums[gate] = walk->sums[gate * size + i];
        h[i] = lstm_update(&unit, &c[i]);
    }
}

/* Writes `state`, or zeros if it is NULL, to a row of an output that may not be wanted. */
static void put_row(const Call *call, int output, int64_t row, const double *state)
{
    int64_t size = ((const Recurrent *)call->state)->hidden_size;
    for (int64_t i = 0; has_output(call, output) && i < size; i++)
        output_reals(call, output)[row * size + i] = state ? state[i] : 0;
}

static void step_batch(Walk *walk, int64_t step)
{
    const Call *call = walk->call;
    const Recurrent *layer = call->state;
    int64_t direction = walk->direction, size = layer->hidden_size;
    walk->ranges[1] = dynamic_range(walk->h, layer->batch * size);
    for (int64_t sequence = 0; sequence < layer->batch; sequence++) {
        int64_t length = recurrent_length(call, sequence);
        double *h = walk->h + sequence * size;
        if (step >= length) {
            put_row(call, ALL_H, recurrent_output_row(layer, direction, sequence, step), NULL);
            if (has_output(call, ALL_H)) /* which is where ONNX Runtime keeps the states */
                memset(h, 0, (size_t)size * sizeof *h);
            continue;
        }
        int64_t t = recurrent_goes_backwards(layer, direction) ? length - 1 - step : step;
        step_sequence(walk, sequence, t);
        put_row(call, ALL_H, recurrent_output_row(layer, direction, sequence, t), h);
        put_row(call, LAST_H, recurrent_state_row(layer, direction, sequence), h);
        put_row(call, LAST_C, recurrent_state_row(layer, direction, sequence),
                walk->c + sequence * size);
    }
}

/* A task is one direction. */
static void kernel(const Call *call, Tasks tasks)
{
    const Recurrent *layer = call->state;
    const double *initial_h = input_reals(call, INITIAL_H),
                 *initial_c = input_reals(call, INITIAL_C);
    int64_t size = layer->hidden_size, states = layer->batch * size;
    double *scratch = tasks.scratch;
    Walk walk = {call, .h = scratch, .c = scratch + states, .sums = scratch + 2 * states,
                 .product = scratch + 2 * states + LSTM_GATES * size};
    walk.ranges[0] =
        dynamic_range(input_reals(call, 0), lstm_longest(call) * layer->batch * layer->input_size);

    for (walk.direction = tasks.begin; walk.direction < tasks.end; walk.direction++) {
        for (int64_t i = 0; i < states; i++) {
            walk.h[i] = initial_h ? initial_h[walk.direction * states + i] : 0;
            walk.c[i] = initial_c ? initial_c[walk.direction * states + i] : 0;
        }
        for (int64_t sequence = 0; sequence < layer->batch; sequence++)
            for (int output = LAST_H; output <= LAST_C; output++) /* of an empty sequence */
                put_row(call, output, recurrent_state_row(layer, walk.direction, sequence), NULL);
        for (int64_t step = 0; step < layer->steps && !must_stop(call); step++)
            step_batch(&walk, step);
    }
}

static Status check_matrix(Call *call, int matrix, int64_t depth)
{
    static const char *const roles[2][3] = {{"W", "W_scale", "W_zero_point"},
                                            {"R", "R_scale", "R_zero_point"}};
    const char *const *role = roles[matrix - WEIGHTS];
    const Recurrent *layer = call->state;
    int64_t directions = layer->directions, columns = LSTM_GATES * layer->hidden_size;
    TRY(expect_type(call->in[matrix], TYPES_BYTE, role[0]));
    TRY(expect_shape(call->in[matrix], &(Shape){3, {directions, depth, columns}}, role[0]));
    for (int i = 1; i <= 2; i++) {
        int input = i == 1 ? lstm_scale_input(matrix) : lstm_zero_point_input(matrix);
        const Tensor *parameter = optional_input(call, input);
        REQUIRE(parameter, "%s is left out", role[i]);
        TRY(expect_type(parameter, i == 1 ? TYPES_FLOAT : TYPE_BIT(call->in[matrix]->type),
                        role[i]));
        TRY(expect_shape(parameter,
                         &(Shape){parameter->shape.rank == 2 ? 2 : 1, {directions, columns}},
                         role[i]));
        call->raw_inputs |= 1U << input;
    }
    return STATUS_OK;
}

static Status prepare(Call *call)
{
    const Recurrent *layer = call->state;
    TRY(lstm_prepare_transposed(call));
    REQUIRE(!layer->batch_first, "it has no attribute \"layout\"");
    TRY(check_matrix(call, WEIGHTS, layer->input_size));
    TRY(check_matrix(call, RECURRENCE, layer->hidden_size));
    call->task_count = layer->directions;
    call->task_cost = task_cost_of(layer->batch, call->task_cost);
    call->task_scratch_bytes =
        2 * (layer->batch + LSTM_GATES) * layer->hidden_size * (int64_t)sizeof(double);
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "DynamicQuantizeLSTM",
     .domain = "com.microsoft",
     .since = 1,
     .inputs = {3, 12},
     .outputs = {0, 3},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .state_size = sizeof(Recurrent),
     .prepare = prepare,
     .run = recurrent_check_lengths,
     .kernel = kernel},
};
OPERATOR_FILE(quantized_lstm, operators);
