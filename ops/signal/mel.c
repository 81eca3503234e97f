/* MelWeightMatrix: the (frequency bins, bands) matrix that turns a spectrum into a mel spectrum.
 *
 * Points are spread evenly on the scale mel = 2595 log10(1 + hertz / 700), and each is moved down
 * to a whole bin. Band b is a triangle that rises from point b to a peak of 1 at point b + 1, and
 * falls to point b + 2. */
#include <inttypes.h>
#include <math.h>

#include "ops/math/arguments.h"
#include "ops/math/elementary.h"
#include "ops/nn/cost.h"
#include "ops/shape/indexing.h"

enum { BANDS, DFT_LENGTH, SAMPLE_RATE, LOWER_EDGE, UPPER_EDGE };

typedef struct {
    int64_t bands, dft_length, sample_rate;
    double lower_edge, upper_edge; /* in hertz */
} Mel;

/* Even steps in mel are even ratios of 700 + hertz. The specification's test data takes
 * bands + 2 steps from edge to edge, so the last point falls one short of the upper edge. */
static double bin_of_point(const Mel *mel, int64_t point)
{
    double low = 700 + mel->lower_edge, high = 700 + mel->upper_edge;
    double hertz = low * exact_pow(high / low, (double)point / (double)(mel->bands + 2)) - 700;
    return floor((double)(mel->dft_length + 1) * hertz / (double)mel->sample_rate);
}

/* A task is one band. */
static void kernel(const Call *call, Tasks tasks)
{
    const Mel *mel = call->state;
    for (int64_t band = tasks.begin; band < tasks.end; band++) {
        double left = bin_of_point(mel, band), peak = bin_of_point(mel, band + 1);
        double right = bin_of_point(mel, band + 2);
        for (int64_t bin = 0; bin < call->out[0].shape.dims[0]; bin++) {
            double at = (double)bin, weight = at == peak;
            if (at > left && at < peak)
                weight = (at - left) / (peak - left);
            if (at > peak && at < right)
                weight = (right - at) / (right - peak);
            output_reals(call, 0)[bin * mel->bands + band] = weight;
        }
    }
}

static Status read_edge(Call *call, int index, const char *role, double *hertz)
{
    TRY(expect_scalar(call->in[index], TYPES_FLOAT, role));
    TRY(needs_data(call, index));
    *hertz = tensor_real(call->in[index], 0);
    return STATUS_OK;
}

static Status prepare(Call *call)
{
    Mel *mel = call->state;
    Type type;
    TRY(attribute_type(call, "output_datatype", TYPE_FLOAT32, TYPES_NUMBER, &type));
    TRY(input_int(call, BANDS, "num_mel_bins", &mel->bands));
    TRY(input_int(call, DFT_LENGTH, "dft_length", &mel->dft_length));
    TRY(input_int(call, SAMPLE_RATE, "sample_rate", &mel->sample_rate));
    TRY(read_edge(call, LOWER_EDGE, "lower_edge_hertz", &mel->lower_edge));
    TRY(read_edge(call, UPPER_EDGE, "upper_edge_hertz", &mel->upper_edge));
    REQUIRE(mel->dft_length >= 1, "dft_length is %" PRId64, mel->dft_length);
    REQUIRE(mel->sample_rate >= 1, "sample_rate is %" PRId64, mel->sample_rate);
    REQUIRE(mel->lower_edge >= 0 && mel->lower_edge <= mel->upper_edge && isfinite(mel->upper_edge),
            "the bands cannot run from %g to %g hertz", mel->lower_edge, mel->upper_edge);

    Shape shape = {2, {mel->dft_length / 2 + 1, mel->bands}};
    TRY(shape_check(&shape));
    set_output(call, 0, type, &shape);
    call->task_count = mel->bands;
    call->task_cost = 3 * CYCLES_POW + CYCLES_CHAINED * shape.dims[0];
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "MelWeightMatrix",
     .since = 17,
     .inputs = {5, 5},
     .outputs = {1, 1},
     .types = TYPES_INTEGER,
     .elements = ELEMENTS_REAL,
     .state_size = sizeof(Mel),
     .prepare = prepare,
     .kernel = kernel},
};
OPERATOR_FILE(mel, operators);
