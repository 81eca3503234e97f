#ifndef KARAT_OPS_QUANT_MATMUL_NBITS_H
#define KARAT_OPS_QUANT_MATMUL_NBITS_H

#include "core/operator.h"

enum { NBITS_WEIGHTS = 1, NBITS_SCALES, NBITS_ZERO_POINTS, NBITS_GROUPS, NBITS_BIAS }; /* inputs */

/* The state of MatMulNBits: Y (rows, columns) = A (rows, depth) W (depth, columns). */
typedef struct {
    int64_t rows, depth, columns;
    int bits;
    int64_t block_size, blocks; /* in each column */
} PackedProduct;

/* Value number `i` of `bits` (2, 4 or 8) bits each. The first in a byte has its lowest bits. */
static inline int packed_value(const uint8_t *bytes, int bits, int64_t i)
{
    return bytes[i * bits >> 3] >> (i * bits & 7) & ((1 << bits) - 1);
}

/* Of one block of one column. `zero_points` may be NULL. */
double packed_zero_point(const PackedProduct *p, const Tensor *zero_points, int64_t column,
                         int64_t block);

/* Reads the attributes "bits" and "block_size". */
Status read_packing(Call *call, int *bits, int64_t *block_size);

/* Dequantises one column of W into weights[0], weights[step] ... The inputs are read as stored. */
void unpack_column(const Call *call, int64_t column, double *weights, int64_t step);

#endif
