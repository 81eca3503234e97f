/* DynamicQuantizeLSTM, on the integer kernels. What the input gives the gates is one product for
 * all steps. Each step then quantises the states of the batch, and multiplies them for all four
 * gates. */
#include "ops/contrib/quantized_lstm.h"

#include <math.h>

#include "ops/fast/gemm/layer.h"
#include "ops/fast/nn/recurrent.h"
#include "ops/interruption.h"
#include "ops/nn/cost.h"

enum { BLOCK_ROWS = 8 * MR };

/* A sum of more products than this, each up to 255 * 255, could leave 32 bits. */
enum { LONGEST_SUM = INT32_MAX / (UINT8_MAX * UINT8_MAX) };

/* W or R. */
typedef struct {
    Packing packing;
    Type row_type;      /* of the other factor */
    const char *packed; /* by direction */
    const float *scales;
    bool scales_by_column;
} Matrix;

typedef struct {
    const Call *call;
    const Recurrent *layer;
    GateActivations activations;
    Matrix matrices[2];
    RecurrentData data;
    int64_t longest; /* of the sequences, in this run */
    DynamicRange input_range;
    float *from_input; /* (directions, steps * batch, gates * hidden_size) */
    float *states;     /* for each direction: h, c, and the sums of the gates */
    ThreadScratch factors, rounded, stored, partial_sums;
} LstmStep;

static DynamicRange range_of(const Kernels *kernels, const float *x, int64_t count)
{
    Extremes extremes = count > 0 ? kernels->extremes(x, count) : (Extremes){0};
    return dynamic_range((double[]){fmin(extremes.lowest, 0), fmax(extremes.highest, 0)}, 2);
}

/* ---- A block of rows times one direction of W or R, with that matrix's half of the bias */

typedef struct {
    int which; /* input WEIGHTS + `which` */
    int64_t direction, rows;
    const float *x;
    DynamicRange range;
    float *sums;
    int thread;
} Product;

/* Bytes keep their zero point, which is returned. Wider types are stored without it. */
static int32_t quantize_rows(const LstmStep *step, const Product *p)
{
    const Matrix *m = &step->matrices[p->which];
    float *rounded = scratch_of(&step->rounded, p->thread);
    float offset = is_byte(m->row_type) ? (float)storage_offset(TYPE_UINT8, m->row_type)
                                        : -p->range.zero_point;
    Instruction rounding = {.operation = DO_QUANTIZE,
                            .quantizer = {.scale = p->range.scale,
                                          .zero_point = p->range.zero_point + offset,
                                          .lowest = offset,
                                          .highest = UINT8_MAX + offset,
                                          .nan = offset}};
    Patch to = {.data = scratch_of(&step->stored, p->thread),
                .type = m->row_type,
                .rows = 1,
                .length = p->rows * m->packing.depth,
                .step = 1};
    m->packing.kernels->execute(&rounding, rounded, (const float *[]){p->x, p->x, p->x}, to.length);
    m->packing.kernels->store(&to, rounded);
    return (int32_t)rounding.quantizer.zero_point;
}

static Epilogue epilogue_of(const LstmStep *step, const Product *p)
{
    const Matrix *m = &step->matrices[p->which];
    int64_t columns = m->packing.columns;
    float *scale = scratch_of(&step->factors, p->thread), *bias = scale + columns + MOST_LANES;
    if (m->scales_by_column)
        m->packing.kernels->scale_row(scale, m->scales + p->direction * columns, p->range.scale,
                                      columns);
    for (int64_t j = 0; !m->scales_by_column && j < columns; j++)
        scale[j] = m->scales[p->direction] * p->range.scale;
    copy_state_row(columns, bias, 0, step->data.bias, 2 * p->direction + p->which);
    copy_state_row(MOST_LANES, scale + columns, 0, NULL, 0);
    copy_state_row(MOST_LANES, bias + columns, 0, NULL, 0);
    return (Epilogue){
        .scale = scale, .bias = bias, .type = TYPE_FLOAT32, .output = p->sums, .pitch = columns};
}

static void multiply_integers(const LstmStep *step, const Product *p)
{
    const Packing *packing = &step->matrices[p->which].packing;
    const char *packed =
        step->matrices[p->which].packed + (size_t)p->direction * packed_bytes(packing);
    LayerStep layer = {.epilogue = epilogue_of(step, p), .zero = quantize_rows(step, p)};
    for (int64_t column = 0; column < packing->columns; column += MOST_BLOCK_COLUMNS) {
        Gemm gemm = gemm_of(packing, packed, column, MOST_BLOCK_COLUMNS);
        gemm.rows = p->rows;
        gemm.a = scratch_of(&step->stored, p->thread);
        gemm.a_pitch = packed_row_bytes(packing);
        gemm.partial_sums = scratch_of(&step->partial_sums, p->thread);
        layer_multiply(&layer, packing, packed, column, &gemm);
    }
}

/* No integer holds a NaN, so it is put back. An infinite range spoils every row. */
static void multiply(const LstmStep *step, const Product *p)
{
    const Packing *packing = &step->matrices[p->which].packing;
    bool finite = isfinite(p->range.scale);
    if (finite)
        multiply_integers(step, p);
    for (int64_t r = 0; r < p->rows; r++)
        if (!finite ||
            packing->kernels->extremes(p->x + r * packing->depth, packing->depth).has_nan)
            for (int64_t j = 0; j < packing->columns; j++)
                p->sums[r * packing->columns + j] = NAN;
}

static float *from_input(const LstmStep *step, int64_t direction, int64_t row)
{
    const Recurrent *layer = step->layer;
    return step->from_input +
           (direction * layer->steps * layer->batch + row) * LSTM_GATES * layer->hidden_size;
}

static void multiply_inputs(void *context, int64_t begin, int64_t end, int thread)
{
    const LstmStep *step = context;
    int64_t rows = step->longest * step->layer->batch, blocks = divide_up(rows, BLOCK_ROWS);
    for (int64_t task = begin; task < end; task++) {
        int64_t first = task % blocks * BLOCK_ROWS;
        multiply(step, &(Product){.which = 0,
                                  .direction = task / blocks,
                                  .rows = min_int(rows - first, BLOCK_ROWS),
                                  .x = step->data.x + first * step->layer->input_size,
                                  .range = step->input_range,
                                  .sums = from_input(step, task / blocks, first),
                                  .thread = thread});
    }
}

/* ---- One direction */

typedef struct {
    const LstmStep *step;
    int64_t direction;
    float *h, *c, *sums; /* a row for each sequence */
    int thread;
} Walk;

static void multiply_states(const Walk *walk)
{
    const LstmStep *step = walk->step;
    int64_t batch = step->layer->batch, size = step->layer->hidden_size;
    DynamicRange range = range_of(step->matrices[1].packing.kernels, walk->h, batch * size);
    for (int64_t first = 0; first < batch; first += BLOCK_ROWS)
        multiply(step, &(Product){.which = 1,
                                  .direction = walk->direction,
                                  .rows = min_int(batch - first, BLOCK_ROWS),
                                  .x = walk->h + first * size,
                                  .range = range,
                                  .sums = walk->sums + first * LSTM_GATES * size,
                                  .thread = walk->thread});
}

static void update_sequence(const Walk *walk, int64_t sequence, int64_t t)
{
    const LstmStep *step = walk->step;
    const Kernels *kernels = step->matrices[1].packing.kernels;
    const FusedActivation *squash = step->activations.of[walk->direction];
    int64_t size = step->layer->hidden_size;
    float *h = walk->h + sequence * size, *c = walk->c + sequence * size;
    float *input = walk->sums + sequence * LSTM_GATES * size, *output = input + size;
    float *forget = output + size, *candidate = forget + size;
    const float *given =
        from_input(step, walk->direction, recurrent_input_row(step->layer, sequence, t));

    const struct {
        Instruction instruction;
        float *y;
        const float *x[3];
        int64_t gates;
    } program[] = {
        {{.operation = DO_ADD}, input, {input, given, given}, LSTM_GATES},
        {{.operation = DO_ACTIVATION, .activation = squash[0]}, input, {input}, LSTM_GATES - 1},
        {{.operation = DO_ACTIVATION, .activation = squash[1]}, candidate, {candidate}, 1},
        {{.operation = DO_MULTIPLY}, input, {input, candidate, candidate}, 1},
        {{.operation = DO_MULTIPLY_ADD}, c, {forget, c, input}, 1},
        {{.operation = DO_ACTIVATION, .activation = squash[2]}, h, {c}, 1},
        {{.operation = DO_MULTIPLY}, h, {output, h, h}, 1},
    };
    for (size_t i = 0; i < sizeof program / sizeof *program; i++)
        kernels->execute(&program[i].instruction, program[i].y, program[i].x,
                         program[i].gates * size);
}

/* The sequences keep step, and end, as in the reference. */
static void step_sequence(const Walk *walk, int64_t sequence, int64_t count)
{
    const Recurrent *layer = walk->step->layer;
    float *const *outputs = walk->step->data.outputs;
    int64_t length = recurrent_length(walk->step->call, sequence), size = layer->hidden_size;
    bool inside = count < length, backwards = recurrent_goes_backwards(layer, walk->direction);
    int64_t t = inside && backwards ? length - 1 - count : count;
    if (inside)
        update_sequence(walk, sequence, t);
    else if (outputs[ALL_H])
        copy_state_row(size, walk->h, sequence, NULL, 0);
    copy_state_row(size, outputs[ALL_H], recurrent_output_row(layer, walk->direction, sequence, t),
                   walk->h, sequence);
    if (count != max_int(length - 1, 0))
        return;
    int64_t row = recurrent_state_row(layer, walk->direction, sequence);
    copy_state_row(size, outputs[LAST_H], row, inside ? walk->h : NULL, sequence);
    copy_state_row(size, outputs[LAST_C], row, inside ? walk->c : NULL, sequence);
}

static void walk_directions(void *context, int64_t begin, int64_t end, int thread)
{
    const LstmStep *step = context;
    const Recurrent *layer = step->layer;
    int64_t states = layer->batch * layer->hidden_size;
    for (int64_t direction = begin; direction < end; direction++) {
        float *h = step->states + direction * (2 + LSTM_GATES) * states;
        Walk walk = {step, direction, h, h + states, h + 2 * states, thread};
        copy_state_row(states, walk.h, 0, step->data.initial[0], direction);
        copy_state_row(states, walk.c, 0, step->data.initial[1], direction);
        for (int64_t count = 0; count < layer->steps && !must_stop(step->call); count++) {
            if (count < step->longest)
                multiply_states(&walk);
            for (int64_t sequence = 0; sequence < layer->batch; sequence++)
                step_sequence(&walk, sequence, count);
        }
    }
}

static Status run_lstm(void *parameters, int threads)
{
    LstmStep *step = parameters;
    const Recurrent *layer = step->layer;
    TRY(recurrent_check_lengths(step->call));
    step->longest = lstm_longest(step->call);
    int64_t rows = step->longest * layer->batch, size = layer->hidden_size;
    step->input_range =
        range_of(step->matrices[0].packing.kernels, step->data.x, rows * layer->input_size);
    parallel_for(threads, layer->directions * divide_up(rows, BLOCK_ROWS),
                 min_int(rows, BLOCK_ROWS) * layer->input_size * size / 8, multiply_inputs, step);
    parallel_for(threads, layer->directions, task_cost_of(rows * size, size / 4 + 20),
                 walk_directions, step);
    return STATUS_OK;
}

/* ---- Planning */

typedef struct {
    const Call *call;
    int input;
    const Packing *packing;
} WeightsSource;

static Status pack_directions(Plan *plan, const void *context, void *destination)
{
    const WeightsSource *source = context;
    const Packing *packing = source->packing;
    const Tensor *weights, *zero_points;
    TRY(plan_constant(plan, input_value(source->call, source->input), &weights));
    TRY(plan_constant(plan, input_value(source->call, lstm_zero_point_input(source->input)),
                      &zero_points));
    int64_t columns = packing->columns, count = packing->depth * columns;
    float *centred, *zeros;
    TRY_ALLOCATE(centred, plan_allocate_briefly(plan, (size_t)count, sizeof *centred));
    TRY_ALLOCATE(zeros, plan_allocate_briefly(plan, (size_t)columns, sizeof *zeros));

    size_t bytes = packed_bytes(packing);
    memset(destination, 0, (size_t)weights->shape.dims[0] * bytes);
    for (int64_t d = 0; d < weights->shape.dims[0]; d++) {
        for (int64_t j = 0; j < columns; j++)
            zeros[j] = (float)tensor_real(zero_points, lstm_parameter_index(zero_points, d, j));
        convert_elements(TYPE_FLOAT32, centred, weights->type,
                         (const char *)weights->data + d * count, count);
        for (float *row = centred; row < centred + count; row += columns)
            packing->kernels->execute(&(Instruction){.operation = DO_SUBTRACT}, row,
                                      (const float *[]){row, zeros, zeros}, columns);
        pack_matrix(packing, (char *)destination + (size_t)d * bytes, centred);
    }
    return STATUS_OK;
}

/* The dot product instructions take weights that are int8 once they are centred. */
static Status choose_words(Plan *plan, const Call *call, int input, WordKind *kind)
{
    const Tensor *zero_points;
    TRY(plan_constant(plan, input_value(call, lstm_zero_point_input(input)), &zero_points));
    Layer layer = {.kind = plan_kernels(plan)->gemm[WORD_QUAD] ? WORD_QUAD : WORD_PAIR};
    for (int64_t i = 0; i < tensor_count(zero_points); i++)
        if (tensor_integer(zero_points, i) != (zero_points->type == TYPE_UINT8 ? 128 : 0))
            layer.kind = WORD_PAIR;
    layer_fit_depth(plan, &layer, call->in[input]->shape.dims[1]);
    *kind = layer.kind;
    return STATUS_OK;
}

static Status plan_matrix(Plan *plan, const Call *call, int input, Matrix *m)
{
    const int64_t *dims = call->in[input]->shape.dims;
    Layer layer = {.weights = {.values = input_value(call, input),
                               .zero_point = input_value(call, lstm_zero_point_input(input))}};
    TRY(choose_words(plan, call, input, &layer.kind));
    *m = (Matrix){.packing = {.kernels = plan_kernels(plan),
                              .kind = layer.kind,
                              .columns = dims[2],
                              .taps = 1,
                              .depth = dims[1],
                              .joined = 1,
                              .column_step = 1,
                              .depth_step = dims[2]},
                  .row_type = layer_input_type(plan, &layer),
                  .scales_by_column = call->in[lstm_scale_input(input)]->shape.rank == 2};
    const void *packed;
    TRY(plan_packed(plan, layer_weights_identity(plan, &layer, "LSTM gates"),
                    (size_t)dims[0] * packed_bytes(&m->packing), pack_directions,
                    &(WeightsSource){call, input, &m->packing}, &packed));
    m->packed = packed;
    return STATUS_OK;
}

static void plan_buffers(Plan *plan, LstmStep *step)
{
    const Recurrent *layer = step->layer;
    size_t columns = LSTM_GATES * (size_t)layer->hidden_size;
    size_t rows = (size_t)(layer->directions * layer->batch);
    size_t block = BLOCK_ROWS * (size_t)max_int(layer->input_size, layer->hidden_size);
    plan_scratch(plan, &step->from_input, (size_t)layer->steps * rows * columns * sizeof(float));
    plan_scratch(plan, &step->states,
                 rows * (2 + LSTM_GATES) * (size_t)layer->hidden_size * sizeof(float));
    plan_thread_scratch(plan, &step->factors, 2 * (columns + MOST_LANES) * sizeof(float));
    plan_thread_scratch(plan, &step->rounded, block * sizeof(float));
    plan_thread_scratch(plan, &step->stored, block * sizeof(float));
    plan_thread_scratch(plan, &step->partial_sums,
                        (size_t)BLOCK_ROWS * MOST_BLOCK_COLUMNS * WORD_BYTES);
}

Status lower_quantized_lstm(Plan *plan, Call *call)
{
    LstmStep settings = {.call = call, .layer = call->state}, *step;
    if (!recurrent_suits_kernels(call, &settings.activations))
        return STATUS_OK;
    for (int i = WEIGHTS; i <= RECURRENCE; i++)
        if (!plan_is_constant(plan, input_value(call, i)) ||
            !plan_is_constant(plan, input_value(call, lstm_zero_point_input(i))) ||
            call->in[i]->shape.dims[1] > LONGEST_SUM)
            return STATUS_OK;

    View scales[2];
    RecurrentViews views;
    for (int i = 0; i < 2; i++) {
        TRY(plan_matrix(plan, call, WEIGHTS + i, &settings.matrices[i]));
        TRY(plan_view_as(plan, input_value(call, lstm_scale_input(WEIGHTS + i)), TYPE_FLOAT32,
                         layout_plain(), &scales[i]));
    }
    TRY(recurrent_views(plan, call, &views));
    TRY(plan_keep_call(plan, call, &call));
    settings.call = call;
    TRY_ALLOCATE(
        step, plan_step(plan, "recurrent int8", run_lstm, sizeof *step, 2 * call->multiply_adds));
    *step = settings;
    recurrent_bind(plan, call, &views, &step->data);
    for (int i = 0; i < 2; i++)
        plan_bind(plan, &step->matrices[i].scales, &scales[i]);
    plan_buffers(plan, step);
    return STATUS_OK;
}
