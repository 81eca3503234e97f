#ifndef KARAT_OPS_MATH_REDUCE_H
#define KARAT_OPS_MATH_REDUCE_H

#include "core/operator.h"

/* The state of the Reduce operators. */
typedef struct {
    bool reduced[MAX_RANK]; /* for each axis of the input */
    bool keep_dims;
    int64_t length; /* how many elements go into one output */

    /* Each has the input as its one operand: where the elements of each output start, and where
     * they lie from there. */
    Loop outputs, elements;
} Reduction;

#endif
