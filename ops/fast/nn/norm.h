#ifndef KARAT_OPS_FAST_NN_NORM_H
#define KARAT_OPS_FAST_NN_NORM_H

#include "ops/fast/lowering.h"

/* For a ReduceMean: if it begins a layer normalisation as exporters spell it out, plans the whole.
 */
Status try_spelled_out_norm(Plan *plan, Call *mean, bool *taken);

#endif
