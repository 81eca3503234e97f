#ifndef KARAT_OPS_QUANT_MATMUL_BNB4_H
#define KARAT_OPS_QUANT_MATMUL_BNB4_H

#include "core/operator.h"

enum { BNB4_CODES = 1, BNB4_SCALES }; /* inputs */
enum { BNB4_LEVELS = 16 };

/* The state of MatMulBnb4: Y (rows, columns) = A (rows, depth) W (depth, columns). */
typedef struct {
    int64_t rows, depth, columns;
    bool transposed; /* W is stored as (columns, depth) */
    int64_t block_size;
    const float *levels; /* what each code stands for */
} CodebookProduct;

#endif
