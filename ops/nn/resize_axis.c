/* Resize along one axis: where each output lies in the input, and which pixels it mixes there. */
#include <float.h>
#include <math.h>

#include "ops/nn/interpolate.h"
#include "ops/nn/resize.h"

/* A length of the output, measured in pixels of the input. */
static double unscale(const ResizeMethod *method, const Stretch *stretch, double length)
{
    /* The float32 nearest to 1.2 is a little more, and 6 divided by it a little less than 5. In
     * float32, the type of the scale, the quotient is 5, and picks the pixel that was meant. */
    const double float32_holds_halves_below = 0x1p23;
    double quotient = length * stretch->from / stretch->to;
    if (method->mode == RESIZE_NEAREST && stretch->from_scales &&
        fabs(quotient) < float32_holds_halves_below)
        return round_to_type(TYPE_FLOAT32, quotient);
    return quotient;
}

/* The length whose corners are aligned is that of the output. A scale such as 1.2 gives it only to
 * within float32, and there a filter keeps the unrounded length, which golden outputs rest on. */
static double aligned_length(const ResizeMethod *method, const Stretch *stretch,
                             const ResizeAxis *axis)
{
    double output = (double)axis->output;
    double unrounded = (double)axis->input * stretch->to / stretch->from;
    bool same = fabs(unrounded - output) <= FLT_EPSILON * output;
    return same && method->mode != RESIZE_NEAREST ? unrounded : output;
}

/* The coordinate of output `o` in the input, where pixel i has its centre at i.
 * From 2 pixels (a, b) to 4:
 *
 *                         a       b
 *     half_pixel        0   1   2   3        the outer edges of the images meet
 *     asymmetric          0   1   2   3      the first centres meet
 *     align_corners       0  1  2 3          the first and the last centres meet */
static double source_coordinate(const ResizeMethod *method, const Stretch *stretch,
                                const ResizeAxis *axis, double o)
{
    double input = (double)axis->input, output = (double)axis->output;
    double half_pixel = unscale(method, stretch, o + 0.5) - 0.5;
    double crop = stretch->crop_end - stretch->crop_begin;

    switch (method->coordinates) {
    case COORDINATES_HALF_PIXEL:
        break;
    case COORDINATES_HALF_PIXEL_SYMMETRIC: /* measured from the middle, and not from the edge */
        return unscale(method, stretch, o + 0.5 - output / 2) + input / 2 - 0.5;
    case COORDINATES_PYTORCH_HALF_PIXEL:
        return output > 1 ? half_pixel : 0;
    case COORDINATES_ALIGN_CORNERS:
        return output > 1 ? o * (input - 1) / (aligned_length(method, stretch, axis) - 1) : 0;
    case COORDINATES_ASYMMETRIC:
        return unscale(method, stretch, o);
    case COORDINATES_TF_HALF_PIXEL_FOR_NN:
        return half_pixel + 0.5;
    case COORDINATES_TF_CROP_AND_RESIZE:
        return stretch->crop_begin * (input - 1) +
               (output > 1 ? o * crop * (input - 1) / (output - 1) : crop * (input - 1) / 2);
    }
    return half_pixel;
}

static double nearest_pixel(NearestRounding rounding, const Stretch *stretch, double x)
{
    switch (rounding) {
    case NEAREST_ROUND_PREFER_FLOOR:
        return ceil(x - 0.5);
    case NEAREST_ROUND_PREFER_CEIL:
        return floor(x + 0.5);
    case NEAREST_FLOOR:
        return floor(x);
    case NEAREST_CEIL:
        return ceil(x);
    case NEAREST_BEFORE_OPSET_11:
        break;
    }
    return stretch->to < stretch->from ? ceil(x) : floor(x);
}

/* Beyond its ends the input repeats its first and its last pixel. */
static int64_t clamp_to_input(const ResizeAxis *axis, int64_t pixel)
{
    return max_int(0, min_int(pixel, axis->input - 1));
}

/* When an image shrinks, antialiasing widens the filter by as much, so that no pixel is skipped. */
static double filter_widening(const ResizeMethod *method, const Stretch *stretch)
{
    return method->antialias && stretch->to < stretch->from ? stretch->from / stretch->to : 1;
}

static int64_t count_taps(const ResizeMethod *method, const Stretch *stretch)
{
    if (method->mode == RESIZE_NEAREST)
        return 1;
    double radius = method->mode == RESIZE_CUBIC ? 2 : 1;
    return 2 * (int64_t)ceil(radius * filter_widening(method, stretch));
}

/* Sets the taps of one output to the pixels on both sides of `x`. */
static void place_filter(const ResizeMethod *method, const Stretch *stretch, const ResizeAxis *axis,
                         double x, int64_t *index, double *weight)
{
    int64_t first = (int64_t)floor(x) + 1 - axis->taps / 2;
    double widening = filter_widening(method, stretch), total = 0;
    for (int64_t tap = 0; tap < axis->taps; tap++) {
        int64_t pixel = first + tap;
        double distance = ((double)pixel - x) / widening;
        index[tap] = clamp_to_input(axis, pixel);
        weight[tap] = method->mode == RESIZE_CUBIC ? cubic_weight(distance, method->cubic_a)
                                                   : linear_weight(distance);
        if (method->exclude_outside && index[tap] != pixel)
            weight[tap] = 0;
        total += weight[tap];
    }
    /* A filter that was widened or cut no longer sums to 1. */
    if (widening > 1 || method->exclude_outside)
        for (int64_t tap = 0; tap < axis->taps; tap++)
            weight[tap] /= total;
}

Status resize_build_axis(const ResizeMethod *method, const Stretch *stretch, Pool *pool,
                         ResizeAxis *axis)
{
    bool cropped = stretch->crop_begin != 0 || stretch->crop_end != 1;
    axis->identity = stretch->to == stretch->from && !cropped;
    axis->taps = axis->identity ? 1 : count_taps(method, stretch);

    size_t outputs = (size_t)axis->output, taps = (size_t)axis->taps;
    TRY_ALLOCATE(axis->index, pool_allocate(pool, outputs, taps * sizeof *axis->index));
    TRY_ALLOCATE(axis->weight, pool_allocate(pool, outputs, taps * sizeof *axis->weight));
    if (cropped)
        TRY_ALLOCATE(axis->outside, pool_allocate(pool, outputs, sizeof *axis->outside));

    for (int64_t o = 0; o < axis->output; o++) {
        int64_t *index = axis->index + o * axis->taps;
        double *weight = axis->weight + o * axis->taps;
        double x = axis->identity ? (double)o : source_coordinate(method, stretch, axis, (double)o);

        if (cropped && !(x >= 0 && x <= (double)(axis->input - 1))) {
            axis->outside[o] = true;
        } else if (axis->taps == 1) {
            *index = clamp_to_input(axis, (int64_t)nearest_pixel(method->rounding, stretch, x));
            *weight = 1;
        } else {
            place_filter(method, stretch, axis, x, index, weight);
        }
    }
    return STATUS_OK;
}
