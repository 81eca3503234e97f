/* Finding the layer normalisations that exporters spell out:
 *
 *     d = x - ReduceMean(x), or for the RMS kind, d = x
 *     y = d / Sqrt(ReduceMean(d^2) + epsilon) [* scale] [+ bias]
 *
 * The division may be a product with the reciprocal. */
#include "ops/fast/nn/norm.h"

#include "ops/fast/match/affine.h"
#include "ops/math/reduce.h"

enum { MOST_NODES = 12 };

typedef struct {
    const Plan *plan;
    const Call *nodes[MOST_NODES];
    int count, axis;
} Pattern;

/* The one axis that a ReduceMean takes and keeps, or -1. */
static int mean_axis(const Call *call)
{
    int axis = -1, count = 0;
    for (int i = 0; call_is(call, "ReduceMean") && i < call->in[0]->shape.rank; i++)
        if (((const Reduction *)call->state)->reduced[i]) {
            axis = i;
            count++;
        }
    return count == 1 && ((const Reduction *)call->state)->keep_dims ? axis : -1;
}

int squared_value(const Plan *plan, const Call *call)
{
    double exponent;
    bool squares = call_is(call, "Mul")
                       ? input_value(call, 1) == input_value(call, 0)
                       : call_is(call, "Pow") &&
                             plan_scalar(plan, input_value(call, 1), &exponent) && exponent == 2 &&
                             call->in[1]->shape.rank <= call->in[0]->shape.rank;
    return squares ? input_value(call, 0) : NO_VALUE;
}

static int result_of(const Pattern *pattern)
{
    return output_value(pattern->nodes[pattern->count - 1]);
}

/* The only reader of the result so far, if it is such a node. */
static const Call *next_if(const Pattern *pattern, const char *op_type)
{
    const Call *next = plan_sole_reader(pattern->plan, result_of(pattern));
    return call_is(next, op_type) && broadcasts_plainly(next) ? next : NULL;
}

static const Call *take(Pattern *pattern, const Call *call)
{
    if (call)
        pattern->nodes[pattern->count++] = call;
    return call;
}

/* From the mean of the squares of `d`, which is the result so far, to d over its root. */
static bool take_division(Pattern *pattern, int d, double *epsilon)
{
    int variance = result_of(pattern);
    const Call *add = take(pattern, next_if(pattern, "Add"));
    if (!add || !plan_scalar(pattern->plan, other_input(add, variance), epsilon) ||
        !take(pattern, next_if(pattern, "Sqrt")))
        return false;
    double one;
    const Call *last = take(pattern, next_if(pattern, "Div"));
    if (last ? plan_scalar(pattern->plan, input_value(last, 0), &one) && one == 1
             : take(pattern, next_if(pattern, "Reciprocal")) != NULL) {
        int factor = result_of(pattern);
        last = take(pattern, next_if(pattern, "Mul"));
        if (!last || other_input(last, factor) != d)
            return false;
    } else if (!last || input_value(last, 0) != d) {
        return false;
    }
    return shape_equal(&last->out[0].shape, &plan_tensor(pattern->plan, d)->shape);
}

static bool take_centred(Pattern *pattern, RowJob *job)
{
    const Plan *plan = pattern->plan;
    const Call *subtract = take(pattern, next_if(pattern, "Sub"));
    if (!subtract || input_value(subtract, 0) != job->input)
        return false;
    int d = output_value(subtract);
    return !plan_is_exposed(plan, d) && plan_reader_count(plan, d) == 2 &&
           squared_value(plan, take(pattern, plan_reader(plan, d, 0))) == d &&
           mean_axis(take(pattern, next_if(pattern, "ReduceMean"))) == pattern->axis &&
           take_division(pattern, d, &job->epsilon);
}

/* Takes the next node if it applies a constant vector along the row. */
static int take_vector(Pattern *pattern, const char *op_type, int64_t length)
{
    const Call *next = next_if(pattern, op_type);
    if (!next || !is_affine(pattern->plan, next, result_of(pattern), pattern->axis))
        return NO_VALUE;
    int vector = other_input(next, result_of(pattern));
    if (tensor_count(plan_tensor(pattern->plan, vector)) != length)
        return NO_VALUE;
    take(pattern, next);
    return vector;
}

Status try_spelled_out_norm(Plan *plan, Call *mean, bool *taken)
{
    Pattern pattern = {.plan = plan, .nodes = {mean}, .count = 1, .axis = mean_axis(mean)};
    const Shape *shape = &mean->in[0]->shape;
    int squared = squared_value(plan, plan_postponed(plan, input_value(mean, 0)));
    RowJob job = {.input = squared == NO_VALUE ? input_value(mean, 0) : squared,
                  .centred = squared == NO_VALUE};
    *taken = pattern.axis >= 0 && (job.centred ? take_centred(&pattern, &job)
                                               : take_division(&pattern, squared, &job.epsilon));
    if (!*taken)
        return STATUS_OK;

    const Call *cast = next_if(&pattern, "Cast");
    if (cast && cast->in[0]->type == cast->out[0].type)
        take(&pattern, cast);
    job.length = shape->dims[pattern.axis];
    job.inner = shape_product(shape, pattern.axis + 1, shape->rank);
    job.scale = take_vector(&pattern, "Mul", job.length);
    job.bias = take_vector(&pattern, "Add", job.length);
    job.output = result_of(&pattern);
    for (int i = 0; i < pattern.count; i++)
        plan_absorb(plan, pattern.nodes[i]);
    return plan_rows(plan, &job);
}
