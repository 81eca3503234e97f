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

/* Turns each element's own rounding noise into its band, by adding the noise that is typical of its
 * surroundings: four samples are too few to rely on alone. */
Status add_noise_floor(Tensor *noise);

/* An element's error in units of its band. Infinite for an Inf or NaN on one side only. */
double element_score(const Standard *standard, const Tensor *theirs, int64_t index);

typedef struct {
    double worst;
    int64_t worst_index, over_limit;
} Score;

/* As Distance.relative, without what the slack allows. */
double error_beyond_slack(const Standard *standard, const Tensor *theirs);

Score score_against(const Standard *standard, const Tensor *theirs, double limit);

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
