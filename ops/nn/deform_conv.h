/* DeformConv, for its other spellings and for the fast path.
 *
 * The order of summation: a sample starts at +0, adds its corners in the order of deform_corners,
 * and is then multiplied by the mask. An output starts at +0 and adds weight * sample as the
 * weights store them: channel by channel, and within a channel tap by tap. The bias comes last. */
#ifndef KARAT_OPS_NN_DEFORM_CONV_H
#define KARAT_OPS_NN_DEFORM_CONV_H

#include "ops/nn/conv.h"

/* Which input of the node is which. The image is input 0 in every spelling. */
enum { NO_INPUT = -1 };
typedef struct {
    int weights, offset;
    int mask, bias; /* NO_INPUT if there is none */
} DeformInputs;

/* The state of every spelling. Beside the tensors of a Conv:
 *
 *     offset   (batch, offset_groups * taps * window.rank, window.output...)
 *     mask     (batch, offset_groups * taps, window.output...) */
typedef struct {
    ConvGeometry conv;
    int64_t offset_groups;
    DeformInputs inputs;
} DeformConv;

/* A pixel that a sample reads: its place in a plane, and its share. */
typedef struct {
    int64_t index;
    double weight;
} Corner;

/* Lists the pixels around `point` (a coordinate for each axis) that lie inside the input, at most
 * 2^rank, and returns their number. A point with a NaN gets a NaN weight, so its sample is NaN. */
int deform_corners(const Window *window, const double *point, Corner *corners);

/* The rest of a prepare, once a spelling has read its attributes. `inputs` may name optional
 * inputs that the node leaves out. */
Status deform_conv_prepare(Call *call, WindowSettings settings, int64_t groups,
                           int64_t offset_groups, DeformInputs inputs);

/* node->op->kernel == deform_conv_kernel tells that a node is a DeformConv, however it is spelled.
 */
void deform_conv_kernel(const Call *call, Tasks tasks);

/* For the twin: the samples (in_channels, taps) of one output position. `mask` may be NULL. */
void deform_gather_samples(const Call *call, const double *offset, const double *mask,
                           int64_t image, int64_t position, double *samples);

/* For the one spelling that packs the offsets and the mask into one input (inputs.mask ==
 * inputs.offset): it has a kernel of its own, which unpacks them and calls this. */
void deform_conv_tasks(const Call *call, const double *offset, const double *mask, Tasks tasks);

#endif
