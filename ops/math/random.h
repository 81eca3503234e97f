/* Random numbers that are a function of a seed and a position, and so the same on any machine and
 * at any thread count. */
#ifndef KARAT_OPS_MATH_RANDOM_H
#define KARAT_OPS_MATH_RANDOM_H

#include <math.h>

#include "core/operator.h"

/* The finaliser of SplitMix64: each bit of `x` changes about half of the result's. */
static inline uint64_t scramble(uint64_t x)
{
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
    x = (x ^ x >> 27) * 0x94d049bb133111ebU;
    return x ^ x >> 31;
}

/* The key of stream number `index` under `key`. */
static inline uint64_t random_branch(uint64_t key, uint64_t index)
{
    return scramble(key + (index + 1) * 0x9e3779b97f4a7c15U);
}

/* Number `index` of the stream with this key, from 0 up to but not including 1. */
static inline double random_uniform(uint64_t key, uint64_t index)
{
    return (double)(random_branch(key, index) >> 11) * 0x1p-53;
}

/* The key of a node's draws, in this run and this turn of any loops around it. */
uint64_t random_key(const Call *call);

/* Marsaglia's polar method: draw points from a square until one lies inside the unit circle. */
typedef struct {
    double u, square; /* its first coordinate, and the square of its distance from the centre */
} DiscPoint;

static inline DiscPoint random_square_point(uint64_t key, uint64_t attempt)
{
    double u = 2 * random_uniform(key, 2 * attempt) - 1,
           v = 2 * random_uniform(key, 2 * attempt + 1) - 1;
    return (DiscPoint){u, u * u + v * v};
}

static inline bool is_in_disc(DiscPoint point)
{
    return (point.square > 0) & (point.square < 1);
}

static inline DiscPoint random_disc_point(uint64_t key)
{
    for (uint64_t attempt = 0;; attempt++) {
        DiscPoint point = random_square_point(key, attempt);
        if (is_in_disc(point))
            return point;
    }
}

/* A draw from the standard normal distribution. */
static inline double normal_of(DiscPoint point, double log_of_square)
{
    return point.u * sqrt(-2 * log_of_square / point.square);
}

/* The state of RandomUniform and RandomNormal: a draw is offset + scale * (a standard one). */
typedef struct {
    double offset, scale;
} Spread;

Kernel random_normal_kernel;

#endif
