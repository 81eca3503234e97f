/* Which driver takes which operator. */
#include "ops/fast/backend.h"

#include "ops/fast/lowering.h"
#include "ops/fast/twins/twins.h"
#include "ops/nn/deform_conv.h"

typedef struct {
    const char *domain;
    const char *operators; /* each between spaces */
    Driver *driver;
    const char *description;
} FastPath;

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
    {"", " Attention ", lower_attention, "blocks of queries, unless it has a cache"},
    {"",
     " Add Sub Mul Div Sum Max Min Pow PRelu Where Neg Abs Sqrt Reciprocal Exp Erf Relu Clip "
     "LeakyRelu "
     "Sigmoid Tanh Softplus Swish HardSigmoid HardSwish Gelu BatchNormalization Cast "
     "QuantizeLinear DequantizeLinear ",
     lower_elementwise, ELEMENTWISE_PATH},
    {MICROSOFT,
     " Gelu FastGelu QuickGelu QuantizeLinear DequantizeLinear QLinearAdd QLinearMul "
     "QLinearSigmoid QLinearLeakyRelu ",
     lower_elementwise, ELEMENTWISE_PATH},
    {"", " MaxPool AveragePool ", lower_pool, "channels-last vector kernel"},
    {"", " ReduceMean ReduceSum GlobalAveragePool ", lower_reduce, "vector kernel"},
    {"", " Softmax ", lower_softmax, "vector kernel"},
    {"", " LayerNormalization RMSNormalization ", lower_layer_norm, "vector kernel"},
    {"", " Resize Upsample ", lower_resize, "vector kernel, along one or two axes"},
    {"", " Concat ", lower_concat, "no copy where its inputs can be written in place"},
    {"", " Pad ", lower_pad, "a copy in any layout, for constant padding"},
    {"", " Gather ", lower_gather, "no copy for one constant index"},
};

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

const char *fast_path_description(const Operator *op)
{
    const FastPath *path = find_path(op);
    return path                                        ? path->description
           : op->restride || (op->flags & OP_RESHAPES) ? "a view, with no copy"
                                                       : NULL;
}

static Status lower(Plan *plan, Call *call)
{
    /* No driver need think of empty tensors. */
    const FastPath *path = find_path(call->node->op);
    bool empty = tensor_count(&call->out[0]) == 0 || !optional_input(call, 0) ||
                 tensor_count(call->in[0]) == 0;
    return path && !empty ? path->driver(plan, call) : STATUS_OK;
}

const Backend fast_backend = {.lower = lower, .copy = fast_copy, .choose_twin = choose_twin};
