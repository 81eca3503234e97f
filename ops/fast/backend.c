/* Which driver takes which operator, and which operators are spelled out in others first. */
#include "ops/fast/backend.h"

#include "ops/fast/expand/parts.h"
#include "ops/nn/deform_conv.h"
#include "ops/twins/twins.h"

typedef struct {
    const char *domain;
    const char *operators; /* each between spaces */
    Driver *driver;
    const char *description;
} FastPath;

typedef struct {
    const char *domain, *operators;
    Expander *expander;
    int parts; /* about the most that it adds, with a few more for each input */
    const char *description;
} SpelledOut;

#define MICROSOFT "com.microsoft"
#define CONV_PATH "direct, Winograd or depthwise kernels with a fused epilogue"
#define PRODUCT_PATH "packed weights and a fused epilogue"
#define ELEMENTWISE_PATH "fused into a product's epilogue, or into one pass with its neighbours"

static const FastPath paths[] = {
    {"", " Conv ConvTranspose ", lower_conv, CONV_PATH "; int8 behind DequantizeLinear"},
    {MICROSOFT, " FusedConv ", lower_conv, CONV_PATH},
    {"", " QLinearConv ConvInteger ", lower_qlinear_conv, "int8 kernels"},
    {"", " DeformConv ", lower_deform_conv, "sampled panels, " PRODUCT_PATH},
    {"", " MatMul Gemm ", lower_matmul,
     PRODUCT_PATH "; attention as one step; int8 behind DequantizeLinear"},
    {MICROSOFT, " FusedMatMul TransposeMatMul FusedGemm ", lower_matmul, PRODUCT_PATH},
    {"", " QLinearMatMul MatMulInteger ", lower_qlinear_matmul, "int8 kernels"},
    {MICROSOFT, " QGemm MatMulIntegerToFloat ", lower_qlinear_matmul, "int8 kernels"},
    {"", " Attention ", lower_attention, "blocks of queries"},
    {MICROSOFT, " MatMulNBits ", lower_few_bits_product,
     "weights unpacked in the cache, and a fused epilogue"},
    {"", " RNN GRU LSTM ", lower_recurrent,
     "packed weights, unless it has clip, peepholes or input_forget"},
    {"", " DynamicQuantizeLinear ", lower_dynamic_quantize, "vector kernel"},
    {"",
     " Add Sub Mul Div Sum Max Min Pow PRelu Where Neg Abs Sqrt Reciprocal Exp Erf Relu Clip "
     "LeakyRelu Log Sin Cos Floor Less LessOrEqual Equal Greater GreaterOrEqual "
     "Sigmoid Tanh Softplus Swish HardSigmoid HardSwish Gelu BatchNormalization Cast "
     "QuantizeLinear DequantizeLinear ",
     lower_elementwise, ELEMENTWISE_PATH},
    {MICROSOFT,
     " Gelu FastGelu QuickGelu QuantizeLinear DequantizeLinear QLinearAdd QLinearMul "
     "QLinearSigmoid QLinearLeakyRelu ",
     lower_elementwise, ELEMENTWISE_PATH},
    {"", " MaxPool AveragePool ", lower_pool, "channels-last vector kernel"},
    {"", " ReduceMean ReduceSum ReduceMax ReduceMin GlobalAveragePool GlobalMaxPool ", lower_reduce,
     "vector kernel"},
    {"", " ArgMax ArgMin ", lower_arg_extreme, "one pass over float32"},
    {"", " GridSample ", lower_grid_sample, "channels-last vector kernel, for images"},
    {"", " Softmax ", lower_softmax, "vector kernel"},
    {"", " LayerNormalization RMSNormalization SimplifiedLayerNormalization ", lower_layer_norm,
     "vector kernel"},
    {"", " Resize Upsample ", lower_resize, "vector kernel, along one or two axes"},
    {"", " Concat ", lower_concat, "no copy where its inputs can be written in place"},
    {"", " Pad ", lower_pad, "a copy in any layout"},
    {"", " DepthToSpace SpaceToDepth ", lower_pixel_shuffle, "a copy in any layout"},
    {"", " Gather ", lower_gather, "no copy for one constant index"},
};

#define FLOAT_PATH "that of its float operator, between conversions"

static const SpelledOut expansions[] = {
    {"", " Elu Selu Celu Mish Softsign ", expand_activation, 12, "one elementwise pass"},
    {"", " Mean ", expand_mean, 4, "one elementwise pass"},
    {"", " Pow ", expand_power, 2, ELEMENTWISE_PATH},
    {MICROSOFT, " BiasGelu FastGelu ", expand_bias_gelu, 2, ELEMENTWISE_PATH},
    {"", " ReduceL1 ReduceL2 ReduceSumSquare ", expand_reduction, 4, "vector kernels"},
    {"", " LogSoftmax ", expand_log_softmax, 6, "vector kernels"},
    {"", " LRN ", expand_lrn, 24, "vector kernels"},
    {"", " InstanceNormalization GroupNormalization ", expand_group_norm, 24,
     "vector kernels, in any layout"},
    {MICROSOFT, " SkipLayerNormalization SkipSimplifiedLayerNormalization ", expand_skip_norm, 2,
     "the sum in a product's epilogue, then a vector kernel"},
    {"", " Conv ConvTranspose ", expand_conv, 2, NULL},
    {"", " Gemm ", expand_gemm, 4, NULL},
    {"", " MatMul ", expand_matmul, 3, NULL},
    {"", " BatchNormalization ", expand_batch_norm, 16, NULL},
    {"", " Einsum ", expand_einsum, 12, "matrix products, unless it takes a diagonal"},
    {"", " Attention ", expand_attention, 16, NULL},
    {MICROSOFT, " Attention ", expand_self_attention, 40, "a product, then blocks of queries"},
    {MICROSOFT, " MultiHeadAttention ", expand_multi_head_attention, 40, "blocks of queries"},
    {MICROSOFT, " QAttention ", expand_qlinear, 40, "an int8 product, then blocks of queries"},
    {MICROSOFT,
     " QLinearSoftmax QLinearAveragePool QLinearGlobalAveragePool QLinearReduceMean QLinearWhere ",
     expand_qlinear, 0, FLOAT_PATH},
    {MICROSOFT, " QLinearConcat ", expand_qlinear_concat, 0,
     "each input is requantised into its place"},
    {MICROSOFT, " DynamicQuantizeMatMul ", expand_dynamic_product, 0, "int8 kernels"},
};

static const SpelledOut scaled_sums = {"", " Mul ", expand_scaled_sums, 4, NULL};

static bool lists(const char *list, const char *name)
{
    for (const char *at = list; (at = strstr(at + 1, name));)
        if (at[-1] == ' ' && at[strlen(name)] == ' ')
            return true;
    return false;
}

static const FastPath *find_path(const Operator *op)
{
    bool deformable = op->kernel == deform_conv_kernel; /* in any of its spellings */
    const char *domain = op->domain && !deformable ? op->domain : "";
    for (const FastPath *path = paths; path < paths + sizeof paths / sizeof *paths; path++)
        if (strcmp(path->domain, domain) == 0 &&
            lists(path->operators, deformable ? "DeformConv" : op->name))
            return path;
    return NULL;
}

static const SpelledOut *find_expansion(const Operator *op)
{
    for (size_t i = 0; op && i < sizeof expansions / sizeof *expansions; i++)
        if (strcmp(expansions[i].domain, op->domain ? op->domain : "") == 0 &&
            lists(expansions[i].operators, op->name))
            return &expansions[i];
    return NULL;
}

const char *fast_path_description(const Operator *op)
{
    const FastPath *path = find_path(op);
    const SpelledOut *expansion = find_expansion(op);
    return path                                        ? path->description
           : expansion                                 ? expansion->description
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
    const FastPath *path = find_path(call->node->op);
    return path && has_work(call) ? path->driver(plan, call) : STATUS_OK;
}

static int count_parts(const Graph *graph, const Node *node)
{
    const SpelledOut *expansion = node_is(node, "Mul") && scales_integer_sums(graph, node)
                                      ? &scaled_sums
                                      : find_expansion(node->op);
    return expansion ? expansion->parts + 2 * (int)min_int(node->input_count, 256) : 0;
}

static void expand(Plan *plan, Call *call)
{
    const SpelledOut *expansion =
        call_is(call, "Mul") ? &scaled_sums : find_expansion(call->node->op);
    if (expansion && has_work(call))
        expansion->expander(&(Expansion){plan, call});
}

const Backend fast_backend = {count_parts, expand, lower, fast_copy, choose_twin};
