/* The state of CumSum and CumProd. */
#ifndef KARAT_OPS_MATH_CUMULATIVE_H
#define KARAT_OPS_MATH_CUMULATIVE_H

#include "ops/math/lines.h"

typedef struct {
    Lines lines;
    bool multiply, exclusive, reverse;
} Cumulative;

#endif
