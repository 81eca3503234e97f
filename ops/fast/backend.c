/* Which driver takes which operator, and which operators are spelled out in others first. */
#include "ops/fast/backend.h"

#include "core/system/lock.h"
#include "ops/fast/conv/outliers.h"
#include "ops/fast/expand/parts.h"
#include "ops/nn/deform_conv.h"
#include "ops/table.h"
#include "ops/twins/twins.h"

typedef struct {
    const char *domain;
    const char *const *operators;
    Driver *driver;
    const char *description;
} FastPath;

typedef struct {
    const char *domain;
    const char *const *operators;
    Expander *expander;
    const char *description;
} SpelledOut;

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define MICROSOFT "com.microsoft"
#define CONV_PATH "direct, Winograd or depthwise kernels with a fused epilogue"
#define PRODUCT_PATH "packed weights and a fused epilogue"
#define ELEMENTWISE_PATH "fused into a GEMM's epilogue, or into one pass with its neighbours"

static const FastPath paths[] = {
    {"", NAMES("Conv", "ConvTranspose"), lower_conv, CONV_PATH "; int8 behind DequantizeLinear"},
    {MICROSOFT, NAMES("FusedConv"), lower_conv, CONV_PATH},
    {"", NAMES("QLinearConv", "ConvInteger"), lower_qlinear_conv, "int8 kernels"},
    {"", NAMES("DeformConv"), lower_deform_conv, "sampled panels, " PRODUCT_PATH},
    {"", NAMES("MatMul", "Gemm"), lower_matmul,
     PRODUCT_PATH "; attention as one step; int8 behind DequantizeLinear"},
    {MICROSOFT, NAMES("FusedMatMul", "TransposeMatMul", "FusedGemm"), lower_matmul, PRODUCT_PATH},
    {"", NAMES("QLinearMatMul", "MatMulInteger"), lower_qlinear_matmul, "int8 kernels"},
    {MICROSOFT, NAMES("QGemm", "MatMulIntegerToFloat"), lower_qlinear_matmul, "int8 kernels"},
    {"", NAMES("Attention"), lower_attention, "blocks of queries"},
    {MICROSOFT, NAMES("GroupQueryAttention"), lower_group_query,
     "one copy of the cache, then blocks of queries; unless it has a quantised or sliding cache, a "
     "softcap or a sink"},
    {MICROSOFT, NAMES("MatMulNBits"), lower_matmul_nbits,
     "weights unpacked in the cache, and a fused epilogue"},
    {"", NAMES("RNN", "GRU", "LSTM"), lower_recurrent,
     "packed weights, unless it has clip, peepholes or input_forget"},
    {MICROSOFT, NAMES("DynamicQuantizeLSTM"), lower_quantized_lstm,
     "int8 kernels, unless it has clip, peepholes or input_forget"},
    {"", NAMES("RotaryEmbedding"), lower_rotary, "one pass, in any order of heads and tokens"},
    {MICROSOFT, NAMES("RotaryEmbedding", "MRotaryEmbedding"), lower_rotary,
     "one pass, in any order of heads and tokens"},
    {"", NAMES("LinearAttention"), lower_linear_attention, "vector kernels"},
    {MICROSOFT, NAMES("LinearAttention"), lower_linear_attention, "vector kernels"},
    {"", NAMES("DynamicQuantizeLinear"), lower_dynamic_quantize, "vector kernel"},
    {"",
     NAMES("Add", "Sub", "Mul", "Div", "Sum", "Max", "Min", "Pow", "Mod", "PRelu", "Where", "Neg",
           "Abs", "Sqrt", "Reciprocal", "Exp", "Erf", "Relu", "Clip", "LeakyRelu", "Log", "Sin",
           "Cos", "Floor", "Ceil", "Round", "Sign", "Tan", "Atan", "Sinh", "Cosh", "Asinh", "Acosh",
           "Atanh", "IsNaN", "IsInf", "Less", "LessOrEqual", "Equal", "Greater", "GreaterOrEqual",
           "Sigmoid", "Tanh", "Softplus", "Swish", "HardSigmoid", "HardSwish", "Gelu",
           "BatchNormalization", "Cast", "QuantizeLinear", "DequantizeLinear"),
     lower_elementwise, ELEMENTWISE_PATH},
    {MICROSOFT,
     NAMES("Gelu", "FastGelu", "QuickGelu", "QuantizeLinear", "DequantizeLinear", "QLinearAdd",
           "QLinearMul", "QLinearSigmoid", "QLinearLeakyRelu"),
     lower_elementwise, ELEMENTWISE_PATH},
    {"", NAMES("And", "Or", "Xor", "Not", "BitwiseAnd", "BitwiseOr", "BitwiseXor"), lower_integers,
     "vector kernel, for bool, int32 and int64"},
    {"", NAMES("CumSum"), lower_cumulative_sum, "one pass over float32, unless it is exclusive"},
    {"", NAMES("RoiAlign"), lower_roi_align, "channels-last vector kernel, for averages"},
    {"", NAMES("MaxPool", "AveragePool"), lower_pool, "channels-last vector kernel"},
    {"",
     NAMES("ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin", "GlobalAveragePool",
           "GlobalMaxPool"),
     lower_reduce, "vector kernel"},
    {"", NAMES("ArgMax", "ArgMin"), lower_arg_extreme, "one pass over float32"},
    {"", NAMES("GridSample"), lower_grid_sample, "channels-last vector kernel, for images"},
    {"", NAMES("Softmax", "LogSoftmax"), lower_softmax, "vector kernel"},
    {"", NAMES("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"),
     lower_layer_norm, "vector kernel"},
    {"", NAMES("Resize", "Upsample"), lower_resize, "vector kernel, along one or two axes"},
    {"", NAMES("Concat"), lower_concat, "no copy where its inputs can be written in place"},
    {"", NAMES("Pad"), lower_pad, "a copy in any layout"},
    {"", NAMES("DepthToSpace", "SpaceToDepth"), lower_pixel_shuffle, "a copy in any layout"},
    {"", NAMES("Gather"), lower_gather, "no copy for one constant index"},
};

#define FLOAT_PATH "that of its float operator, between conversions"

static const SpelledOut expansions[] = {
    {"", NAMES("Elu", "Selu", "Celu", "Mish", "Softsign", "ThresholdedRelu", "Shrink"),
     expand_activation, "one elementwise pass"},
    {"", NAMES("Mean"), expand_mean, "one elementwise pass"},
    {"", NAMES("Pow"), expand_power, ELEMENTWISE_PATH},
    {MICROSOFT, NAMES("BiasGelu", "FastGelu"), expand_bias_gelu, ELEMENTWISE_PATH},
    {"", NAMES("ReduceL1", "ReduceL2", "ReduceSumSquare"), expand_reduction, "vector kernels"},
    {"", NAMES("ReduceLogSumExp"), expand_log_sum_exp, "vector kernels"},
    {"", NAMES("LpNormalization"), expand_lp_norm, "vector kernels"},
    {"", NAMES("MeanVarianceNormalization"), expand_mean_variance, "vector kernels"},
    {"", NAMES("Hardmax"), expand_hardmax, "vector kernels"},
    {"", NAMES("Asin", "Acos"), expand_arc, "one elementwise pass"},
    {"", NAMES("Tile"), expand_tile, "a copy in any layout"},
    {"", NAMES("GatherElements"), expand_gather_elements, "whole slices, where its indices repeat"},
    {"", NAMES("ScatterElements"), expand_scatter_elements,
     "whole slices, where its indices repeat"},
    {"", NAMES("LRN"), expand_lrn, "vector kernels"},
    {"", NAMES("InstanceNormalization", "GroupNormalization"), expand_group_norm,
     "vector kernels, in any layout"},
    {MICROSOFT, NAMES("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"),
     expand_skip_norm, "the sum in a GEMM's epilogue, then a vector kernel"},
    {"", NAMES("Conv", "ConvTranspose"), expand_conv, NULL},
    {"", NAMES("Gemm"), expand_gemm, NULL},
    {"", NAMES("Mul"), expand_scaled_sums, NULL},
    {"", NAMES("Reshape"), expand_reshape, NULL},
    {"",
     NAMES("Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Split", "Gather", "MaxPool",
           "Resize", "Upsample", "DepthToSpace", "SpaceToDepth"),
     expand_on_bytes, NULL},
    {"", NAMES("QuantizeLinear"), expand_quantize, NULL},
    {MICROSOFT, NAMES("QuantizeLinear"), expand_quantize, NULL},
    {"", NAMES("MatMul"), expand_matmul, NULL},
    {"", NAMES("BatchNormalization"), expand_batch_norm, NULL},
    {"", NAMES("Einsum"), expand_einsum, "matrix products, unless it takes a diagonal"},
    {"", NAMES("Attention"), expand_attention, NULL},
    {MICROSOFT, NAMES("Attention"), expand_self_attention, "a GEMM, then blocks of queries"},
    {MICROSOFT, NAMES("MultiHeadAttention"), expand_multi_head_attention, "blocks of queries"},
    {MICROSOFT, NAMES("QAttention"), expand_qlinear, "an int8 GEMM, then blocks of queries"},
    {MICROSOFT,
     NAMES("QLinearSoftmax", "QLinearAveragePool", "QLinearGlobalAveragePool", "QLinearReduceMean",
           "QLinearWhere"),
     expand_qlinear, FLOAT_PATH},
    {MICROSOFT, NAMES("QLinearConcat"), expand_qlinear_concat,
     "each input is requantised into its place"},
    {MICROSOFT, NAMES("DynamicQuantizeMatMul"), expand_dynamic_product, "int8 kernels"},
    {MICROSOFT, NAMES("MatMulBnb4"), expand_matmul_bnb4,
     "unpacked to floats at load, then " PRODUCT_PATH},
    {MICROSOFT, NAMES("GridSample", "ConvTransposeWithDynamicPads", "QLinearConv", "NhwcMaxPool"),
     expand_respelled, "that of the standard operator"},
    {"", NAMES("CausalConvWithState"), expand_causal_conv, "a depthwise convolution"},
    {MICROSOFT, NAMES("CausalConvWithState"), expand_causal_conv, "a depthwise convolution"},
    {MICROSOFT, NAMES("GatedAdd"), expand_gated_add, "one elementwise pass"},
    {MICROSOFT, NAMES("GatedRMSNorm"), expand_gated_norm, "vector kernels"},
    {MICROSOFT, NAMES("LinearAttentionGate"), expand_decay_gate, "elementwise passes"},
};

/* ---- Looking an operator up. Planning does so for each node, so the answers wait in a hash table.
 */

typedef struct {
    const Operator *op;
    const FastPath *path;
    const SpelledOut *expansion;
} Entry;

enum { SLOTS = 2039 }; /* a prime, and several times the number of operators */
static Entry entries[SLOTS];

static bool lists(const char *domain, const char *const *names, const Operator *op)
{
    bool deformable = op->kernel == deform_conv_kernel; /* in any of its spellings */
    for (; *names; names++)
        if (strcmp(*names, deformable ? "DeformConv" : op->name) == 0)
            return strcmp(domain, op->domain && !deformable ? op->domain : "") == 0;
    return false;
}

static Entry *slot_of(const Operator *op)
{
    size_t slot = (uintptr_t)op % SLOTS;
    while (entries[slot].op && entries[slot].op != op)
        slot = (slot + 1) % SLOTS;
    return &entries[slot];
}

static void enter(const Operator *op)
{
    Entry *entry = slot_of(op);
    entry->op = op;
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        if (lists(paths[i].domain, paths[i].operators, op))
            entry->path = &paths[i];
    for (size_t i = 0; i < sizeof expansions / sizeof *expansions; i++)
        if (lists(expansions[i].domain, expansions[i].operators, op))
            entry->expansion = &expansions[i];
}

static void enter_all(void)
{
    for (const OperatorFile *const *file = operator_files; *file; file++)
        for (size_t i = 0; i < (*file)->count; i++)
            enter(&(*file)->operators[i]);
}

/* A custom operator gets an empty entry. */
static const Entry *entry_of(const Operator *op)
{
    static atomic_bool entered;
    run_once(&entered, enter_all);
    return slot_of(op);
}

const char *fast_path_description(const Operator *op)
{
    const FastPath *path = entry_of(op)->path;
    const SpelledOut *expansion = entry_of(op)->expansion;
    return path                                        ? path->description
           : expansion && expansion->description       ? expansion->description
           : op->restride || (op->flags & OP_RESHAPES) ? "a view, with no copy"
                                                       : NULL;
}

/* So that no driver or expander need think of empty tensors. */
static bool has_work(const Call *call)
{
    bool outputs_optional = call->node->op->outputs.least == 0;
    return (has_output(call, 0) || outputs_optional) && tensor_count(&call->out[0]) > 0 &&
           optional_input(call, 0) && tensor_count(call->in[0]) > 0;
}

static Status lower(Plan *plan, Call *call)
{
    const FastPath *path = entry_of(call->node->op)->path;
    if (!path || !has_work(call))
        return STATUS_OK;
    if (path->driver == lower_elementwise && makes_holes(plan, call))
        plan_keep_pixels_apart(plan);
    return path->driver(plan, call);
}

static void expand(Plan *plan, Call *call)
{
    const SpelledOut *expansion = entry_of(call->node->op)->expansion;
    if (expansion && has_work(call))
        expansion->expander(&(Expansion){plan, call});
}

const Backend fast_backend = {.expand = expand,
                              .lower = lower,
                              .copy = fast_copy,
                              .has_outliers = has_outliers,
                              .choose_twin = choose_twin};
