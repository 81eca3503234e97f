/* The drivers: each plans one kind of node with the kernels, or returns without a trace if the case
 * is not one that it knows, and the node then runs on its reference kernel. See core/planner.h. */
#ifndef KARAT_OPS_FAST_LOWERING_H
#define KARAT_OPS_FAST_LOWERING_H

#include <string.h>

#include "core/planner.h"
#include "core/system/threads.h"
#include "ops/fast/kernels.h"

typedef Status Driver(Plan *plan, Call *call);

Driver lower_conv, lower_qlinear_conv, lower_deform_conv, lower_double_conv;
Driver lower_matmul, lower_qlinear_matmul, lower_double_matmul, lower_attention;
Driver lower_matmul_nbits, lower_recurrent, lower_quantized_lstm;
Driver lower_elementwise, lower_dynamic_quantize;
Driver lower_pool, lower_resize, lower_softmax, lower_layer_norm, lower_reduce, lower_arg_extreme;
Driver lower_grid_sample, lower_rotary, lower_linear_attention;
Driver lower_group_query, lower_roi_align, lower_integers, lower_cumulative_sum;
Driver lower_concat, lower_pad, lower_gather, lower_pixel_shuffle;

static inline const Kernels *plan_kernels(const Plan *plan)
{
    return kernels_for(plan_runtime(plan)->isa);
}

static inline int plan_threads(const Plan *plan)
{
    return plan_runtime(plan)->threads;
}

/* The types that `fast` computes in float32. */
static inline bool is_single(Type type)
{
    return type == TYPE_FLOAT32 || type == TYPE_FLOAT16 || type == TYPE_BFLOAT16;
}

static inline bool is_byte(Type type)
{
    return type == TYPE_INT8 || type == TYPE_UINT8;
}

static inline bool call_is(const Call *call, const char *op_type)
{
    return call && node_is(call->node, op_type);
}

/* The plain order, but with `axis` moved to the end; pitched. */
static inline Layout layout_with_innermost(int rank, int axis)
{
    Layout layout = layout_pitched(layout_plain());
    for (int i = axis; i < rank; i++)
        layout.axes[i] = i + 1 < rank ? i + 1 : axis;
    return layout;
}

/* The input of a binary node that is not `value`. */
static inline int other_input(const Call *call, int value)
{
    return input_value(call, input_value(call, 0) == value);
}

/* Whether the node broadcasts as NumPy does; before opset 7 an attribute could say otherwise. */
static inline bool broadcasts_plainly(const Call *call)
{
    return !has_attribute(call, "axis");
}

/* Where the identity of packed data starts. */
static inline uint64_t packing_identity(const char *format)
{
    return identity_derive(identity_of_initializer(0), format, strlen(format));
}

/* Scratch of `bytes` for each thread. */
typedef struct {
    char *memory;
    size_t bytes;
} ThreadScratch;

static inline void plan_thread_scratch(Plan *plan, ThreadScratch *scratch, size_t bytes)
{
    scratch->bytes = align_to_line(bytes);
    plan_scratch(plan, &scratch->memory, scratch->bytes * (size_t)plan_threads(plan));
}

static inline void *scratch_of(const ThreadScratch *scratch, int thread)
{
    return scratch->memory + (size_t)thread * scratch->bytes;
}

/* Makes and defines the view that a step will write `value` to, with this layout. If a Concat reads
 * the value, that is its place in the Concat's output, where the layout allows. */
Status fast_output(Plan *plan, int value, Type type, Layout layout, View *view);

/* Whether lower_elementwise takes the node. */
bool is_elementwise(const Plan *plan, const Call *call);

/* Backend.copy. */
Status fast_copy(Plan *plan, Type type, const View *to, const View *from);

/* Steps that copy `from`, a value of `type`, into `to` from `before` on, and set the rest to
 * `fill`. */
Status fast_pad(Plan *plan, Type type, const View *to, const View *from, const int64_t *before,
                double fill);

#endif
