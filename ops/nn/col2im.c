/* Col2Im: puts back together an image that was cut into sliding blocks, adding where they overlap.
 * The input is (batch, channels * taps, blocks), and with the window of window.h
 *
 *     y[c, i] = sum over blocks o and taps k of x[c * taps + k, o]
 *     where i = o * stride + k * dilation - pad */
#include <inttypes.h>

#include "ops/nn/window.h"

/* A task is one plane of the image, which is the window's input. */
static void kernel(const Call *call, Tasks tasks)
{
    const Window *window = call->state;
    for (int64_t plane = tasks.begin; plane < tasks.end; plane++) {
        double *image = output_reals(call, 0) + plane * window->input_size;
        for (int64_t i = 0; i < window->input_size; i++)
            image[i] = 0;

        for (int64_t tap = 0; tap < window->taps; tap++)
            for (int64_t row = 0; row < window->row_count; row++) {
                const double *blocks = input_reals(call, 0) +
                                       (plane * window->taps + tap) * window->output_size +
                                       row * window->row_length;
                TapSpan span = window_tap_span(window, row, tap);
                for (int64_t j = 0; j < span.count; j++)
                    image[span.input + j * span.input_step] += blocks[span.output + j];
            }
    }
}

static Status prepare(Call *call)
{
    const Tensor *x = call->in[0];
    TRY(expect_rank(x, 3, 3, "the input"));
    WindowSettings settings;
    IntList sizes;
    TRY(window_read_settings(call, &settings));
    TRY(input_ints(call, 1, &sizes));
    TRY(input_ints(call, 2, &settings.kernel));

    Shape image = {2, {x->shape.dims[0], 1}};
    for (int64_t i = 0; i < sizes.count; i++)
        TRY(shape_append(&image, sizes.values[i]));
    TRY(shape_check(&image));

    Window *window = call->state;
    TRY(window_create(&settings, &image, window));
    REQUIRE(x->shape.dims[1] % window->taps == 0 && x->shape.dims[2] == window->output_size,
            "the input has shape %s, and the image has %" PRId64 " blocks of %" PRId64 " elements",
            shape_text(&x->shape).text, window->output_size, window->taps);

    image.dims[1] = x->shape.dims[1] / window->taps;
    set_output(call, 0, x->type, &image);
    call->task_count = x->shape.dims[0] * image.dims[1];
    call->task_cost = 2 * min_int(x->shape.dims[1], window->taps) * window->output_size;
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "Col2Im",
     .since = 18,
     .inputs = {3, 3},
     .outputs = {1, 1},
     .types = TYPES_NUMBER | TYPES_BOOL,
     .elements = ELEMENTS_REAL,
     .state_size = sizeof(Window),
     .prepare = prepare,
     .kernel = kernel},
};
OPERATOR_FILE(col2im, operators);
