/* Which instruction does the work of which operator. */
#ifndef KARAT_OPS_FAST_ELEMENTWISE_OPERATIONS_H
#define KARAT_OPS_FAST_ELEMENTWISE_OPERATIONS_H

#include "ops/fast/lowering.h"

bool find_operation(const char *name, Operation *operation);

/* Greater is Less with its operands swapped. */
static inline bool compares_backwards(const Call *call)
{
    return call_is(call, "Greater") || call_is(call, "GreaterOrEqual");
}

#endif
