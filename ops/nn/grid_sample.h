#ifndef KARAT_OPS_NN_GRID_SAMPLE_H
#define KARAT_OPS_NN_GRID_SAMPLE_H

#include "core/types.h"

typedef enum { SAMPLE_LINEAR, SAMPLE_NEAREST, SAMPLE_CUBIC } SampleMode;
typedef enum { BEYOND_ZEROS, BEYOND_BORDER, BEYOND_REFLECTION } Beyond;

/* The state of GridSample. */
typedef struct {
    SampleMode mode;
    Beyond beyond;
    bool align_corners;
    int rank;
    int64_t channels, input_size, output_size;
} GridSample;

/* The pixels that one point reads along one axis. Those that count as zero are left out. */
enum { MAX_TAPS = 4 };
typedef struct {
    int64_t count, pixel[MAX_TAPS];
    double weight[MAX_TAPS];
} AxisTaps;

/* For a coordinate of the grid, along an axis of `length` pixels. */
AxisTaps taps_around(const GridSample *sample, double coordinate, double length, Type grid_type);

#endif
