/* CumSum and CumProd: the running sum or product along an axis.
 *
 *     y[i] = x[0] + x[1] + ... + x[i]
 *
 * `exclusive` leaves x[i] itself out, and `reverse` starts from the far end.
 *
 * LogCumSumExp is the running sum of numbers that are held as logarithms:
 *
 *     y[i] = log(exp(x[0]) + ... + exp(x[i])) */
#include "ops/math/cumulative.h"

#include <math.h>

#include "ops/math/arguments.h"
#include "ops/math/elementary.h"
#include "ops/math/integers.h"
#include "ops/math/lines.h"
#include "ops/nn/cost.h"

static void accumulate_reals(const Call *call, int64_t at, int64_t step)
{
    const Cumulative *c = call->state;
    double total = c->multiply;
    for (int64_t i = 0; i < c->lines.length; i++, at += step) {
        double x = input_reals(call, 0)[at], before = total;
        total = c->multiply ? total * x : total + x;
        output_reals(call, 0)[at] = c->exclusive ? before : total;
    }
}

static void accumulate_integers(const Call *call, int64_t at, int64_t step)
{
    const Cumulative *c = call->state;
    int64_t total = c->multiply;
    for (int64_t i = 0; i < c->lines.length; i++, at += step) {
        int64_t x = input_integers(call, 0)[at], before = total;
        total = c->multiply ? wrapping_multiply(total, x) : wrapping_add(total, x);
        output_integers(call, 0)[at] = c->exclusive ? before : total;
    }
}

/* A task is one line. */
static void kernel(const Call *call, Tasks tasks)
{
    const Cumulative *c = call->state;
    int64_t step = c->reverse ? -c->lines.step : c->lines.step;
    for (int64_t line = tasks.begin; line < tasks.end; line++) {
        int64_t first = line_start(&c->lines, line);
        if (c->reverse)
            first += (c->lines.length - 1) * c->lines.step;
        if (type_is_float(call->in[0]->type))
            accumulate_reals(call, first, step);
        else
            accumulate_integers(call, first, step);
    }
}

static Status prepare(Call *call)
{
    const Tensor *x = call->in[0];
    int64_t given_axis = 0;
    int axis;
    TRY(input_int(call, 1, "the axis", &given_axis));
    TRY(resolve_axis(given_axis, x->shape.rank, &axis));

    Cumulative *c = call->state;
    *c = (Cumulative){.lines = lines_along(&x->shape, axis),
                      .multiply = node_is(call->node, "CumProd"),
                      .exclusive = attribute_int(call, "exclusive", 0),
                      .reverse = attribute_int(call, "reverse", 0)};
    set_output(call, 0, x->type, &x->shape);
    call->task_count = c->lines.count;
    call->task_cost = CYCLES_CHAINED * c->lines.length;
    return STATUS_OK;
}

/* log(exp(a) + exp(b)). Taking the larger out keeps exp from overflowing. */
static double log_add_exp(double a, double b)
{
    double larger = a > b || isnan(a) ? a : b;
    return isinf(larger) ? larger : larger + exact_log1p(exact_exp(-fabs(a - b)));
}

/* A task is one line. */
static void log_sum_kernel(const Call *call, Tasks tasks)
{
    const Lines *lines = call->state;
    for (int64_t line = tasks.begin; line < tasks.end; line++) {
        const double *x = input_reals(call, 0) + line_start(lines, line);
        double *y = output_reals(call, 0) + line_start(lines, line), total = -INFINITY;
        for (int64_t i = 0; i < lines->length; i++)
            y[i * lines->step] = total = log_add_exp(total, x[i * lines->step]);
    }
}

static Status prepare_log_sum(Call *call)
{
    const Tensor *x = call->in[0];
    int axis;
    TRY(resolve_axis(attribute_int(call, "axis", 0), x->shape.rank, &axis));
    Lines *lines = call->state;
    *lines = lines_along(&x->shape, axis);
    set_output(call, 0, x->type, &x->shape);
    call->task_count = lines->count;
    call->task_cost = task_cost_of(lines->length, CYCLES_EXP + CYCLES_LOG);
    return STATUS_OK;
}

#define CUMULATIVE(op_name, first_opset)                                                    \
    {                                                                                       \
        .name = (op_name), .since = (first_opset), .inputs = {2, 2}, .outputs = {1, 1},     \
        .types = TYPES_NUMBER, .elements = ELEMENTS_WIDE, .state_size = sizeof(Cumulative), \
        .prepare = prepare, .kernel = kernel                                                \
    }

static const Operator operators[] = {
    CUMULATIVE("CumSum", 11),
    CUMULATIVE("CumProd", 26),
    {.name = "LogCumSumExp",
     .since = 29,
     .inputs = {1, 1},
     .outputs = {1, 1},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .state_size = sizeof(Lines),
     .prepare = prepare_log_sum,
     .kernel = log_sum_kernel},
};
OPERATOR_FILE(cumulative, operators);
