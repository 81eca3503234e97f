#ifndef KARAT_OPS_NN_COST_H
#define KARAT_OPS_NN_COST_H

#include "core/tensor.h"

/* A Call.task_cost for `count` things of `cycles` each. It saturates, since both come from the
 * model, and an estimate is no reason to fail. */
static inline int64_t task_cost_of(int64_t count, int64_t cycles)
{
    double cost = (double)count * (double)cycles;
    return cost < (double)MAX_ELEMENTS ? (int64_t)cost : MAX_ELEMENTS;
}

#endif
