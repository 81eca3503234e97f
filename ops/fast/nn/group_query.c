/* GroupQueryAttention, as two steps. The first copies the past into the present, adds the new keys
 * and values, and turns the queries and keys. The second is attention over the present. */
#include "ops/contrib/group_query.h"
#include "core/call.h"
#include "ops/fast/nn/attention.h"
#include "ops/fast/nn/rotary.h"

enum { QUERIES, KEYS, VALUES, PARTS };

typedef struct {
    const Call *call;
    const float *tokens[PARTS], *past[PARTS], *cosines, *sines;
    Strides strides[PARTS]; /* of the new tokens, as (batch, heads, tokens, size) */
    float *results[PARTS];  /* the turned queries, and the present */
} CacheStep;

/* The first `count` new tokens of one head, into gapless rows. */
static void put_tokens(const CacheStep *step, int part, int64_t batch, int64_t head,
                       const TokenSpan *span, int64_t count, float *to)
{
    const GroupQuery *g = step->call->state;
    const int64_t *steps = step->strides[part].step;
    const float *from = step->tokens[part] + batch * steps[0] + head * steps[1];
    for (int64_t token = 0; token < count; token++, from += steps[2], to += g->output.size) {
        if (part == VALUES || g->rotation.pairs == 0) {
            memcpy(to, from, (size_t)g->output.size * sizeof *to);
            continue;
        }
        int64_t row = group_query_angle(step->call, span, batch, token) * g->rotation.pairs;
        turn_head(&g->rotation, step->cosines + row, step->sines + row, from, to);
    }
}

static void fill_head(const CacheStep *step, int part, int64_t batch, int64_t head)
{
    const GroupQuery *g = step->call->state;
    TokenSpan span = group_query_span(step->call, batch);
    int64_t size = g->output.size, rows = part == QUERIES ? g->output.tokens : g->present.tokens;
    int64_t heads = part == QUERIES ? g->output.heads : g->present.heads;
    int64_t old = part == QUERIES ? 0 : span.new_start;
    int64_t added = part == QUERIES ? span.queries : span.new_keys;
    float *to = step->results[part] + (batch * heads + head) * rows * size;
    if (old > 0)
        memmove(to, step->past[part] + heads_offset(&g->past, batch, head, 0),
                (size_t)(old * size) * sizeof *to);
    put_tokens(step, part, batch, head, &span, added, to + old * size);
    memset(to + (old + added) * size, 0, (size_t)((rows - old - added) * size) * sizeof *to);
}

/* A task is one head of keys and values, with the heads of queries that share it. */
static void fill_heads(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const CacheStep *step = context;
    const GroupQuery *g = step->call->state;
    int64_t sharing = g->output.heads / g->present.heads;
    for (int64_t task = begin; task < end; task++) {
        int64_t batch = task / g->present.heads, head = task % g->present.heads;
        fill_head(step, KEYS, batch, head);
        fill_head(step, VALUES, batch, head);
        for (int64_t i = 0; i < sharing; i++)
            fill_head(step, QUERIES, batch, head * sharing + i);
    }
}

static Status run_cache(void *parameters, int threads)
{
    const Call *call = ((const CacheStep *)parameters)->call;
    const Heads *present = &((const GroupQuery *)call->state)->present;
    TRY(group_query_check(call));
    parallel_for(threads, present->batch * present->heads, present->tokens * present->size,
                 fill_heads, parameters);
    return STATUS_OK;
}

static KeyRange visible_keys(const void *context, int64_t batch, int64_t query)
{
    const Call *call = context;
    TokenSpan span = group_query_span(call, batch);
    PositionRange keys = group_query_visible(call->state, &span, query);
    return query < span.queries ? (KeyRange){keys.begin, keys.end} : (KeyRange){0, 0};
}

/* ---- Planning */

static const int INTEGER_INPUTS[] = {GQA_LAST_POSITIONS, GQA_QUERY_COUNTS, GQA_POSITION_IDS};

/* `views` has an entry for each input. */
static void bind_integers(Plan *plan, Call *call, const View *views)
{
    for (size_t i = 0; i < sizeof INTEGER_INPUTS / sizeof *INTEGER_INPUTS; i++)
        if (optional_input(call, INTEGER_INPUTS[i]))
            plan_bind(plan, &call_input(call, INTEGER_INPUTS[i])->data, &views[INTEGER_INPUTS[i]]);
}

static Status get_inputs(Plan *plan, const Call *call, View *views)
{
    for (int i = 0; i < call->input_count; i++) {
        if (!call->in[i] || i == GQA_TOTAL_LENGTH)
            continue;
        Type type = is_single(call->in[i]->type) ? TYPE_FLOAT32 : call->in[i]->type;
        TRY(i <= GQA_VALUE
                ? float_view(plan, input_value(call, i), true, &views[i])
                : plan_view_as(plan, input_value(call, i), type, layout_plain(), &views[i]));
    }
    return STATUS_OK;
}

static Status plan_cache(Plan *plan, Call *call, const View *inputs, const View *results)
{
    const GroupQuery *g = call->state;
    const NewTokens *parts[PARTS] = {&g->query, &g->key, &g->value};
    CacheStep *step;
    TRY_ALLOCATE(step, plan_step(plan, "extend cache", run_cache, sizeof *step, 0));
    step->call = call;
    for (int part = 0; part < PARTS; part++) {
        View tokens = heads_view(&inputs[parts[part]->input], &parts[part]->layout);
        tokens.offset += parts[part]->start;
        step->strides[part] = tokens.strides;
        plan_bind(plan, &step->tokens[part], &tokens);
        plan_bind(plan, &step->results[part], &results[part]);
        if (part != QUERIES && optional_input(call, GQA_PAST_KEY))
            plan_bind(plan, &step->past[part], &inputs[GQA_PAST_KEY + part - KEYS]);
    }
    if (g->rotation.pairs > 0) {
        plan_bind(plan, &step->cosines, &inputs[GQA_COSINES]);
        plan_bind(plan, &step->sines, &inputs[GQA_SINES]);
    }
    bind_integers(plan, call, inputs);
    return STATUS_OK;
}

Status lower_group_query(Plan *plan, Call *call)
{
    const GroupQuery *g = call->state;
    if (!is_single(call->out[0].type) || g->cache_bits > 0 || g->sliding || g->softcap > 0 ||
        g->sink || g->shown != SHOW_NOTHING || g->block_size > 0 || g->key.layout.tokens == 0)
        return STATUS_OK;

    View inputs[GQA_QUERY_COUNTS + 1], results[PARTS], output;
    TRY(get_inputs(plan, call, inputs));
    Shape queries = heads_shape(&g->output, false);
    for (int part = 0; part < PARTS; part++) {
        TRY(plan_new_view(plan, TYPE_FLOAT32, part == QUERIES ? &queries : &call->out[part].shape,
                          layout_plain(), &results[part]));
        if (part != QUERIES && has_output(call, part))
            TRY(plan_define(plan, call->node->outputs[part], &results[part]));
    }
    TRY(fast_output(plan, output_value(call), TYPE_FLOAT32, layout_plain(), &output));
    TRY(plan_keep_call(plan, call, &call));
    TRY(plan_cache(plan, call, inputs, results));

    AttentionViews views = {.queries = results[QUERIES],
                            .keys = view_permute(&results[KEYS], &(Layout){.axes = {0, 1, 3, 2}}),
                            .values = results[VALUES],
                            .output = heads_view(&output, &g->output),
                            .sharing = g->output.heads / g->present.heads,
                            .scale = g->scale,
                            .flops = 2 * call->multiply_adds,
                            .mask_count = optional_input(call, GQA_BIAS) != NULL,
                            .visible = visible_keys,
                            .context = call,
                            .hidden_rows_are_0 = true};
    if (views.mask_count > 0) {
        views.masks[0] = inputs[GQA_BIAS];
        memcpy(views.masks[0].strides.step, g->bias_steps, sizeof g->bias_steps);
    }
    TRY(plan_attention(plan, &views));
    bind_integers(plan, call, inputs); /* which must last through this step too */
    return STATUS_OK;
}
