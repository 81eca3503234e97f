/* The two orders of an image tensor: (N, C, H, W) and, with the channels last, (N, H, W, C). */
#ifndef KARAT_API_DIFF_LAYOUT_H
#define KARAT_API_DIFF_LAYOUT_H

#include "core/tensor.h"

bool is_channels_last_of(const Shape *shape, const Shape *channels_first);

typedef enum { CHANNELS_TO_FRONT, CHANNELS_TO_BACK } ChannelMove;

/* Reorders the elements of `tensor`, whatever shape it has, from one order of the channels-first
 * `shape` to the other. The result has that shape either way. The rank is 3 or more. */
Status move_channels(const Tensor *tensor, const Shape *shape, ChannelMove move, Tensor *moved);

/* Reverses `axis`, as between RGB and BGR. */
Status reverse_axis(const Tensor *tensor, int axis, Tensor *reversed);

#endif
