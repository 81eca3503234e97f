#include "ops/contrib/group_query.h"

#include <inttypes.h>
#include <math.h>

#include "ops/shape/indexing.h"

/* ---- Positions */

/* The first position that the cache holds once `length` tokens have gone in. A sliding cache that
 * is full drops all but the tokens that the next query sees. */
static int64_t cache_start(const GroupQuery *g, int64_t length)
{
    int64_t rows = g->past.tokens;
    return g->sliding && length > rows ? round_up(length - rows, rows - g->window + 1) : 0;
}

TokenSpan group_query_span(const Call *call, int64_t batch)
{
    const GroupQuery *g = call->state;
    const Tensor *counts = optional_input(call, GQA_QUERY_COUNTS);
    bool counts_all = g->block_size > 0; /* SparseAttention has the lengths themselves */
    TokenSpan span = {.queries = counts ? index_at(counts, batch) : g->output.tokens,
                      .length = index_at(call->in[GQA_LAST_POSITIONS], batch) + !counts_all};
    if (g->prompt)
        span.length = min_int(span.length, span.queries);
    else
        span.first_query = span.length - span.queries;

    bool borrows = g->key.layout.tokens == 0;
    span.new_start = borrows ? span.length : span.first_query;
    span.new_keys = borrows ? 0 : span.queries;
    span.past_start = cache_start(g, span.new_start);
    span.present_start = cache_start(g, span.length);
    return span;
}

int64_t group_query_angle(const Call *call, const TokenSpan *span, int64_t batch, int64_t token)
{
    const GroupQuery *g = call->state;
    const Tensor *ids = optional_input(call, GQA_POSITION_IDS);
    if (!ids)
        return span->first_query + token;
    return g->prompt ? index_at(ids, 0) + token : index_at(ids, batch * g->output.tokens + token);
}

static Status check_span(const Call *call, const TokenSpan *span)
{
    const GroupQuery *g = call->state;
    const Tensor *bias = optional_input(call, GQA_BIAS);
    int64_t last = span->length - 1, from_past = span->new_start - span->past_start;
    if (span->queries < 0 || span->queries > g->output.tokens)
        return fail(STATUS_BAD_INPUT,
                    "query_seqlens holds %" PRId64 ", and there are %" PRId64 " queries",
                    span->queries, g->output.tokens);
    if (last < 0 || span->first_query < 0)
        return fail(STATUS_BAD_INPUT,
                    "seqlens_k holds %" PRId64 ", which is too few for %" PRId64 " new tokens",
                    last, span->queries);
    if (from_past > g->past.tokens)
        return fail(STATUS_BAD_INPUT,
                    "seqlens_k holds %" PRId64 ", which needs %" PRId64
                    " earlier tokens, and the past has %" PRId64,
                    last, from_past, g->past.tokens);
    if (span->length - span->present_start > g->present.tokens ||
        (g->shown != SHOW_NOTHING && span->length > g->total_length))
        return fail(STATUS_BAD_INPUT,
                    "seqlens_k holds %" PRId64 ", and total_sequence_length is only %" PRId64, last,
                    g->total_length);
    if (bias && span->length > bias->shape.dims[3])
        return fail(STATUS_BAD_INPUT,
                    "seqlens_k holds %" PRId64 ", and the attention bias has %" PRId64 " columns",
                    last, bias->shape.dims[3]);
    return STATUS_OK;
}

Status group_query_check(const Call *call)
{
    const GroupQuery *g = call->state;
    for (int64_t batch = 0; batch < g->output.batch; batch++) {
        TokenSpan span = group_query_span(call, batch);
        TRY(check_span(call, &span));
        for (int64_t token = 0; g->rotation.pairs > 0 && token < span.queries; token++)
            TRY(rotation_check_position(call->in[GQA_COSINES],
                                        group_query_angle(call, &span, batch, token)));
    }
    return STATUS_OK;
}

/* ---- Shapes and checks */

/* Each token of input 0 has its queries, then its keys, then its values. */
static Status locate_packed(const Tensor *packed, int64_t heads, int64_t key_heads, GroupQuery *g)
{
    Heads all;
    TRY(heads_of(packed, heads + 2 * key_heads, "the packed queries, keys and values", &all));
    g->query = (NewTokens){GQA_QUERY, 0, all};
    g->key = (NewTokens){GQA_QUERY, heads * all.size, all};
    g->value = (NewTokens){GQA_QUERY, (heads + key_heads) * all.size, all};
    g->query.layout.heads = heads;
    g->key.layout.heads = g->value.layout.heads = key_heads;
    return STATUS_OK;
}

static Status locate_tokens(Call *call, GroupQuery *g)
{
    int64_t heads = attribute_int(call, "num_heads", 0);
    int64_t key_heads = attribute_int(call, "kv_num_heads", 0);
    REQUIRE(key_heads >= 1 && key_heads <= heads && heads <= MAX_ELEMENTS,
            "%" PRId64 " query heads cannot share %" PRId64 " key heads evenly", heads, key_heads);
    REQUIRE(!optional_input(call, GQA_KEY) == !optional_input(call, GQA_VALUE),
            "it has only one of key and value");
    TRY(expect_rank(call->in[GQA_QUERY], 3, 3, "the query"));
    if (!optional_input(call, GQA_KEY))
        return locate_packed(call->in[GQA_QUERY], heads, key_heads, g);

    static const char *const roles[] = {"the query", "the key", "the value"};
    NewTokens *parts[] = {&g->query, &g->key, &g->value};
    for (int i = GQA_QUERY; i <= GQA_VALUE; i++) {
        parts[i]->input = i;
        TRY(expect_same_type(call->in[i], call->in[GQA_QUERY], roles[i]));
        TRY(expect_rank(call->in[i], 3, 3, roles[i]));
        TRY(heads_of(call->in[i], i == GQA_QUERY ? heads : key_heads, roles[i], &parts[i]->layout));
    }
    const Heads *q = &g->query.layout, *k = &g->key.layout;
    REQUIRE(g->value.layout.size == k->size, "the keys and the values differ in their features");
    REQUIRE(k->tokens == q->tokens || k->tokens == 0,
            "there are %" PRId64 " new keys for %" PRId64 " queries", k->tokens, q->tokens);
    return STATUS_OK;
}

static Status prepare_lengths(Call *call, GroupQuery *g)
{
    static const int inputs[] = {GQA_LAST_POSITIONS, GQA_QUERY_COUNTS};
    static const char *const roles[] = {"seqlens_k", "query_seqlens"};
    REQUIRE(optional_input(call, GQA_LAST_POSITIONS), "seqlens_k is left out");
    for (int i = 0; i < 2; i++)
        if (optional_input(call, inputs[i])) {
            TRY(expect_type(call->in[inputs[i]], TYPE_BIT(TYPE_INT32), roles[i]));
            TRY(expect_count(call->in[inputs[i]], g->output.batch, roles[i]));
            call->raw_inputs |= 1U << inputs[i];
        }

    const Tensor *total = optional_input(call, GQA_TOTAL_LENGTH);
    REQUIRE(total, "total_sequence_length is left out");
    TRY(expect_scalar(total, TYPE_BIT(TYPE_INT32), "total_sequence_length"));
    TRY(needs_data(call, GQA_TOTAL_LENGTH));
    g->total_length = tensor_integer(total, 0);
    g->sliding = attribute_int(call, "sliding_window_cache", 0) == 1;
    bool counted = optional_input(call, GQA_QUERY_COUNTS);
    g->prompt = g->total_length == g->output.tokens && !counted && !g->sliding;
    if (g->total_length < (counted && g->sliding ? 1 : max_int(g->output.tokens, 1)))
        return fail(STATUS_BAD_INPUT,
                    "total_sequence_length is %" PRId64 ", and there are %" PRId64 " new tokens",
                    g->total_length, g->output.tokens);
    return STATUS_OK;
}

static Status prepare_quantization(Call *call, GroupQuery *g)
{
    static const char *const kinds[] = {"NONE", "PER_TENSOR", "PER_CHANNEL", NULL};
    int kind, value_kind;
    TRY(attribute_choice(call, "k_quant_type", kinds, &kind));
    TRY(attribute_choice(call, "v_quant_type", kinds, &value_kind));
    REQUIRE(kind == value_kind, "k_quant_type and v_quant_type differ");
    if (kind == 0)
        return STATUS_OK;

    int64_t bits = attribute_int(call, "kv_cache_bit_width", 0);
    REQUIRE(bits == 4 || bits == 8, "kv_cache_bit_width is %" PRId64 ", and must be 4 or 8", bits);
    g->cache_bits = (int)bits;
    g->per_channel = kind == 2;
    for (int i = GQA_KEY_SCALE; i <= GQA_VALUE_SCALE; i++) {
        const char *role = i == GQA_KEY_SCALE ? "k_scale" : "v_scale";
        REQUIRE(optional_input(call, i), "%s is left out", role);
        TRY(expect_type(call->in[i], TYPES_FLOAT, role));
        TRY(expect_count(call->in[i], g->per_channel ? g->key.layout.heads * g->output.size : 1,
                         role));
    }
    return STATUS_OK;
}

static Status prepare_cache(Call *call, GroupQuery *g)
{
    const Tensor *past = optional_input(call, GQA_PAST_KEY);
    REQUIRE(!past == !optional_input(call, GQA_PAST_VALUE),
            "it has only one of past_key and past_value");
    if (past)
        TRY(expect_rank(past, 4, 4, "past_key"));
    if (past && type_in(past->type, TYPES_SMALL_FLOAT))
        return fail(STATUS_UNSUPPORTED, "a %s cache is not supported", type_name(past->type));

    const Heads *k = &g->key.layout;
    int64_t rows = past ? past->shape.dims[2] : 0;
    int64_t size = g->cache_bits == 4 ? divide_up(k->size, 2) : k->size;
    Type type = g->cache_bits == 4   ? TYPE_UINT8
                : g->cache_bits == 8 ? TYPE_INT8
                                     : call->in[GQA_QUERY]->type;
    Shape before = {4, {k->batch, k->heads, rows, size}}, after = before;
    after.dims[2] = g->sliding ? rows : max_int(rows, g->total_length);
    TRY(shape_check(&after));
    for (int i = 0; i < 2; i++) {
        const char *role = i == 0 ? "past_key" : "past_value";
        if (past) {
            TRY(expect_type(call->in[GQA_PAST_KEY + i], TYPE_BIT(type), role));
            TRY(expect_shape(call->in[GQA_PAST_KEY + i], &before, role));
        }
        set_output(call, GQA_PRESENT_KEY + i, type, &after);
    }
    g->past = heads_create(k->batch, k->heads, rows, size, false);
    g->present = heads_create(k->batch, k->heads, after.dims[2], size, false);

    if (!g->sliding)
        return STATUS_OK;
    REQUIRE(g->window > 0 && k->tokens > 0,
            "sliding_window_cache needs a local_window_size and new keys");
    if (rows < g->window)
        return fail(STATUS_BAD_INPUT,
                    "a sliding cache needs at least the window's %" PRId64
                    " rows, and the past has %" PRId64,
                    g->window, rows);
    return STATUS_OK;
}

static Status prepare_rotation(Call *call, GroupQuery *g)
{
    g->rotation.size = g->output.size;
    if (attribute_int(call, "do_rotary", 0) != 1)
        return STATUS_OK;
    const Tensor *cosines = optional_input(call, GQA_COSINES);
    REQUIRE(cosines && optional_input(call, GQA_SINES), "do_rotary needs cos_cache and sin_cache");
    TRY(expect_rank(cosines, 2, 2, "cos_cache"));
    TRY(rotation_create(g->output.size, 2 * cosines->shape.dims[1],
                        attribute_int(call, "rotary_interleaved", 0) == 1, &g->rotation));
    TRY(rotation_check_tables(call, GQA_COSINES, &g->rotation));

    const Tensor *ids = optional_input(call, GQA_POSITION_IDS);
    if (!ids)
        return STATUS_OK;
    call->raw_inputs |= 1U << GQA_POSITION_IDS;
    TRY(expect_type(ids, TYPES_INDEX, "position_ids"));
    return expect_shape(ids, &(Shape){2, {g->output.batch, g->output.tokens}}, "position_ids");
}

static Status prepare_softmax(Call *call, GroupQuery *g)
{
    const Heads *y = &g->output;
    g->scale = attribute_float(call, "scale", 0);
    if (g->scale == 0)
        g->scale = 1 / sqrt((double)y->size);
    g->softcap = fmax(attribute_float(call, "softcap", 0), 0);
    g->causal = attribute_int(call, "causal", 1) != 0;
    int64_t window = attribute_int(call, "local_window_size", -1);
    REQUIRE(window != 0, "local_window_size is 0, which would hide every key");
    g->window = clamp_int(window, 0, MAX_ELEMENTS);
    REQUIRE(g->causal || g->window == 0, "local_window_size needs causal attention");
    g->sink = attribute_int(call, "smooth_softmax", 0) == 1 || optional_input(call, GQA_HEAD_SINK);
    TRY(expect_operand(call, GQA_HEAD_SINK, &(Shape){1, {y->heads}}, "head_sink"));

    if (optional_input(call, GQA_BLOCK_ROWS)) {
        g->block_size = attribute_int(call, "sparse_block_size", 0);
        call->raw_inputs |= 1U << GQA_BLOCK_ROWS | 1U << GQA_BLOCK_COLUMNS;
    }

    const Tensor *bias = optional_input(call, GQA_BIAS);
    if (!bias)
        return STATUS_OK;
    TRY(expect_rank(bias, 4, 4, "the attention bias"));
    const int64_t *dims = bias->shape.dims;
    Shape wanted = {4,
                    {dims[0] == 1 ? 1 : y->batch, dims[1] == 1 ? 1 : y->heads, y->tokens, dims[3]}};
    TRY(expect_operand(call, GQA_BIAS, &wanted, "the attention bias"));
    for (int axis = 0; axis < 3; axis++)
        g->bias_steps[axis] = dims[axis] == 1 ? 0 : shape_product(&wanted, axis + 1, 4);
    return STATUS_OK;
}

static Status prepare_outputs(Call *call, GroupQuery *g)
{
    const Heads *y = &g->output;
    Shape shape = heads_shape(y, true);
    set_output(call, 0, call->in[GQA_QUERY]->type, &shape);

    int64_t shown = attribute_int(call, "qk_output", SHOW_NOTHING);
    if (has_output(call, GQA_SCORES)) {
        REQUIRE(shown == SHOW_SCORES || shown == SHOW_WEIGHTS,
                "output_qk needs a qk_output of 1 or 2, and it is %" PRId64, shown);
        g->shown = (ShownScores)shown;
        set_output(call, GQA_SCORES, call->in[GQA_QUERY]->type,
                   &(Shape){4, {y->batch, y->heads, y->tokens, g->total_length}});
    }
    int64_t keys = g->window > 0 ? min_int(g->window, g->total_length) : g->total_length;
    call->multiply_adds = 2 * (double)shape_count(&shape) * (double)keys;
    return STATUS_OK;
}

Status group_query_prepare(Call *call)
{
    GroupQuery *g = call->state;
    if (optional_input(call, GQA_QUERY_NORM) || optional_input(call, GQA_KEY_NORM))
        return fail(STATUS_UNSUPPORTED, "q_norm_weight and k_norm_weight are not supported: export "
                                        "the model for a CPU");
    TRY(locate_tokens(call, g));
    TRY(heads_match(&g->query.layout, &g->key.layout, &g->value.layout, true, &g->output));
    TRY(prepare_softmax(call, g));
    TRY(prepare_rotation(call, g));
    TRY(prepare_quantization(call, g));
    TRY(prepare_lengths(call, g));
    TRY(prepare_cache(call, g));
    return prepare_outputs(call, g);
}
