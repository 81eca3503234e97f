/* BatchNormalization: brings each channel to a standard mean and spread, then to a learned one.
 *
 *     y = (x - mean[c]) / sqrt(variance[c] + epsilon) * scale[c] + bias[c]
 *
 * c is the channel, and epsilon keeps a channel that never varies from dividing by zero.
 *
 * At inference the mean and the variance are constants, averaged during training. The whole
 * operator is then one multiplication and one addition for each channel, which is why it can be
 * folded into the weights of a Conv before it.
 *
 * In training mode they are measured on the batch at hand, and the stored ones move towards them:
 *
 *     running = stored * momentum + measured * (1 - momentum) */
#include "ops/nn/batch_norm.h"

#include <math.h>

#include "core/operator.h"
#include "ops/nn/moments.h"

/* One channel of one image: x and y are (height * width), and the rest belong to that channel. */
static void batch_norm_plane(const double *x, double *y, int64_t size, double mean, double variance,
                             double scale, double bias, double epsilon)
{
    double gain = scale / sqrt(variance + epsilon);
    for (int64_t i = 0; i < size; i++)
        y[i] = (x[i] - mean) * gain + bias;
}

enum { RUNNING_MEAN = 1, RUNNING_VARIANCE, MEASURED_MEAN, MEASURED_VARIANCE, OUTPUT_COUNT };

/* For training mode only. */
static void write_statistics(const Call *call, int64_t channel, Moments stored, Moments measured)
{
    double momentum = ((const BatchNorm *)call->state)->momentum;
    const double statistics[OUTPUT_COUNT] = {
        [RUNNING_MEAN] = stored.mean * momentum + measured.mean * (1 - momentum),
        [RUNNING_VARIANCE] = stored.variance * momentum + measured.variance * (1 - momentum),
        [MEASURED_MEAN] = measured.mean,
        [MEASURED_VARIANCE] = measured.variance,
    };
    for (int output = RUNNING_MEAN; output < OUTPUT_COUNT; output++)
        if (has_output(call, output))
            output_reals(call, output)[channel] = statistics[output];
}

/* A task is one channel, in every image of the batch. */
static void kernel(const Call *call, Tasks tasks)
{
    const BatchNorm *norm = call->state;
    int64_t image_size = norm->channels * norm->plane_size;

    for (int64_t channel = tasks.begin; channel < tasks.end; channel++) {
        const double *x = input_reals(call, 0) + channel * norm->plane_size;
        double *y = output_reals(call, 0) + channel * norm->plane_size;

        Moments moments = {input_reals(call, BATCH_NORM_MEAN)[channel],
                           input_reals(call, BATCH_NORM_VARIANCE)[channel]};
        if (norm->training) {
            Moments measured = moments_of_runs(x, norm->plane_size, norm->batch, image_size);
            write_statistics(call, channel, moments, measured);
            moments = measured;
        }

        double scale = input_reals(call, BATCH_NORM_SCALE)[channel];
        double bias = input_reals(call, BATCH_NORM_BIAS)[channel];
        for (int64_t image = 0; image < norm->batch; image++)
            batch_norm_plane(x + image * image_size, y + image * image_size, norm->plane_size,
                             moments.mean, moments.variance, scale, bias, norm->epsilon);
    }
}

static Status prepare(Call *call)
{
    const Tensor *x = call->in[0];
    TRY(expect_rank(x, 1, MAX_RANK, "the input"));
    /* MXNet writes spatial=0 whatever it means, so the size of the parameters has the last word. */
    bool per_element = call->opset < 9 && !attribute_int(call, "spatial", 1) &&
                       tensor_count(call->in[BATCH_NORM_SCALE]) != x->shape.dims[1];
    int channels_end = per_element || x->shape.rank == 1 ? x->shape.rank : 2;

    BatchNorm *norm = call->state;
    norm->batch = x->shape.dims[0];
    norm->channels = shape_product(&x->shape, 1, channels_end);
    norm->plane_size = shape_product(&x->shape, channels_end, x->shape.rank);
    norm->epsilon = attribute_float(call, "epsilon", 1e-5F);
    norm->momentum = attribute_float(call, "momentum", 0.9F);

    static const char *const roles[] = {NULL, "the scale", "the bias", "the mean", "the variance"};
    for (int input = BATCH_NORM_SCALE; input <= BATCH_NORM_VARIANCE; input++) {
        TRY(expect_type(call->in[input], TYPES_FLOAT, roles[input]));
        TRY(expect_count(call->in[input], norm->channels, roles[input]));
    }

    const Tensor *mean = call->in[BATCH_NORM_MEAN];
    bool gives_statistics = false;
    for (int output = RUNNING_MEAN; output < OUTPUT_COUNT; output++)
        if (has_output(call, output)) {
            set_output(call, output, mean->type, &mean->shape);
            gives_statistics = true;
        }
    /* Before opset 14, asking for the statistics is what selects training. */
    norm->training = call->opset < 14 ? gives_statistics : attribute_int(call, "training_mode", 0);
    REQUIRE(norm->training || !gives_statistics, "only training_mode has more than one output");

    set_output(call, 0, x->type, &x->shape);
    call->task_count = norm->channels;
    call->task_cost = 2 * norm->batch * norm->plane_size;
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "BatchNormalization",
     .since = 1,
     .inputs = {5, 5},
     .outputs = {1, OUTPUT_COUNT},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .state_size = sizeof(BatchNorm),
     .prepare = prepare,
     .kernel = kernel},
};
OPERATOR_FILE(batch_norm, operators);
