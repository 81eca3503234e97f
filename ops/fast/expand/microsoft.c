/* ONNX Runtime's operators that are standard ones in another spelling, or a few of those. */
#include "ops/contrib/gates.h"
#include "ops/fast/expand/parts.h"
#include "ops/quant/matmul_bnb4.h"

static int channels_moved(const Expansion *e, int x, bool to_first)
{
    int64_t order[MAX_RANK];
    int rank = e->call->in[0]->shape.rank;
    channels_order(rank, to_first, order);
    return transposed(e, x, order, rank);
}

void expand_inner_operator(const Expansion *e, const Respelled *r)
{
    int inputs[MOST_RESPELLED_INPUTS];
    for (int i = 0; i < r->node.input_count; i++)
        inputs[i] = input(e, r->inputs[i].source);
    if (r->channels_last)
        inputs[0] = channels_moved(e, input(e, 0), true);
    Node part = r->node;
    part.inputs = inputs;
    int y = plan_add_part(e->plan, e->call, &part);
    replace(e, r->channels_last ? channels_moved(e, y, false) : y);
}

void expand_respelled(const Expansion *e)
{
    expand_inner_operator(e, e->call->state);
}

void expand_gated_add(const Expansion *e)
{
    if (is_single(e->call->out[0].type))
        replace(e, plus(e, input(e, 0), apply(e, "Mul", OF(input(e, 1), input(e, 2)))));
}

void expand_gated_norm(const Expansion *e)
{
    const GatedNorm *norm = e->call->state;
    if (!is_single(e->call->out[0].type))
        return;
    const Shape *shape = &e->call->out[0].shape;
    Shape rows = {2, {shape_count(shape) / norm->length, norm->length}};
    int x = reshaped(e, widened(e, input(e, 0)), &rows), scale = widened(e, input(e, 1));
    int normal =
        apply_with(e, "RMSNormalization", OF(x, scale), WITH_FLOAT("epsilon", norm->epsilon));
    int gate = widened(e, input(e, 2)), opened = apply(e, "Sigmoid", OF(gate));
    if (norm->silu)
        opened = apply(e, "Mul", OF(gate, opened));
    replace(e, apply(e, "Mul", OF(reshaped(e, normal, shape), opened)));
}

static int as_vector(const Expansion *e, int index)
{
    return reshaped(e, widened(e, input(e, index)),
                    &(Shape){1, {tensor_count(e->call->in[index])}});
}

void expand_decay_gate(const Expansion *e)
{
    Type type = e->call->out[0].type;
    if (!is_single(type))
        return;
    int x = widened(e, input(e, 0));
    int rate = apply(e, "Softplus", OF(plus(e, x, as_vector(e, DECAY_BIAS))));
    int results[2] = {converted(e, apply(e, "Mul", OF(rate, as_vector(e, DECAY_SCALE))), type)};
    results[1] = has_output(e->call, 1) ? apply(e, "Sigmoid", OF(input(e, DECAY_RATE))) : NO_VALUE;
    plan_replace(e->plan, e->call, results);
}

/* The level of each code, in order. A table gives the two of a byte at once. */
static int levels_of_codes(const Expansion *e, const CodebookProduct *p)
{
    double pairs[UINT8_MAX + 1][2];
    for (int byte = 0; byte <= UINT8_MAX; byte++) {
        pairs[byte][0] = p->levels[byte / BNB4_LEVELS];
        pairs[byte][1] = p->levels[byte % BNB4_LEVELS];
    }
    int table = plan_add_constant(e->plan, &(Shape){2, {UINT8_MAX + 1, 2}}, TYPE_FLOAT32, *pairs);
    int levels = apply(e, "Gather", OF(table, converted(e, input(e, BNB4_CODES), TYPE_INT32)));
    return reshaped(e, levels, &(Shape){1, {2 * tensor_count(e->call->in[BNB4_CODES])}});
}

/* The weights are folded into floats, and packed like any others. */
void expand_matmul_bnb4(const Expansion *e)
{
    const CodebookProduct *p = e->call->state;
    if (!is_single(e->call->out[0].type) || !plan_is_constant(e->plan, input(e, BNB4_CODES)) ||
        !plan_is_constant(e->plan, input(e, BNB4_SCALES)))
        return;
    int64_t count = p->depth * p->columns, block = min_int(p->block_size, count);
    int64_t blocks = divide_up(count, block);
    int levels = sliced(e, levels_of_codes(e, p), 0, 0, count);
    levels = apply(e, "Pad", OF(levels, integers(e, (int64_t[]){0, blocks * block - count}, 2)));
    levels = reshaped(e, levels, &(Shape){2, {blocks, block}});
    int scales = reshaped(e, widened(e, input(e, BNB4_SCALES)), &(Shape){2, {blocks, 1}});
    int weights = reshaped(e, apply(e, "Mul", OF(levels, scales)), &(Shape){1, {blocks * block}});

    Shape stored = {2, {p->transposed ? p->columns : p->depth, -1}};
    weights = reshaped(e, sliced(e, weights, 0, 0, count), &stored);
    weights = transposed(e, weights, (int64_t[]){p->transposed, !p->transposed}, 2);
    replace(e, apply(e, "MatMul", OF(widened(e, input(e, 0)), weights)));
}
