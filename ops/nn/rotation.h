/* The turning of one head's features, for every operator with rotary positions. The idea is
 * explained in rotary_embedding.c. */
#ifndef KARAT_OPS_NN_ROTATION_H
#define KARAT_OPS_NN_ROTATION_H

#include "core/operator.h"

/* The first 2 * `pairs` of a head's `size` features are turned, and the others pass unchanged. */
typedef struct {
    int64_t size, pairs;
    bool interleaved; /* a pair is two neighbours, and not one feature from each half */
} Rotation;

/* Turns `turned` features, or all of them if that is 0. */
Status rotation_create(int64_t size, int64_t turned, bool interleaved, Rotation *rotation);

/* Inputs `cosines` and `cosines + 1` are the tables of cosines and of sines, with a row for each
 * position and a column for each pair. Checks them, and has the kernel read them as stored. */
Status rotation_check_tables(Call *call, int cosines, const Rotation *rotation);

/* Fails unless `table` has a row for `position`. */
Status rotation_check_position(const Tensor *table, int64_t position);

/* `angles` holds the cosine of each pair, and then the sine of each. `y` must not be `x`. */
void rotation_apply(const Rotation *rotation, const double *angles, const double *x, double *y);

#endif
