/* The geometry and the arithmetic of Conv and ConvTranspose, for the operators built on them.
 *
 * The order of summation, which a twin must keep to give the same bits: each output starts at +0
 * and adds its products tap by tap, in row-major order over the kernel as the weights store it, and
 * within a tap input channel by input channel. The bias comes last. A tap that meets no input adds
 * nothing, which is the same as multiplying by zero as long as the weights are finite. */
#ifndef KARAT_OPS_NN_CONV_H
#define KARAT_OPS_NN_CONV_H

#include "ops/nn/window.h"

/* The state of Conv and ConvTranspose.
 *
 *     input     (batch, in_channels, window.input...)
 *     weights   (out_channels, group_in_channels, window.kernel...)
 *               (in_channels, group_out_channels, window.kernel...)   if window.transposed
 *     output    (batch, out_channels, window.output...) */
typedef struct {
    Window window;
    int64_t batch, in_channels, out_channels;
    int64_t groups, group_in_channels, group_out_channels;
} ConvGeometry;

/* Checks the shapes of the input and the weights against the attributes of a Conv. */
Status conv_geometry(Call *call, const Shape *input, const Shape *weights, ConvGeometry *conv);

/* The same, for a caller that has read the attributes itself. */
Status conv_geometry_from(WindowSettings settings, int64_t groups, const Shape *input,
                          const Shape *weights, ConvGeometry *conv);

/* Checks that the weights and the bias (which may be NULL) suit the input. */
Status conv_check_operands(const ConvGeometry *conv, const Tensor *input, const Tensor *weights,
                           const Tensor *bias);

/* Sets output 0 and the multiply-adds, and makes a task of each output row. */
Status conv_set_output(Call *call, const ConvGeometry *conv, Type type);

/* The output channel of a row. Rows are numbered through the whole output tensor. */
static inline int64_t conv_row_channel(const ConvGeometry *conv, int64_t row)
{
    return row / conv->window.row_count % conv->out_channels;
}

/* Writes the window.row_length sums of one output row to `sums`, without the bias. */
void conv_row(const Call *call, const ConvGeometry *conv, int64_t row, double *sums);

#endif
