/* The tables that Resize and Upsample work from. */
#ifndef KARAT_OPS_NN_RESIZE_H
#define KARAT_OPS_NN_RESIZE_H

#include "core/tensor.h"

typedef enum { RESIZE_NEAREST, RESIZE_LINEAR, RESIZE_CUBIC } ResizeMode;

/* Along one axis, output o is the sum over t < taps of
 *
 *     weight[o * taps + t] * input[index[o * taps + t]]
 *
 * Every index lies inside the input. In RESIZE_NEAREST, and along an axis that stays as it is,
 * there is one tap of weight 1. */
typedef struct {
    int64_t input, output, taps;
    bool identity;
    int64_t *index;
    double *weight;
    bool
        *outside; /* by output: it takes the extrapolation value. NULL unless the axis is cropped */
} ResizeAxis;

/* The state of Resize and Upsample. An empty output has no tables. */
typedef struct {
    ResizeMode mode;
    int rank; /* at least 1 */
    ResizeAxis axes[MAX_RANK];
    double extrapolation_value;
} Resize;

/* ---- What a table is made from */

/* In the order of the names in resize.c. */
typedef enum {
    COORDINATES_HALF_PIXEL,
    COORDINATES_HALF_PIXEL_SYMMETRIC,
    COORDINATES_PYTORCH_HALF_PIXEL,
    COORDINATES_ALIGN_CORNERS,
    COORDINATES_ASYMMETRIC,
    COORDINATES_TF_HALF_PIXEL_FOR_NN,
    COORDINATES_TF_CROP_AND_RESIZE
} ResizeCoordinates;

typedef enum {
    NEAREST_ROUND_PREFER_FLOOR,
    NEAREST_ROUND_PREFER_CEIL,
    NEAREST_FLOOR,
    NEAREST_CEIL,
    NEAREST_BEFORE_OPSET_11 /* floor when enlarging, ceil when shrinking */
} NearestRounding;

typedef struct {
    ResizeMode mode;
    ResizeCoordinates coordinates;
    NearestRounding rounding;
    double cubic_a;
    bool antialias, exclude_outside;
} ResizeMethod;

/* How one axis is stretched. The scale is kept as the fraction to / from, so that a coordinate
 * which should fall exactly on a pixel, or exactly between two, does. */
typedef struct {
    double to, from;
    bool from_scales;            /* the model gave the scale as a float32, and not as a size */
    double crop_begin, crop_end; /* from 0 to 1, unless tf_crop_and_resize says otherwise */
} Stretch;

/* Fills in an axis whose `input` and `output` are set and positive. */
Status resize_build_axis(const ResizeMethod *method, const Stretch *stretch, Pool *pool,
                         ResizeAxis *axis);

#endif
