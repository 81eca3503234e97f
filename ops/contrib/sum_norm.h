#ifndef KARAT_OPS_CONTRIB_SUM_NORM_H
#define KARAT_OPS_CONTRIB_SUM_NORM_H

#include "core/operator.h"

/* The state of SkipLayerNormalization and its relatives: the output seen as (rows, length). */
typedef struct {
    int64_t rows, length;
    double epsilon;
    bool centred;           /* false in the Simplified form */
    int scale, shift, bias; /* which input each is. The last two may be left out */
} SumNorm;

#endif
