/* A map that a model has made, read at the pixels of the photo by bilinear interpolation. */
#ifndef KARAT_API_VISION_UPSAMPLE_H
#define KARAT_API_VISION_UPSAMPLE_H

#include "api/vision/placement.h"
#include "core/memory.h"

/* Along one axis, pixel p of the photo reads the map at start + p * step, but no farther out
 * than `first` and `last`. */
typedef struct {
    double start, step, first, last;
} Sampling;

typedef struct {
    const float *values; /* height x width */
    int64_t height, width;
    Sampling x, y;
} Upsampling;

/* For a map that covers the whole input; its `values` are left to fill in. */
Upsampling map_over_input(const Placement *placement, Size input, int64_t height, int64_t width);

/* The two map pixels around a pixel of the photo, and the share of the second. */
typedef struct {
    int64_t before, after;
    float share;
} Between;

/* Locates `count` columns of the photo, from `left` on. They serve for every row. */
Status locate_columns(Pool *pool, const Upsampling *map, int left, int count, Between **columns);
void upsample_row(const Upsampling *map, const Between *columns, int count, int y, float *row);

#endif
