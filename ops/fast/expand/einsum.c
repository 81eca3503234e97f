/* Einsum as matrix products, from left to right. For two operands, each label is one of
 *
 *     in both, and needed later     an axis of the batch
 *     in both, and not              the depth
 *     in just one                   the rows or the columns; or summed beforehand if not needed */
#include "ops/fast/expand/parts.h"
#include "ops/math/equation.h"

typedef struct {
    int value;
    Term term; /* with no axis of length 1 */
} Factor;

static Term only(const Term *term, LabelSet labels)
{
    Term part = {0};
    for (int axis = 0; axis < term->rank; axis++)
        if (labels >> term->labels[axis] & 1)
            part.labels[part.rank++] = term->labels[axis];
    return part;
}

/* The caller sees that the ranks add up to no more than MAX_RANK. */
static Term joined(Term first, Term second)
{
    for (int axis = 0; axis < second.rank; axis++)
        first.labels[first.rank++] = second.labels[axis];
    return first;
}

static Shape shape_of(const Equation *equation, Term term)
{
    Shape shape = {.rank = term.rank};
    for (int axis = 0; axis < term.rank; axis++)
        shape.dims[axis] = equation->sizes[term.labels[axis]];
    return shape;
}

/* The factor with these axes in this order, summed over its others. */
static int arranged(const Expansion *e, const Equation *equation, Factor factor, Term wanted)
{
    LabelSet kept = term_labels(&wanted);
    bool summed[MAX_RANK];
    for (int axis = 0; axis < factor.term.rank; axis++)
        summed[axis] = !(kept >> factor.term.labels[axis] & 1);
    Term term = only(&factor.term, kept);
    Shape shape = shape_of(equation, term);
    int value =
        reshaped(e, reduced(e, "ReduceSum", factor.value, summed, factor.term.rank), &shape);

    int64_t order[MAX_RANK] = {0};
    for (int axis = 0; axis < wanted.rank; axis++)
        while (term.labels[order[axis]] != wanted.labels[axis])
            order[axis]++;
    return transposed(e, value, order, wanted.rank);
}

static int matrices(const Expansion *e, const Equation *equation, Factor factor, Term batch,
                    Term rows, Term columns)
{
    Shape shape = shape_of(equation, batch), down = shape_of(equation, rows),
          across = shape_of(equation, columns);
    shape.dims[shape.rank++] = shape_count(&down);
    shape.dims[shape.rank++] = shape_count(&across);
    return reshaped(e, arranged(e, equation, factor, joined(joined(batch, rows), columns)), &shape);
}

static Factor product(const Expansion *e, const Equation *equation, Factor a, Factor b,
                      LabelSet needed)
{
    LabelSet both = term_labels(&a.term) & term_labels(&b.term);
    Term batch = only(&a.term, both & needed), depth = only(&a.term, both & ~needed);
    Term rows = only(&a.term, needed & ~both), columns = only(&b.term, needed & ~both);
    Factor y = {NO_VALUE, joined(joined(batch, rows), columns)};
    Shape shape = shape_of(equation, y.term);
    if (depth.rank > 0) {
        int left = matrices(e, equation, a, batch, rows, depth);
        y.value = apply(e, "MatMul", OF(left, matrices(e, equation, b, batch, depth, columns)));
        y.value = reshaped(e, y.value, &shape);
        return y;
    }
    /* With nothing to sum, it is a product of elements, each factor broadcast along the other. */
    Shape left = shape, right = shape;
    for (int axis = batch.rank; axis < shape.rank; axis++)
        (axis < batch.rank + rows.rank ? &right : &left)->dims[axis] = 1;
    int first = reshaped(e, arranged(e, equation, a, joined(batch, rows)), &left);
    int second = reshaped(e, arranged(e, equation, b, joined(batch, columns)), &right);
    y.value = apply(e, "Mul", OF(first, second));
    return y;
}

/* Returns false for a diagonal. */
static bool factor_of(const Expansion *e, const Equation *equation, int index, Factor *factor)
{
    const Term *term = &equation->inputs[index];
    LabelSet long_axes = 0;
    for (int axis = 0; axis < term->rank; axis++)
        long_axes |= (LabelSet)(e->call->in[index]->shape.dims[axis] != 1) << term->labels[axis];
    factor->term = only(term, long_axes);
    Shape shape = shape_of(equation, factor->term);
    factor->value = reshaped(e, input(e, index), &shape);
    return factor->term.rank == __builtin_popcountll(long_axes);
}

void expand_einsum(const Expansion *e)
{
    const Equation *equation = e->call->state;
    Factor y, next;
    int count = e->call->input_count;
    if (!type_is_float(e->call->out[0].type))
        return;
    LabelSet all = 0;
    for (int i = 0; i < count; i++)
        all |= term_labels(&equation->inputs[i]);
    if (__builtin_popcountll(all) > MAX_RANK - 2 || !factor_of(e, equation, 0, &y))
        return;

    for (int i = 1; i < count; i++) {
        LabelSet needed = term_labels(&equation->output);
        for (int later = i + 1; later < count; later++)
            needed |= term_labels(&equation->inputs[later]);
        if (!factor_of(e, equation, i, &next))
            return;
        bool weights_first = plan_is_constant(e->plan, y.value); /* they are packed on the right */
        y = product(e, equation, weights_first ? next : y, weights_first ? y : next, needed);
    }
    replace(e, arranged(e, equation, y, only(&equation->output, term_labels(&y.term))));
}
