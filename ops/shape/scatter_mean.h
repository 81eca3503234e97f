/* The reduction "mean" of ScatterElements and ScatterND. */
#ifndef KARAT_OPS_SHAPE_SCATTER_MEAN_H
#define KARAT_OPS_SHAPE_SCATTER_MEAN_H

#include "core/operator.h"

/* The element of the output that element `update` of the updates goes to. */
typedef int64_t ScatterTarget(const Call *call, int64_t update);

/* For prepare: asks for the scratch, and leaves the call with no kernel. */
Status scatter_mean_prepare(Call *call);

/* For `run`: does all the work. The data and the updates are widened. */
void scatter_mean(const Call *call, ScatterTarget *target_of);

#endif
