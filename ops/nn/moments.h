/* The mean and the variance, which every normalisation starts from. */
#ifndef KARAT_OPS_NN_MOMENTS_H
#define KARAT_OPS_NN_MOMENTS_H

#include <stdint.h>

typedef struct {
    double mean, variance; /* the variance of the population: divided by n, not n - 1 */
} Moments;

/* Of `runs` runs of `length` neighbouring values, which start `stride` apart.
 *
 * It takes two passes. The one-pass formula mean(x^2) - mean(x)^2 subtracts two nearly equal
 * numbers when the mean is large, and what is left is mostly rounding error. */
static inline Moments moments_of_runs(const double *x, int64_t length, int64_t runs, int64_t stride)
{
    double count = (double)(runs * length), sum = 0, squares = 0;
    for (int64_t run = 0; run < runs; run++)
        for (int64_t i = 0; i < length; i++)
            sum += x[run * stride + i];
    double mean = sum / count;

    for (int64_t run = 0; run < runs; run++)
        for (int64_t i = 0; i < length; i++) {
            double deviation = x[run * stride + i] - mean;
            squares += deviation * deviation;
        }
    return (Moments){mean, squares / count};
}

static inline Moments moments_of(const double *x, int64_t length)
{
    return moments_of_runs(x, length, 1, 0);
}

#endif
