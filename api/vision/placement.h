/* Where a photo lands on the model's input, and the way back. */
#ifndef KARAT_API_VISION_PLACEMENT_H
#define KARAT_API_VISION_PLACEMENT_H

#include <math.h>
#include <stdbool.h>

#include "api/karat.h"

typedef struct {
    int width, height;
} Size;

typedef enum {
    FIT_CENTRE,   /* letterbox: all of the photo, in proportion, with padding on both sides */
    FIT_TOP_LEFT, /* letterbox with the padding at the right or the bottom */
    FIT_STRETCH,  /* all of the photo on all of the input */
    FIT_CROP      /* the middle of the photo, in proportion, on all of the input */
} FitKind;

/* See resample.c. */
typedef enum { FILTER_OPENCV, FILTER_ANTIALIASED, FILTER_PILLOW } Filter;

typedef struct {
    FitKind kind;
    bool round_down; /* the size of the scaled photo; otherwise it is rounded to nearest */
    double crop;     /* for FIT_CROP, the share of the shorter side that is kept */
    Filter filter;   /* FIT_CROP is always antialiased */
} Fit;

/* Along one axis, input pixel i samples the photo at pixel start + i * step if it is one of the
 * `count` from `first` on. The others are padding. */
typedef struct {
    int first, count;
    double start, step;
    double scale, offset; /* a position p in the photo is at p * scale + offset in the input */
} Axis;

typedef struct {
    Axis x, y;
    Filter filter;
} Placement;

Placement place_photo(Size photo, Size input, Fit fit);

/* The region around `box` that a top-down pose model looks at. */
Placement place_region(Size photo, Size input, karat_box box);

static inline double clamp(double value, double most)
{
    return fmin(fmax(value, 0), most);
}

static inline double to_photo(const Axis *axis, double position)
{
    return (position - axis->offset) / axis->scale;
}

/* Undoes the placement, and clips to the photo. */
karat_box box_to_photo(const Placement *placement, Size photo, karat_box box);

#endif
