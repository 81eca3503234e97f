/* Nodes that scale and shift each channel by constants. Any run of them folds into one scale and
 * one bias for each channel. */
#ifndef KARAT_OPS_FAST_AFFINE_H
#define KARAT_OPS_FAST_AFFINE_H

#include "ops/fast/lowering.h"

/* A BatchNormalization with constant statistics, one for each position along axis 1. */
bool is_constant_batch_norm(const Plan *plan, const Call *call);

/* Whether `call` is such a node on `value`, whose channels lie along `axis`: that
 * BatchNormalization, or Add, Sub, Mul or Div with a constant. */
bool is_affine(const Plan *plan, const Call *call, int value, int axis);

/* Whether a tensor, broadcast to `shape`, varies along `axis` alone. */
bool varies_by_channel(const Shape *tensor, const Shape *shape, int axis);

/* y = scale x + bias, for each channel. */
typedef struct {
    int64_t channels;
    double *scale, *bias;
} Affine;

Status affine_create(Plan *plan, int64_t channels, Affine *affine); /* y = x; from brief memory */

/* Makes `affine` what it was, followed by the node. */
Status affine_append(Plan *plan, const Call *call, Affine *affine);

/* `identity`, extended by all that the node's constants depend on. */
uint64_t with_node_identity(const Plan *plan, const Call *call, uint64_t identity);

/* The scales of a constant BatchNormalization, and after them its biases. */
Status batch_norm_factors(Plan *plan, const Call *call, const float **factors);

#endif
