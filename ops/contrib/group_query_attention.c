/* GroupQueryAttention (domain com.microsoft): the attention of a model that writes text, with its
 * cache and its rotary positions. The formula is that of ops/nn/attention.c:
 *
 *     score[j] = softcap(scale * (turned query . turned key[j])) + bias[j]
 *     weight   = exp(score) / (sum of exp(score) + exp(sink))
 *
 * The sink is optional. It lets a head give its weight to no key at all.
 *
 * A query sees the keys up to its own, or only the last local_window_size of those. It sees them as
 * the cache stores them, rounded or quantised, so that a text gives the same bits whether it
 * arrives at once or token by token. group_query.h says where the tokens are. */
#include <math.h>
#include <string.h>

#include "ops/contrib/sparse_attention.h"
#include "ops/math/elementary.h"
#include "ops/nn/attention.h"
#include "ops/nn/cost.h"
#include "ops/quant/quantize.h"
#include "ops/shape/indexing.h"

enum { KEYS, VALUES };

/* ---- One row of a cache. A quantised one holds round(x / scale): an int8, or four bits with 8
 * added, of which the first in a byte has its low half. */

enum { NIBBLE = 16 };

/* The scales of one head: `step` apart, which is 0 if all features share one. */
typedef struct {
    const double *first;
    int64_t step;
} Scales;

static Scales scales_of(const Call *call, int part, int64_t head)
{
    const GroupQuery *g = call->state;
    const double *scales = input_reals(call, GQA_KEY_SCALE + part);
    return g->per_channel ? (Scales){scales + head * g->output.size, 1} : (Scales){scales, 0};
}

static void encode_row(const Call *call, Scales scales, const double *x, double *stored)
{
    const GroupQuery *g = call->state;
    for (int64_t i = 0; i < g->output.size; i++) {
        if (g->cache_bits == 0) {
            stored[i] = round_to_type(call->out[GQA_PRESENT_KEY].type, x[i]);
            continue;
        }
        double steps = (float)x[i] / (float)scales.first[i * scales.step];
        steps = isnan(steps) ? 0 : steps;
        if (g->cache_bits == 8) {
            stored[i] = quantize_steps(steps, 0, (StoredRange){INT8_MIN, INT8_MAX, true});
            continue;
        }
        double code = quantize_steps(steps, 8, (StoredRange){0, NIBBLE - 1, true});
        stored[i / 2] = i % 2 == 0 ? code : stored[i / 2] + NIBBLE * code;
    }
}

static void decode_row(const GroupQuery *g, Scales scales, const double *stored, double *x)
{
    for (int64_t i = 0; i < g->output.size; i++)
        if (g->cache_bits == 0)
            x[i] = stored[i];
        else if (g->cache_bits == 8)
            x[i] = stored[i] * scales.first[i * scales.step];
        else
            x[i] =
                (((int)stored[i / 2] >> (i % 2 * 4)) % NIBBLE - 8) * scales.first[i * scales.step];
}

/* ---- The cache. The scratch holds the keys and then the values that any query may see: for each
 * head, the rows of the past and then the new ones. */

static int64_t joined_rows(const GroupQuery *g)
{
    return g->past.tokens + g->key.layout.tokens;
}

static double *joined(const Call *call, int part, int64_t batch, int64_t head)
{
    const GroupQuery *g = call->state;
    int64_t index = (part * g->past.batch + batch) * g->past.heads + head;
    return (double *)call->scratch + index * joined_rows(g) * g->output.size;
}

typedef struct {
    int64_t batch, head, token;
} Token;

/* A new query or key, turned if the node has do_rotary. `scratch` has room for two heads. */
static const double *turned(const Call *call, const NewTokens *from, const TokenSpan *span,
                            Token at, double *scratch)
{
    const GroupQuery *g = call->state;
    const double *x = input_reals(call, from->input) + from->start +
                      heads_offset(&from->layout, at.batch, at.head, at.token);
    int64_t pairs = g->rotation.pairs;
    if (pairs == 0 || from == &g->value)
        return x;
    double *angles = scratch + g->output.size;
    int64_t row = group_query_angle(call, span, at.batch, at.token);
    widen_row(call->in[GQA_COSINES], row, pairs, angles);
    widen_row(call->in[GQA_SINES], row, pairs, angles + pairs);
    rotation_apply(&g->rotation, angles, x, scratch);
    return scratch;
}

static void extend_cache(const Call *call, int part, int64_t batch, int64_t head, double *scratch)
{
    const GroupQuery *g = call->state;
    TokenSpan span = group_query_span(call, batch);
    Scales scales = scales_of(call, part, head);
    double *present =
        output_reals(call, GQA_PRESENT_KEY + part) + heads_offset(&g->present, batch, head, 0);
    double *encoded = scratch + 2 * g->output.size;
    memset(present, 0, (size_t)g->present.head_step * sizeof *present);

    for (int64_t position = span.past_start; position < span.new_start + span.new_keys;
         position++) {
        int64_t row = position - span.past_start;
        const double *stored = encoded;
        if (position < span.new_start)
            stored =
                input_reals(call, GQA_PAST_KEY + part) + heads_offset(&g->past, batch, head, row);
        else
            encode_row(call, scales,
                       turned(call, part == KEYS ? &g->key : &g->value, &span,
                              (Token){batch, head, position - span.new_start}, scratch),
                       encoded);
        decode_row(g, scales, stored, joined(call, part, batch, head) + row * g->output.size);
        if (position >= span.present_start)
            memcpy(present + (position - span.present_start) * g->present.size, stored,
                   (size_t)g->present.size * sizeof *stored);
    }
}

/* A task is the keys or the values of one head. */
static void cache_kernel(const Call *call, Tasks tasks)
{
    const Heads *cache = &((const GroupQuery *)call->state)->present;
    for (int64_t task = tasks.begin; task < tasks.end; task++)
        extend_cache(call, (int)(task % 2), task / 2 / cache->heads, task / 2 % cache->heads,
                     tasks.scratch);
}

/* ---- One query */

static void adjust_scores(const Call *call, Token query, PositionRange keys, double *scores)
{
    const GroupQuery *g = call->state;
    const double *bias = input_reals(call, GQA_BIAS);
    const int64_t *steps = g->bias_steps;
    int64_t first = query.batch * steps[0] + query.head * steps[1] + query.token * steps[2];
    for (int64_t j = 0; j < keys.end - keys.begin; j++) {
        if (g->softcap > 0)
            scores[j] = g->softcap * exact_tanh(scores[j] / g->softcap);
        if (bias)
            scores[j] += bias[first + keys.begin + j];
    }
}

/* `shown` is this query's row of GQA_SCORES, or NULL. */
static void attend(const Call *call, const TokenSpan *span, Token query, double *scratch, double *y,
                   double *shown)
{
    const GroupQuery *g = call->state;
    PositionRange keys = group_query_visible(g, span, query.token);
    int64_t count = keys.end - keys.begin, size = g->output.size;
    int64_t shared_head = query.head / (g->output.heads / g->present.heads);
    int64_t skipped = (keys.begin - span->past_start) * size;
    Heads visible = heads_create(1, 1, count, size, false);
    double *scores = scratch + 2 * size;

    attention_scores(turned(call, &g->query, span, query, scratch),
                     joined(call, KEYS, query.batch, shared_head) + skipped, &visible, g->scale,
                     scores);
    adjust_scores(call, query, keys, scores);
    if (g->block_size > 0)
        sparse_hide_keys(call, query.head, span->first_query + query.token, keys, scores);
    if (shown && g->shown == SHOW_SCORES)
        memcpy(shown + keys.begin, scores, (size_t)count * sizeof *scores);

    const double *sinks = input_reals(call, GQA_HEAD_SINK);
    scores[count] = sinks ? sinks[query.head] : 0; /* the score of a key that has no value */
    attention_weights(scores, count + g->sink);
    if (shown && g->shown == SHOW_WEIGHTS)
        memcpy(shown + keys.begin, scores, (size_t)count * sizeof *scores);

    attention_mix(scores, joined(call, VALUES, query.batch, shared_head) + skipped, &visible, y);
}

/* A task is one token of one head. GQA_SCORES shows 0 for a key that is not seen. */
static void kernel(const Call *call, Tasks tasks)
{
    const GroupQuery *g = call->state;
    const Heads *layout = &g->output;
    for (int64_t row = tasks.begin; row < tasks.end; row++) {
        Token query = {row / layout->tokens / layout->heads, row / layout->tokens % layout->heads,
                       row % layout->tokens};
        TokenSpan span = group_query_span(call, query.batch);
        double *y =
            output_reals(call, 0) + heads_offset(layout, query.batch, query.head, query.token);
        double *shown = NULL;
        if (g->shown != SHOW_NOTHING) {
            shown = output_reals(call, GQA_SCORES) + row * g->total_length;
            memset(shown, 0, (size_t)g->total_length * sizeof *shown);
        }
        if (query.token < span.queries)
            attend(call, &span, query, tasks.scratch, y, shown);
        else
            memset(y, 0, (size_t)layout->size * sizeof *y);
    }
}

static Status run(const Call *call)
{
    const GroupQuery *g = call->state;
    TRY(group_query_check(call));
    run_tasks(call, cache_kernel, 2 * g->present.batch * g->present.heads,
              task_cost_of(joined_rows(g), 10 * g->output.size));
    return STATUS_OK;
}

static Status prepare(Call *call)
{
    const GroupQuery *g = call->state;
    TRY(group_query_prepare(call));
    int64_t rows = joined_rows(g), size = g->output.size;
    Shape all = {5, {2, g->past.batch, g->past.heads, rows, size}};
    TRY(shape_check(&all));
    call->scratch_bytes = shape_count(&all) * (int64_t)sizeof(double);
    call->task_scratch_bytes = (3 * size + rows + 1) * (int64_t)sizeof(double);
    call->task_count = g->output.batch * g->output.heads * g->output.tokens;
    call->task_cost = task_cost_of(rows, 30 + 4 * size);
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "GroupQueryAttention",
     .domain = "com.microsoft",
     .since = 1,
     .inputs = {1, GQA_QUERY_COUNTS + 1},
     .outputs = {1, 4},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .flags = OP_PRODUCT,
     .state_size = sizeof(GroupQuery),
     .prepare = prepare,
     .run = run,
     .kernel = kernel},
};
OPERATOR_FILE(group_query_attention, operators);
