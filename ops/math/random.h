/* Random numbers that are a function of a seed and a position, and so the same on any machine and
 * at any thread count. */
#ifndef KARAT_OPS_MATH_RANDOM_H
#define KARAT_OPS_MATH_RANDOM_H

#include <stdint.h>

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

#endif
