/* Indirect convolution. The kernels reach the pixel under each tap through a table of pointers, the
 * indirection buffer. So nothing is copied as for im2col, and padding is one more row to point at.
 */
#ifndef KARAT_OPS_FAST_CONV_INDIRECTION_H
#define KARAT_OPS_FAST_CONV_INDIRECTION_H

#include "core/planner.h"
#include "ops/fast/gemm/prefetch.h"
#include "ops/nn/window.h"

enum { SPATIAL_AXES = 3 }; /* windows of a lower rank gain leading axes of length 1 */
enum { MOST_INDIRECT_TAPS = 1 << 16 };

typedef struct {
    int64_t at[SPATIAL_AXES]; /* its input at the first grid position */
    Interval columns;         /* the last axis's grid positions at which that is not padding */
} Tap;

/* At grid position g, a tap lies on input at + g * step, along each axis. Positions are numbered in
 * row-major order, through the batch. */
typedef struct {
    int64_t input[SPATIAL_AXES], grid[SPATIAL_AXES], step[SPATIAL_AXES];
    Tap *taps;
    int64_t tap_count;
} Indirection;

/* Whether an Indirection can express the window. */
bool window_suits_indirection(const Window *window);

/* The same window with SPATIAL_AXES axes. */
Window window_with_all_axes(const Window *window);

/* For an ordinary window of that rank: the grid is its output, the taps its kernel. */
Status indirection_create(Plan *plan, const Window *window, Indirection *indirection);

static inline int64_t indirection_positions(const Indirection *indirection)
{
    return indirection->grid[0] * indirection->grid[1] * indirection->grid[2];
}

typedef struct {
    const char *first;
    int64_t pitch; /* in bytes */
    const void *padding;
} Pixels;

/* table[tap * count + i] = the pixel under `tap` at position first + i */
void indirection_pointers(const Indirection *indirection, Pixels pixels, int64_t first,
                          int64_t count, const void **table);

/* Adds the first `bytes` of the pixels that those positions read, and earlier ones did not. */
void indirection_prefetch(const Indirection *indirection, Pixels pixels, int64_t bytes,
                          int64_t first, int64_t count, PrefetchList *ahead);

/* The geometry of a Banding for a window of SPATIAL_AXES. Returns false if it has depth, or rows
 * that read only padding. The pitches are in bytes. */
bool window_banding(const Window *window, int64_t images, int64_t input_pitch, int64_t output_pitch,
                    Banding *banding);

#endif
