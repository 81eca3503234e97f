/* Classification losses. The input is (N, classes, D1, ...), and the targets (N, D1, ...).
 *
 *     NegativeLogLikelihoodLoss   loss = -weight[target] * x[target]
 *     SoftmaxCrossEntropyLoss     the same, of LogSoftmax(x), which is its second output
 *
 * A target equal to `ignore_index` has no loss and no weight. `reduction` keeps each loss, adds
 * them up, or takes their mean: the sum of the losses over the sum of the weights. */
#include <inttypes.h>

#include "ops/math/lines.h"
#include "ops/nn/cost.h"
#include "ops/nn/softmax.h"
#include "ops/shape/indexing.h"

enum { TARGETS = 1, WEIGHTS };

typedef enum { REDUCE_MEAN, REDUCE_SUM, REDUCE_NONE } LossReduction;

typedef struct {
    Lines scores; /* a line for each target */
    LossReduction reduction;
    bool ignores;
    int64_t ignore_index;
} Loss;

static Status add_losses(const Call *call, const double *log_probabilities)
{
    const Loss *loss = call->state;
    const double *weights = input_reals(call, WEIGHTS);
    double *y = output_reals(call, 0), total = 0, total_weight = 0;
    for (int64_t i = 0; i < loss->scores.count; i++) {
        int64_t target = input_integers(call, TARGETS)[i];
        double term = 0;
        if (!loss->ignores || target != loss->ignore_index) {
            if (target < 0 || target >= loss->scores.length)
                return fail(STATUS_BAD_INPUT,
                            "a target is %" PRId64 ", and there are %" PRId64 " classes", target,
                            loss->scores.length);
            double weight = weights ? weights[target] : 1;
            term = -weight *
                   log_probabilities[line_start(&loss->scores, i) + target * loss->scores.step];
            total += term;
            total_weight += weight;
        }
        if (loss->reduction == REDUCE_NONE)
            y[i] = term;
    }
    if (loss->reduction != REDUCE_NONE)
        *y = loss->reduction == REDUCE_MEAN ? total / total_weight : total;
    return STATUS_OK;
}

static Status run_likelihood(const Call *call)
{
    return add_losses(call, input_reals(call, 0));
}

static void log_softmax_kernel(const Call *call, Tasks tasks)
{
    const Lines *scores = &((const Loss *)call->state)->scores;
    for (int64_t line = tasks.begin; line < tasks.end; line++) {
        int64_t start = line_start(scores, line);
        log_softmax_row(input_reals(call, 0) + start, output_reals(call, 1) + start, scores->length,
                        scores->step);
        if (call->out[1].type == TYPE_FLOAT64)
            log_softmax_refine(input_reals(call, 0) + start, output_reals(call, 1) + start,
                               scores->length, scores->step);
    }
}

static Status run_cross_entropy(const Call *call)
{
    const Lines *scores = &((const Loss *)call->state)->scores;
    if (scores->length > 0)
        run_tasks(call, log_softmax_kernel, scores->count, CYCLES_EXP * scores->length);
    return add_losses(call, output_reals(call, 1));
}

static Status prepare_likelihood(Call *call)
{
    const Tensor *x = call->in[0], *weights = optional_input(call, WEIGHTS);
    TRY(expect_rank(x, 2, MAX_RANK, "the input"));
    Shape targets = x->shape;
    shape_remove(&targets, 1);
    TRY(expect_type(call->in[TARGETS], TYPES_SIGNED, "the target"));
    TRY(expect_shape(call->in[TARGETS], &targets, "the target"));
    if (weights) {
        TRY(expect_same_type(weights, x, "the weights"));
        TRY(expect_count(weights, x->shape.dims[1], "the weights"));
    }

    static const char *const reductions[] = {"mean", "sum", "none", NULL};
    int reduction;
    TRY(attribute_choice(call, "reduction", reductions, &reduction));
    *(Loss *)call->state = (Loss){.scores = lines_along(&x->shape, 1),
                                  .reduction = (LossReduction)reduction,
                                  .ignores = has_attribute(call, "ignore_index"),
                                  .ignore_index = attribute_int(call, "ignore_index", 0)};
    set_output(call, 0, x->type, reduction == REDUCE_NONE ? &targets : &(Shape){0});
    return STATUS_OK;
}

static Status prepare_cross_entropy(Call *call)
{
    set_output(call, 1, call->in[0]->type, &call->in[0]->shape);
    return prepare_likelihood(call);
}

#define LOSS(op_name, most_outputs, prepare_function, run_function)                     \
    {                                                                                   \
        .name = (op_name), .since = 12, .inputs = {2, 3}, .outputs = {1, most_outputs}, \
        .types = TYPES_FLOAT, .elements = ELEMENTS_WIDE, .state_size = sizeof(Loss),    \
        .prepare = (prepare_function), .run = (run_function)                            \
    }

static const Operator operators[] = {
    LOSS("NegativeLogLikelihoodLoss", 1, prepare_likelihood, run_likelihood),
    LOSS("SoftmaxCrossEntropyLoss", 2, prepare_cross_entropy, run_cross_entropy),
};
OPERATOR_FILE(loss, operators);
