/* Einsum: multiplies its inputs, with their axes matched by the letters of an equation, and sums
 * over each letter that the output lacks.
 *
 *     "ij,jk->ik"   a matrix product      "ii->i"   a diagonal      "ij->ji"   a transposition
 *
 * The inputs are taken in from left to right, and a letter is summed as soon as no later input has
 * it. A chain of matrices then costs a product for each, and not a loop over all letters at once.
 */
#include <limits.h>
#include <string.h>

#include "ops/math/equation.h"
#include "ops/math/integers.h"
#include "ops/math/runs.h"

/* Joins the result so far with the next input; those are the two operands of each loop. */
typedef struct {
    Loop outputs, sum;
} Contraction;

typedef struct {
    Equation equation;
    Contraction *steps;
    int step_count;
    int64_t largest_partial; /* elements in a result between two steps */
} Einsum;

/* The scratch: the step under way, and room for two partial results. */
typedef struct {
    const Contraction *step;
    const void *a, *b;
    void *y;
    double partials[];
} Progress;

/* ---- Running. A task is one output of one step. */

static void add_real_products(const Progress *p, Run run, int64_t a_start, int64_t b_start)
{
    const double *a = (const double *)p->a + a_start, *b = (const double *)p->b + b_start;
    double *y = (double *)p->y + run.first;
    for (int64_t j = 0; j < run.length; j++)
        y[j] += a[j * run.step[0]] * b[j * run.step[1]];
}

static void add_integer_products(const Progress *p, Run run, int64_t a_start, int64_t b_start)
{
    const int64_t *a = (const int64_t *)p->a + a_start, *b = (const int64_t *)p->b + b_start;
    int64_t *y = (int64_t *)p->y + run.first;
    for (int64_t j = 0; j < run.length; j++)
        y[j] = wrapping_add(y[j], wrapping_multiply(a[j * run.step[0]], b[j * run.step[1]]));
}

static void contract(const Call *call, Tasks tasks)
{
    const Progress *p = call->scratch;
    void (*add_products)(const Progress *, Run, int64_t, int64_t) =
        type_is_float(call->in[0]->type) ? add_real_products : add_integer_products;
    for (Run run; next_run(&p->step->outputs, &tasks, &run);) {
        memset((double *)p->y + run.first, 0, run.length * sizeof(double));
        Tasks terms = {.end = shape_count(&p->step->sum.shape)};
        for (Run sum; next_run(&p->step->sum, &terms, &sum);)
            for (int64_t k = 0; k < sum.length; k++)
                add_products(p, run, run.offset[0] + sum.offset[0] + k * sum.step[0],
                             run.offset[1] + sum.offset[1] + k * sum.step[1]);
    }
}

static Status run(const Call *call)
{
    /* A lone input is joined with the scalar 1. */
    static const double real_one = 1;
    static const int64_t integer_one = 1;
    const void *one = type_is_float(call->in[0]->type) ? (const void *)&real_one : &integer_one;

    const Einsum *einsum = call->state;
    Progress *p = call->scratch;
    p->y = call->wide_in[0];
    for (int i = 0; i < einsum->step_count; i++) {
        p->step = &einsum->steps[i];
        p->a = p->y;
        p->b = call->input_count > 1 ? call->wide_in[i + 1] : one;
        p->y = i + 1 < einsum->step_count ? p->partials + i % 2 * einsum->largest_partial
                                          : call->wide_out[0];
        run_tasks(call, contract, shape_count(&p->step->outputs.shape),
                  2 + 2 * shape_count(&p->step->sum.shape));
    }
    return STATUS_OK;
}

/* ---- Planning */

typedef struct {
    Term term;
    Shape shape;
} Operand;

static Status operand_of_term(const Equation *equation, const Term *term, Operand *operand)
{
    *operand = (Operand){*term, {.rank = term->rank}};
    for (int axis = 0; axis < term->rank; axis++)
        operand->shape.dims[axis] = equation->sizes[term->labels[axis]];
    return shape_check(&operand->shape);
}

static Status operand_of_labels(const Equation *equation, LabelSet labels, Operand *operand)
{
    *operand = (Operand){0};
    for (int label = 0; label < LABEL_COUNT; label++)
        if (labels >> label & 1 && equation->sizes[label] != 1) {
            TRY(shape_append(&operand->shape, equation->sizes[label]));
            operand->term.labels[operand->term.rank++] = label;
        }
    return shape_check(&operand->shape);
}

/* How `operand` is read while the labels of `walk` advance. Where a label names two of its axes,
 * their strides add up: that walks the diagonal. */
static Strides strides_by_label(const Operand *operand, const Term *walk)
{
    Strides dense = strides_dense(&operand->shape), strides = {0};
    for (int i = 0; i < walk->rank; i++)
        for (int axis = 0; axis < operand->term.rank; axis++)
            if (operand->term.labels[axis] == walk->labels[i] && operand->shape.dims[axis] != 1)
                strides.step[i] += dense.step[axis];
    return strides;
}

static Loop loop_over(const Operand *walk, const Operand *a, const Operand *b)
{
    Strides strides[] = {strides_by_label(a, &walk->term), strides_by_label(b, &walk->term)};
    return loop_create(&walk->shape, strides, 2);
}

/* For each label, the last input that has it; INT_MAX if the output does. */
static void find_last_uses(const Equation *equation, int input_count, int *last_use)
{
    for (int i = 0; i <= input_count; i++) {
        const Term *term = i < input_count ? &equation->inputs[i] : &equation->output;
        for (int axis = 0; axis < term->rank; axis++)
            last_use[term->labels[axis]] = i < input_count ? i : INT_MAX;
    }
}

static Status plan_steps(Call *call, const Equation *equation, const Operand *output)
{
    Einsum *einsum = call->state;
    int last_use[LABEL_COUNT] = {0};
    find_last_uses(equation, call->input_count, last_use);

    Operand a = {equation->inputs[0], call->in[0]->shape};
    for (int next = 1; next <= einsum->step_count; next++) {
        Operand b = {0}, result = *output, summed;
        if (next < call->input_count)
            b = (Operand){equation->inputs[next], call->in[next]->shape};
        LabelSet present = term_labels(&a.term) | term_labels(&b.term), needed = 0;
        for (int label = 0; label < LABEL_COUNT; label++)
            needed |= (LabelSet)(last_use[label] > next) << label;

        TRY(operand_of_labels(equation, present & ~needed, &summed));
        if (next < einsum->step_count) {
            TRY(operand_of_labels(equation, present & needed, &result));
            einsum->largest_partial = max_int(einsum->largest_partial, shape_count(&result.shape));
        }
        einsum->steps[next - 1] =
            (Contraction){loop_over(&result, &a, &b), loop_over(&summed, &a, &b)};
        if (call->input_count > 1)
            call->multiply_adds +=
                (double)shape_count(&result.shape) * (double)shape_count(&summed.shape);
        a = result;
    }
    return STATUS_OK;
}

static Status prepare(Call *call)
{
    Einsum *einsum = call->state;
    Equation *equation = &einsum->equation;
    Operand output;
    TRY(equation_read(call, equation));
    for (int i = 1; i < call->input_count; i++)
        TRY(expect_same_type(call->in[i], call->in[0], "an operand"));
    TRY(operand_of_term(equation, &equation->output, &output));
    set_output(call, 0, call->in[0]->type, &output.shape);

    einsum->step_count = (int)max_int(call->input_count - 1, 1);
    TRY_ALLOCATE(einsum->steps,
                 pool_allocate(&call->pool, einsum->step_count, sizeof(Contraction)));
    TRY(plan_steps(call, equation, &output));
    call->scratch_bytes =
        (int64_t)(sizeof(Progress) + 2 * einsum->largest_partial * sizeof(double));
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "Einsum",
     .since = 12,
     .inputs = {1, MANY},
     .outputs = {1, 1},
     .types = TYPES_NUMBER,
     .elements = ELEMENTS_WIDE,
     .flags = OP_PRODUCT,
     .state_size = sizeof(Einsum),
     .prepare = prepare,
     .run = run},
};
OPERATOR_FILE(einsum, operators);
