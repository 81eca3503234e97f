#include "api/diff/score.h"

#include <math.h>

enum {
    SMALLEST_SLICE = 64, /* elements; the noise of fewer is itself too noisy to be a floor */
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

/* The RMS of the elements at each position along `axis`, held between the bounds. */
static void slice_floors(const Tensor *noise, int axis, double whole, double *floors)
{
    const Shape *shape = &noise->shape;
    int64_t outer = shape_product(shape, 0, axis), length = shape->dims[axis];
    int64_t inner = shape_product(shape, axis + 1, shape->rank);
    const double *x = noise->data;
    for (int64_t block = 0; block < outer; block++)
        for (int64_t position = 0; position < length; position++)
            for (int64_t i = 0; i < inner; i++, x++)
                floors[position] += *x * *x;
    for (int64_t position = 0; position < length; position++) {
        double own = sqrt(floors[position] / (double)(outer * inner));
        bool usable = outer * inner >= SMALLEST_SLICE;
        floors[position] = usable ? fmax(fmin(own, whole), whole / FLOOR_DIVISOR) : whole;
    }
}

/* Channels lie along axis 1 or the last, and may differ in scale: with one floor for all, the noise
 * of box coordinates in pixels would hide scores that are a fifth too low. */
Status add_noise_floor(Tensor *noise)
{
    const Shape *shape = &noise->shape;
    int64_t count = tensor_count(noise);
    double whole = root_mean_square(noise), *x = noise->data;
    if (shape->rank < 2 || count == 0) {
        for (int64_t i = 0; i < count; i++)
            x[i] += whole;
        return STATUS_OK;
    }

    int64_t channels = shape->dims[1], columns = shape->dims[shape->rank - 1];
    int64_t plane = shape_product(shape, 2, shape->rank);
    double *by_channel;
    TRY_ALLOCATE(by_channel, memory_allocate_zeroed((size_t)(channels + columns), sizeof(double)));
    double *by_column = by_channel + channels;
    slice_floors(noise, 1, whole, by_channel);
    slice_floors(noise, shape->rank - 1, whole, by_column);
    for (int64_t i = 0, channel = 0, column = 0, within = 0; i < count; i++) {
        x[i] += by_channel[channel] < by_column[column] ? by_channel[channel] : by_column[column];
        if (++column == columns)
            column = 0;
        if (++within == plane) {
            within = 0;
            channel = channel + 1 == channels ? 0 : channel + 1;
        }
    }
    memory_free(by_channel);
    return STATUS_OK;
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

double error_beyond_slack(const Standard *standard, const Tensor *theirs)
{
    double errors = 0, squares = 0;
    for (int64_t i = 0, count = tensor_count(theirs); i < count; i++) {
        double actual = reals(theirs)[i], expected = reals(&standard->expected)[i];
        if (!isfinite(actual) || !isfinite(expected))
            continue;
        double error = fabs(actual - expected) - standard->slack;
        errors += error > 0 ? error * error : 0;
        squares += expected * expected;
    }
    return sqrt(ratio(errors, squares));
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
