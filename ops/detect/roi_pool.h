/* The state of the region pools, and where RoiAlign takes its samples. */
#ifndef KARAT_OPS_DETECT_ROI_POOL_H
#define KARAT_OPS_DETECT_ROI_POOL_H

#include "ops/shape/indexing.h"

typedef struct {
    int64_t channels, size[2], bins[2]; /* each pair is (y, x) */
    double scale;

    /* For RoiAlign. */
    int64_t sampling_ratio; /* samples along each side of a bin; 0 for about one for each pixel */
    bool half_pixel, maximum;
} Regions;

/* The samples of one bin along one axis. Number i is at start + (i + 0.5) * step, and only those
 * from `begin` to `end - 1` can be on the map. */
typedef struct {
    double start, step;
    int64_t count, begin, end;
} Samples;

/* The two pixels around a sample along one axis. Up to one pixel off the map, a sample moves to the
 * edge; further out it is 0. */
typedef struct {
    bool on_map;
    int64_t pixel[2];
    double weight[2];
} Neighbours;

Samples roi_samples(const Call *call, const double *region, int axis, int64_t bin);
Neighbours roi_neighbours(const Samples *samples, int64_t i, int64_t size);

/* Checks the regions, given as `rows`, and the images that they are in. */
Status roi_check(const Call *call, const double *rows);

#endif
