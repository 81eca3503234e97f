/* Finding attention in a graph: the Attention operator, and what exporters write in its place,
 *
 *     MatMul(queries, keys) -> [Mul or Div by a number] -> [Add a mask] -> Softmax
 *         -> [Where(IsNaN, 0, itself)] -> MatMul(.., values)
 *
 * where the queries and the keys may each have been multiplied by a number first. */
#include "ops/fast/nn/attention.h"
#include "ops/math/matmul.h"
#include "ops/nn/attention.h"
#include "ops/nn/softmax.h"

enum { MOST_NODES = 6 };

typedef struct {
    const Call *nodes[MOST_NODES], *last; /* all but the second product; and that */
    int count, mask;
    double scale;
    bool guarded;
} Pattern;

/* Whether `call` multiplies `value` by a number, and leaves its shape alone. */
static bool is_scaling(const Plan *plan, const Call *call, int value, double *scale)
{
    double number;
    bool divides = call_is(call, "Div") && input_value(call, 0) == value;
    if (!(divides || call_is(call, "Mul")) ||
        !plan_scalar(plan, other_input(call, value), &number) ||
        !shape_equal(&call->out[0].shape, &plan_tensor(plan, value)->shape))
        return false;
    *scale *= divides ? 1 / number : number;
    return true;
}

/* PyTorch turns the NaN of a row with every key hidden into 0. */
static bool take_guard(const Plan *plan, int *value, Pattern *pattern)
{
    if (plan_is_exposed(plan, *value) || plan_reader_count(plan, *value) != 2)
        return false;
    const Call *test = plan_reader(plan, *value, 0), *where = plan_reader(plan, *value, 1);
    double replacement;
    if (!call_is(test, "IsNaN") || !call_is(where, "Where") ||
        plan_sole_reader(plan, output_value(test)) != where || input_value(where, 2) != *value ||
        !plan_scalar(plan, input_value(where, 1), &replacement) || replacement != 0)
        return false;
    pattern->nodes[pattern->count++] = test;
    pattern->nodes[pattern->count++] = where;
    *value = output_value(where);
    return true;
}

static bool match(const Plan *plan, const Call *first, Pattern *pattern)
{
    *pattern = (Pattern){.nodes = {first}, .count = 1, .mask = NO_VALUE, .scale = 1};
    const Shape *scores = &first->out[0].shape;
    if (!call_is(first, "MatMul") || first->in[0]->shape.rank < 2 || first->in[1]->shape.rank < 2)
        return false;
    const Call *next = plan_sole_reader(plan, output_value(first));
    if (is_scaling(plan, next, output_value(first), &pattern->scale)) {
        pattern->nodes[pattern->count++] = next;
        next = plan_sole_reader(plan, output_value(next));
    }
    if (call_is(next, "Add") && broadcasts_plainly(next) &&
        input_value(next, 0) != input_value(next, 1)) {
        pattern->mask = other_input(next, output_value(pattern->nodes[pattern->count - 1]));
        const Shape *mask = &plan_tensor(plan, pattern->mask)->shape;
        if (mask->rank == 0 || mask->dims[mask->rank - 1] != scores->dims[scores->rank - 1])
            return false;
        pattern->nodes[pattern->count++] = next;
        next = plan_sole_reader(plan, output_value(next));
    }
    if (!call_is(next, "Softmax") || !shape_equal(&next->out[0].shape, scores))
        return false;
    const SoftmaxRows *rows = next->state;
    pattern->nodes[pattern->count++] = next;
    int weights = output_value(next);
    pattern->guarded = take_guard(plan, &weights, pattern);

    const Call *last = pattern->last = plan_sole_reader(plan, weights);
    return rows->inner == 1 && rows->length == scores->dims[scores->rank - 1] &&
           call_is(last, "MatMul") && input_value(last, 1) != weights &&
           last->in[1]->shape.rank >= 2 && tensor_count(last->in[1]) > 0 &&
           shape_equal(&((const MatMul *)last->state)->batch,
                       &((const MatMul *)first->state)->batch);
}

/* The value as floats, with its last axis gapless if `gapless`. */
static Status float_view(Plan *plan, int value, bool gapless, View *view)
{
    TRY(plan_view(plan, value, view));
    int last = view->shape.rank - 1;
    if (view->type == TYPE_FLOAT32 &&
        (!gapless || view->shape.dims[last] == 1 || view->strides.step[last] == 1))
        return STATUS_OK;
    return plan_view_as(plan, value, TYPE_FLOAT32, layout_plain(), view);
}

/* A factor of a product, less any scaling that is still postponed, with the heads of `scores`. */
static Status factor_view(Plan *plan, int value, const Shape *scores, bool gapless, double *scale,
                          View *view)
{
    const Call *before = scale ? plan_postponed(plan, value) : NULL;
    for (int i = 0; before && i < min_int(before->input_count, 2); i++)
        if (!plan_is_constant(plan, input_value(before, i)) &&
            is_scaling(plan, before, input_value(before, i), scale)) {
            value = input_value(before, i);
            break;
        }
    TRY(float_view(plan, value, gapless, view));
    Shape shape = *scores;
    for (int back = 1; back <= 2; back++)
        shape.dims[shape.rank - back] = view->shape.dims[view->shape.rank - back];
    *view = view_broadcast(view, &shape);
    return STATUS_OK;
}

/* A Transpose usually follows that puts the heads of each token side by side: write them so. */
static Status attention_output(Plan *plan, const Call *call, View *view)
{
    int rank = call->out[0].shape.rank;
    Layout layout = layout_plain();
    bool packed = rank == 3 && call_is(call, "Attention");
    if (rank > 2 && !packed && call_is(plan_sole_reader(plan, output_value(call)), "Transpose")) {
        layout.axes[rank - 3] = rank - 2;
        layout.axes[rank - 2] = rank - 3;
    }
    return fast_output(plan, output_value(call), TYPE_FLOAT32, layout, view);
}

static Status plan_pattern(Plan *plan, const Pattern *pattern)
{
    const Call *first = pattern->nodes[0], *last = pattern->last;
    const Shape *scores = &first->out[0].shape;
    AttentionViews views = {.scale = pattern->scale,
                            .flops = 2 * (first->multiply_adds + last->multiply_adds),
                            .has_mask = pattern->mask != NO_VALUE,
                            .hidden_rows_are_0 = pattern->guarded};
    TRY(factor_view(plan, input_value(first, 0), scores, true, &views.scale, &views.queries));
    TRY(factor_view(plan, input_value(first, 1), scores, false, &views.scale, &views.keys));
    TRY(factor_view(plan, input_value(last, 1), scores, false, NULL, &views.values));
    if (views.has_mask) {
        TRY(float_view(plan, pattern->mask, true, &views.mask));
        views.mask = view_broadcast(&views.mask, scores);
    }

    TRY(attention_output(plan, last, &views.output));
    return plan_attention(plan, &views);
}

/* The postponed MatMul that `value` follows from, through postponed nodes. */
static const Call *first_product(const Plan *plan, int value, const Call *last, int depth,
                                 Pattern *pattern)
{
    const Call *call = plan_postponed(plan, value), *found = NULL;
    if (call_is(call, "MatMul"))
        return match(plan, call, pattern) && pattern->last == last ? call : NULL;
    for (int i = 0; call && !found && depth < MOST_NODES && i < call->input_count; i++)
        found = first_product(plan, input_value(call, i), last, depth + 1, pattern);
    return found;
}

Status try_attention(Plan *plan, Call *call, bool *taken)
{
    Pattern pattern;
    *taken = first_product(plan, input_value(call, 0), call, 0, &pattern) != NULL;
    if (*taken)
        return plan_pattern(plan, &pattern);

    /* The values may not have been made yet, so the work waits for the second product. */
    *taken = !plan_is_constant(plan, input_value(call, 1)) && match(plan, call, &pattern) &&
             plan_postpone(plan, call);
    for (int i = 1; *taken && i < pattern.count; i++)
        plan_postpone(plan, pattern.nodes[i]);
    return STATUS_OK;
}

/* ---- The Attention operator */

/* `whole` as (batch, groups, heads in a group, tokens, size). Several heads of queries may share
 * one of keys and values. */
static View grouped(const View *whole, const Heads *heads, int64_t groups, int64_t sharing)
{
    const int64_t *step = whole->strides.step;
    bool shared = heads->heads == groups, packed = whole->shape.rank == 3;
    int64_t feature = step[whole->shape.rank - 1], head = packed ? heads->size * feature : step[1];
    View view = *whole;
    view.shape = (Shape){5, {heads->batch, groups, sharing, heads->tokens, heads->size}};
    view.strides = (Strides){{step[0], head * (shared ? 1 : sharing), shared ? 0 : head,
                              step[whole->shape.rank - 2], feature}};
    return view;
}

Status lower_attention(Plan *plan, Call *call)
{
    const Attention *attention = call->state;
    const Tensor *mask = optional_input(call, ATTENTION_MASK);
    for (int i = 1; i < call->output_count; i++)
        if (has_output(call, i))
            return STATUS_OK;
    if (!is_single(call->out[0].type) || attention->cached || attention->softcap != 0 ||
        has_sliding_window(attention) || optional_input(call, ATTENTION_KEY_COUNTS) ||
        tensor_count(call->in[ATTENTION_V]) == 0 ||
        (mask && (!is_single(mask->type) || attention->mask_keys != attention->key.tokens ||
                  attention->mask_steps[3] != 1)))
        return STATUS_OK;

    AttentionViews views = {.scale = attention->scale,
                            .flops = 2 * call->multiply_adds,
                            .has_mask = mask != NULL,
                            .causal = attention->causal,
                            .hidden_rows_are_0 = true};
    View *inputs[] = {&views.queries, &views.keys, &views.values};
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++)
        TRY(float_view(plan, input_value(call, i), i == ATTENTION_Q, inputs[i]));
    if (mask)
        TRY(plan_view_as(plan, input_value(call, ATTENTION_MASK), TYPE_FLOAT32, layout_plain(),
                         &views.mask));
    TRY(attention_output(plan, call, &views.output));

    int64_t groups = attention->key.heads, sharing = attention->query.heads / groups;
    const int64_t *steps = attention->mask_steps;
    views.queries = grouped(&views.queries, &attention->query, groups, sharing);
    views.values = grouped(&views.values, &attention->value, groups, sharing);
    views.output = grouped(&views.output, &attention->output, groups, sharing);
    views.keys = grouped(&views.keys, &attention->key, groups, sharing);
    views.keys = view_permute(&views.keys, &(Layout){{0, 1, 2, 4, 3}, false});
    views.mask.strides = (Strides){{steps[0], steps[1] * sharing, steps[1], steps[2], 1}};
    return plan_attention(plan, &views);
}
