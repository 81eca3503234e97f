#ifndef KARAT_OPS_CONTRIB_QUANTIZED_LSTM_H
#define KARAT_OPS_CONTRIB_QUANTIZED_LSTM_H

#include "ops/nn/recurrent.h"

/* The state of DynamicQuantizeLSTM is a Recurrent, and its first inputs are those of LSTM. These
 * follow, for `matrix` WEIGHTS and RECURRENCE. */
static inline int lstm_scale_input(int matrix)
{
    return PEEPHOLES + 1 + 2 * (matrix - WEIGHTS);
}

static inline int lstm_zero_point_input(int matrix)
{
    return lstm_scale_input(matrix) + 1;
}

/* Which element of a scale or zero point belongs to a column of one direction. */
static inline int64_t lstm_parameter_index(const Tensor *parameter, int64_t direction,
                                           int64_t column)
{
    return parameter->shape.rank == 2 ? direction * parameter->shape.dims[1] + column : direction;
}

/* The steps of the longest sequence. The range of the input is that of so many steps. */
int64_t lstm_longest(const Call *call);

#endif
