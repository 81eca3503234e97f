/* The operators that draw random numbers: RandomUniform, RandomNormal, their Like forms (which take
 * the shape of an input), Bernoulli and Multinomial.
 *
 * They draw from the attribute "seed", or else from the seed of the session. Each run, and each
 * turn of a loop, has its own draws, and equal seeds give equal sequences of them. */
#include "ops/math/random.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ops/interruption.h"
#include "ops/math/arguments.h"
#include "ops/math/elementary.h"
#include "ops/nn/cost.h"
#include "ops/nn/softmax.h"
#include "ops/shape/indexing.h"

enum { CYCLES_PER_DRAW = 10 }; /* one hash of the key and the index */

uint64_t random_key(const Call *call)
{
    uint64_t key = random_branch(scramble(call->runtime->seed), call->node->ordinal);
    const Attribute *seed = node_attribute(call->node, "seed");
    if (seed && seed->kind == ATTRIBUTE_INT) { /* as Dropout's is */
        key = scramble((uint64_t)seed->ints[0]);
    } else if (seed) {
        uint32_t bits;
        memcpy(&bits, seed->floats, sizeof bits);
        key = scramble(bits);
    }
    return random_branch(key, call->runtime->turn);
}

static void random_uniform_kernel(const Call *call, Tasks tasks)
{
    const Spread *spread = call->state;
    uint64_t key = random_key(call);
    for (int64_t i = tasks.begin; i < tasks.end; i++) {
        double y = spread->offset + spread->scale * random_uniform(key, i);
        bool rounds_to_high = round_to_type(call->out[0].type, y) == spread->offset + spread->scale;
        output_reals(call, 0)[i] = rounds_to_high ? spread->offset : y;
    }
}

void random_normal_kernel(const Call *call, Tasks tasks)
{
    const Spread *spread = call->state;
    uint64_t key = random_key(call);
    for (int64_t i = tasks.begin; i < tasks.end; i++) {
        DiscPoint point = random_disc_point(random_branch(key, i));
        output_reals(call, 0)[i] =
            spread->offset + spread->scale * normal_of(point, exact_log(point.square));
    }
}

static void random_bernoulli_kernel(const Call *call, Tasks tasks)
{
    uint64_t key = random_key(call);
    for (int64_t i = tasks.begin; i < tasks.end; i++)
        output_reals(call, 0)[i] = random_uniform(key, i) < input_reals(call, 0)[i];
}

/* The first of `count` rising bounds that is above `x`, or else the last. */
static int64_t first_above(const double *bounds, int64_t count, double x)
{
    int64_t low = 0, high = count - 1;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (bounds[middle] > x)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* A task is one row of log-probabilities. Each class gets a stretch of the line from 0 to 1. */
static void random_multinomial_kernel(const Call *call, Tasks tasks)
{
    int64_t classes = call->in[0]->shape.dims[1], samples = call->out[0].shape.dims[1];
    uint64_t key = random_key(call);
    double *bounds = tasks.scratch;
    for (int64_t row = tasks.begin; row < tasks.end; row++) {
        softmax_row(input_reals(call, 0) + row * classes, bounds, classes, 1);
        for (int64_t i = 1; i < classes; i++)
            bounds[i] += bounds[i - 1];
        for (int64_t i = row * samples; i < (row + 1) * samples && !must_stop_at(call, i, 1); i++)
            output_reals(call, 0)[i] =
                (double)first_above(bounds, classes, random_uniform(key, i) * bounds[classes - 1]);
    }
}

static Status set_drawn_output(Call *call, Type fallback, TypeSet allowed, const Shape *shape)
{
    Type type;
    TRY(attribute_type(call, "dtype", fallback, allowed, &type));
    set_output(call, 0, type, shape);
    (void)attribute_float(call, "seed", 0); /* refuses a seed of another kind */
    return STATUS_OK;
}

static Status prepare_draws(Call *call, Spread spread, int64_t cost)
{
    *(Spread *)call->state = spread;
    call->task_cost = cost;
    const Tensor *like = optional_input(call, 0);
    if (like) {
        call->raw_inputs = 1;
        return set_drawn_output(call, like->type, TYPES_FLOAT, &like->shape);
    }

    IntList dims = attribute_ints(call, "shape");
    REQUIRE(dims.present, "the attribute \"shape\" is missing");
    Shape shape;
    TRY(shape_from_list(dims, &shape));
    return set_drawn_output(call, TYPE_FLOAT32, TYPES_FLOAT, &shape);
}

static Status prepare_uniform(Call *call)
{
    double low = attribute_float(call, "low", 0), high = attribute_float(call, "high", 1);
    return prepare_draws(call, (Spread){low, high - low}, CYCLES_PER_DRAW);
}

static Status prepare_normal(Call *call)
{
    double mean = attribute_float(call, "mean", 0), scale = attribute_float(call, "scale", 1);
    return prepare_draws(call, (Spread){mean, scale}, CYCLES_LOG + CYCLES_SINE);
}

static Status prepare_bernoulli(Call *call)
{
    call->task_cost = CYCLES_PER_DRAW;
    return set_drawn_output(call, call->in[0]->type, TYPES_NUMBER | TYPES_BOOL,
                            &call->in[0]->shape);
}

static Status prepare_multinomial(Call *call)
{
    TRY(expect_rank(call->in[0], 2, 2, "the input"));
    int64_t rows = call->in[0]->shape.dims[0], classes = call->in[0]->shape.dims[1];
    int64_t samples = attribute_int(call, "sample_size", 1);
    REQUIRE(classes > 0, "there are no classes to draw from");
    REQUIRE(samples >= 0, "sample_size is %" PRId64, samples);
    Shape shape = {2, {rows, samples}};
    TRY(shape_check(&shape));
    call->task_count = rows;
    call->task_cost = (CYCLES_EXP + CYCLES_PER_DRAW) * (classes + samples);
    call->task_scratch_bytes = classes * (int64_t)sizeof(double);
    return set_drawn_output(call, TYPE_INT32, TYPE_BIT(TYPE_INT32) | TYPE_BIT(TYPE_INT64), &shape);
}

#define RANDOM(op_name, first_opset, input_count, type_set, distribution)                      \
    {                                                                                          \
        .name = (op_name), .since = (first_opset), .inputs = {input_count, input_count},       \
        .outputs = {1, 1}, .types = (type_set), .elements = ELEMENTS_REAL, .flags = OP_RANDOM, \
        .state_size = sizeof(Spread), .prepare = prepare_##distribution,                       \
        .kernel = random_##distribution##_kernel                                               \
    }

static const Operator operators[] = {
    RANDOM("RandomUniform", 1, 0, TYPES_FLOAT, uniform),
    RANDOM("RandomUniformLike", 1, 1, TYPES_TENSOR, uniform),
    RANDOM("RandomNormal", 1, 0, TYPES_FLOAT, normal),
    RANDOM("RandomNormalLike", 1, 1, TYPES_TENSOR, normal),
    RANDOM("Bernoulli", 15, 1, TYPES_FLOAT, bernoulli),
    RANDOM("Multinomial", 7, 1, TYPES_FLOAT, multinomial),
};
OPERATOR_FILE(random, operators);
