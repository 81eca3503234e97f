/* The parts of Winograd's convolution: see winograd.c. */
#ifndef KARAT_OPS_FAST_WINOGRAD_H
#define KARAT_OPS_FAST_WINOGRAD_H

#include "ops/fast/conv/conv.h"

/* The different matrices of weights along an axis. The positions past those share the last. */
static inline int weights_side(WinogradTile form)
{
    return form.stride == 1 ? tile_side(form) : form.outputs + 2;
}

static inline int64_t tiles_in_image(const Window *window, WinogradTile form)
{
    return window->output[0] * divide_up(window->output[1], form.outputs) *
           divide_up(window->output[2], form.outputs);
}

/* Transformed bytes are wider, so they are multiplied as pairs. */
static inline WordKind transformed_kind(const Convolution *conv)
{
    return conv->layer.kind == WORD_QUAD ? WORD_PAIR : conv->layer.kind;
}

static inline int64_t kernel_planes(const Convolution *conv)
{
    return conv->phases[0].window.kernel[0];
}

/* That of each matrix: the input channels of each plane, by output channels. */
Packing winograd_packing(const Plan *plan, const Convolution *conv);

/* For each group, weights_side(form)^2 packed matrices, one after another. */
Status winograd_weights(Plan *plan, const Convolution *conv, const Phase *phase, WinogradTile form,
                        const void **weights);

/* Whether integer weights, and every sum that they can make, fit the form's arithmetic. */
Status winograd_is_exact(Plan *plan, const Convolution *conv, WinogradTile form, bool *exact);

#endif
