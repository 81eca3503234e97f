/* One of the two matrices that each expert of MoE or QMoE has. */
#ifndef KARAT_OPS_CONTRIB_EXPERTS_H
#define KARAT_OPS_CONTRIB_EXPERTS_H

#include "core/operator.h"

/* The weights are (experts, rows, depth). Quantised ones are packed along the depth as in
 * MatMulNBits, with a scale and a zero point for each row, or for each block of a row. */
typedef struct {
    int weights, bias, scales, zero_points; /* inputs; floats have only the first two */
    int64_t experts, rows, depth;
    int bits;                   /* 0 for floats */
    int64_t block_size, blocks; /* in each row */
    bool by_row;                /* the zero points are packed down the rows, and not along each */
} ExpertMatrix;

/* The inputs, the sizes and `bits` are set. Checks the tensors, and has them read as stored. */
Status expert_matrix_check(Call *call, ExpertMatrix *m, const char *name);

/* One row times `x`, plus its bias. `scratch` has room for a row. */
double expert_row_product(const Call *call, const ExpertMatrix *m, int64_t expert, int64_t row,
                          const double *x, double *scratch);

#endif
