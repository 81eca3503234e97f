/* LRN, local response normalisation: damps a value when its neighbours in the `size` nearest
 * channels are large.
 *
 *     y[c] = x[c] / (bias + alpha / size * sum over those channels n of x[n]^2) ^ beta
 *
 * An even size has one more neighbour after c than before it. */
#include <inttypes.h>

#include "core/operator.h"
#include "ops/math/elementary.h"
#include "ops/nn/cost.h"

typedef struct {
    int64_t channels, plane_size, size;
    double alpha, beta, bias;
} Lrn;

/* A task is one plane. */
static void kernel(const Call *call, Tasks tasks)
{
    const Lrn *lrn = call->state;
    for (int64_t plane = tasks.begin; plane < tasks.end; plane++) {
        int64_t channel = plane % lrn->channels;
        int64_t before = min_int((lrn->size - 1) / 2, channel);
        int64_t after = min_int(lrn->size / 2, lrn->channels - 1 - channel);
        const double *x = input_reals(call, 0) + plane * lrn->plane_size;
        double *y = output_reals(call, 0) + plane * lrn->plane_size;

        for (int64_t i = 0; i < lrn->plane_size; i++) {
            double squares = 0;
            for (int64_t n = -before; n <= after; n++)
                squares += x[n * lrn->plane_size + i] * x[n * lrn->plane_size + i];
            y[i] =
                x[i] / exact_pow(lrn->bias + lrn->alpha / (double)lrn->size * squares, lrn->beta);
        }
    }
}

static Status prepare(Call *call)
{
    const Tensor *x = call->in[0];
    TRY(expect_rank(x, 2, MAX_RANK, "the input"));
    Lrn *lrn = call->state;
    *lrn = (Lrn){.channels = x->shape.dims[1],
                 .plane_size = shape_product(&x->shape, 2, x->shape.rank),
                 .size = attribute_int(call, "size", 0),
                 .alpha = attribute_float(call, "alpha", 1e-4F),
                 .beta = attribute_float(call, "beta", 0.75F),
                 .bias = attribute_float(call, "bias", 1)};
    REQUIRE(lrn->size >= 1, "size is %" PRId64 ", and must be positive", lrn->size);

    set_output(call, 0, x->type, &x->shape);
    call->task_count = x->shape.dims[0] * lrn->channels;
    call->task_cost = task_cost_of(lrn->plane_size,
                                   CYCLES_POW + CYCLES_CHAINED * min_int(lrn->size, lrn->channels));
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "LRN",
     .since = 1,
     .inputs = {1, 1},
     .outputs = {1, 1},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .state_size = sizeof(Lrn),
     .prepare = prepare,
     .kernel = kernel},
};
OPERATOR_FILE(lrn, operators);
