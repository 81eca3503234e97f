#include "api/diff/grid.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "api/diff/score.h"

enum {
    LEVELS = 256,
    SLOTS = 1024,
    FEWEST_TO_CLIP = 126 /* steps between the ends: half of the range, as after a Relu */
};

/* How likely values may be to lie on a grid by chance. */
#define COINCIDENCE 1e-6

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Sorts the distinct values of one of `channels` slices into `levels`, and counts them. Gives 0 if
 * there are too many, or one is not finite. */
static int find_levels(const Tensor *tensor, int64_t channel, int64_t channels, double *levels)
{
    int64_t count = tensor_count(tensor);
    int64_t inner = channels > 1 ? shape_product(&tensor->shape, 2, tensor->shape.rank) : count;
    uint16_t slots[SLOTS] = {0}; /* 1 + a place in `levels` */
    int found = 0;
    for (int64_t first = channel * inner; first < count; first += channels * inner) {
        for (int64_t i = first; i < first + inner; i++) {
            double x = reals(tensor)[i] + 0.0; /* -0 is 0 */
            uint64_t bits;
            memcpy(&bits, &x, sizeof bits);
            size_t slot = ((bits ^ bits >> 32) * 0x9E3779B97F4A7C15U >> 40) % SLOTS;
            while (slots[slot] && levels[slots[slot] - 1] != x)
                slot = (slot + 1) % SLOTS;
            if (slots[slot])
                continue;
            if (found == LEVELS || !isfinite(x))
                return 0;
            levels[found++] = x;
            slots[slot] = (uint16_t)found;
        }
    }
    qsort(levels, (size_t)found, sizeof *levels, ascending);
    return found;
}

/* Sharpens a guess at the step along the levels. Gives 0 if they do not all lie on it. */
static double try_step(const double *levels, int count, double step, double tolerance)
{
    double steps = 0;
    for (int i = 1; i < count; i++) {
        steps += rint((levels[i] - levels[i - 1]) / step);
        step = (levels[i] - levels[0]) / steps;
    }
    if (!(steps < LEVELS) || pow(2 * tolerance / step, count - 2) * LEVELS > COINCIDENCE ||
        count < 3)
        return 0;
    for (int i = 1; i < count; i++)
        if (fabs(remainder(levels[i] - levels[0], step)) > tolerance)
            return 0;
    return step;
}

/* The step is the least gap, or a part of it where few levels are taken. It is 0 if none fits. */
static Steps fit_steps(const double *levels, int count, double unit)
{
    Steps steps = {0, levels[0], levels[count - 1]};
    double gap = INFINITY, least = INFINITY, most = fmax(-steps.low, steps.high);
    for (int i = 0; i < count; i++) {
        gap = i ? fmin(gap, levels[i] - levels[i - 1]) : gap;
        least = fmin(least, fabs(levels[i]));
    }
    for (int parts = 1; !steps.step && count > 2 && parts < LEVELS &&
                        (steps.high - steps.low) * parts < 1.2 * LEVELS * gap;
         parts++) {
        steps.step = try_step(levels, count, gap / parts, 4 * 0x1p-24 * most);
        if (!steps.step && unit > 0x1p-24)
            steps.step = try_step(levels, count, gap / parts, 2.5 * unit * most);
    }

    /* Half floats of one size are evenly spaced too, by a power of two, and far from zero. */
    int exponent;
    if (fabs(frexp(steps.step, &exponent) - 0.5) < 1e-3 && least > 32 * steps.step)
        steps.step = 0;
    return steps;
}

/* A channel with too few values to tell takes the coarsest step of the others. */
static Status find_channel_grids(const Tensor *tensor, double unit, Pool *pool, Grid *grid)
{
    enum { FEW_LEVELS = 16 };
    int64_t channels = tensor->shape.dims[1], known = 0;
    double levels[LEVELS], coarsest = 0;
    Steps *steps = NULL;
    for (int64_t c = 0; c < channels; c++) {
        int count = find_levels(tensor, c, channels, levels);
        Steps own = count ? fit_steps(levels, count, unit) : (Steps){0};
        if (!count || (!own.step && count > FEW_LEVELS))
            return STATUS_OK;
        if (!steps)
            TRY_ALLOCATE(steps, pool_allocate(pool, (size_t)channels, sizeof *steps));
        steps[c] = own;
        known += own.step > 0;
        coarsest = fmax(coarsest, own.step);
    }
    for (int64_t c = 0; c < channels; c++)
        steps[c].step = steps[c].step ? steps[c].step : coarsest;
    if (2 * known > channels)
        *grid = (Grid){channels, steps};
    return STATUS_OK;
}

Status find_grid(const Tensor *tensor, double unit, Pool *pool, Grid *grid)
{
    *grid = (Grid){0};
    if (tensor_count(tensor) == 0)
        return STATUS_OK;
    double levels[LEVELS];
    int count = find_levels(tensor, 0, 1, levels);
    Steps whole = count ? fit_steps(levels, count, unit) : (Steps){0};
    if (!whole.step)
        return tensor->shape.rank > 2 && tensor->shape.dims[1] > 1
                   ? find_channel_grids(tensor, unit, pool, grid)
                   : STATUS_OK;
    TRY_ALLOCATE(grid->steps, pool_copy(pool, &whole, 1, sizeof whole));
    grid->count = 1;
    return STATUS_OK;
}

void clip_to_grid(const Grid *grid, const Tensor *expected, double *share, double *loss)
{
    const Shape *shape = &expected->shape;
    int64_t count = tensor_count(expected), clipped = 0;
    int64_t inner = grid->count > 1 ? shape_product(shape, 2, shape->rank) : count;
    double *x = reals(expected), errors = 0, squares = 0;
    for (int64_t first = 0; first < count; first += inner) {
        const Steps *steps = steps_at(grid, shape, first);
        double least = (FEWEST_TO_CLIP - 0.5) * steps->step; /* a range reaches zero too */
        double low = fmax(steps->high, 0) - steps->low > least ? steps->low : -INFINITY;
        double high = steps->high - fmin(steps->low, 0) > least ? steps->high : INFINITY;
        for (int64_t i = first; i < first + inner; i++) {
            double held = fmin(fmax(x[i], low), high);
            if (!isfinite(x[i]))
                continue;
            clipped += fabs(x[i] - held) > steps->step;
            errors += (x[i] - held) * (x[i] - held);
            squares += x[i] * x[i];
            x[i] = held;
        }
    }
    *share = ratio((double)clipped, (double)count);
    *loss = sqrt(ratio(errors, squares));
}

/* ---- Integers whose scale was not given */

typedef struct {
    double slope, intercept, correlation, low, high;
} Line;

/* The integers against the expected values. Those at the ends may be clipped, and do not count. */
static Line regress(const Tensor *integers, const Tensor *expected)
{
    const double *q = reals(integers), *x = reals(expected);
    int64_t count = tensor_count(integers);
    Line line = {.low = INFINITY, .high = -INFINITY};
    for (int64_t i = 0; i < count; i++) {
        line.low = fmin(line.low, q[i]);
        line.high = fmax(line.high, q[i]);
    }
    double n = 0, xs = 0, qs = 0, xx = 0, xq = 0, qq = 0;
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(x[i]) || (count >= LEVELS && (q[i] == line.low || q[i] == line.high)))
            continue;
        n++;
        xs += x[i];
        qs += q[i];
        xx += x[i] * x[i];
        xq += x[i] * q[i];
        qq += q[i] * q[i];
    }
    double x_spread = n * xx - xs * xs, q_spread = n * qq - qs * qs;
    bool spread = x_spread > 0 && q_spread > 0;
    line.correlation = spread ? (n * xq - xs * qs) / sqrt(x_spread * q_spread) : 0;
    line.slope = spread ? sqrt(q_spread / x_spread) : 1;
    line.intercept = ratio(qs - line.slope * xs, n);
    return line;
}

double integer_fit(const Tensor *integers, const Tensor *expected)
{
    return regress(integers, expected).correlation;
}

Status fit_integers(const Tensor *integers, const Tensor *expected, Pool *pool, Grid *grid)
{
    Line line = regress(integers, expected);
    double zero_point = rint(line.intercept), step = 1 / line.slope;
    for (int64_t i = 0, count = tensor_count(integers); i < count; i++)
        reals(integers)[i] = (reals(integers)[i] - zero_point) * step;
    Steps steps = {step, (line.low - zero_point) * step, (line.high - zero_point) * step};
    TRY_ALLOCATE(grid->steps, pool_copy(pool, &steps, 1, sizeof steps));
    grid->count = 1;
    return STATUS_OK;
}
