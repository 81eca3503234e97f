/* Finding holes: see outliers.c. */
#ifndef KARAT_OPS_FAST_CONV_OUTLIERS_H
#define KARAT_OPS_FAST_CONV_OUTLIERS_H

#include "ops/fast/lowering.h"

/* Backend.has_outliers. */
bool has_outliers(const Runtime *runtime, const Tensor *tensor);

/* Whether the node may turn ordinary pixels of an input into NaN or huge values, which a look at
 * the input cannot foresee. */
bool makes_holes(const Plan *plan, const Call *call);

#endif
