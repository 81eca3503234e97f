/* A sweep of taps over a channels-last input. The kernels reach each tap's pixel through a table of
 * pointers, so nothing is copied into an im2col buffer, and padding is one more row to point at. */
#ifndef KARAT_OPS_FAST_CONV_INDIRECTION_H
#define KARAT_OPS_FAST_CONV_INDIRECTION_H

#include "core/planner.h"
#include "ops/fast/gemm/prefetch.h"
#include "ops/nn/window.h"

enum { SWEEP_RANK = 3 }; /* windows of a lower rank gain leading axes of length 1 */
enum { MOST_SWEEP_TAPS = 1 << 16 };

typedef struct {
    int64_t at[SWEEP_RANK]; /* its input at the first grid position */
    Interval columns;       /* the last axis's grid positions at which that is not padding */
} Tap;

/* At grid position g, a tap lies on input at + g * step, along each axis. Positions are numbered in
 * row-major order, through the batch. */
typedef struct {
    int64_t input[SWEEP_RANK], grid[SWEEP_RANK], step[SWEEP_RANK];
    Tap *taps;
    int64_t tap_count;
} Sweep;

/* Whether a sweep can express the window. */
bool window_suits_sweep(const Window *window);

/* The same window with SWEEP_RANK axes. */
Window window_of_sweep_rank(const Window *window);

/* The sweep of an ordinary window of that rank: the grid is its output, the taps its kernel. */
Status sweep_create(Plan *plan, const Window *window, Sweep *sweep);

static inline int64_t sweep_positions(const Sweep *sweep)
{
    return sweep->grid[0] * sweep->grid[1] * sweep->grid[2];
}

typedef struct {
    const char *first;
    int64_t pitch; /* in bytes */
    const void *padding;
} Pixels;

/* table[tap * count + i] = the pixel under `tap` at position first + i */
void sweep_pointers(const Sweep *sweep, Pixels pixels, int64_t first, int64_t count,
                    const void **table);

/* Adds the first `bytes` of the pixels that those positions read, and earlier ones did not. */
void sweep_look_ahead(const Sweep *sweep, Pixels pixels, int64_t bytes, int64_t first,
                      int64_t count, Lookahead *ahead);

/* The geometry of a Banding for a window of SWEEP_RANK. Returns false if it has depth, or rows that
 * read only padding. The pitches are in bytes. */
bool window_banding(const Window *window, int64_t images, int64_t input_pitch, int64_t output_pitch,
                    Banding *banding);

#endif
