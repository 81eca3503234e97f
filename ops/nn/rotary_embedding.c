/* RotaryEmbedding: tells attention where a token is, by turning pairs of its features through
 * angles that grow with its position.
 *
 *     (a, b)  ->  (a cos - b sin,  a sin + b cos)
 *
 * The product of a query and a key that were both turned depends only on how far apart they are.
 * Of the first rotary_embedding_dim features, a pair is two neighbours (`interleaved`), or one from
 * each half. The others pass unchanged. The model supplies the cosines and sines: a row for each
 * token, or a table that position_ids looks up. */
#include "ops/nn/rotary_embedding.h"

enum { COSINES = 1, SINES, POSITIONS }; /* inputs */

int64_t rotary_table_row(const Call *call, int stream, int64_t token)
{
    const Rotary *rotary = call->state;
    const Tensor *positions = optional_input(call, rotary->positions);
    if (rotary->from_offset)
        return tensor_integer(positions, 0) + token % rotary->layout.tokens;
    int64_t row = stream * rotary->angle_rows + token % rotary->angle_rows;
    return positions ? tensor_integer(positions, row) : row;
}

/* A task is one token, with all its heads. */
void rotary_kernel(const Call *call, Tasks tasks)
{
    const Rotary *rotary = call->state;
    const Heads *layout = &rotary->layout;
    const Tensor *cosines = call->in[rotary->cosines], *sines = call->in[rotary->cosines + 1];
    int64_t pairs = rotary->rotation.pairs;
    double *angles = tasks.scratch;

    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        for (int64_t pair = 0; pair < pairs; pair++) {
            int stream = rotary->streams ? rotary->streams[pair] : 0;
            int64_t entry = rotary_table_row(call, stream, task) * pairs + pair;
            angles[pair] = rotary->scale * tensor_real(cosines, entry);
            angles[pairs + pair] = rotary->scale * tensor_real(sines, entry);
        }
        for (int64_t head = 0; head < layout->heads; head++) {
            int64_t start =
                heads_offset(layout, task / layout->tokens, head, task % layout->tokens);
            rotation_apply(&rotary->rotation, angles, input_reals(call, 0) + start,
                           output_reals(call, 0) + start);
        }
    }
}

Status rotary_check_positions(const Call *call)
{
    const Rotary *rotary = call->state;
    const Tensor *positions = optional_input(call, rotary->positions);
    const Tensor *table = call->in[rotary->cosines];
    for (int64_t i = 0; positions && i < tensor_count(positions); i++)
        TRY(rotation_check_position(table, tensor_integer(positions, i)));
    if (!rotary->from_offset)
        return STATUS_OK;
    return rotation_check_position(table, rotary_table_row(call, 0, rotary->layout.tokens - 1));
}

void rotary_set_output(Call *call)
{
    const Rotary *rotary = call->state;
    const Heads *layout = &rotary->layout;
    set_output(call, 0, call->in[0]->type, &call->in[0]->shape);
    call->raw_inputs = 3U << rotary->cosines | 1U << rotary->positions;
    call->task_scratch_bytes = 2 * rotary->rotation.pairs * (int64_t)sizeof(double);
    call->task_count = layout->batch * layout->tokens;
    call->task_cost = (3 * layout->heads + 20) * layout->size;
}

static Status prepare_angles(Call *call, Rotary *rotary)
{
    const Tensor *cosines = call->in[COSINES], *positions = optional_input(call, POSITIONS);
    const Shape *by_token = positions ? &positions->shape : &cosines->shape;
    int64_t sequences = by_token->rank > 0 && by_token->dims[0] == 1 ? 1 : rotary->layout.batch;
    rotary->angle_rows = sequences * rotary->layout.tokens;

    Shape angles = {3, {sequences, rotary->layout.tokens, rotary->rotation.pairs}};
    if (positions) {
        TRY(expect_type(positions, TYPES_INTEGER, "position_ids"));
        TRY(expect_shape(positions, &(Shape){2, {sequences, rotary->layout.tokens}},
                         "position_ids"));
        TRY(expect_rank(cosines, 2, 2, "cos_cache"));
        angles = (Shape){2, {cosines->shape.dims[0], rotary->rotation.pairs}};
    }
    TRY(expect_same_type(cosines, call->in[0], "cos_cache"));
    TRY(expect_same_type(call->in[SINES], call->in[0], "sin_cache"));
    TRY(expect_shape(cosines, &angles, "cos_cache"));
    return expect_shape(call->in[SINES], &angles, "sin_cache");
}

static Status prepare(Call *call)
{
    Rotary *rotary = call->state;
    *rotary = (Rotary){.cosines = COSINES, .positions = POSITIONS, .scale = 1};
    TRY(heads_of(call->in[0], attribute_int(call, "num_heads", 0), "the input", &rotary->layout));
    TRY(rotation_create(rotary->layout.size, attribute_int(call, "rotary_embedding_dim", 0),
                        attribute_int(call, "interleaved", 0), &rotary->rotation));
    TRY(prepare_angles(call, rotary));
    rotary_set_output(call);
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "RotaryEmbedding",
     .since = 23,
     .inputs = {3, 4},
     .outputs = {1, 1},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .state_size = sizeof(Rotary),
     .prepare = prepare,
     .run = rotary_check_positions,
     .kernel = rotary_kernel},
};
OPERATOR_FILE(rotary_embedding, operators);
