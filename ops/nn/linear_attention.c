/* LinearAttention: attention without the softmax. All earlier tokens then fit in one matrix S of
 * (key size, value size) for each head, and a token costs the same however many came before it.
 *
 *     forget    S = exp(decay) * S        in the "gated" rules
 *     correct   v = beta * (v - k S)      in the "delta" rules: only what S does not yet know
 *     write     S = S + outer(k, v)
 *     read      y = scale * q S
 *
 * Each head of values has an S. Neighbouring heads of queries may read the same one or, with
 * `v_num_heads`, neighbouring heads of values may share their queries and keys. */
#include "ops/nn/linear_attention.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ops/interruption.h"
#include "ops/math/elementary.h"
#include "ops/nn/cost.h"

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
    int64_t key_head = head / (attention->value.heads / attention->key.heads);
    const double *k =
        input_reals(call, KEY) + heads_offset(&attention->key, batch, key_head, token);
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

static void answer_queries(const Call *call, int64_t batch, int64_t head, int64_t token,
                           const double *matrix)
{
    const LinearAttention *attention = call->state;
    const Heads *query = &attention->query, *output = &attention->output;
    int64_t readers = output->heads / attention->value.heads;
    for (int64_t reader = head * readers; reader < (head + 1) * readers; reader++) {
        int64_t query_head = reader / (output->heads / query->heads);
        const double *q = input_reals(call, QUERY) + heads_offset(query, batch, query_head, token);
        double *y = output_reals(call, 0) + heads_offset(output, batch, reader, token);
        times_matrix(q, matrix, query->size, output->size, y);
        for (int64_t j = 0; j < output->size; j++)
            y[j] *= attention->scale;
    }
}

/* A task is one matrix: one head of values of one sequence. */
static void kernel(const Call *call, Tasks tasks)
{
    const LinearAttention *attention = call->state;
    const Heads *value = &attention->value;
    int64_t size = attention->key.size * value->size;
    const double *past = input_reals(call, PAST_STATE);

    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        int64_t batch = task / value->heads, head = task % value->heads;
        double *matrix = output_reals(call, PRESENT_STATE) + task * size;
        for (int64_t i = 0; i < size; i++)
            matrix[i] = past ? past[task * size + i] : 0;

        for (int64_t token = 0; token < value->tokens && !must_stop(call); token++) {
            absorb_token(call, batch, head, token, matrix, tasks.scratch);
            answer_queries(call, batch, head, token, matrix);
            if (has_output(call, ALL_STATES))
                memcpy(output_reals(call, ALL_STATES) +
                           ((batch * value->tokens + token) * value->heads + head) * size,
                       matrix, (size_t)size * sizeof *matrix);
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
    int64_t heads = attention->value.heads;
    if (decay) {
        TRY(expect_gate(decay, key, heads, heads * key->size, "the decay"));
        TRY(heads_of(decay, heads, "the decay", &attention->decay));
    }
    if (beta) {
        TRY(expect_gate(beta, key, heads, 1, "beta"));
        TRY(heads_of(beta, beta->shape.dims[2], "beta", &attention->beta));
        if (attention->beta.heads == 1) /* one for all heads */
            attention->beta.head_step = 0;
    }
    return STATUS_OK;
}

static Status prepare_heads(Call *call, LinearAttention *attention)
{
    int64_t key_heads = attribute_int(call, "kv_num_heads", 0);
    int64_t value_heads = attribute_int(call, "v_num_heads", 0);
    for (int input = QUERY; input <= VALUE; input++)
        TRY(expect_rank(call->in[input], 3, 3, "each of the queries, keys and values"));
    TRY(heads_of(call->in[QUERY], attribute_int(call, "q_num_heads", 0), "the queries",
                 &attention->query));
    TRY(heads_of(call->in[KEY], key_heads, "the keys", &attention->key));
    TRY(heads_of(call->in[VALUE], value_heads ? value_heads : key_heads, "the values",
                 &attention->value));
    REQUIRE(attention->key.tokens == attention->query.tokens,
            "the queries and the keys differ in their number of tokens");

    /* Queries and keys that are shared count once for each head of values. */
    Heads query = attention->query, key = attention->key;
    if (value_heads) {
        REQUIRE(query.heads == key.heads && value_heads % key.heads == 0,
                "v_num_heads is %" PRId64 ", and must be a multiple of q_num_heads and "
                "kv_num_heads, which must be equal",
                value_heads);
        query.heads = key.heads = value_heads;
    }
    return heads_match(&query, &key, &attention->value, true, &attention->output);
}

static Status prepare_states(Call *call, const Heads *key, const Heads *value)
{
    Shape state = {4, {value->batch, value->heads, key->size, value->size}};
    TRY(shape_check(&state));
    const Tensor *past = optional_input(call, PAST_STATE);
    if (past) {
        TRY(expect_type(past, TYPES_FLOAT, "past_state"));
        TRY(expect_shape(past, &state, "past_state"));
    }
    Type type = (past ? past : call->in[QUERY])->type;
    set_output(call, PRESENT_STATE, type, &state);
    if (has_output(call, ALL_STATES))
        set_output(
            call, ALL_STATES, type,
            &(Shape){5, {value->batch, value->tokens, value->heads, key->size, value->size}});
    return STATUS_OK;
}

static Status prepare(Call *call)
{
    LinearAttention *attention = call->state;
    const Heads *key = &attention->key, *value = &attention->value;
    TRY(prepare_heads(call, attention));
    TRY(prepare_states(call, key, value));
    TRY(prepare_gates(call, attention));

    attention->scale = attribute_float(call, "scale", 0);
    if (attention->scale == 0)
        attention->scale = 1 / sqrt((double)key->size);

    Shape output = heads_shape(&attention->output, true);
    set_output(call, 0, call->in[QUERY]->type, &output);
    call->multiply_adds =
        (double)(shape_count(&output) + tensor_count(call->in[VALUE])) * (double)key->size;
    call->task_count = value->batch * value->heads;
    call->task_cost = task_cost_of(key->tokens, 4 * key->size * value->size);
    call->task_scratch_bytes = value->size * (int64_t)sizeof(double);
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "LinearAttention",
     .since = 27,
     .inputs = {3, 6},
     .outputs = {1, 3},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .state_size = sizeof(LinearAttention),
     .prepare = prepare,
     .kernel = kernel},
};
OPERATOR_FILE(linear_attention, operators);
