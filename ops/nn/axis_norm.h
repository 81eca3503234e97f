/* The state of LpNormalization and MeanVarianceNormalization. */
#ifndef KARAT_OPS_NN_AXIS_NORM_H
#define KARAT_OPS_NN_AXIS_NORM_H

#include "core/operator.h"

typedef struct AxisNorm AxisNorm;
struct AxisNorm {
    Shape along, across; /* the elements of one vector, and the vectors */
    Strides strides;
    void (*normalize)(double *vector, int64_t length, const AxisNorm *norm);
    double epsilon;
    bool keeps_variance; /* only the mean is taken away */
};

#endif
