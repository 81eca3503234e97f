#include "ops/nn/window.h"

#include <inttypes.h>

/* Far above any real stride or pad, and low enough that the arithmetic below cannot overflow. */
#define MAX_SETTING ((int64_t)1 << 30)

Status window_read_auto_pad(Call *call, AutoPad *auto_pad)
{
    static const char *const auto_pads[] = {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", NULL};
    int choice = PAD_EXPLICIT;
    if (*attribute_string(call, "auto_pad", "")) /* some converters write "" for NOTSET */
        TRY(attribute_choice(call, "auto_pad", auto_pads, &choice));
    *auto_pad = (AutoPad)choice;
    return STATUS_OK;
}

Status window_read_settings(Call *call, WindowSettings *settings)
{
    *settings = (WindowSettings){.kernel = attribute_ints(call, "kernel_shape"),
                                 .strides = attribute_ints(call, "strides"),
                                 .dilations = attribute_ints(call, "dilations"),
                                 .pads = attribute_ints(call, "pads")};
    return window_read_auto_pad(call, &settings->auto_pad);
}

/* Checks and copies `count` values. The least that is allowed is also the default. */
static Status take_list(IntList list, const char *name, int count, int64_t least, int64_t *values)
{
    REQUIRE(list.count == 0 || list.count == count,
            "%s has %" PRId64 " values, and this input needs %d", name, list.count, count);
    for (int i = 0; i < count; i++) {
        values[i] = list.count ? list.values[i] : least;
        REQUIRE(values[i] >= least && values[i] <= MAX_SETTING,
                "%s holds %" PRId64 ", which is not between %" PRId64 " and %" PRId64, name,
                values[i], least, MAX_SETTING);
    }
    return STATUS_OK;
}

/* From the first tap to the last, with the gaps that dilation leaves. */
static int64_t extent_of(const Window *window, int axis)
{
    return (window->kernel[axis] - 1) * window->dilation[axis] + 1;
}

/* Shares `total` between the two ends. An odd one goes last only under SAME_UPPER. */
static void split_padding(Window *window, int axis, int64_t total, AutoPad auto_pad)
{
    window->pad_begin[axis] = auto_pad == PAD_SAME_UPPER ? total / 2 : total - total / 2;
    window->pad_end[axis] = total - window->pad_begin[axis];
}

static bool pads_to_same_size(const WindowSettings *settings)
{
    return settings->auto_pad == PAD_SAME_UPPER || settings->auto_pad == PAD_SAME_LOWER;
}

static Status size_axis(const WindowSettings *settings, Window *window, int axis)
{
    int64_t input = window->input[axis], stride = window->stride[axis];
    int64_t extent = extent_of(window, axis);

    if (pads_to_same_size(settings)) {
        window->output[axis] = divide_up(input, stride);
        int64_t needed = (window->output[axis] - 1) * stride + extent;
        split_padding(window, axis, max_int(needed - input, 0), settings->auto_pad);
        return STATUS_OK;
    }

    /* ceil_mode keeps a last window that overhangs the padded input... */
    bool ceil_mode = settings->ceil_mode && settings->auto_pad == PAD_EXPLICIT;
    int64_t padded = window->pad_begin[axis] + input + window->pad_end[axis];
    int64_t room = padded - extent + (ceil_mode ? stride - 1 : 0);
    REQUIRE(room >= 0 || input == 0,
            "the window spans %" PRId64 " along axis %d, and the padded input only %" PRId64,
            extent, axis + 2, padded);
    int64_t output = room < 0 ? 0 : room / stride + 1;

    /* ...but not one that starts after the input has ended. */
    if (ceil_mode && output > 0 && (output - 1) * stride >= window->pad_begin[axis] + input)
        output--;
    window->output[axis] = output;
    return STATUS_OK;
}

/* The pads of a transposed window crop its output. */
static Status size_transposed_axis(const WindowSettings *settings, Window *window, int axis,
                                   int64_t output_padding)
{
    int64_t stretched;
    TRY(checked_multiply(window->input[axis], window->stride[axis], &stretched));
    int64_t covered = stretched - window->stride[axis] + extent_of(window, axis);
    int64_t uncropped = covered + output_padding;

    if (settings->output_shape.count || pads_to_same_size(settings)) {
        if (!settings->output_shape.count)
            window->output[axis] = stretched;
        split_padding(window, axis, max_int(uncropped - window->output[axis], 0),
                      settings->auto_pad);
    } else {
        window->output[axis] = uncropped - window->pad_begin[axis] - window->pad_end[axis];
        REQUIRE(window->output[axis] >= 0,
                "the pads crop more than the %" PRId64 " outputs along axis %d", uncropped,
                axis + 2);
    }
    window->pad_end[axis] = covered - window->pad_begin[axis] - window->output[axis];
    return STATUS_OK;
}

static Status checked_product(const int64_t *dims, int count, int64_t *product)
{
    *product = 1;
    for (int i = 0; i < count; i++)
        TRY(checked_multiply(*product, dims[i], product));
    return STATUS_OK;
}

Status window_create(const WindowSettings *settings, const Shape *input, Window *window)
{
    int rank = input->rank - 2;
    REQUIRE(rank >= 1, "the input has shape %s, and needs a batch, a channel and a spatial axis",
            shape_text(input).text);
    REQUIRE(settings->kernel.count > 0, "kernel_shape is missing");
    *window = (Window){.rank = rank, .transposed = settings->transposed};

    int64_t pads[2 * MAX_SPATIAL_RANK], output_padding[MAX_SPATIAL_RANK];
    TRY(take_list(settings->kernel, "kernel_shape", rank, 1, window->kernel));
    TRY(take_list(settings->strides, "strides", rank, 1, window->stride));
    TRY(take_list(settings->dilations, "dilations", rank, 1, window->dilation));
    TRY(take_list(settings->pads, "pads", 2 * rank, 0, pads));
    TRY(take_list(settings->output_padding, "output_padding", rank, 0, output_padding));
    TRY(take_list(settings->output_shape, "output_shape", rank, 0, window->output));

    for (int axis = 0; axis < rank; axis++) {
        window->input[axis] = input->dims[2 + axis];
        if (settings->auto_pad == PAD_EXPLICIT) {
            window->pad_begin[axis] = pads[axis];
            window->pad_end[axis] = pads[rank + axis];
        }
        TRY(window->transposed ? size_transposed_axis(settings, window, axis, output_padding[axis])
                               : size_axis(settings, window, axis));
    }

    Shape output = window_output_shape(window, 1, 1);
    TRY(shape_check(&output));
    window->input_size = shape_product(input, 2, input->rank);
    window->output_size = shape_count(&output);
    window->row_count = shape_product(&output, 0, output.rank - 1);
    window->row_length = window->output[rank - 1];
    return checked_product(window->kernel, rank, &window->taps);
}

Shape window_output_shape(const Window *window, int64_t batch, int64_t channels)
{
    Shape shape = {window->rank + 2, {batch, channels}};
    for (int axis = 0; axis < window->rank; axis++)
        shape.dims[2 + axis] = window->output[axis];
    return shape;
}

void position_of(int64_t index, const int64_t *dims, int rank, int64_t *position)
{
    for (int axis = rank - 1; axis >= 0; axis--) {
        position[axis] = index % dims[axis];
        index /= dims[axis];
    }
}

Interval steps_inside(int64_t start, int64_t step, int64_t count, int64_t length)
{
    int64_t end = min_int(count, divide_up(max_int(length - start, 0), step));
    int64_t begin = min_int(end, divide_up(max_int(-start, 0), step));
    return (Interval){begin, end};
}

/* The input that `tap` joins to `output` along one axis, or -1 if there is none. */
static int64_t input_under_tap(const Window *window, int axis, int64_t output, int64_t tap)
{
    int64_t stride = window->stride[axis];
    int64_t shift = tap * window->dilation[axis] - window->pad_begin[axis];
    if (window->transposed && (output - shift) % stride != 0)
        return -1;
    int64_t input = window->transposed ? (output - shift) / stride : output * stride + shift;
    return input >= 0 && input < window->input[axis] ? input : -1;
}

TapSpan window_tap_span(const Window *window, int64_t row, int64_t tap)
{
    int last = window->rank - 1;
    int64_t output_position[MAX_SPATIAL_RANK], tap_position[MAX_SPATIAL_RANK];
    position_of(row, window->output, last, output_position);
    position_of(tap, window->kernel, last + 1, tap_position);

    /* The other axes choose one row of the input. */
    int64_t row_start = 0;
    for (int axis = 0; axis < last; axis++) {
        int64_t input = input_under_tap(window, axis, output_position[axis], tap_position[axis]);
        if (input < 0)
            return (TapSpan){.count = 0};
        row_start = (row_start + input) * window->input[axis + 1];
    }

    int64_t stride = window->stride[last];
    int64_t shift = tap_position[last] * window->dilation[last] - window->pad_begin[last];
    if (window->transposed) {
        Interval inputs = steps_inside(shift, stride, window->input[last], window->output[last]);
        return (TapSpan){.count = inputs.end - inputs.begin,
                         .output = inputs.begin * stride + shift,
                         .output_step = stride,
                         .input = row_start + inputs.begin,
                         .input_step = 1};
    }
    Interval outputs = steps_inside(shift, stride, window->output[last], window->input[last]);
    return (TapSpan){.count = outputs.end - outputs.begin,
                     .output = outputs.begin,
                     .output_step = 1,
                     .input = row_start + outputs.begin * stride + shift,
                     .input_step = stride};
}
