#include "api/diff/score.h"

#include <math.h>

enum {
    SMALLEST_SLICE = 64, /* elements; the noise of fewer is itself too noisy to be a floor */
    SMALLEST_DRIFT = 16, /* elements; the error of fewer is left to their own scores */
    FLOOR_DIVISOR = 256  /* no floor is further than this below the noise of the whole tensor */
};

/* Of two values that are not both finite. What overflows float32 does so in the model as written.
 */
static bool agree(double theirs, double expected)
{
    return isnan(expected) ? isnan(theirs) : theirs == round_to_type(TYPE_FLOAT32, expected);
}

Distance distance_between(const Tensor *theirs, const Tensor *expected)
{
    Distance distance = {0};
    double errors = 0, their_squares = 0, our_squares = 0, products = 0;
    int64_t count = tensor_count(expected), finite = 0;
    for (int64_t i = 0; i < count; i++) {
        double a = reals(theirs)[i], b = reals(expected)[i];
        if (isfinite(b) && fabs(b) > distance.largest)
            distance.largest = fabs(b);
        if (!isfinite(a) || !isfinite(b)) {
            distance.spoiled += !agree(a, b);
            continue;
        }
        if (fabs(a - b) > distance.max)
            distance.max = fabs(a - b);
        errors += (a - b) * (a - b);
        their_squares += a * a;
        our_squares += b * b;
        products += a * b;
        finite++;
    }
    distance.rms = sqrt(ratio(errors, (double)finite));
    distance.relative = sqrt(ratio(errors, our_squares));
    distance.cosine = errors == 0 ? 1 : ratio(products, sqrt(their_squares) * sqrt(our_squares));
    return distance;
}

double root_mean_square(const Tensor *tensor)
{
    double squares = 0;
    int64_t count = tensor_count(tensor), finite = 0;
    for (int64_t i = 0; i < count; i++) {
        double x = reals(tensor)[i];
        if (isfinite(x)) {
            squares += x * x;
            finite++;
        }
    }
    return sqrt(ratio(squares, (double)finite));
}

void standard_release(Standard *standard)
{
    tensor_release(&standard->expected);
    tensor_release(&standard->band);
}

double element_score(const Standard *standard, const Tensor *theirs, int64_t index)
{
    double actual = reals(theirs)[index], expected = reals(&standard->expected)[index];
    if (!isfinite(actual) || !isfinite(expected))
        return agree(actual, expected) ? 0 : INFINITY;
    double error = fabs(actual - expected) - standard->slack;
    if (error <= 0)
        return 0;
    double score = error / reals(&standard->band)[index];
    return isnan(score) ? INFINITY : score;
}

Score score_against(const Standard *standard, const Tensor *theirs, double limit)
{
    Score score = {0};
    int64_t count = tensor_count(theirs);
    for (int64_t i = 0; i < count; i++) {
        double own = element_score(standard, theirs, i);
        score.over_limit += own > limit;
        if (own > score.worst) {
            score.worst = own;
            score.worst_index = i;
        }
    }
    return score;
}

/* ---- Slices. Channels lie along axis 1 or the last, and may differ in scale: with one floor for
 * all, the noise of box coordinates in pixels would hide scores that are a fifth too low. */

typedef struct {
    double noise, error; /* sums of squares */
    double floor;
} Slice;

typedef struct {
    int64_t count, channels, columns, plane;
    Slice *by_channel, *by_column;
    double whole; /* the RMS of the noise */
} Slices;

static void set_floors(const Slices *slices, Slice *slice, int64_t length)
{
    int64_t size = slices->count / length;
    for (; length-- > 0; slice++) {
        double own = fmin(sqrt(slice->noise / (double)size), slices->whole);
        slice->floor =
            size >= SMALLEST_SLICE ? fmax(own, slices->whole / FLOOR_DIVISOR) : slices->whole;
    }
}

static void sum_noise(Slices *slices, const double *band)
{
    double total = 0;
    for (int64_t first = 0; first < slices->count; first += slices->columns) {
        double row = 0;
        for (int64_t i = 0; i < slices->columns; i++) {
            double square = band[first + i] * band[first + i];
            slices->by_column[i].noise += square;
            row += square;
        }
        slices->by_channel[first / slices->plane % slices->channels].noise += row;
        total += row;
    }
    slices->whole = sqrt(total / (double)slices->count);
    set_floors(slices, slices->by_channel, slices->channels);
    set_floors(slices, slices->by_column, slices->columns);
}

static double worst_drift(const Slices *slices, const Slice *slice, int64_t length)
{
    double size = (double)slices->count / (double)length, worst = 0;
    for (; size >= SMALLEST_DRIFT && length-- > 0; slice++)
        worst = fmax(worst,
                     ratio(sqrt(slice->error / size), sqrt(slice->noise / size) + slices->whole));
    return worst;
}

static void score_slices(Slices *slices, const Standard *standard, const Tensor *theirs,
                         double limit, Assessment *assessment)
{
    const double *actual = reals(theirs), *expected = reals(&standard->expected);
    double *band = reals(&standard->band), errors = 0, squares = 0;
    Score score = {0};
    for (int64_t first = 0; first < slices->count; first += slices->columns) {
        Slice *channel = &slices->by_channel[first / slices->plane % slices->channels];
        double row = 0, floor = channel->floor;
        for (int64_t i = first; i < first + slices->columns; i++) {
            Slice *column = &slices->by_column[i - first];
            band[i] += floor < column->floor ? floor : column->floor;
            double error = fabs(actual[i] - expected[i]) - standard->slack;
            if (error < INFINITY) {
                error = error > 0 ? error : 0;
                column->error += error * error;
                row += error * error;
                squares += expected[i] * expected[i];
                if (error <= band[i] * (score.worst < limit ? score.worst : limit))
                    continue;
            }
            double own = element_score(standard, theirs, i);
            score.over_limit += own > limit;
            if (own > score.worst)
                score = (Score){own, i, score.over_limit};
        }
        channel->error += row;
        errors += row;
    }
    assessment->score = score;
    assessment->error = sqrt(ratio(errors, squares));
    assessment->noise = ratio(slices->whole, sqrt(squares / (double)slices->count));
}

Status assess(const Standard *standard, const Tensor *theirs, double limit, Assessment *assessment)
{
    const Shape *shape = &theirs->shape;
    *assessment = (Assessment){0};
    Slices slices = {.count = tensor_count(theirs),
                     .channels = shape->rank > 2 ? shape->dims[1] : 1,
                     .columns = shape->rank > 1 ? shape->dims[shape->rank - 1] : 1};
    if (slices.count == 0)
        return STATUS_OK;
    slices.plane = shape->rank > 2 ? shape_product(shape, 2, shape->rank) : slices.count;
    TRY_ALLOCATE(slices.by_channel,
                 memory_allocate_zeroed((size_t)(slices.channels + slices.columns), sizeof(Slice)));
    slices.by_column = slices.by_channel + slices.channels;
    sum_noise(&slices, reals(&standard->band));
    score_slices(&slices, standard, theirs, limit, assessment);
    assessment->drift = fmax(worst_drift(&slices, slices.by_channel, slices.channels),
                             worst_drift(&slices, slices.by_column, slices.columns));
    memory_free(slices.by_channel);
    return STATUS_OK;
}

/* ---- The form of an error */

Likeness likeness_from(const Tensor *origin, const Tensor *a, const Tensor *b)
{
    const double *o = reals(origin);
    int64_t count = tensor_count(origin);
    double squares = 0, a_gain = 0, b_gain = 0;
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(reals(a)[i] + reals(b)[i] + o[i]))
            continue;
        squares += o[i] * o[i];
        a_gain += reals(a)[i] * o[i];
        b_gain += reals(b)[i] * o[i];
    }
    a_gain = ratio(a_gain, squares);
    b_gain = ratio(b_gain, squares);

    double products = 0, a_squares = 0, b_squares = 0, spread = 0;
    for (int64_t i = 0; i < count; i++) {
        double x = reals(a)[i] - a_gain * o[i], y = reals(b)[i] - b_gain * o[i];
        if (!isfinite(x + y))
            continue;
        products += x * y;
        a_squares += x * x;
        b_squares += y * y;
        spread += x * y * x * y;
    }
    return (Likeness){ratio(products, sqrt(a_squares) * sqrt(b_squares)),
                      ratio(products, b_squares), ratio(products, sqrt(spread))};
}

typedef struct {
    double count, x, y, xx, xy;
} Sums;

Status fit_channels(const Tensor *tensor, const Tensor *target, int axis, Tensor *fitted,
                    double *changed)
{
    const Shape *shape = &tensor->shape;
    int64_t count = tensor_count(tensor), length = shape->dims[axis];
    int64_t inner = shape_product(shape, axis + 1, shape->rank);
    const double *x = reals(tensor), *y = reals(target);
    Sums *sums;
    TRY_ALLOCATE(sums, memory_allocate_zeroed((size_t)length, sizeof *sums));

    /* Each channel counts from its first element, so that a large mean does not cancel. */
    for (int64_t first = 0; first < count; first += inner) {
        int64_t channel = first / inner % length;
        Sums own = sums[channel];
        for (int64_t i = first; i < first + inner; i++) {
            double a = x[i] - x[channel * inner], b = y[i] - y[channel * inner];
            if (isfinite(a + b))
                own = (Sums){own.count + 1, own.x + a, own.y + b, own.xx + a * a, own.xy + a * b};
        }
        sums[channel] = own;
    }
    Status status = tensor_create(fitted, TYPE_FLOAT64, shape);
    *changed = 0;
    for (int64_t first = 0; status == STATUS_OK && first < count; first += inner) {
        int64_t channel = first / inner % length;
        Sums own = sums[channel];
        double spread = own.count * own.xx - own.x * own.x;
        double gain = spread > 0 ? (own.count * own.xy - own.x * own.y) / spread : 1;
        double offset = y[channel * inner] + ratio(own.y - gain * own.x, own.count);
        for (int64_t i = first; i < first + inner; i++)
            reals(fitted)[i] = own.count ? gain * (x[i] - x[channel * inner]) + offset : x[i];
        *changed += fabs(gain - 1) > 0.01 ? (double)inner / (double)count : 0;
    }
    memory_free(sums);
    return status;
}
