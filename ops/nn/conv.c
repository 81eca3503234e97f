/* Conv: slides a small filter over the image, and writes one weighted sum at each stop.
 * There is a filter for each output channel m, and it reads every input channel c:
 *
 *     y[m, o] = bias[m] + sum over taps k and channels c of  w[m, c, k] * x[c, i]
 *     where i = o * stride + k * dilation - pad
 *
 * o, k and i have a coordinate for each spatial axis (window.h has a picture), and x is zero in the
 * padding. The filter is not flipped: a mathematician would call this a correlation.
 *
 *     x  1 2 3     w  1  2     y  0 2       y[0, 0] = 1*1 + 2*2 + 0*4 + (-1)*5
 *        4 5 6        0 -1        6 8
 *        7 8 9
 *
 * `group` cuts the input and the output channels into that many equal parts, and a filter then
 * reads only the part that matches its own. With a group for each channel, the Conv is "depthwise".
 *
 * ConvTranspose runs the same connections backwards, so a stride enlarges the image. Each input
 * pixel stamps a copy of the filter on the output, and stamps add up where they overlap:
 *
 *     y[m, o] = bias[m] + sum over taps k and channels c of  w[c, m, k] * x[c, i]
 *     where o = i * stride + k * dilation - pad */
#include "ops/nn/conv.h"

#include <inttypes.h>

#include "ops/interruption.h"
#include "ops/nn/cost.h"
#include "ops/nn/textbook.h"

/* ---- The formula, for one image
 *
 *     x (in_channels, height, width)   w (out_channels, in_channels, rows, columns)
 *     y (out_channels, out_height, out_width) */

void conv_2d(Conv2d s, const double *x, const double *w, const double *bias, double *y)
{
    for (int64_t m = 0; m < s.out_channels; m++)
        for (int64_t oy = 0; oy < s.out_height; oy++)
            for (int64_t ox = 0; ox < s.out_width; ox++) {
                double sum = 0;
                for (int64_t ky = 0; ky < s.rows; ky++)
                    for (int64_t kx = 0; kx < s.columns; kx++) {
                        int64_t iy = oy * s.stride + ky * s.dilation - s.pad;
                        int64_t ix = ox * s.stride + kx * s.dilation - s.pad;
                        if (iy < 0 || iy >= s.height || ix < 0 || ix >= s.width)
                            continue; /* the padding is zero */
                        for (int64_t c = 0; c < s.in_channels; c++)
                            sum += w[((m * s.in_channels + c) * s.rows + ky) * s.columns + kx] *
                                   x[(c * s.height + iy) * s.width + ix];
                    }
                y[(m * s.out_height + oy) * s.out_width + ox] = sum + bias[m];
            }
}

/* ---- The operator: the same sums, for any number of axes, with groups, and transposed
 *
 * The loop over ox moves innermost, where it reads neighbouring pixels and no sum waits for
 * another. */

/* The output is a list of rows: by image, then by channel, then from top to bottom. */
void conv_row(const Call *call, const ConvGeometry *conv, int64_t row, double *sums)
{
    const double *input = input_reals(call, 0), *weights = input_reals(call, 1);
    const Window *window = &conv->window;
    int64_t image = row / window->row_count / conv->out_channels;
    int64_t out_channel = conv_row_channel(conv, row);
    int64_t first_in_channel = out_channel / conv->group_out_channels * conv->group_in_channels;

    /* The input planes of this group, and the filter: a slice of `taps` weights for each of them.
     * ConvTranspose stores w[c, m] and not w[m, c], so its slices lie further apart. */
    const double *planes =
        input + (image * conv->in_channels + first_in_channel) * window->input_size;
    const double *filter = weights + out_channel * conv->group_in_channels * window->taps;
    int64_t slice_step = window->taps;
    if (window->transposed) {
        slice_step = conv->group_out_channels * window->taps;
        filter = weights + first_in_channel * slice_step +
                 out_channel % conv->group_out_channels * window->taps;
    }

    for (int64_t column = 0; column < window->row_length; column++)
        sums[column] = 0;

    /* The whole row advances together. One tap meets a stretch of an input row, a pixel for each
     * output; the span is that stretch, less the padding, which would only add zeros. */
    int64_t cycles = task_cost_of(conv->group_in_channels, window->row_length);
    for (int64_t tap = 0; tap < window->taps && !must_stop_at(call, tap, cycles); tap++) {
        TapSpan span = window_tap_span(window, row % window->row_count, tap);
        if (span.count == 0)
            continue;
        double *y = sums + span.output;
        for (int64_t channel = 0; channel < conv->group_in_channels; channel++) {
            const double *x = planes + channel * window->input_size + span.input;
            double weight = filter[channel * slice_step + tap];
            for (int64_t j = 0; j < span.count; j++)
                y[j * span.output_step] += weight * x[j * span.input_step];
        }
    }
}

/* A task is one output row. */
static void kernel(const Call *call, Tasks tasks)
{
    const ConvGeometry *conv = call->state;
    const double *bias = input_reals(call, 2);
    for (int64_t row = tasks.begin; row < tasks.end; row++) {
        double *y = output_reals(call, 0) + row * conv->window.row_length;
        conv_row(call, conv, row, y);
        if (!bias)
            continue;
        double channel_bias = bias[conv_row_channel(conv, row)];
        for (int64_t column = 0; column < conv->window.row_length; column++)
            y[column] += channel_bias;
    }
}

/* ---- Shapes and checks */

static Status count_channels(int64_t groups, const Shape *input, const Shape *weights,
                             ConvGeometry *conv)
{
    conv->batch = input->dims[0];
    conv->in_channels = input->dims[1];
    conv->groups = groups;
    REQUIRE(groups >= 1 && groups <= conv->in_channels,
            "group is %" PRId64 ", and the input has %" PRId64 " channels", groups,
            conv->in_channels);

    /* The weights' first axis has the channels of all groups, and the second those of one. */
    int64_t first = weights->dims[0], second;
    TRY(checked_multiply(weights->dims[1], groups, &second));
    int64_t expected = conv->window.transposed ? first : second;
    conv->out_channels = conv->window.transposed ? second : first;
    REQUIRE(expected == conv->in_channels,
            "the weights expect %" PRId64 " input channels, and the input has %" PRId64, expected,
            conv->in_channels);
    REQUIRE(first % groups == 0,
            "the weights' %" PRId64 " channels do not divide into %" PRId64 " groups", first,
            groups);

    conv->group_in_channels = conv->in_channels / groups;
    conv->group_out_channels = conv->out_channels / groups;
    return STATUS_OK;
}

Status conv_geometry_from(WindowSettings settings, int64_t groups, const Shape *input,
                          const Shape *weights, ConvGeometry *conv)
{
    REQUIRE(weights->rank == input->rank && weights->rank >= 3,
            "the input has shape %s and the weights %s: they need the same rank, 3 or more",
            shape_text(input).text, shape_text(weights).text);

    IntList stated = settings.kernel;
    settings.kernel = (IntList){weights->dims + 2, weights->rank - 2, true};
    bool agree = stated.count == 0 || stated.count == settings.kernel.count;
    for (int64_t axis = 0; agree && axis < stated.count; axis++)
        agree = stated.values[axis] == settings.kernel.values[axis];
    REQUIRE(agree, "kernel_shape does not match the weights, which have shape %s",
            shape_text(weights).text);

    TRY(window_create(&settings, input, &conv->window));
    return count_channels(groups, input, weights, conv);
}

Status conv_geometry(Call *call, const Shape *input, const Shape *weights, ConvGeometry *conv)
{
    WindowSettings settings;
    TRY(window_read_settings(call, &settings));
    return conv_geometry_from(settings, attribute_int(call, "group", 1), input, weights, conv);
}

Status conv_check_operands(const ConvGeometry *conv, const Tensor *input, const Tensor *weights,
                           const Tensor *bias)
{
    TRY(expect_same_type(weights, input, "the weights"));
    if (!bias)
        return STATUS_OK;
    TRY(expect_same_type(bias, input, "the bias"));
    return expect_count(bias, conv->out_channels, "the bias");
}

Status conv_set_output(Call *call, const ConvGeometry *conv, Type type)
{
    const Window *window = &conv->window;
    Shape shape = window_output_shape(window, conv->batch, conv->out_channels);
    TRY(shape_check(&shape));
    set_output(call, 0, type, &shape);

    int64_t filter_size = conv->group_in_channels * window->taps;
    int64_t stops = window->transposed ? window->input_size : window->output_size;
    call->multiply_adds = (double)(conv->batch * conv->out_channels) * stops * filter_size;
    call->task_count = conv->batch * conv->out_channels * window->row_count;
    call->task_cost = task_cost_of(window->row_length, filter_size);
    return STATUS_OK;
}

static Status prepare_conv(Call *call)
{
    ConvGeometry *conv = call->state;
    TRY(conv_geometry(call, &call->in[0]->shape, &call->in[1]->shape, conv));
    TRY(conv_check_operands(conv, call->in[0], call->in[1], optional_input(call, 2)));
    return conv_set_output(call, conv, call->in[0]->type);
}

static Status prepare_conv_transpose(Call *call)
{
    const Shape *input = &call->in[0]->shape;
    WindowSettings settings;
    TRY(window_read_settings(call, &settings));
    settings.transposed = true;
    settings.output_padding = attribute_ints(call, "output_padding");
    settings.output_shape = attribute_ints(call, "output_shape");

    /* Older exporters list the batch and the channels too. */
    if (input->rank > 2 && settings.output_shape.count == input->rank) {
        settings.output_shape.values += 2;
        settings.output_shape.count -= 2;
    }

    ConvGeometry *conv = call->state;
    TRY(conv_geometry_from(settings, attribute_int(call, "group", 1), input, &call->in[1]->shape,
                           conv));
    TRY(conv_check_operands(conv, call->in[0], call->in[1], optional_input(call, 2)));
    return conv_set_output(call, conv, call->in[0]->type);
}

#define CONV_OPERATOR(op_name, prepare_function)                                                  \
    {                                                                                             \
        .name = (op_name), .since = 1, .inputs = {2, 3}, .outputs = {1, 1}, .types = TYPES_FLOAT, \
        .elements = ELEMENTS_REAL, .flags = OP_PRODUCT, .state_size = sizeof(ConvGeometry),       \
        .prepare = (prepare_function), .kernel = kernel                                           \
    }

static const Operator operators[] = {
    CONV_OPERATOR("Conv", prepare_conv),
    CONV_OPERATOR("ConvTranspose", prepare_conv_transpose),
};
OPERATOR_FILE(conv, operators);
