/* Reading an image between its pixels, for DeformConv, GridSample and Resize. */
#ifndef KARAT_OPS_NN_INTERPOLATE_H
#define KARAT_OPS_NN_INTERPOLATE_H

#include <math.h>

/* The weight of a pixel at `distance` from the point that is read: a tent, 2 pixels wide. */
static inline double linear_weight(double distance)
{
    double d = fabs(distance);
    return d < 1 ? 1 - d : 0;
}

/* Keys's cubic, 4 pixels wide. `a` is its slope at distance 1, where it dips below zero. */
static inline double cubic_weight(double distance, double a)
{
    double d = fabs(distance);
    if (d < 1)
        return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

#endif
