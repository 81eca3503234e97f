/* Operators that `fast` runs by spelling them out in others: see "Expansion" in core/planner.h.
 * An expander that returns without calling `replace` leaves its node as it was. */
#ifndef KARAT_OPS_FAST_EXPAND_PARTS_H
#define KARAT_OPS_FAST_EXPAND_PARTS_H

#include "ops/contrib/respelled.h"
#include "ops/fast/lowering.h"

typedef struct {
    Plan *plan;
    Call *call;
} Expansion;

typedef void Expander(const Expansion *e);

Expander expand_activation, expand_bias_gelu, expand_mean, expand_power;
Expander expand_reduction, expand_log_sum_exp, expand_skip_norm, expand_group_norm, expand_lrn;
Expander expand_conv, expand_resized_conv, expand_gemm, expand_matmul, expand_batch_norm;
Expander expand_einsum, expand_causal_conv;
Expander expand_respelled, expand_gated_add, expand_gated_norm, expand_decay_gate,
    expand_matmul_bnb4;
Expander expand_arc, expand_lp_norm, expand_mean_variance;
Expander expand_tile, expand_gather_elements, expand_scatter_elements, expand_hardmax;
Expander expand_on_bytes, expand_quantize, expand_reshape;
Expander expand_attention, expand_self_attention, expand_multi_head_attention;
Expander expand_qlinear, expand_qlinear_concat, expand_dynamic_product, expand_scaled_sums;

/* Puts the operator that `r` runs in the place of the node. */
void expand_inner_operator(const Expansion *e, const Respelled *r);

typedef struct {
    const int *values;
    int count;
} Operands;

#define OF(...) ((Operands){(const int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__}) / sizeof(int)})
#define WITH_INT(name, value) \
    ((Attribute){name, ATTRIBUTE_INT, 1, .ints = (const int64_t[]){value}})
#define WITH_FLOAT(name, value) \
    ((Attribute){name, ATTRIBUTE_FLOAT, 1, .floats = (const float[]){(float)(value)}})

static inline int input(const Expansion *e, int index)
{
    return input_value(e->call, index);
}

/* A node of ai.onnx, or of com.microsoft if the name begins so, to fill in and add. */
Node part_named(const char *name, Operands inputs);

/* Each adds a part, and returns its output. */
int apply(const Expansion *e, const char *name, Operands inputs);
int apply_with(const Expansion *e, const char *name, Operands inputs, Attribute attribute);
int reshaped(const Expansion *e, int x, const Shape *shape);
int transposed(const Expansion *e, int x, const int64_t *order, int rank);
int reduced(const Expansion *e, const char *name, int x, const bool *axes, int rank); /* kept */
int sliced(const Expansion *e, int x, int axis, int64_t start, int64_t length);
int plus(const Expansion *e, int x, int addend); /* which may be NO_VALUE */

/* Constants are float32, since float16 would lose an epsilon. A narrower value that meets them is
 * widened first. */
int real(const Expansion *e, double number);
int integers(const Expansion *e, const int64_t *numbers, int count);
int widened(const Expansion *e, int x);
int converted(const Expansion *e, int x, Type type);

/* For a node with one output. The result is reshaped and converted to suit it. */
void replace(const Expansion *e, int result);

#endif
