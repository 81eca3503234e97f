/* A window that slides over the spatial axes of an (N, C, D1, D2, ...) tensor: the arithmetic that
 * the convolutions and the pools share.
 *
 * The positions inside the window are its taps. Along each axis, tap k of output o lies on input
 *
 *     i = o * stride + k * dilation - pad_begin
 *
 * and on padding if there is no such input. With 3 taps, stride 2 and one pad at each end:
 *
 *     input       . 0 1 2 3 4 .
 *     output 0    k k k
 *     output 1        k k k
 *     output 2            k k k
 *
 * In a transposed window, input and output change places: o = i * stride + k * dilation -
 * pad_begin. A plane is all the positions of one channel; a row is a line of them along the last
 * axis. */
#ifndef KARAT_OPS_NN_WINDOW_H
#define KARAT_OPS_NN_WINDOW_H

#include "core/operator.h"

enum { MAX_SPATIAL_RANK = MAX_RANK - 2 };

typedef struct {
    int rank; /* the number of spatial axes, at least 1 */
    bool transposed;
    int64_t input[MAX_SPATIAL_RANK], output[MAX_SPATIAL_RANK], kernel[MAX_SPATIAL_RANK];
    int64_t stride[MAX_SPATIAL_RANK], dilation[MAX_SPATIAL_RANK];

    /* With auto_pad resolved. Under ceil_mode the last window may reach past pad_end. A transposed
     * window's pad_end has output_padding taken off, so it may be negative. */
    int64_t pad_begin[MAX_SPATIAL_RANK], pad_end[MAX_SPATIAL_RANK];

    int64_t input_size, output_size, taps; /* the products of input, output and kernel */
    int64_t row_count, row_length;         /* of an output plane */
} Window;

typedef enum { PAD_EXPLICIT, PAD_SAME_UPPER, PAD_SAME_LOWER, PAD_VALID } AutoPad;

/* A window as the model describes it, not yet checked. An empty list stands for the default. */
typedef struct {
    IntList kernel, strides, dilations;
    IntList pads; /* all the beginnings, then all the ends */
    AutoPad auto_pad;
    bool ceil_mode;
    bool transposed;
    IntList output_padding, output_shape; /* of a transposed window */
} WindowSettings;

/* Reads kernel_shape, strides, dilations, pads and auto_pad, and zeroes the other settings. */
Status window_read_settings(Call *call, WindowSettings *settings);
Status window_read_auto_pad(Call *call, AutoPad *auto_pad);

/* Checks the settings against an input of shape (N, C, D1, ...), and works out the rest. */
Status window_create(const WindowSettings *settings, const Shape *input, Window *window);

/* (batch, channels, output[0], output[1], ...) */
Shape window_output_shape(const Window *window, int64_t batch, int64_t channels);

/* The formula above: the input under `tap` of `output`, which may lie in the padding. */
static inline int64_t window_reach(const Window *window, int axis, int64_t output, int64_t tap)
{
    return output * window->stride[axis] + tap * window->dilation[axis] - window->pad_begin[axis];
}

/* The coordinates of element `index` of a row-major array. */
void position_of(int64_t index, const int64_t *dims, int rank, int64_t *position);

/* The integers from `begin` to `end - 1`. */
typedef struct {
    int64_t begin, end;
} Interval;

/* Those j of 0 to count - 1 for which 0 <= start + j * step < length. */
Interval steps_inside(int64_t start, int64_t step, int64_t count, int64_t length);

/* Where one tap joins an output row to the input, leaving out the padding: for each j < count,
 * column `output + j * output_step` of the row meets element `input + j * input_step` of a plane.
 */
typedef struct {
    int64_t count;
    int64_t output, output_step;
    int64_t input, input_step;
} TapSpan;

/* Rows and taps are numbered in row-major order. */
TapSpan window_tap_span(const Window *window, int64_t row, int64_t tap);

#endif
