/* Finding attention as exporters spell it out:
 *
 *     MatMul(queries, keys) -> [Mul or Div by a number] -> [Add one or two masks] -> Softmax
 *         -> [Where(IsNaN, 0, itself)] -> MatMul(.., values)
 *
 * The queries and the keys may each have been multiplied by a number first, and the heads of the
 * keys and values repeated. In a quantised graph there are round trips between the nodes. */
#include "ops/fast/nn/attention.h"
#include "ops/fast/match/bytes.h"
#include "ops/math/matmul.h"
#include "ops/nn/softmax.h"

enum { MOST_NODES = 9 + ATTENTION_ROUNDINGS * (MOST_TABLE_NODES + 2) };

typedef struct {
    const Call *nodes[MOST_NODES], *last; /* all but the second product; and that */
    int count, masks[MOST_MASKS], mask_count;
    const Shape *windows; /* the scores with their first axis split, as a mask sees them; or NULL */
    double scale;
    bool guarded;
    RoundTrip trips[ATTENTION_ROUNDINGS];
} Pattern;

static int result_of(const Pattern *pattern)
{
    return output_value(pattern->nodes[pattern->count - 1]);
}

/* Returns the node that comes next. */
static const Call *take(const Plan *plan, Pattern *pattern, const Call *call)
{
    pattern->nodes[pattern->count++] = call;
    return plan_sole_reader(plan, output_value(call));
}

static const Call *take_any_trip(const Plan *plan, Pattern *pattern, AttentionRounding which)
{
    RoundTrip *trip = &pattern->trips[which];
    if (!match_round_trip(plan, result_of(pattern), trip))
        return plan_sole_reader(plan, result_of(pattern));
    take(plan, pattern, trip->narrowing.quantize);
    for (int i = 0; i < trip->narrowing.function.count; i++)
        take(plan, pattern, trip->narrowing.function.nodes[i]);
    return take(plan, pattern, trip->dequantize);
}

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
static bool take_guard(const Plan *plan, Pattern *pattern)
{
    int value = result_of(pattern);
    if (plan_is_exposed(plan, value) || plan_reader_count(plan, value) != 2)
        return false;
    const Call *test = plan_reader(plan, value, 0), *where = plan_reader(plan, value, 1);
    double replacement;
    if (!call_is(test, "IsNaN") || !call_is(where, "Where") ||
        plan_sole_reader(plan, output_value(test)) != where || input_value(where, 2) != value ||
        !plan_scalar(plan, input_value(where, 1), &replacement) || replacement != 0)
        return false;
    take(plan, pattern, test);
    take(plan, pattern, where);
    return true;
}

/* If `*next` adds a mask, takes it. */
static bool take_mask(const Plan *plan, Pattern *pattern, const Call **next)
{
    const Call *add = *next;
    if (!call_is(add, "Add") || !broadcasts_plainly(add) ||
        input_value(add, 0) == input_value(add, 1) || pattern->mask_count == MOST_MASKS)
        return false;
    int value = other_input(add, result_of(pattern));
    const Shape *mask = &plan_tensor(plan, value)->shape,
                *scores = &plan_tensor(plan, result_of(pattern))->shape;
    if (mask->rank == 0 || mask->dims[mask->rank - 1] != scores->dims[scores->rank - 1] ||
        !shape_equal(&add->out[0].shape, scores))
        return false;
    pattern->masks[pattern->mask_count++] = value;
    *next = take(plan, pattern, add);
    return true;
}

/* Shifted windows add their mask to (batch, windows, heads, queries, keys), between two Reshapes.
 */
static const Call *take_mask_of_windows(const Plan *plan, Pattern *pattern, const Call *reshape)
{
    const Shape *from = &reshape->in[0]->shape, *to = pattern->windows = &reshape->out[0].shape;
    if (from->rank != 4 || to->rank != 5 ||
        memcmp(from->dims + 1, to->dims + 2, 3 * sizeof *to->dims) != 0)
        return NULL;
    const Call *next = take(plan, pattern, reshape);
    return take_mask(plan, pattern, &next) && call_is(next, "Reshape") ? take(plan, pattern, next)
                                                                       : NULL;
}

static bool match(const Plan *plan, const Call *first, Pattern *pattern)
{
    if (!call_is(first, "MatMul") || first->in[0]->shape.rank < 2 || first->in[1]->shape.rank < 2)
        return false;
    *pattern = (Pattern){.nodes = {first}, .count = 1, .scale = 1};
    const Shape *scores = &first->out[0].shape;
    const Call *next = take_any_trip(plan, pattern, ROUND_SCORES);
    if (is_scaling(plan, next, result_of(pattern), &pattern->scale))
        next = take(plan, pattern, next);
    if (take_mask(plan, pattern, &next) && pattern->scale == 1)
        next = take_any_trip(plan, pattern, ROUND_MASKED);
    if (!pattern->trips[ROUND_MASKED].dequantize && !take_mask(plan, pattern, &next) &&
        call_is(next, "Reshape"))
        next = take_mask_of_windows(plan, pattern, next);
    if (!call_is(next, "Softmax") || !shape_equal(&next->out[0].shape, scores))
        return false;
    const SoftmaxRows *rows = next->state;
    take(plan, pattern, next);

    pattern->guarded = take_guard(plan, pattern);
    const Call *last = pattern->last = take_any_trip(plan, pattern, ROUND_WEIGHTS);
    return rows->inner == 1 && rows->length == scores->dims[scores->rank - 1] &&
           call_is(last, "MatMul") && input_value(last, 1) != result_of(pattern) &&
           last->in[1]->shape.rank >= 2 && tensor_count(last->in[1]) > 0 &&
           shape_equal(&((const MatMul *)last->state)->batch,
                       &((const MatMul *)first->state)->batch);
}

Status float_view(Plan *plan, int value, bool gapless, View *view)
{
    TRY(plan_view(plan, value, view));
    int last = view->shape.rank - 1;
    if (view->type == TYPE_FLOAT32 &&
        (!gapless || view->shape.dims[last] == 1 || view->strides.step[last] == 1))
        return STATUS_OK;
    return plan_view_as(plan, value, TYPE_FLOAT32, layout_plain(), view);
}

/* A factor of a product, less any scaling that is still postponed. */
static int without_scaling(const Plan *plan, int value, double *scale)
{
    const Call *before = plan_postponed(plan, value);
    for (int i = 0; before && i < min_int(before->input_count, 2); i++)
        if (!plan_is_constant(plan, input_value(before, i)) &&
            is_scaling(plan, before, input_value(before, i), scale))
            return input_value(before, i);
    return value;
}

/* A factor of a product, with the heads of `scores`. */
static Status factor_view(Plan *plan, int value, const Shape *scores, bool gapless, View *view)
{
    TRY(float_view(plan, value, gapless, view));
    Shape shape = *scores;
    for (int back = 1; back <= 2; back++)
        shape.dims[shape.rank - back] = view->shape.dims[view->shape.rank - back];
    *view = view_broadcast(view, &shape);
    return STATUS_OK;
}

static bool swaps_last_two(const Call *call)
{
    if (!call_is(call, "Transpose"))
        return false;
    Strides numbered = {{0}}, turned;
    int last = call->in[0]->shape.rank - 1, moved = 0;
    for (int axis = 0; axis <= last; axis++)
        numbered.step[axis] = axis;
    call->node->op->restride(call, 0, &numbered, &turned);
    for (int axis = 0; axis <= last; axis++)
        moved += turned.step[axis] != axis;
    return moved == 2 && turned.step[last] == last - 1;
}

/* Exporters repeat the heads of keys and values by an Expand to (batch, heads, sharing, tokens,
 * size) and a Reshape, which would copy them. If that is still postponed, this gives each head
 * once. Otherwise `*sharing` is 1. */
static Status unrepeated(Plan *plan, int value, const Shape *scores, View *view, int64_t *sharing)
{
    const Call *reshape = plan_postponed(plan, value);
    bool turned = swaps_last_two(reshape);
    if (turned)
        reshape = plan_postponed(plan, input_value(reshape, 0));
    *sharing = 1;
    if (!call_is(reshape, "Reshape") || scores->rank != 4 || reshape->in[0]->shape.rank != 5)
        return STATUS_OK;
    TRY(plan_view(plan, input_value(reshape, 0), view));
    const int64_t *dims = view->shape.dims, *step = view->strides.step;
    Shape merged = {4, {dims[0], dims[1] * dims[2], dims[3], dims[4]}};
    if (view->type != TYPE_FLOAT32 || step[2] != 0 ||
        !shape_equal(&merged, &reshape->out[0].shape) || merged.dims[0] != scores->dims[0] ||
        merged.dims[1] != scores->dims[1])
        return STATUS_OK;
    *sharing = dims[2];
    view->shape = (Shape){4, {dims[0], dims[1], dims[3 + turned], dims[4 - turned]}};
    view->strides = (Strides){{step[0], step[1], step[3 + turned], step[4 - turned]}};
    return STATUS_OK;
}

static Status view_keys_and_values(Plan *plan, int keys, int values, const Shape *scores,
                                   AttentionViews *views)
{
    int64_t value_sharing;
    TRY(unrepeated(plan, keys, scores, &views->keys, &views->sharing));
    TRY(unrepeated(plan, values, scores, &views->values, &value_sharing));
    if (views->sharing > 1 && views->sharing == value_sharing)
        return STATUS_OK;
    views->sharing = 1;
    TRY(factor_view(plan, keys, scores, false, &views->keys));
    TRY(factor_view(plan, values, scores, false, &views->values));
    int axis = scores->rank - 3;
    if (axis >= 0 && views->keys.strides.step[axis] == 0 && views->values.strides.step[axis] == 0) {
        views->sharing = scores->dims[axis];
        views->keys.shape.dims[axis] = views->values.shape.dims[axis] = 1;
    }
    return STATUS_OK;
}

/* A Transpose usually follows that puts the heads of each token side by side: write them so. */
Status attention_output(Plan *plan, const Call *call, View *view)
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

static void split_into_windows(View *view, const Shape *windows)
{
    const int64_t *dims = view->shape.dims;
    if (view->shape.rank == 4) /* splitting an axis never needs a copy */
        view_reshape(view,
                     &(Shape){5, {windows->dims[0], windows->dims[1], dims[1], dims[2], dims[3]}},
                     view);
}

static Status plan_pattern(Plan *plan, const Pattern *pattern)
{
    const Call *first = pattern->nodes[0], *last = pattern->last;
    const Shape *scores = &first->out[0].shape;
    AttentionViews views = {.scale = pattern->scale,
                            .flops = 2 * (first->multiply_adds + last->multiply_adds),
                            .mask_count = pattern->mask_count,
                            .hidden_rows_are_0 = pattern->guarded};
    int queries = input_value(first, 0), keys = input_value(first, 1);
    if (!pattern->trips[ROUND_SCORES].dequantize && !pattern->trips[ROUND_MASKED].dequantize) {
        queries = without_scaling(plan, queries, &views.scale);
        keys = without_scaling(plan, keys, &views.scale);
    }
    for (int i = 0; i < ATTENTION_ROUNDINGS; i++)
        if (pattern->trips[i].dequantize)
            TRY(round_trip_rounding(plan, &pattern->trips[i], &views.roundings[i]));
    TRY(factor_view(plan, queries, scores, true, &views.queries));
    TRY(view_keys_and_values(plan, keys, input_value(last, 1), scores, &views));
    for (int i = 0; i < pattern->mask_count; i++) {
        TRY(float_view(plan, pattern->masks[i], true, &views.masks[i]));
        bool of_windows = pattern->windows && i == pattern->mask_count - 1;
        views.masks[i] = view_broadcast(&views.masks[i], of_windows ? pattern->windows : scores);
    }
    TRY(attention_output(plan, last, &views.output));
    View *all[] = {&views.queries, &views.keys, &views.values, &views.output, &views.masks[0]};
    for (size_t i = 0; pattern->windows && i < sizeof all / sizeof(View *); i++)
        split_into_windows(all[i], pattern->windows);
    return plan_attention(plan, &views);
}

/* The postponed MatMul that `value` follows from, through postponed nodes. A mask may have such
 * nodes behind it too, so `budget` bounds the search. */
static const Call *first_product(const Plan *plan, int value, const Call *last, int *budget,
                                 Pattern *pattern)
{
    const Call *call = plan_postponed(plan, value), *found = NULL;
    if (call_is(call, "MatMul"))
        return match(plan, call, pattern) && pattern->last == last ? call : NULL;
    for (int i = 0; call && !found && *budget > 0 && i < call->input_count; i++) {
        *budget -= i == 0;
        found = first_product(plan, input_value(call, i), last, budget, pattern);
    }
    return found;
}

Status try_attention(Plan *plan, Call *call, bool *taken)
{
    Pattern pattern;
    *taken =
        first_product(plan, input_value(call, 0), call, &(int){2 * MOST_NODES}, &pattern) != NULL;
    if (*taken)
        return plan_pattern(plan, &pattern);

    /* The values may not have been made yet, so the work waits for the second product. */
    *taken = !plan_is_constant(plan, input_value(call, 1)) && match(plan, call, &pattern) &&
             plan_postpone(plan, call);
    for (int i = 1; *taken && i < pattern.count; i++)
        plan_postpone(plan, pattern.nodes[i]);
    return STATUS_OK;
}
