/* The arithmetic of comparing two tensors. Every tensor here is float64. */
#ifndef KARAT_API_DIFF_SCORE_H
#define KARAT_API_DIFF_SCORE_H

#include "core/tensor.h"

/* Over the elements that are finite on both sides. */
typedef struct {
    double max, rms;
    double relative; /* rms over that of the expected values */
    double cosine;
    double largest;  /* expected magnitude */
    int64_t spoiled; /* elements that are Inf or NaN on one side only */
} Distance;

Distance distance_between(const Tensor *theirs, const Tensor *expected);

/* What their tensor is held to: each element should lie within `slack` plus a few times its `band`
 * of the expected one. */
typedef struct {
    Tensor expected, band;
    double slack;
} Standard;

void standard_release(Standard *standard);

/* An element's error in units of its band. Infinite for an Inf or NaN on one side only. */
double element_score(const Standard *standard, const Tensor *theirs, int64_t index);

typedef struct {
    double worst;
    int64_t worst_index, over_limit;
} Score;

Score score_against(const Standard *standard, const Tensor *theirs, double limit);

typedef struct {
    Score score;
    double error, noise; /* RMS values over that of the expected ones; the slack is not counted */
    double drift;        /* see karat_diff_tensor_info */
} Assessment;

/* The band holds each element's own noise. This adds the noise that is typical of its surroundings,
 * since a few samples are too few to rely on alone, and then scores their tensor. */
Status assess(const Standard *standard, const Tensor *theirs, double limit, Assessment *assessment);

typedef struct {
    double correlation, slope;
    double certainty; /* in standard deviations of what chance gives */
} Likeness;

/* How the error of `a` follows that of `b`, both against `origin`. A gain of the whole tensor is
 * taken off each first, since too many faults and roundings have one in common. */
Likeness likeness_from(const Tensor *origin, const Tensor *a, const Tensor *b);

/* Brings `tensor` as near to `target` as a gain and an offset for each position along `axis` can.
 * `changed` receives the share of those positions whose gain is not within 1% of 1. */
Status fit_channels(const Tensor *tensor, const Tensor *target, int axis, Tensor *fitted,
                    double *changed);

/* Over the finite elements. */
double root_mean_square(const Tensor *tensor);

/* a / b, with 0 / 0 = 0. */
static inline double ratio(double a, double b)
{
    return a == 0 ? 0 : a / b;
}

static inline double *reals(const Tensor *tensor)
{
    return tensor->data;
}

#endif
