/* DeformConv: a convolution whose taps can move. Another layer predicts, for each output position o
 * and each tap k, how far the tap should stray from its place in the grid, and how much it counts:
 *
 *     point        = o * stride + k * dilation - pad + offset[k, o]
 *     sample[c, k] = mask[k, o] * x[c, point]
 *     y[m, o]      = bias[m] + sum over channels c and taps k of  w[m, c, k] * sample[c, k]
 *
 * The point falls between pixels, so x is interpolated from the corners around it. Each corner
 * counts for the area of the rectangle opposite to it, and one outside the image counts as zero:
 *
 *     a-------+---b
 *     |       |   |       x[point] = a (1 - fy) (1 - fx) + b (1 - fy) fx
 *     +-----point-+                + c      fy  (1 - fx) + d      fy  fx
 *     c-------+---d       where (fy, fx) is the point's distance from a
 *
 * An offset is a (y, x) pair in neighbouring channels. The input channels form `offset_group` equal
 * parts, each with offsets and a mask of its own; `group` is as in Conv. With zero offsets and no
 * mask this is Conv. The mask is what version 2 ("modulated") added. */
#include "ops/nn/deform_conv.h"

#include <inttypes.h>
#include <math.h>

#include "ops/nn/cost.h"
#include "ops/nn/textbook.h"

/* ---- The formula, for one image */

/* A plane (height, width), read at the point (py, px). */
static double bilinear(const double *plane, int64_t height, int64_t width, double py, double px)
{
    int64_t top = (int64_t)floor(py), bottom = top + 1, left = (int64_t)floor(px), right = left + 1;
    double fy = py - (double)top, fx = px - (double)left;
    bool has_top = top >= 0 && top < height, has_bottom = bottom >= 0 && bottom < height;
    bool has_left = left >= 0 && left < width, has_right = right >= 0 && right < width;

    double a = has_top && has_left ? plane[top * width + left] : 0;
    double b = has_top && has_right ? plane[top * width + right] : 0;
    double c = has_bottom && has_left ? plane[bottom * width + left] : 0;
    double d = has_bottom && has_right ? plane[bottom * width + right] : 0;
    return (1 - fy) * (1 - fx) * a + (1 - fy) * fx * b + fy * (1 - fx) * c + fy * fx * d;
}

/* x, w and y are as in conv_2d. With a tap k for each of the filter's rows * columns places,
 *
 *     offset (taps, 2, out_height, out_width)   mask (taps, out_height, out_width) */
void deform_conv_2d(Conv2d s, const double *x, const double *w, const double *bias,
                    const double *offset, const double *mask, double *y)
{
    int64_t taps = s.rows * s.columns, outputs = s.out_height * s.out_width;
    for (int64_t m = 0; m < s.out_channels; m++)
        for (int64_t o = 0; o < outputs; o++) {
            double sum = 0;
            for (int64_t c = 0; c < s.in_channels; c++)
                for (int64_t k = 0; k < taps; k++) {
                    /* Where Conv would read, and where this tap reads instead. */
                    int64_t iy = o / s.out_width * s.stride + k / s.columns * s.dilation - s.pad;
                    int64_t ix = o % s.out_width * s.stride + k % s.columns * s.dilation - s.pad;
                    double py = (double)iy + offset[2 * k * outputs + o];
                    double px = (double)ix + offset[(2 * k + 1) * outputs + o];

                    double pixel = bilinear(x + c * s.height * s.width, s.height, s.width, py, px);
                    sum += w[(m * s.in_channels + c) * taps + k] * (mask[k * outputs + o] * pixel);
                }
            y[m * outputs + o] = sum + bias[m];
        }
}

/* ---- The operator: the same sums, for any number of axes and with groups
 *
 * It finds the corners once for all the channels, and each sample once for all the filters. */

int deform_corners(const Window *window, const double *point, Corner *corners)
{
    for (int axis = 0; axis < window->rank; axis++)
        if (isnan(point[axis])) {
            corners[0] = (Corner){.index = 0, .weight = NAN};
            return window->input_size > 0;
        }
    /* Leaving now also keeps a huge offset from overflowing the integers below. */
    for (int axis = 0; axis < window->rank; axis++)
        if (point[axis] <= -1 || point[axis] >= (double)window->input[axis])
            return 0;

    /* A bit of `choice` for each axis: the pixel before the point, or the one after.
     * In an image, 00, 01, 10 and 11 are the corners a, b, c and d of the picture. */
    int count = 0;
    for (int choice = 0; choice < 1 << window->rank; choice++) {
        Corner corner = {.index = 0, .weight = 1};
        bool inside = true;
        for (int axis = 0; axis < window->rank; axis++) {
            int after = choice >> (window->rank - 1 - axis) & 1;
            double before = floor(point[axis]), fraction = point[axis] - before;
            int64_t pixel = (int64_t)before + after;
            inside = inside && pixel >= 0 && pixel < window->input[axis];
            corner.index = corner.index * window->input[axis] + pixel;
            corner.weight *= after ? fraction : 1 - fraction;
        }
        if (inside)
            corners[count++] = corner;
    }
    return count;
}

static double interpolate(const double *plane, const Corner *corners, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += corners[i].weight * plane[corners[i].index];
    return sum;
}

static const double *reals_if_given(const Call *call, int index)
{
    return index == NO_INPUT ? NULL : input_reals(call, index);
}

/* Fills samples (in_channels, taps) with what the moved taps see at one output position. */
void deform_gather_samples(const Call *call, const double *offset, const double *mask,
                           int64_t image, int64_t position, double *samples)
{
    const DeformConv *deform = call->state;
    const Window *window = &deform->conv.window;
    const double *x = input_reals(call, 0) + image * deform->conv.in_channels * window->input_size;
    int64_t channels = deform->conv.in_channels / deform->offset_groups;

    int64_t o[MAX_SPATIAL_RANK], k[MAX_SPATIAL_RANK];
    position_of(position, window->output, window->rank, o);

    for (int64_t group = 0; group < deform->offset_groups; group++)
        for (int64_t tap = 0; tap < window->taps; tap++) {
            /* This tap has one plane of the mask, and `rank` planes of the offsets. */
            int64_t plane = (image * deform->offset_groups + group) * window->taps + tap;
            double strength = mask ? mask[plane * window->output_size + position] : 1;

            double point[MAX_SPATIAL_RANK];
            position_of(tap, window->kernel, window->rank, k);
            for (int axis = 0; axis < window->rank; axis++)
                point[axis] =
                    (double)window_reach(window, axis, o[axis], k[axis]) +
                    offset[(plane * window->rank + axis) * window->output_size + position];

            /* Every channel of the group is read at the same point. */
            Corner corners[1 << MAX_SPATIAL_RANK];
            int count = deform_corners(window, point, corners);
            for (int64_t c = group * channels; c < (group + 1) * channels; c++)
                samples[c * window->taps + tap] =
                    strength * interpolate(x + c * window->input_size, corners, count);
        }
}

/* A task is one output position of one image, with all its channels. */
void deform_conv_tasks(const Call *call, const double *offset, const double *mask, Tasks tasks)
{
    const DeformConv *deform = call->state;
    const ConvGeometry *conv = &deform->conv;
    const double *weights = input_reals(call, deform->inputs.weights);
    const double *bias = reals_if_given(call, deform->inputs.bias);
    int64_t positions = conv->window.output_size;
    int64_t filter_size = conv->group_in_channels * conv->window.taps;
    double *samples = tasks.scratch;

    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        int64_t image = task / positions, position = task % positions;
        deform_gather_samples(call, offset, mask, image, position, samples);

        /* From here on it is an ordinary convolution: each filter times its group's samples. */
        double *y = output_reals(call, 0) + image * conv->out_channels * positions + position;
        for (int64_t m = 0; m < conv->out_channels; m++) {
            const double *filter = weights + m * filter_size;
            const double *seen = samples + m / conv->group_out_channels * filter_size;
            double sum = 0;
            for (int64_t i = 0; i < filter_size; i++)
                sum += filter[i] * seen[i];
            y[m * positions] = bias ? sum + bias[m] : sum;
        }
    }
}

void deform_conv_kernel(const Call *call, Tasks tasks)
{
    const DeformInputs *inputs = &((const DeformConv *)call->state)->inputs;
    deform_conv_tasks(call, input_reals(call, inputs->offset), reals_if_given(call, inputs->mask),
                      tasks);
}

/* ---- Shapes and checks */

/* Checks an input that holds `per_tap` numbers for each tap and output position. */
static Status expect_tap_planes(const Call *call, int index, int64_t per_tap, const char *role)
{
    const DeformConv *deform = call->state;
    int64_t taps;
    TRY(checked_multiply(deform->offset_groups, deform->conv.window.taps, &taps));
    Shape shape = window_output_shape(&deform->conv.window, deform->conv.batch, taps * per_tap);
    return expect_operand(call, index, &shape, role);
}

static const Tensor *tensor_if_given(const Call *call, int *index)
{
    const Tensor *tensor = *index == NO_INPUT ? NULL : optional_input(call, *index);
    if (!tensor)
        *index = NO_INPUT;
    return tensor;
}

Status deform_conv_prepare(Call *call, WindowSettings settings, int64_t groups,
                           int64_t offset_groups, DeformInputs inputs)
{
    const Tensor *x = call->in[0], *weights = call->in[inputs.weights];
    const Tensor *mask = tensor_if_given(call, &inputs.mask);
    const Tensor *bias = tensor_if_given(call, &inputs.bias);

    DeformConv *deform = call->state;
    ConvGeometry *conv = &deform->conv;
    deform->offset_groups = offset_groups;
    deform->inputs = inputs;
    TRY(conv_geometry_from(settings, groups, &x->shape, &weights->shape, conv));
    TRY(conv_check_operands(conv, x, weights, bias));
    REQUIRE(offset_groups >= 1 && conv->in_channels % offset_groups == 0,
            "the input's %" PRId64 " channels do not divide into %" PRId64 " offset groups",
            conv->in_channels, offset_groups);
    bool packed = inputs.mask == inputs.offset;
    TRY(expect_tap_planes(call, inputs.offset, conv->window.rank + packed, "the offsets"));
    if (mask && !packed)
        TRY(expect_tap_planes(call, inputs.mask, 1, "the mask"));

    int64_t sample_count;
    TRY(checked_multiply(conv->in_channels, conv->window.taps, &sample_count));
    TRY(conv_set_output(call, conv, x->type));
    call->task_count = conv->batch * conv->window.output_size;
    call->task_cost = task_cost_of(sample_count, CYCLES_CHAINED * (4 + conv->group_out_channels));
    call->task_scratch_bytes = sample_count * (int64_t)sizeof(double);
    return STATUS_OK;
}

static Status prepare(Call *call)
{
    WindowSettings settings;
    TRY(window_read_settings(call, &settings));
    return deform_conv_prepare(call, settings, attribute_int(call, "group", 1),
                               attribute_int(call, "offset_group", 1),
                               (DeformInputs){.weights = 1, .offset = 2, .bias = 3, .mask = 4});
}

/* Standard from opset 19. Exporters that were patched by hand write it into older files too. */
static const Operator operators[] = {
    {.name = "DeformConv",
     .since = 1,
     .inputs = {3, 5},
     .outputs = {1, 1},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .flags = OP_PRODUCT,
     .state_size = sizeof(DeformConv),
     .prepare = prepare,
     .kernel = deform_conv_kernel},
};
OPERATOR_FILE(deform_conv, operators);
