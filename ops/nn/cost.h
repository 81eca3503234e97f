/* What a Call.task_cost is made of. It decides only whether the work is worth waking threads for,
 * and how it is shared out, so the right power of ten is enough. A plain factor in a cost counts
 * loads, stores and multiply-adds, at about a cycle each. */
#ifndef KARAT_OPS_NN_COST_H
#define KARAT_OPS_NN_COST_H

#include "core/tensor.h"

enum {
    CYCLES_CHAINED = 4,  /* a step of a running sum, which waits for the one before */
    CYCLES_CONVERT = 10, /* one element read or rounded through core/types.h */
    CYCLES_DIVIDE = 20,  /* a division, or a remainder */
    CYCLES_EXP = 30,     /* exact_exp, or an activation made of it */
    CYCLES_LOCATE = 100, /* turning a task's number into coordinates: a division for each axis */
    CYCLES_POW = 100,    /* exact_pow */
    CYCLES_LOG = 200,    /* exact_log, which carries twice the precision of a double */
    CYCLES_SINE = 250    /* exact_sin or exact_cos, likewise */
};

/* A Call.task_cost for `count` things of `cycles` each. It saturates, since both come from the
 * model, and an estimate is no reason to fail. */
static inline int64_t task_cost_of(int64_t count, int64_t cycles)
{
    double cost = (double)count * (double)cycles;
    return cost < (double)MAX_ELEMENTS ? (int64_t)cost : MAX_ELEMENTS;
}

#endif
