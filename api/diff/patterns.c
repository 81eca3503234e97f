/* Hints from the errors of the faulty tensor alone: where they lie, and what would undo them. */
#include <math.h>

#include "api/diff/diff.h"
#include "api/diff/layout.h"
#include "core/strided.h"

#define HINT(...) lines_add(&fault->hints, &diff->pool, __VA_ARGS__)
#define CAUSE(...) add_cause(diff, fault, pool_format(&diff->pool, __VA_ARGS__))

static Status describe_shape(karat_diff *diff, Fault *fault)
{
    const Shape *theirs = &fault->theirs.shape, *ours = &fault->standard.expected.shape;
    return CAUSE("their shape is %s, and the model's is %s%s", shape_text(theirs).text,
                 shape_text(ours).text,
                 is_channels_last_of(theirs, ours) ? ": theirs is channels-last (NHWC)" : "");
}

static Status describe_overflow(karat_diff *diff, Fault *fault)
{
    Distance distance = distance_between(&fault->theirs, &fault->standard.expected);
    if (!distance.spoiled)
        return STATUS_OK;
    double most = type_highest(TYPE_FLOAT16);
    if (distance.largest > most)
        return CAUSE(
            "overflow: Inf or NaN in %lld of the values; this tensor reaches %.4g, and f16 "
            "ends at %.0f: keep it in float32",
            (long long)distance.spoiled, distance.largest, most);
    return CAUSE(
        "Inf or NaN on one side only, in %lld of the values: perhaps an overflow inside the "
        "segment, which a run at precision f16 would find",
        (long long)distance.spoiled);
}

/* ---- Where the errors lie */

typedef struct {
    int64_t *hits[MAX_RANK]; /* the elements over the limit, at each position along each axis */
    bool inside;             /* some lie away from the border of the last two axes */
} Spread;

enum { BORDER_WIDTH = 3 }; /* what the padding of a 7x7 window reaches */

static bool is_inside(const Shape *shape, const int64_t *position)
{
    for (int axis = shape->rank - 2; axis < shape->rank; axis++) {
        int64_t width = min_int(BORDER_WIDTH, shape->dims[axis] / 4);
        if (position[axis] < width || position[axis] >= shape->dims[axis] - width)
            return false;
    }
    return true;
}

static Status find_spread(karat_diff *diff, Fault *fault, Spread *spread)
{
    const Shape *shape = &fault->theirs.shape;
    *spread = (Spread){.inside = shape->rank != 4};
    for (int axis = 0; axis < shape->rank; axis++)
        TRY_ALLOCATE(spread->hits[axis],
                     pool_allocate(&diff->pool, (size_t)shape->dims[axis], sizeof(int64_t)));
    int64_t position[MAX_RANK] = {0}, index = 0;
    do {
        if (element_score(&fault->standard, &fault->theirs, index++) <= diff->report.limit)
            continue;
        for (int axis = 0; axis < shape->rank; axis++)
            spread->hits[axis][position[axis]]++;
        spread->inside = spread->inside || is_inside(shape, position);
    } while (position_next(position, shape->dims, shape->rank));
    return STATUS_OK;
}

static void describe_axis(Text *text, const Shape *shape, int axis, const int64_t *hits)
{
    static const char *const image_words[] = {"image", "channel", "row", "column"};
    const char *word = shape->rank == 4 ? image_words[axis] : "position";
    int64_t length = shape->dims[axis], touched = 0, last = 0;
    for (int64_t i = 0; i < length; i++) {
        touched += hits[i] > 0; /* NOLINT(*NullDereference): each axis has its counts */
        last = hits[i] ? i : last;
    }
    if (touched == length)
        text_add(text, "all %ss", word);
    else if (touched == 1)
        text_add(text, "only %s %lld%s", word, (long long)last,
                 last == length - 1 ? " (the last)" : "");
    else
        text_add(text, "%lld of %lld %ss", (long long)touched, (long long)length, word);
    if (shape->rank != 4)
        text_add(text, " of axis %d", axis);
}

static Status describe_spread(karat_diff *diff, Fault *fault)
{
    const karat_diff_tensor_info *info = &fault->dumped->info;
    const Shape *shape = &fault->theirs.shape;
    if (!info->over_limit && !fault->dumped->explanation.convicted)
        return HINT("no one element is over the limit, but a whole channel or column drifts by "
                    "%.3g (limit %d)",
                    info->drift, KARAT_DIFF_DRIFT_LIMIT);
    if (!info->over_limit)
        return STATUS_OK;
    Spread spread;
    TRY(find_spread(diff, fault, &spread));

    Text text = {.pool = &diff->pool};
    text_add(&text, "%lld of %lld elements are over the limit", (long long)info->over_limit,
             (long long)info->count);
    for (int axis = 0, told = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] == 1)
            continue;
        text_add(&text, told++ ? ", " : ": ");
        describe_axis(&text, shape, axis, spread.hits[axis]);
    }
    const char *line;
    TRY(text_finish(&text, &line));
    TRY(HINT("%s", line));
    if (spread.inside || info->over_limit < 2)
        return STATUS_OK;
    return CAUSE("only the border is wrong: look at the padding, or at the edge of a tile");
}

/* ---- What would undo them. Each repair works on `trial`, a copy of their tensor. */

/* What is left may be a rounding that the band does not allow for, if it is far smaller. */
static bool passes(const karat_diff *diff, const Fault *fault, const Tensor *trial)
{
    Distance left = distance_between(trial, &fault->standard.expected);
    double whole = distance_between(&fault->theirs, &fault->standard.expected).rms;
    bool is_within = !score_against(&fault->standard, trial, diff->report.limit).over_limit;
    return !left.spoiled && left.rms * (is_within ? 1.5 : 30) < whole;
}

static Status try_zeros(karat_diff *diff, Fault *fault, Tensor *trial, bool *found)
{
    *found = root_mean_square(trial) == 0 && !fault->dumped->overflows;
    return *found ? CAUSE("their tensor is all zeros, as if it had never been written") : STATUS_OK;
}

static Status try_channels_last(karat_diff *diff, Fault *fault, Tensor *trial, bool *found)
{
    if (trial->shape.rank < 3)
        return STATUS_OK;
    Tensor moved;
    TRY(move_channels(trial, &trial->shape, CHANNELS_TO_FRONT, &moved));
    *found = passes(diff, fault, &moved);
    tensor_release(&moved);
    return *found ? CAUSE("the right values, in channels-last (NHWC) order") : STATUS_OK;
}

static Status try_factor(karat_diff *diff, Fault *fault, Tensor *trial, bool *found)
{
    const Tensor *expected = &fault->standard.expected;
    double factor = distance_between(trial, expected).cosine *
                    ratio(root_mean_square(trial), root_mean_square(expected));
    for (int64_t i = 0, count = tensor_count(trial); i < count; i++)
        reals(trial)[i] /= factor;
    *found = passes(diff, fault, trial);
    return *found ? CAUSE("the right values, times %.6g: look at a scale", factor) : STATUS_OK;
}

/* Takes off the mean error at each of `length` positions, which lie `inner` elements apart. */
static double remove_offsets(Tensor *trial, const Tensor *expected, int64_t length, int64_t inner)
{
    int64_t count = tensor_count(trial);
    double offset = 0;
    for (int64_t position = 0; position < length; position++) {
        double sum = 0;
        for (int64_t start = position * inner; start < count; start += length * inner)
            for (int64_t i = start; i < start + inner; i++)
                sum += reals(trial)[i] - reals(expected)[i];
        offset = sum * (double)length / (double)count;
        for (int64_t start = position * inner; start < count; start += length * inner)
            for (int64_t i = start; i < start + inner; i++)
                reals(trial)[i] -= offset;
    }
    return offset;
}

static Status try_offset(karat_diff *diff, Fault *fault, Tensor *trial, bool *found)
{
    double offset = remove_offsets(trial, &fault->standard.expected, 1, tensor_count(trial));
    *found = passes(diff, fault, trial);
    return *found ? CAUSE("the right values, plus %.4g: look at a zero point or a bias", offset)
                  : STATUS_OK;
}

static Status try_channel_offsets(karat_diff *diff, Fault *fault, Tensor *trial, bool *found)
{
    const Shape *shape = &trial->shape;
    int axis = shape->rank >= 4 ? 1 : shape->rank - 1;
    if (axis < 0 || tensor_count(trial) < 4 * shape->dims[axis])
        return STATUS_OK;
    remove_offsets(trial, &fault->standard.expected, shape->dims[axis],
                   shape_product(shape, axis + 1, shape->rank));
    *found = passes(diff, fault, trial);
    return *found ? CAUSE("each wrong channel is off by a constant: look at the bias") : STATUS_OK;
}

static Status try_channel_factors(karat_diff *diff, Fault *fault, Tensor *trial, bool *found)
{
    int axis = trial->shape.rank >= 4 ? 1 : trial->shape.rank - 1;
    if (axis < 0 || tensor_count(trial) < 8 * trial->shape.dims[axis])
        return STATUS_OK;
    Tensor fitted;
    double changed;
    TRY(fit_channels(trial, &fault->standard.expected, axis, &fitted, &changed));
    *found = passes(diff, fault, &fitted);
    tensor_release(&fitted);
    return *found ? CAUSE("each wrong channel is off by a factor of its own: look at %s",
                          diff->quantized ? "the int8 scales, which may be per-tensor or wrong"
                                          : "per-channel scales, or at a folded BatchNorm")
                  : STATUS_OK;
}

/* Integers round and saturate, so no factor undoes a wrong scale exactly. */
static Status try_int8_scale(karat_diff *diff, Fault *fault, Tensor *trial, bool *found)
{
    const Tensor *expected = &fault->standard.expected;
    if (!type_in(diff->forms[fault->dumped->value].type, TYPES_INTEGER) || !diff->quantized ||
        integer_fit(trial, expected) < 0.99)
        return STATUS_OK;
    Grid grid;
    TRY(fit_integers(trial, expected, &diff->pool, &grid));
    *found = fabs(grid.steps->step - 1) > 0.005;
    return *found ? CAUSE("a wrong int8 scale: theirs is %.3g times the model's", grid.steps->step)
                  : STATUS_OK;
}

static Status try_clamp(karat_diff *diff, Fault *fault, Tensor *trial, bool *found)
{
    const double *expected = reals(&fault->standard.expected);
    double *x = reals(trial), low = INFINITY, high = -INFINITY;
    int64_t count = tensor_count(trial), at_ends = 0;
    for (int64_t i = 0; i < count; i++) {
        low = fmin(low, x[i]);
        high = fmax(high, x[i]);
    }
    for (int64_t i = 0; i < count; i++) {
        if ((x[i] == high && expected[i] > high) || (x[i] == low && expected[i] < low)) {
            x[i] = expected[i];
            at_ends++;
        }
    }
    *found = at_ends > 2 && isfinite(high - low) && passes(diff, fault, trial);
    if (*found && fault->dumped->grid.count)
        return CAUSE("the right values, but %.2g%% are clipped to [%.6g, %.6g], which is more than "
                     "calibration explains: look at its range and its activation",
                     100 * (double)at_ends / (double)count, low, high);
    return *found ? CAUSE("the right values, clamped to [%.6g, %.6g]: saturation or overflow", low,
                          high)
                  : STATUS_OK;
}

static Status try_truncation(karat_diff *diff, Fault *fault, Tensor *trial, bool *found)
{
    const Standard *standard = &fault->standard;
    double step = fault->dumped->grid.count ? 2 * standard->slack : 1;
    *found = standard->slack > 0;
    for (int64_t i = 0, count = tensor_count(trial); *found && i < count; i++)
        *found = fabs(reals(trial)[i] - reals(&standard->expected)[i]) < 1.01 * step;
    return *found
               ? CAUSE("no value is more than one step off, as if they truncate and do not round")
               : STATUS_OK;
}

Status describe_pattern(karat_diff *diff, Fault *fault)
{
    if (fault->dumped->misshapen)
        return describe_shape(diff, fault);
    TRY(describe_spread(diff, fault));
    return describe_overflow(diff, fault);
}

Status find_repair(karat_diff *diff, Fault *fault)
{
    static Status (*const repairs[])(karat_diff *, Fault *, Tensor *, bool *) = {
        try_zeros,  try_channels_last,   try_int8_scale, try_truncation,     try_offset,
        try_factor, try_channel_offsets, try_clamp,      try_channel_factors};
    enum { FEWEST_ELEMENTS = 8 }; /* fewer fit some repair by chance */
    bool found = tensor_count(&fault->theirs) < FEWEST_ELEMENTS;
    for (size_t i = 0; !found && i < sizeof repairs / sizeof *repairs; i++) {
        Tensor trial;
        TRY(tensor_convert(&fault->theirs, TYPE_FLOAT64, &trial));
        Status status = repairs[i](diff, fault, &trial, &found);
        tensor_release(&trial);
        TRY(status);
    }
    return STATUS_OK;
}
