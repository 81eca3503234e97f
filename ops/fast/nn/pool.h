#ifndef KARAT_OPS_FAST_NN_POOL_H
#define KARAT_OPS_FAST_NN_POOL_H

#include "ops/nn/pool.h"

/* Whether some window has nothing but padding under it. */
bool has_empty_window(const Window *window);

#endif
