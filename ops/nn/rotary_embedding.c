/* RotaryEmbedding: tells attention where a token is, by turning pairs of its features through
 * angles that grow with its position.
 *
 *     (a, b)  ->  (a cos - b sin,  a sin + b cos)
 *
 * The product of a query and a key that were both turned depends only on how far apart they are.
 * Of the first rotary_embedding_dim features, a pair is two neighbours (`interleaved`), or one from
 * each half. The others pass unchanged. The model supplies the cosines and sines: a row for each
 * token, or a table that position_ids looks up. */
#include <inttypes.h>

#include "core/operator.h"
#include "ops/nn/heads.h"
#include "ops/shape/indexing.h"

enum { COSINES = 1, SINES, POSITIONS }; /* inputs */

typedef struct {
    Heads layout;
    int64_t pairs;
    bool interleaved;
    int64_t angle_rows; /* of all sequences, or of one that serves them all */
} Rotary;

static void rotate(const Rotary *rotary, const double *x, const double *cosines,
                   const double *sines, double *y)
{
    for (int64_t pair = 0; pair < rotary->pairs; pair++) {
        int64_t a = rotary->interleaved ? 2 * pair : pair;
        int64_t b = rotary->interleaved ? a + 1 : a + rotary->pairs;
        y[a] = x[a] * cosines[pair] - x[b] * sines[pair];
        y[b] = x[a] * sines[pair] + x[b] * cosines[pair];
    }
    for (int64_t i = 2 * rotary->pairs; i < rotary->layout.size; i++)
        y[i] = x[i];
}

/* A task is one token, with all its heads. */
static void kernel(const Call *call, Tasks tasks)
{
    const Rotary *rotary = call->state;
    const Heads *layout = &rotary->layout;
    const Tensor *positions = optional_input(call, POSITIONS);
    double *cosines = tasks.scratch, *sines = cosines + rotary->pairs;

    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        int64_t row = task % rotary->angle_rows;
        row = positions ? tensor_integer(positions, row) : row;
        widen_row(call->in[COSINES], row, rotary->pairs, cosines);
        widen_row(call->in[SINES], row, rotary->pairs, sines);
        for (int64_t head = 0; head < layout->heads; head++) {
            int64_t start =
                heads_offset(layout, task / layout->tokens, head, task % layout->tokens);
            rotate(rotary, input_reals(call, 0) + start, cosines, sines,
                   output_reals(call, 0) + start);
        }
    }
}

static Status check_positions(const Call *call)
{
    const Tensor *positions = optional_input(call, POSITIONS);
    int64_t count = positions ? tensor_count(positions) : 0,
            rows = call->in[COSINES]->shape.dims[0];
    for (int64_t i = 0; i < count; i++) {
        int64_t position = tensor_integer(positions, i);
        if (position < 0 || position >= rows)
            return fail(STATUS_BAD_INPUT,
                        "position %" PRId64 " is outside the table of %" PRId64 " angles", position,
                        rows);
    }
    return STATUS_OK;
}

static Status prepare_angles(Call *call, Rotary *rotary)
{
    const Tensor *cosines = call->in[COSINES], *positions = optional_input(call, POSITIONS);
    const Shape *by_token = positions ? &positions->shape : &cosines->shape;
    int64_t sequences = by_token->rank > 0 && by_token->dims[0] == 1 ? 1 : rotary->layout.batch;
    rotary->angle_rows = sequences * rotary->layout.tokens;

    Shape angles = {3, {sequences, rotary->layout.tokens, rotary->pairs}};
    if (positions) {
        TRY(expect_type(positions, TYPES_INTEGER, "position_ids"));
        TRY(expect_shape(positions, &(Shape){2, {sequences, rotary->layout.tokens}},
                         "position_ids"));
        TRY(expect_rank(cosines, 2, 2, "cos_cache"));
        angles = (Shape){2, {cosines->shape.dims[0], rotary->pairs}};
    }
    TRY(expect_same_type(cosines, call->in[0], "cos_cache"));
    TRY(expect_same_type(call->in[SINES], call->in[0], "sin_cache"));
    TRY(expect_shape(cosines, &angles, "cos_cache"));
    return expect_shape(call->in[SINES], &angles, "sin_cache");
}

static Status prepare(Call *call)
{
    Rotary *rotary = call->state;
    const Heads *layout = &rotary->layout;
    TRY(heads_of(call->in[0], attribute_int(call, "num_heads", 0), "the input", &rotary->layout));

    int64_t turned = attribute_int(call, "rotary_embedding_dim", 0);
    if (turned == 0)
        turned = layout->size;
    REQUIRE(turned >= 0 && turned <= layout->size && turned % 2 == 0,
            "%" PRId64 " of a head's %" PRId64 " features cannot be turned in pairs", turned,
            layout->size);
    rotary->pairs = turned / 2;
    rotary->interleaved = attribute_int(call, "interleaved", 0);
    TRY(prepare_angles(call, rotary));

    set_output(call, 0, call->in[0]->type, &call->in[0]->shape);
    call->raw_inputs = 1U << COSINES | 1U << SINES | 1U << POSITIONS;
    call->task_scratch_bytes = turned * (int64_t)sizeof(double);
    call->task_count = layout->batch * layout->tokens;
    call->task_cost = 3 * layout->heads * layout->size;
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
     .run = check_positions,
     .kernel = kernel},
};
OPERATOR_FILE(rotary_embedding, operators);
