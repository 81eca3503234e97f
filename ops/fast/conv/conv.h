/* The ways to run a convolution. conv.c chooses among them. */
#ifndef KARAT_OPS_FAST_CONV_H
#define KARAT_OPS_FAST_CONV_H

#include "ops/fast/conv/indirection.h"
#include "ops/fast/gemm/layer.h"
#include "ops/nn/conv.h"

/* A convolution as ordinary windows. A transposed one with a stride has a phase for each position
 * within that stride: the outputs of a phase all meet the same taps, at a step of one input. For
 * Winograd's algorithm, a dilated one has a phase for each position within its dilation: those
 * outputs, and their inputs, are an image of their own, on which the kernel has no gaps. */
typedef struct {
    Window window;               /* of SPATIAL_AXES; `output` counts the outputs of this phase */
    int64_t first[SPATIAL_AXES]; /* the first of those, in the whole output */
    const int64_t *tap_offsets;  /* in a plane of the weights, for each of the window's taps */
} Phase;

typedef struct {
    Layer layer;
    const ConvGeometry *geometry;
    Window window; /* of SPATIAL_AXES */
    Phase *phases;
    int64_t phase_count;
    int64_t spacing[SPATIAL_AXES];               /* between the outputs of a phase */
    int64_t column_step, depth_step, group_step; /* in the weights */
    bool folded;    /* it stands for a strided one: see fold_stride.c */
    bool undilated; /* it has the phases of its dilation */
} Convolution;

static inline Layout conv_layout(const Convolution *conv)
{
    return layout_channels_last(conv->geometry->window.rank + 2);
}

/* The pixel of the whole output at `position` of a phase. */
static inline int64_t phase_pixel(const Window *whole, const int64_t *first, const int64_t *spacing,
                                  int64_t image, const int64_t *position)
{
    int64_t pixel = image;
    for (int axis = 0; axis < SPATIAL_AXES; axis++)
        pixel = pixel * whole->output[axis] + first[axis] + position[axis] * spacing[axis];
    return pixel;
}

/* From its window. It gets none if they would be too many. */
Status conv_make_phases(Plan *plan, Convolution *conv);

/* Whether a step should prefetch these. */
bool conv_input_is_large(const Convolution *conv, const LayerStep *step);
bool conv_output_is_large(const Convolution *conv, const LayerStep *step);

/* Completes the Banding of a step that slides `window` over its input, and offers it. */
void conv_offer_bands(Plan *plan, const Convolution *conv, const Window *window, LayerStep *step,
                      Banding banding);

Status plan_direct_conv(Plan *plan, Convolution *conv);

bool suits_depthwise(const Plan *plan, const Layer *layer, const ConvGeometry *g);
Status plan_depthwise(Plan *plan, Convolution *conv);

/* The form has no outputs if the direct way should be faster. */
Status choose_winograd(Plan *plan, const Convolution *conv, WinogradTile *best);

/* The input is channels-last. */
Status plan_winograd(Plan *plan, Convolution *conv, WinogradTile form, const View *input);

Status try_folding_stride(Plan *plan, const Convolution *conv, bool *taken);

/* Replaces the model's weights with those of the folded convolution, for a Packer. */
Status fold_weights(Plan *plan, const Convolution *folded, const UnalignedFloat **weights);

#endif
