/* The formula is that of ops/nn/attention.c, but for the mask: a key that is padding is not hidden
 * outright, and has `mask_filter_value` added to its score. And causal attention hides nothing from
 * the last query, even where there are more new keys than queries. */
#include "ops/contrib/multi_head.h"

#include <math.h>
#include <string.h>

#include "ops/nn/attention.h"

typedef struct {
    MultiHeadData data;
    double joined[];
} Scratch;

/* A task is one head of one sequence. */
static void join_kernel(const Call *call, Tasks tasks)
{
    const MultiHead *m = call->state;
    Scratch *scratch = call->scratch;
    const MultiHeadData *data = &scratch->data;
    for (int64_t task = tasks.begin; task < tasks.end; task++)
        for (int part = 0; part < PART_COUNT; part++) {
            const Heads *from = &m->given[part], *to = &m->joined[part];
            int64_t batch = task / to->heads, head = task % to->heads;
            int64_t past_count = (to->tokens - from->tokens) * to->size;
            double *all = scratch->joined + m->joined_start[part] + task * to->head_step;
            for (int64_t i = 0; i < past_count; i++)
                all[i] = data->past[part][task * past_count + i];

            double *y = all + past_count;
            for (int64_t token = 0; token < from->tokens; token++) {
                const double *x = data->given[part] + heads_offset(from, batch, head, token);
                for (int64_t i = 0; i < to->size; i++)
                    *y++ = x[i] + (data->bias[part] ? data->bias[part][head * to->size + i] : 0);
            }
            if (data->present[part])
                memcpy(data->present[part] + task * to->head_step, all,
                       to->head_step * sizeof *all);
        }
}

static bool is_padding(const MultiHead *m, const double *mask, int64_t batch, int64_t query,
                       int64_t key)
{
    int64_t keys = m->joined[KEYS].tokens;
    switch (m->padding) {
    case PADDING_FROM_END:
        return (double)key >= mask[batch];
    case PADDING_FROM_BOTH_ENDS:
        return (double)key >= mask[batch] || (double)key < mask[m->output.batch + batch];
    case PADDING_BY_KEY:
        return mask[batch * keys + key] <= 0;
    case PADDING_BY_QUERY:
        return mask[(batch * m->output.tokens + query) * keys + key] <= 0;
    default:
        return false;
    }
}

static void adjust_scores(const Call *call, int64_t batch, int64_t head, int64_t query,
                          double *scores)
{
    const MultiHead *m = call->state;
    const double *mask = input_reals(call, m->mask_input),
                 *bias = input_reals(call, m->score_bias_input);
    int64_t keys = m->joined[KEYS].tokens;
    bool is_last = query == m->output.tokens - 1;
    if (bias)
        bias += batch * m->score_bias_steps[0] + head * m->score_bias_steps[1] + query * keys;
    for (int64_t key = 0; key < keys; key++) {
        if (bias)
            scores[key] += bias[key];
        if (is_padding(m, mask, batch, query, key))
            scores[key] += m->mask_value;
        if (m->causal && key > m->past_tokens + query && !is_last)
            scores[key] = -INFINITY;
    }
}

/* A task is one query of one head. */
static void attend_kernel(const Call *call, Tasks tasks)
{
    const MultiHead *m = call->state;
    const Scratch *scratch = call->scratch;
    const Heads *q = &m->joined[QUERIES], *k = &m->joined[KEYS], *v = &m->joined[VALUES];
    const double *keys = scratch->joined + m->joined_start[KEYS];
    const double *values = scratch->joined + m->joined_start[VALUES];
    double *scores = tasks.scratch;
    for (int64_t row = tasks.begin; row < tasks.end; row++) {
        int64_t query = row % q->tokens, head = row / q->tokens % q->heads;
        int64_t batch = row / q->tokens / q->heads;
        attention_scores(scratch->joined + row * q->size, keys + heads_offset(k, batch, head, 0), k,
                         m->scale, scores);
        adjust_scores(call, batch, head, query, scores);
        if (scratch->data.scores)
            memcpy(scratch->data.scores + row * k->tokens, scores, k->tokens * sizeof *scores);
        attention_weights(scores, k->tokens);
        attention_mix(scores, values + heads_offset(v, batch, head, 0), v,
                      output_reals(call, 0) + heads_offset(&m->output, batch, head, query));
    }
}

void multi_head_run(const Call *call, const MultiHeadData *data)
{
    const MultiHead *m = call->state;
    ((Scratch *)call->scratch)->data = *data;
    int64_t heads = m->output.batch * m->output.heads;
    int64_t cost = 100 + 4 * (m->joined[KEYS].head_step + m->joined[VALUES].head_step);
    run_tasks(call, join_kernel, heads, cost);
    run_tasks(call, attend_kernel, heads * m->output.tokens, cost);
}

static Status prepare_padding(MultiHead *m, const Tensor *mask)
{
    TRY(expect_type(mask, TYPES_INTEGER | TYPES_BOOL, "the mask"));
    const Shape *shape = &mask->shape;
    int64_t batch = m->output.batch, queries = m->output.tokens, keys = m->joined[KEYS].tokens;
    if (shape->rank == 1 && (shape->dims[0] == batch || shape->dims[0] == 3 * batch + 2))
        m->padding = PADDING_FROM_END;
    else if (shape->rank == 1 && shape->dims[0] == 2 * batch)
        m->padding = PADDING_FROM_BOTH_ENDS;
    else if (shape_equal(shape, &(Shape){2, {batch, keys}}))
        m->padding = PADDING_BY_KEY;
    else if (shape_equal(shape, &(Shape){3, {batch, queries, keys}}))
        m->padding = PADDING_BY_QUERY;
    else /* one value for all keys changes no softmax */
        REQUIRE(shape->rank == 2 && shape_broadcasts_to(shape, &(Shape){2, {batch, 1}}),
                "a mask of shape %s does not suit (batch, queries, keys) of %s",
                shape_text(shape).text, shape_text(&(Shape){3, {batch, queries, keys}}).text);
    return STATUS_OK;
}

static Status prepare_score_bias(MultiHead *m, const Tensor *bias)
{
    TRY(expect_type(bias, TYPES_FLOAT, "the attention bias"));
    const int64_t *dims = bias->shape.dims;
    Shape wanted = {4,
                    {dims[0] == 1 ? 1 : m->output.batch, dims[1] == 1 ? 1 : m->output.heads,
                     m->output.tokens, m->joined[KEYS].tokens}};
    TRY(expect_shape(bias, &wanted, "the attention bias"));
    for (int axis = 0; axis < 2; axis++)
        m->score_bias_steps[axis] = dims[axis] == 1 ? 0 : shape_product(&wanted, axis + 1, 4);
    return STATUS_OK;
}

Status multi_head_prepare(Call *call, Type type)
{
    MultiHead *m = call->state;
    TRY(heads_match(&m->given[QUERIES], &m->given[KEYS], &m->given[VALUES], true, &m->output));
    REQUIRE(m->given[KEYS].heads == m->output.heads,
            "the queries and the keys differ in their heads");
    for (int part = 0; part < PART_COUNT; part++) {
        Shape shape = heads_shape(&m->given[part], false);
        shape.dims[2] += part == QUERIES ? 0 : m->past_tokens;
        TRY(shape_check(&shape));
        m->joined[part] =
            heads_create(shape.dims[0], shape.dims[1], shape.dims[2], shape.dims[3], false);
        m->joined_start[part + 1] = m->joined_start[part] + shape_count(&shape);
    }

    const Heads *q = &m->joined[QUERIES], *k = &m->joined[KEYS];
    m->scale = attribute_float(call, "scale", 0);
    if (m->scale == 0)
        m->scale = 1 / sqrt((double)q->size);
    m->mask_value = attribute_float(call, "mask_filter_value", -10000);
    m->causal = attribute_int(call, "unidirectional", 0) && q->tokens > 1;
    if (optional_input(call, m->mask_input))
        TRY(prepare_padding(m, call->in[m->mask_input]));
    if (optional_input(call, m->score_bias_input))
        TRY(prepare_score_bias(m, call->in[m->score_bias_input]));

    Shape output = heads_shape(&m->output, true);
    set_output(call, 0, type, &output);
    call->scratch_bytes = (int64_t)(sizeof(Scratch) + m->joined_start[PART_COUNT] * sizeof(double));
    call->task_scratch_bytes = k->tokens * (int64_t)sizeof(double);
    call->multiply_adds += (double)(q->batch * q->heads * q->tokens) * (double)k->tokens *
                           (double)(q->size + m->output.size);
    return STATUS_OK;
}
