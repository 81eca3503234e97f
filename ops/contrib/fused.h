/* The states of FusedConv and FusedGemm. FusedMatMul's is a plain MatMul. */
#ifndef KARAT_OPS_CONTRIB_FUSED_H
#define KARAT_OPS_CONTRIB_FUSED_H

#include "ops/math/activation.h"
#include "ops/math/matmul.h"
#include "ops/nn/conv.h"

enum { FUSED_CONV_RESIDUAL = 3 }; /* an optional input, of the output's shape */

typedef struct {
    ConvGeometry conv;
    Activation activation; /* its function is NULL if there is none */
} FusedConv;

typedef struct {
    MatMul product;
    Activation activation;
} FusedGemm;

#endif
