/* The forms of attention, brought down to the one that lower_attention takes: the standard operator
 * with no cache, and with floats for a mask. */
#include "ops/nn/attention.h"

#include <math.h>

#include "ops/contrib/multi_head.h"
#include "ops/fast/expand/parts.h"

typedef struct {
    int parts[PART_COUNT]; /* each (batch, heads, tokens, size) */
    int past[PART_COUNT];  /* of the keys and values, or NO_VALUE */
    int mask;              /* float32, or NO_VALUE */
    int64_t queries, past_tokens, keys;
    double scale;
    bool causal;
    bool last_sees_all; /* of the queries, however many keys there are: see multi_head.c */
} Attending;

static const int64_t SWAP_HEADS_AND_TOKENS[] = {0, 2, 1, 3};

static int split_heads(const Expansion *e, int x, const Heads *heads)
{
    Shape shape = {4, {heads->batch, heads->tokens, heads->heads, heads->size}};
    return transposed(e, reshaped(e, x, &shape), SWAP_HEADS_AND_TOKENS, 4);
}

static int join_heads(const Expansion *e, int y)
{
    return reshaped(e, transposed(e, y, SWAP_HEADS_AND_TOKENS, 4), &e->call->out[0].shape);
}

/* first, first + 1 ... as floats. */
static int counting(const Expansion *e, int64_t first, int64_t count)
{
    return apply(e, "Range",
                 OF(real(e, (double)first), real(e, (double)(first + count)), real(e, 1)));
}

static int add_masks(const Expansion *e, int mask, int other)
{
    return mask == NO_VALUE ? other : plus(e, mask, other);
}

static int penalty(const Expansion *e, int hidden, double amount)
{
    return apply(e, "Where", OF(hidden, real(e, amount), real(e, 0)));
}

/* Leaves the present keys and values in `parts`. */
static int attend(const Expansion *e, Attending *a)
{
    for (int part = KEYS; part <= VALUES; part++)
        if (a->past[part] != NO_VALUE)
            a->parts[part] =
                apply_with(e, "Concat", OF(a->past[part], a->parts[part]), WITH_INT("axis", 2));

    /* The kernel's own causality counts from the first key. A last query sees them all. */
    int64_t last = a->past_tokens + a->queries - 1;
    bool reaches = a->last_sees_all && last + 1 < a->keys;
    bool from_first = a->past_tokens == 0 && !reaches;
    if (a->causal && !from_first && a->past_tokens + 1 < a->keys) {
        int places =
            reshaped(e, counting(e, a->past_tokens, a->queries), &(Shape){2, {a->queries, 1}});
        int later = apply(e, "Less", OF(places, counting(e, 0, a->keys)));
        if (reaches)
            later = apply(e, "And", OF(later, apply(e, "Less", OF(places, real(e, (double)last)))));
        a->mask = add_masks(e, a->mask, penalty(e, later, -INFINITY));
    }
    Attribute attributes[] = {WITH_FLOAT("scale", a->scale),
                              WITH_INT("is_causal", a->causal && from_first)};
    const int inputs[] = {a->parts[QUERIES], a->parts[KEYS], a->parts[VALUES], a->mask};
    Node part = part_named("Attention", (Operands){inputs, 4});
    part.attributes = attributes;
    part.attribute_count = 2;
    return plan_add_part(e->plan, e->call, &part);
}

static void replace_with_presents(const Expansion *e, int y, const Attending *a)
{
    int results[] = {y, NO_VALUE, NO_VALUE, NO_VALUE};
    for (int part = KEYS; part <= VALUES; part++)
        if (has_output(e->call, part))
            results[part] = apply(e, "Identity", OF(a->parts[part]));
    plan_replace(e->plan, e->call, results);
}

void expand_attention(const Expansion *e)
{
    const Attention *attention = e->call->state;
    const Tensor *mask = optional_input(e->call, ATTENTION_MASK);
    bool boolean = mask && mask->type == TYPE_BOOL, packed = e->call->in[0]->shape.rank == 3;
    if (!is_single(e->call->out[0].type) || !(attention->cached || boolean) ||
        attention->softcap != 0 || has_sliding_window(attention) ||
        optional_input(e->call, ATTENTION_KEY_COUNTS) || has_output(e->call, 3) ||
        attention->mask_keys != attention->key.tokens)
        return;

    Attending a = {.past = {NO_VALUE, input(e, ATTENTION_PAST_KEY), input(e, ATTENTION_PAST_VALUE)},
                   .mask = input(e, ATTENTION_MASK),
                   attention->query.tokens,
                   attention->past_tokens,
                   attention->key.tokens,
                   attention->scale,
                   attention->causal,
                   .last_sees_all = false};
    const Heads *heads[] = {&attention->query, &attention->new_key, &attention->new_value};
    for (int part = 0; part < PART_COUNT; part++)
        a.parts[part] = e->call->in[part]->shape.rank == 3
                            ? split_heads(e, input(e, part), heads[part])
                            : input(e, part);
    a.mask = boolean ? apply(e, "Where", OF(a.mask, real(e, 0), real(e, -INFINITY)))
                     : widened(e, a.mask);
    int y = attend(e, &a);
    replace_with_presents(e, packed ? join_heads(e, y) : y, &a);
}

/* ---- ONNX Runtime's operators */

static int padding_mask(const Expansion *e, const MultiHead *m)
{
    int64_t batch = m->output.batch, keys = m->joined[KEYS].tokens;
    if (m->padding == PADDING_NONE)
        return NO_VALUE;
    int mask = widened(e, input(e, m->mask_input)), hidden;
    if (m->padding == PADDING_BY_KEY || m->padding == PADDING_BY_QUERY) {
        Shape shape = {4, {batch, 1, m->padding == PADDING_BY_KEY ? 1 : m->output.tokens, keys}};
        hidden = apply(e, "LessOrEqual", OF(reshaped(e, mask, &shape), real(e, 0)));
        return penalty(e, hidden, m->mask_value);
    }
    const Shape column = {4, {batch, 1, 1, 1}};
    int places = counting(e, 0, keys);
    hidden =
        apply(e, "LessOrEqual", OF(reshaped(e, sliced(e, mask, 0, 0, batch), &column), places));
    if (m->padding == PADDING_FROM_BOTH_ENDS) {
        int first = reshaped(e, sliced(e, mask, 0, batch, batch), &column);
        hidden = apply(e, "Or", OF(hidden, apply(e, "Less", OF(places, first))));
    }
    return penalty(e, hidden, m->mask_value);
}

static Attending attending_of(const Expansion *e, const MultiHead *m)
{
    int mask = add_masks(e, padding_mask(e, m), widened(e, input(e, m->score_bias_input)));
    return (Attending){.past = {NO_VALUE, NO_VALUE, NO_VALUE},
                       .mask = mask,
                       m->output.tokens,
                       m->past_tokens,
                       m->joined[KEYS].tokens,
                       m->scale,
                       m->causal,
                       .last_sees_all = true};
}

static int64_t width_of(const Heads *heads)
{
    return heads->heads * heads->size;
}

void expand_self_attention(const Expansion *e)
{
    enum { WEIGHTS = 1, BIAS, PAST = 4 };
    const MultiHead *m = e->call->state;
    if (!is_single(e->call->out[0].type))
        return;
    int projected = plus(e, apply(e, "MatMul", OF(input(e, 0), input(e, WEIGHTS))), input(e, BIAS));
    Attending a = attending_of(e, m);
    int64_t column = 0;
    for (int part = 0; part < PART_COUNT; part++) {
        const Heads *heads = &m->given[part];
        a.parts[part] = split_heads(e, sliced(e, projected, 2, column, width_of(heads)), heads);
        column += width_of(heads);
        Shape past = {4, {heads->batch, heads->heads, m->past_tokens, heads->size}};
        if (part != QUERIES && input(e, PAST) != NO_VALUE)
            a.past[part] = reshaped(e, sliced(e, input(e, PAST), 0, part - KEYS, 1), &past);
    }
    int results[] = {join_heads(e, attend(e, &a)), NO_VALUE};
    if (has_output(e->call, 1)) {
        Shape half = e->call->out[1].shape;
        half.dims[0] = 1;
        int keys = reshaped(e, a.parts[KEYS], &half), values = reshaped(e, a.parts[VALUES], &half);
        results[1] = apply_with(e, "Concat", OF(keys, values), WITH_INT("axis", 0));
    }
    plan_replace(e->plan, e->call, results);
}

void expand_multi_head_attention(const Expansion *e)
{
    enum { BIAS = PART_COUNT, PAST_KEY = 6, PAST_VALUE };
    const MultiHead *m = e->call->state;
    if (!is_single(e->call->out[0].type) || has_output(e->call, PART_COUNT))
        return;
    Attending a = attending_of(e, m);
    a.past[KEYS] = input(e, PAST_KEY);
    a.past[VALUES] = input(e, PAST_VALUE);
    for (int part = 0, source = 0; part < PART_COUNT; part++) {
        const Heads *heads = &m->given[part];
        source =
            e->call->in[source]->shape.rank == 5 ? source : part; /* which holds the rest too */
        int x = input(e, source), rank = e->call->in[source]->shape.rank;
        if (rank == 5)
            x = reshaped(e, sliced(e, x, 3, part - source, 1),
                         &(Shape){3, {heads->batch, heads->tokens, width_of(heads)}});
        if (rank != 4 && input(e, BIAS) != NO_VALUE)
            x = plus(
                e, x,
                sliced(e, input(e, BIAS), 0, part * width_of(&m->given[QUERIES]), width_of(heads)));
        a.parts[part] = rank == 4 ? x : split_heads(e, x, heads);
    }
    replace_with_presents(e, join_heads(e, attend(e, &a)), &a);
}
