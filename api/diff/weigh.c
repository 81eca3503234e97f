/* Holds a dumped tensor to the noise of one arithmetic.
 *
 * Its segment runs again with random noise around every node that computes. The spread of those
 * samples says how far off each element may be, and no operator needs a formula for its error. */
#include <math.h>

#include "api/diff/judge.h"

enum {
    SAMPLES = 4,
    MOST_SAMPLES = 16,   /* for one that is just over a limit, where four may have been unlucky */
    HOPELESS_EXCESS = 30 /* after one sample: more of them would not bring it under the limit */
};

/* Of an NPU's step: the noise beside the half step of rounding. It lets a table or a second
 * rounding be a step or so off, and not a whole tensor. */
#define STEP_NOISE (1.0 / 20)

/* A range that cuts off more of the elements than this was not calibrated on such a tensor. */
#define MOST_CLIPPED 0.2

Status replay_case(const Case *own, const Manner *manner, Tensor *result)
{
    Tensor made;
    *result = (Tensor){0};
    Status status = replay(&own->diff->stage, manner, own->dumped->value, &made);
    if (status != STATUS_OK)
        return is_refusal(status) ? STATUS_OK : status;
    if (type_in(made.type, TYPES_TENSOR) &&
        (!own->exact.type || shape_equal(&made.shape, &own->exact.shape)))
        status = made.type == TYPE_FLOAT64 ? tensor_keep(&made, result) : widen(&made, result);
    tensor_release(&made);
    return status == STATUS_OK ? zero_masked(own->dumped, result) : status;
}

/* Whatever made it, their tensor has been rounded to their type, and then to that of the file. */
static Noise last_rounding(const Case *own, int arithmetic)
{
    const Dumped *dumped = own->dumped;
    if (!own->is_real)
        return (Noise){dumped->digits ? storage_noise(TYPE_FLOAT64, dumped->digits).unit : 0, 0, 0};
    Noise stored = storage_noise(dumped->tensor.type, dumped->digits);
    Noise last = {fmax(stored.unit, arithmetics[arithmetic].unit),
                  fmax(stored.smallest_normal, arithmetics[arithmetic].smallest_normal), 0};
    if (last.smallest_normal == arithmetics[AS_F32].smallest_normal)
        last.absolute = last.smallest_normal; /* flushing it to zero harms nothing */
    return last;
}

bool weigh_quickly(const Case *own, int arithmetic, Finding *finding)
{
    Noise last = last_rounding(own, arithmetic);
    double allowed = is_coarse(arithmetic) ? 1.001 : 4; /* roundings */
    double errors = 0, squares = 0, noises = 0, worst = 0;
    const double *theirs = reals(&own->theirs), *exact = reals(&own->exact);
    for (int64_t i = 0, count = tensor_count(&own->exact); i < count; i++) {
        double error = fabs(theirs[i] - exact[i]) - own->slack;
        double amplitude = noise_amplitude(&last, exact[i]);
        if (!(error <= allowed * amplitude))
            return false;
        if (error > worst * amplitude)
            worst = error / amplitude;
        errors += error > 0 ? error * error : 0;
        squares += exact[i] * exact[i];
        noises += amplitude * amplitude / 3;
    }
    /* Its band would be its own noise, and about as much again for a floor. */
    *finding = (Finding){.explanation = {.arithmetic = arithmetic},
                         .assessment = {.score = {.worst = worst * sqrt(3) / 2},
                                        .error = sqrt(ratio(errors, squares)),
                                        .noise = sqrt(ratio(noises, squares)),
                                        .drift = sqrt(ratio(errors, noises)) / 2},
                         .passes = true};
    return true;
}

/* What the samples are compared with, and the sums of their squared deviations from it. */
typedef struct {
    Tensor centre, squares;
    int count;
} Samples;

static Status add_sample(const Case *own, Finding *finding, Samples *samples)
{
    const Explanation *explanation = &finding->explanation;
    Manner manner = {MANNER_NOISY, explanation->arithmetic, samples->count++,
                     .habits = explanation->habits};
    Tensor noisy;
    TRY(replay_case(own, &manner, &noisy));
    finding->unsteady = finding->unsteady || !noisy.type;
    double *squares = reals(&samples->squares);
    for (int64_t i = 0, count = tensor_count(&samples->centre); i < count; i++) {
        double deviation = noisy.type ? reals(&noisy)[i] - reals(&samples->centre)[i] : 0;
        double square = deviation * deviation < INFINITY ? deviation * deviation : 0;
        squares[i] = manner.sample ? squares[i] + square : square;
    }
    tensor_release(&noisy);
    return STATUS_OK;
}

/* A tensor of an NPU that shows no grid has 16 bits, or too few values to tell. */
static double hidden_step(const Case *own)
{
    enum { FEW_ELEMENTS = 64 };
    double largest = distance_between(&own->exact, &own->exact).largest;
    bool is_telling = tensor_count(&own->theirs) > FEW_ELEMENTS &&
                      root_mean_square(&own->theirs) > 0 && own->dumped->held == AS_F32;
    return largest / (is_telling || !own->diff->of_npu ? 8192 : 64);
}

static void set_band(const Case *own, const Samples *samples, Finding *finding)
{
    Standard *standard = &finding->standard;
    int arithmetic = finding->explanation.arithmetic;
    const Grid *grid = &own->dumped->grid;
    const Shape *shape = &own->exact.shape;
    Noise last = last_rounding(own, arithmetic);
    bool has_steps = is_npu(arithmetic) && own->is_real, by_channel = has_steps && grid->count > 1;
    double step = !has_steps ? 0 : grid->count ? grid->steps->step : hidden_step(own);
    standard->slack = has_steps && !by_channel ? step / 2 : own->slack;

    int64_t count = shape_count(shape);
    int64_t inner = by_channel ? shape_product(shape, 2, shape->rank) : count;
    double *band = reals(&standard->band), share = ratio(1, samples->count);
    for (int64_t first = 0; first < count; first += inner) {
        double coarse =
            by_channel ? steps_at(grid, shape, first)->step / sqrt(12) : step * STEP_NOISE;
        for (int64_t i = first; i < first + inner; i++) {
            double sampled = samples->count ? sqrt(reals(&samples->squares)[i] * share) : 0;
            double least = noise_amplitude(&last, reals(&standard->expected)[i]) * (1 / sqrt(3));
            least = least > coarse ? least : coarse;
            band[i] = sampled > least ? sampled : least;
        }
    }
}

static Status set_centre(const Case *own, Finding *finding, Samples *samples)
{
    Explanation *explanation = &finding->explanation;
    Tensor *expected = &finding->standard.expected;
    if (explanation->habits && own->history.flags & SAMPLED) {
        Manner manner = {MANNER_EXACT, explanation->arithmetic, .habits = true};
        TRY(replay_case(own, &manner, &samples->centre));
    }
    if (!samples->centre.type)
        samples->centre = tensor_share(&own->exact);
    if (explanation->habits)
        explanation->loss = distance_between(&own->theirs, &own->exact).relative;
    if (!is_npu(explanation->arithmetic) || !own->dumped->grid.count) {
        *expected = tensor_share(&samples->centre);
        return STATUS_OK;
    }
    TRY(widen(&samples->centre, expected));
    clip_to_grid(&own->dumped->grid, expected, &finding->clipped, &explanation->loss);
    if (finding->clipped > MOST_CLIPPED)
        replace_tensor(expected, &samples->centre);
    return STATUS_OK;
}

/* One sample settles the clear cases. A step may flip in some samples only, so there it does not.
 */
static bool is_settled(const Case *own, const Finding *finding, const Samples *samples)
{
    const Assessment *assessment = &finding->assessment;
    if (samples->count == 0 || samples->count == MOST_SAMPLES)
        return true;
    if (samples->count == SAMPLES)
        return !is_coarse(finding->explanation.arithmetic) || finding->passes ||
               assessment->score.worst > 2 * KARAT_DIFF_LIMIT ||
               assessment->drift > 1.5 * KARAT_DIFF_DRIFT_LIMIT;
    if (assessment->score.worst <= KARAT_DIFF_LIMIT / 2.0 &&
        (!is_coarse(finding->explanation.arithmetic) ||
         assessment->drift <= KARAT_DIFF_DRIFT_LIMIT / 2.0))
        return true;
    return !(own->history.flags & (DECIDED | QUANTIZED)) && excess_of(finding) > HOPELESS_EXCESS &&
           assessment->score.worst > KARAT_DIFF_LIMIT;
}

static Status sample_and_assess(const Case *own, Finding *finding, Samples *samples)
{
    Standard *standard = &finding->standard;
    int arithmetic = finding->explanation.arithmetic;
    TRY(set_centre(own, finding, samples));
    TRY(tensor_create(&standard->band, TYPE_FLOAT64, &own->exact.shape));
    bool is_noisy =
        own->node && (own->history.flags & NOISY || (is_npu(arithmetic) && own->is_real));
    if (is_noisy)
        TRY(tensor_create(&samples->squares, TYPE_FLOAT64, &own->exact.shape));
    for (int goal = is_noisy ? 1 : 0;; goal = goal == 1 ? SAMPLES : MOST_SAMPLES) {
        while (samples->count < goal)
            TRY(add_sample(own, finding, samples));
        set_band(own, samples, finding);
        TRY(assess(standard, &own->theirs, KARAT_DIFF_LIMIT, &finding->assessment));
        bool drifts = is_coarse(arithmetic) && !(own->history.flags & DECIDED) &&
                      finding->assessment.drift > KARAT_DIFF_DRIFT_LIMIT;
        finding->passes = finding->assessment.score.worst <= KARAT_DIFF_LIMIT && !drifts;
        if (is_settled(own, finding, samples))
            return STATUS_OK;
    }
}

Status weigh(const Case *own, int arithmetic, bool habits, Finding *finding)
{
    *finding = (Finding){.explanation = {.arithmetic = arithmetic, .habits = habits}};
    Samples samples = {0};
    Status status = sample_and_assess(own, finding, &samples);
    tensor_release(&samples.centre);
    tensor_release(&samples.squares);
    return status;
}
