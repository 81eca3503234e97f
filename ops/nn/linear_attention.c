/* LinearAttention: attention without the softmax. All earlier tokens then fit in one matrix S of
 * (key size, value size) for each head, and a token costs the same however many came before it.
 *
 *     forget   S = exp(decay) * S                  in the "gated" rules
 *     correct  v = beta * (v - k S)                in the "delta" rules: only what S does not yet
 * know write    S = S + outer(k, v) read     y = scale * q S
 */
#include <math.h>

#include "core/operator.h"
#include "ops/math/elementary.h"
#include "ops/nn/cost.h"
#include "ops/nn/heads.h"

enum { QUERY, KEY, VALUE, PAST_STATE, DECAY, BETA }; /* inputs */
enum { PRESENT_STATE = 1 };                          /* output */

typedef struct {
    Heads query, key, value, output;
    Heads decay; /* of size 1, or with an entry for each row of S */
    Heads beta;  /* of size 1 */
    double scale;
} LinearAttention;

/* product = vector S */
static void times_matrix(const double *vector, const double *matrix, int64_t rows, int64_t columns,
                         double *product)
{
    for (int64_t j = 0; j < columns; j++)
        product[j] = 0;
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            product[j] += vector[i] * matrix[i * columns + j];
}

/* `written` is room for one value. */
static void absorb_token(const Call *call, int64_t batch, int64_t head, int64_t token,
                         double *matrix, double *written)
{
    const LinearAttention *attention = call->state;
    int64_t rows = attention->key.size, columns = attention->value.size;
    const double *k = input_reals(call, KEY) + heads_offset(&attention->key, batch, head, token);
    const double *v =
        input_reals(call, VALUE) + heads_offset(&attention->value, batch, head, token);

    if (optional_input(call, DECAY)) {
        const double *decay =
            input_reals(call, DECAY) + heads_offset(&attention->decay, batch, head, token);
        for (int64_t i = 0; i < rows; i++) {
            double kept = exact_exp(decay[attention->decay.size == 1 ? 0 : i]);
            for (int64_t j = 0; j < columns; j++)
                matrix[i * columns + j] *= kept;
        }
    }
    if (optional_input(call, BETA)) {
        double beta = input_reals(call, BETA)[heads_offset(&attention->beta, batch, head, token)];
        times_matrix(k, matrix, rows, columns, written);
        for (int64_t j = 0; j < columns; j++)
            written[j] = beta * (v[j] - written[j]);
        v = written;
    }
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            matrix[i * columns + j] += k[i] * v[j];
}

/* A task is one matrix: one key head of one sequence, with the query heads that share it. */
static void kernel(const Call *call, Tasks tasks)
{
    const LinearAttention *attention = call->state;
    int64_t rows = attention->key.size, columns = attention->value.size, size = rows * columns;
    int64_t sharers = attention->query.heads / attention->key.heads;
    const double *past = input_reals(call, PAST_STATE);

    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        int64_t batch = task / attention->key.heads, head = task % attention->key.heads;
        double *matrix = output_reals(call, PRESENT_STATE) + task * size;
        for (int64_t i = 0; i < size; i++)
            matrix[i] = past ? past[task * size + i] : 0;

        for (int64_t token = 0; token < attention->key.tokens; token++) {
            absorb_token(call, batch, head, token, matrix, tasks.scratch);
            for (int64_t reader = head * sharers; reader < (head + 1) * sharers; reader++) {
                const double *q = input_reals(call, QUERY) +
                                  heads_offset(&attention->query, batch, reader, token);
                double *y =
                    output_reals(call, 0) + heads_offset(&attention->output, batch, reader, token);
                times_matrix(q, matrix, rows, columns, y);
                for (int64_t j = 0; j < columns; j++)
                    y[j] *= attention->scale;
            }
        }
    }
}

/* The decay and beta have shape (batch, tokens, width), with one of two widths. */
static Status expect_gate(const Tensor *gate, const Heads *key, int64_t width, int64_t other_width,
                          const char *role)
{
    TRY(expect_type(gate, TYPES_FLOAT, role));
    TRY(expect_rank(gate, 3, 3, role));
    Shape shape = {
        3, {key->batch, key->tokens, gate->shape.dims[2] == other_width ? other_width : width}};
    return expect_shape(gate, &shape, role);
}

static Status prepare_gates(Call *call, LinearAttention *attention)
{
    enum { GATED_DELTA, LINEAR, GATED, DELTA };
    static const char *const rules[] = {"gated_delta", "linear", "gated", "delta", NULL};
    int rule;
    TRY(attribute_choice(call, "update_rule", rules, &rule));

    const Tensor *decay = optional_input(call, DECAY), *beta = optional_input(call, BETA);
    REQUIRE((decay != NULL) == (rule == GATED || rule == GATED_DELTA), "the rule %s %s decay",
            rules[rule], decay ? "takes no" : "needs a");
    REQUIRE((beta != NULL) == (rule == DELTA || rule == GATED_DELTA), "the rule %s %s beta",
            rules[rule], beta ? "takes no" : "needs a");

    const Heads *key = &attention->key;
    if (decay) {
        TRY(expect_gate(decay, key, key->heads, key->heads * key->size, "the decay"));
        TRY(heads_of(decay, key->heads, "the decay", &attention->decay));
    }
    if (beta) {
        TRY(expect_gate(beta, key, key->heads, 1, "beta"));
        TRY(heads_of(beta, beta->shape.dims[2], "beta", &attention->beta));
        if (attention->beta.heads == 1) /* one for all heads */
            attention->beta.head_step = 0;
    }
    return STATUS_OK;
}

static Status prepare(Call *call)
{
    LinearAttention *attention = call->state;
    const Heads *key = &attention->key, *value = &attention->value;
    int64_t key_heads = attribute_int(call, "kv_num_heads", 0);
    for (int input = QUERY; input <= VALUE; input++)
        TRY(expect_rank(call->in[input], 3, 3, "each of the queries, keys and values"));
    TRY(heads_of(call->in[QUERY], attribute_int(call, "q_num_heads", 0), "the queries",
                 &attention->query));
    TRY(heads_of(call->in[KEY], key_heads, "the keys", &attention->key));
    TRY(heads_of(call->in[VALUE], key_heads, "the values", &attention->value));
    TRY(heads_match(&attention->query, key, value, true, &attention->output));
    REQUIRE(key->tokens == attention->query.tokens,
            "the queries and the keys differ in their number of tokens");
    TRY(prepare_gates(call, attention));

    attention->scale = attribute_float(call, "scale", 0);
    if (attention->scale == 0)
        attention->scale = 1 / sqrt((double)key->size);

    Shape output = heads_shape(&attention->output, true);
    Shape state = {4, {key->batch, key->heads, key->size, value->size}};
    TRY(shape_check(&state));
    const Tensor *past = optional_input(call, PAST_STATE);
    if (past) {
        TRY(expect_type(past, TYPES_FLOAT, "past_state"));
        TRY(expect_shape(past, &state, "past_state"));
    }
    set_output(call, 0, call->in[QUERY]->type, &output);
    set_output(call, PRESENT_STATE, (past ? past : call->in[QUERY])->type, &state);

    call->multiply_adds =
        (double)(shape_count(&output) + tensor_count(call->in[VALUE])) * (double)key->size;
    call->task_count = key->batch * key->heads;
    call->task_cost = task_cost_of(key->tokens, 4 * key->size * value->size);
    call->task_scratch_bytes = value->size * (int64_t)sizeof(double);
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "LinearAttention",
     .since = 27,
     .inputs = {3, 6},
     .outputs = {1, 2},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .state_size = sizeof(LinearAttention),
     .prepare = prepare,
     .kernel = kernel},
};
OPERATOR_FILE(linear_attention, operators);
