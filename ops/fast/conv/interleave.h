/* Channels-last pixels from a few channels that lie anywhere: the input of a network's first layer.
 */
#ifndef KARAT_OPS_FAST_CONV_INTERLEAVE_H
#define KARAT_OPS_FAST_CONV_INTERLEAVE_H

#include "ops/fast/lowering.h"

/* Beyond this, a transposition in vectors is faster. */
enum { MOST_INTERLEAVED = 16 };

/* Some of the channels. The view is (N, C, H, W), and goes to the output from (`top`, `left`) on;
 * the rest of those channels is padding. */
typedef struct {
    View view;
    int64_t top, left;
} Planes;

/* Whether the parts all have the output's type, and that is channels-last with few channels. */
bool suits_interleaving(const View *to, const Planes *parts, int count);

/* `fill` is as stored. */
Status plan_interleaving(Plan *plan, const View *to, const Planes *parts, int count, double fill);

#endif
