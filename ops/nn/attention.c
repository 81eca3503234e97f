/* Attention: each token asks a question (its query), sees how well every token's key answers it,
 * and takes the average of their values, weighted by that.
 *
 *     score[j]  = scale * (query . key[j]) + mask[j]        scale is 1 / sqrt(size) by default
 *     weight    = softmax(score)
 *     output    = sum over j of weight[j] * value[j]
 *
 * A dot product of `size` unrelated terms grows as sqrt(size). Without the scale, softmax would
 * give nearly all the weight to one key.
 *
 * The features are cut into heads, which do this independently. There may be fewer heads of keys
 * and values than of queries; neighbouring query heads then share one ("grouped-query" attention).
 *
 * A key is hidden by a score of minus infinity: where a boolean mask is false, where it is padding,
 * under is_causal where it comes after the query, and where it lies outside a sliding window around
 * the query. A query that sees no key gives zeros.
 *
 * A model that writes text keeps the keys and values of earlier tokens. They arrive as "past", and
 * leave as "present" with the new ones appended. */
#include "ops/nn/attention.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/operator.h"
#include "ops/math/elementary.h"
#include "ops/nn/cost.h"
#include "ops/nn/softmax.h"
#include "ops/nn/textbook.h"

/* ---- The formula, for one head with no mask */

/* q, k, v and y are (tokens, size). `weights` is room for one number for each token. */
void attention_head(const double *q, const double *k, const double *v, int64_t tokens, int64_t size,
                    double *weights, double *y)
{
    double scale = 1 / sqrt((double)size);
    for (int64_t t = 0; t < tokens; t++) {
        for (int64_t j = 0; j < tokens; j++) {
            double dot = 0;
            for (int64_t i = 0; i < size; i++)
                dot += q[t * size + i] * k[j * size + i];
            weights[j] = scale * dot;
        }
        softmax_row(weights, weights, tokens, 1);
        for (int64_t i = 0; i < size; i++) {
            double mix = 0;
            for (int64_t j = 0; j < tokens; j++)
                mix += weights[j] * v[j * size + i];
            y[t * size + i] = mix;
        }
    }
}

/* ---- The operator: the same three steps, taken apart so that masks can come between them */

void attention_scores(const double *query, const double *keys, const Heads *layout, double scale,
                      double *scores)
{
    for (int64_t j = 0; j < layout->tokens; j++) {
        const double *key = keys + j * layout->token_step;
        double sum = 0;
        for (int64_t i = 0; i < layout->size; i++)
            sum += query[i] * key[i];
        scores[j] = scale * sum;
    }
}

void attention_weights(double *scores, int64_t count)
{
    bool sees_a_key = false;
    for (int64_t j = 0; j < count; j++)
        sees_a_key = sees_a_key || scores[j] != -INFINITY;

    if (sees_a_key)
        softmax_row(scores, scores, count, 1);
    else /* softmax would divide 0 by 0 */
        memset(scores, 0, (size_t)count * sizeof *scores);
}

void attention_mix(const double *weights, const double *values, const Heads *layout, double *output)
{
    for (int64_t i = 0; i < layout->size; i++)
        output[i] = 0;
    for (int64_t j = 0; j < layout->tokens; j++) {
        if (weights[j] == 0) /* the unused part of a cache may hold anything, even NaN */
            continue;
        const double *value = values + j * layout->token_step;
        for (int64_t i = 0; i < layout->size; i++)
            output[i] += weights[j] * value[i];
    }
}

/* ---- One query */

enum { PRESENT_KEY = 1, PRESENT_VALUE, SHOWN_SCORES };             /* outputs */
enum { STAGE_PRODUCT, STAGE_CAPPED, STAGE_MASKED, STAGE_WEIGHTS }; /* that SHOWN_SCORES can show */

typedef struct {
    int64_t batch, head, token;
} Query;

typedef struct {
    int64_t begin, end;
} KeyRange;

/* Padding, causality, a window and a short mask each hide the keys beyond some point. */
static KeyRange visible_keys(const Call *call, Query query)
{
    const Attention *attention = call->state;
    int64_t end = attention->mask_keys;
    int64_t position = attention->past_tokens + query.token; /* of the query, among the keys */

    const Tensor *key_counts = optional_input(call, ATTENTION_KEY_COUNTS);
    if (key_counts) { /* the queries are the last tokens that are not padding */
        int64_t count = tensor_integer(key_counts, query.batch);
        end = min_int(end, count);
        position = count - attention->query.tokens + query.token;
    }
    int64_t ahead = attention->causal ? 0 : attention->right_window;
    return (KeyRange){.begin = max_int(position - attention->left_window, 0),
                      .end = min_int(end, position + ahead + 1)};
}

static void apply_mask(const Call *call, Query query, double *scores)
{
    const Attention *attention = call->state;
    KeyRange visible = visible_keys(call, query);
    for (int64_t j = 0; j < attention->key.tokens; j++)
        if (j < visible.begin || j >= visible.end)
            scores[j] = -INFINITY;

    const double *mask = input_reals(call, ATTENTION_MASK);
    if (!mask)
        return;
    const int64_t *steps = attention->mask_steps;
    mask += query.batch * steps[0] + query.head * steps[1] + query.token * steps[2];
    bool boolean = call->in[ATTENTION_MASK]->type == TYPE_BOOL;
    for (int64_t j = visible.begin; j < visible.end; j++)
        if (!boolean)
            scores[j] += mask[j * steps[3]];
        else if (mask[j * steps[3]] == 0)
            scores[j] = -INFINITY;
}

/* softcap squeezes the scores smoothly into (-cap, cap). */
static void apply_softcap(double *scores, int64_t count, double cap)
{
    for (int64_t j = 0; j < count; j++)
        scores[j] = cap * exact_tanh(scores[j] / cap);
}

static void show_scores(const Call *call, int stage, int64_t row, const double *scores)
{
    const Attention *attention = call->state;
    int64_t count = attention->key.tokens;
    if (has_output(call, SHOWN_SCORES) && stage == attention->shown_stage)
        memcpy(output_reals(call, SHOWN_SCORES) + row * count, scores,
               (size_t)count * sizeof *scores);
}

/* A task is one query: one token of one head. */
static void kernel(const Call *call, Tasks tasks)
{
    const Attention *attention = call->state;
    const Heads *q = &attention->query, *k = &attention->key, *v = &attention->value;
    const double *queries = input_reals(call, ATTENTION_Q);
    const double *keys =
        attention->cached ? output_reals(call, PRESENT_KEY) : input_reals(call, ATTENTION_K);
    const double *values =
        attention->cached ? output_reals(call, PRESENT_VALUE) : input_reals(call, ATTENTION_V);
    double *scores = tasks.scratch;

    for (int64_t row = tasks.begin; row < tasks.end; row++) {
        Query query = {.batch = row / q->tokens / q->heads,
                       .head = row / q->tokens % q->heads,
                       .token = row % q->tokens};
        int64_t shared_head = query.head / (q->heads / k->heads);

        attention_scores(queries + heads_offset(q, query.batch, query.head, query.token),
                         keys + heads_offset(k, query.batch, shared_head, 0), k, attention->scale,
                         scores);
        show_scores(call, STAGE_PRODUCT, row, scores);

        if (attention->softcap > 0)
            apply_softcap(scores, k->tokens, attention->softcap);
        show_scores(call, STAGE_CAPPED, row, scores);

        apply_mask(call, query, scores);
        show_scores(call, STAGE_MASKED, row, scores);

        attention_weights(scores, k->tokens);
        show_scores(call, STAGE_WEIGHTS, row, scores);

        attention_mix(scores, values + heads_offset(v, query.batch, shared_head, 0), v,
                      output_reals(call, 0) +
                          heads_offset(&attention->output, query.batch, query.head, query.token));
    }
}

/* ---- The cache */

/* present (batch, heads, past_tokens + fresh->tokens, size) = past, then the fresh tokens. */
static void append_tokens(const double *past, int64_t past_tokens, const double *fresh,
                          const Heads *layout, double *present)
{
    for (int64_t batch = 0; batch < layout->batch; batch++)
        for (int64_t head = 0; head < layout->heads; head++) {
            for (int64_t i = 0; i < past_tokens * layout->size; i++)
                *present++ = *past++;
            for (int64_t token = 0; token < layout->tokens; token++)
                for (int64_t i = 0; i < layout->size; i++)
                    *present++ = fresh[heads_offset(layout, batch, head, token) + i];
        }
}

static Status run(const Call *call)
{
    const Attention *attention = call->state;
    const Tensor *key_counts = optional_input(call, ATTENTION_KEY_COUNTS);
    for (int64_t batch = 0; key_counts && batch < attention->key.batch; batch++) {
        int64_t count = tensor_integer(key_counts, batch);
        if (count < 0 || count > attention->key.tokens)
            return fail(STATUS_BAD_INPUT,
                        "nonpad_kv_seqlen holds %" PRId64 ", and there are %" PRId64 " keys", count,
                        attention->key.tokens);
    }

    if (attention->cached) {
        append_tokens(input_reals(call, ATTENTION_PAST_KEY), attention->past_tokens,
                      input_reals(call, ATTENTION_K), &attention->new_key,
                      output_reals(call, PRESENT_KEY));
        append_tokens(input_reals(call, ATTENTION_PAST_VALUE), attention->past_tokens,
                      input_reals(call, ATTENTION_V), &attention->new_value,
                      output_reals(call, PRESENT_VALUE));
    }
    return STATUS_OK;
}

/* ---- Shapes and checks */

static Status prepare_present(Call *call, int output, const Tensor *fresh, const Tensor *past,
                              const char *role, Heads *layout)
{
    int64_t past_tokens = ((const Attention *)call->state)->past_tokens;
    Shape shape = {4, {layout->batch, layout->heads, past_tokens, layout->size}};
    if (past) {
        TRY(expect_same_type(past, fresh, role));
        TRY(expect_shape(past, &shape, role));
    }
    shape.dims[2] += layout->tokens;
    TRY(shape_check(&shape));
    set_output(call, output, fresh->type, &shape);
    *layout = heads_create(layout->batch, layout->heads, shape.dims[2], layout->size, false);
    return STATUS_OK;
}

static Status prepare_cache(Call *call, Attention *attention)
{
    const Tensor *past_key = optional_input(call, ATTENTION_PAST_KEY);
    const Tensor *past_value = optional_input(call, ATTENTION_PAST_VALUE);
    REQUIRE(!past_key == !past_value, "past_key and past_value must be given together");
    if (past_key) {
        TRY(expect_rank(past_key, 4, 4, "past_key"));
        attention->past_tokens = past_key->shape.dims[2];
    }

    attention->key = attention->new_key;
    attention->value = attention->new_value;
    attention->cached =
        past_key || has_output(call, PRESENT_KEY) || has_output(call, PRESENT_VALUE);
    if (!attention->cached)
        return STATUS_OK;
    TRY(prepare_present(call, PRESENT_KEY, call->in[ATTENTION_K], past_key, "past_key",
                        &attention->key));
    return prepare_present(call, PRESENT_VALUE, call->in[ATTENTION_V], past_value, "past_value",
                           &attention->value);
}

static Status prepare_masks(Call *call, Attention *attention, Shape scores)
{
    const Tensor *key_counts = optional_input(call, ATTENTION_KEY_COUNTS);
    if (key_counts) {
        TRY(expect_type(key_counts, TYPES_INTEGER, "nonpad_kv_seqlen"));
        TRY(expect_count(key_counts, attention->key.batch, "nonpad_kv_seqlen"));
        call->raw_inputs = 1U << ATTENTION_KEY_COUNTS;
    }

    attention->mask_keys = attention->key.tokens;
    const Tensor *mask = optional_input(call, ATTENTION_MASK);
    if (!mask)
        return STATUS_OK;
    TRY(expect_type(mask, TYPES_NUMBER | TYPES_BOOL, "the mask"));
    TRY(expect_rank(mask, 1, 4, "the mask"));

    /* From opset 24 a last axis of 1 is a short mask like any other, and is not broadcast. */
    int64_t columns = mask->shape.dims[mask->shape.rank - 1];
    if (columns != 1 || call->opset >= 24)
        attention->mask_keys = scores.dims[3] = min_int(columns, scores.dims[3]);
    REQUIRE(shape_broadcasts_to(&mask->shape, &scores),
            "the mask has shape %s, which does not broadcast to the scores' %s",
            shape_text(&mask->shape).text, shape_text(&scores).text);
    Strides dense = strides_dense(&mask->shape);
    Strides steps = strides_broadcast(&mask->shape, &dense, &scores);
    memcpy(attention->mask_steps, steps.step, sizeof attention->mask_steps);
    return STATUS_OK;
}

static Status read_window_size(Call *call, const char *name, int64_t *size)
{
    int64_t given = attribute_int(call, name, -1);
    REQUIRE(given >= -1, "%s is %" PRId64 ", and must be -1 or more", name, given);
    *size = given == -1 ? NO_WINDOW : min_int(given, NO_WINDOW);
    return STATUS_OK;
}

static Status prepare(Call *call)
{
    Attention *attention = call->state;
    const Heads *query = &attention->query;
    bool packed = call->in[ATTENTION_Q]->shape.rank == 3;
    int64_t key_heads = attribute_int(call, "kv_num_heads", 0);
    TRY(heads_of(call->in[ATTENTION_Q], attribute_int(call, "q_num_heads", 0), "the queries",
                 &attention->query));
    TRY(heads_of(call->in[ATTENTION_K], key_heads, "the keys", &attention->new_key));
    TRY(heads_of(call->in[ATTENTION_V], key_heads, "the values", &attention->new_value));
    TRY(heads_match(query, &attention->new_key, &attention->new_value, packed, &attention->output));
    TRY(prepare_cache(call, attention));

    Shape scores = {4, {query->batch, query->heads, query->tokens, attention->key.tokens}};
    TRY(shape_check(&scores));
    TRY(prepare_masks(call, attention, scores));

    attention->scale = has_attribute(call, "scale") ? attribute_float(call, "scale", 1)
                                                    : 1 / sqrt((double)query->size);
    attention->softcap = attribute_float(call, "softcap", 0);
    attention->causal = attribute_int(call, "is_causal", 0);
    TRY(read_window_size(call, "left_window_size", &attention->left_window));
    TRY(read_window_size(call, "right_window_size", &attention->right_window));
    attention->shown_stage = attribute_int(call, "qk_matmul_output_mode", STAGE_PRODUCT);
    REQUIRE(attention->shown_stage >= STAGE_PRODUCT && attention->shown_stage <= STAGE_WEIGHTS,
            "qk_matmul_output_mode is %" PRId64 ", and must be 0 to 3", attention->shown_stage);

    Shape output = heads_shape(&attention->output, packed);
    set_output(call, 0, call->in[ATTENTION_Q]->type, &output);
    if (has_output(call, SHOWN_SCORES))
        set_output(call, SHOWN_SCORES, call->in[ATTENTION_Q]->type, &scores);

    int64_t features = query->size + attention->value.size;
    call->multiply_adds = (double)shape_count(&scores) * (double)features;
    call->task_count = shape_product(&scores, 0, 3);
    call->task_cost = task_cost_of(attention->key.tokens, CYCLES_EXP + 2 * features);
    call->task_scratch_bytes = attention->key.tokens * (int64_t)sizeof(double);
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "Attention",
     .since = 23,
     .inputs = {3, 7},
     .outputs = {1, 4},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .flags = OP_PRODUCT,
     .state_size = sizeof(Attention),
     .prepare = prepare,
     .run = run,
     .kernel = kernel},
};
OPERATOR_FILE(attention, operators);
