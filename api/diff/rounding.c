#include "api/diff/rounding.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "api/diff/sampling.h"
#include "core/operator.h"

/* float32 products get 2^-18 for the sake of Winograd and of long serial sums; a QDQ layer gets
 * 2^-16 for requantisation by a 15-bit multiplier. The noise of f64 has to show in float64 itself.
 * An NPU's noise comes from the ranges of its tensors: see disturb.c. */
const Arithmetic arithmetics[ARITHMETIC_COUNT] = {
    [AS_F64] = {"f64", 0x1p-44, 0x1p-48, 0x1p-1022, DBL_MAX, 0x1p-22},
    [AS_F32] = {"f32", 0x1p-18, 0x1p-24, 0x1p-126, FLT_MAX, 0x1p-22},
    [AS_TF32] = {"tf32", 0x1p-11, 0x1p-24, 0x1p-126, FLT_MAX, 0x1p-22},
    [AS_F16] = {"f16", 0x1p-11, 0x1p-11, 0x1p-14, 65504, 0x1p-10},
    [AS_F16ACC] = {"f16acc", 0x1p-11, 0x1p-11, 0x1p-14, 65504, 0x1p-10},
    [AS_BF16] = {"bf16", 0x1p-8, 0x1p-8, 0x1p-126, 0x1.FEp127, 0x1p-7},
    [AS_INT8] = {"int8", 0x1p-11, 0x1p-11, 0x1p-126, FLT_MAX, 0x1p-22},
    [AS_INT8_TENSOR] = {"int8", 0x1p-11, 0x1p-11, 0x1p-126, FLT_MAX, 0x1p-22},
    [AS_QDQ] = {"int8", 0x1p-16, 0x1p-16, 0x1p-126, FLT_MAX, 0x1p-22},
};

/* What vector code reaches for exp, erf and their relatives in float32. */
#define APPROXIMATION_UNIT 0x1p-20

/* Names between spaces. Operators that are not here are told apart by their table entries. */
static const struct {
    Role role;
    const char *names;
} roles[] = {
    {ROLE_COPY, " Abs Clip Max MaxPool GlobalMaxPool Min Neg ReduceMax ReduceMin Relu Where "},
    {ROLE_PRODUCT, " If Loop Scan SequenceMap "},
    {ROLE_BLEND, " GridSample RoiAlign DFT STFT Det "},
    {ROLE_SUM, " AveragePool GlobalAveragePool GlobalLpPool LpPool CumSum ReduceL1 ReduceL2 "
               "ReduceLogSum ReduceLogSumExp ReduceMean ReduceProd ReduceSum ReduceSumSquare "},
    {ROLE_APPROXIMATE, " Softmax LogSoftmax Exp Pow LRN InstanceNormalization GroupNormalization "
                       "MeanVarianceNormalization "},
    {ROLE_OFFSET, " Softplus Elu Selu Celu "},
    {ROLE_GATED, " Gelu BiasGelu FastGelu QuickGelu Mish Swish "},
    {ROLE_BOUNDED, " Sigmoid Tanh Erf "},
    {ROLE_DECISION, " ArgMax ArgMin Ceil Equal Floor Greater GreaterOrEqual Hardmax Less "
                    "LessOrEqual Mod NonMaxSuppression NonZero Round Shrink Sign ThresholdedRelu "
                    "TopK Unique "},
    {ROLE_QUANTIZE, " QuantizeLinear "},
    {ROLE_REQUANTIZE, " DynamicQuantizeLinear QGemm "},
    {ROLE_ARITHMETIC, " DequantizeLinear "},
};

bool is_listed(const char *names, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = strstr(names, name); at && length; at = strstr(at + 1, name))
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

static bool is_resize(const Node *node)
{
    return node_is(node, "Resize") || node_is(node, "Upsample");
}

static Type cast_target(const Node *node)
{
    const Attribute *to = node_is(node, "Cast") ? node_attribute(node, "to") : NULL;
    bool known = to && to->kind == ATTRIBUTE_INT && type_in(to->ints[0], TYPES_TENSOR);
    return known ? (Type)to->ints[0] : TYPE_UNDEFINED;
}

Role role_of(const Node *node)
{
    const Operator *op = node->op;
    for (size_t i = 0; i < sizeof roles / sizeof *roles; i++)
        if (is_listed(roles[i].names, op->name))
            return roles[i].role;
    if (strncmp(op->name, "QLinear", strlen("QLinear")) == 0)
        return ROLE_REQUANTIZE;
    if (is_resize(node)) {
        const Attribute *mode = node_attribute(node, "mode");
        bool blends =
            mode && mode->kind == ATTRIBUTE_STRING && strcmp(mode->strings[0], "nearest") != 0;
        return blends ? ROLE_BLEND : ROLE_COPY;
    }
    if (cast_target(node))
        return type_in(cast_target(node), TYPES_FLOAT) ? ROLE_ARITHMETIC : ROLE_DECISION;
    if (op->flags & OP_PRODUCT)
        return ROLE_PRODUCT;
    return op->elements == ELEMENTS_RAW ? ROLE_COPY : ROLE_ARITHMETIC;
}

/* What a subgraph does with a few numbers is not known, so they too are left alone. */
bool is_setting(const Node *node, int slot, const Tensor *input)
{
    if (slot >= node->input_count)
        return tensor_count(input) <= MAX_RANK;
    return slot > 0 && (is_resize(node) || node_is(node, "Pow"));
}

bool is_factor(const Node *node, int slot)
{
    if (is_deformable(node))
        return slot == 0 || slot == deformable_weights(node);
    return role_of(node) == ROLE_PRODUCT &&
           (slot < 2 || !is_listed(" Conv ConvTranspose Gemm ", node->op->name));
}

/* About how many terms each of a product's sums has. */
static double sum_length(const Node *node, const Tensor *inputs)
{
    const Shape *x = &inputs[0].shape;
    if (strstr(node->op->name, "Conv") || is_deformable(node)) {
        const Tensor *weights = &inputs[is_deformable(node) ? deformable_weights(node) : 1];
        int axis = node_is(node, "ConvTranspose");
        if (weights->shape.rank > axis)
            return (double)tensor_count(weights) / (double)max_int(weights->shape.dims[axis], 1);
    }
    return x->rank ? (double)x->dims[x->rank - 1] : 1;
}

/* In units: the noise of each term that matches a sum kept in their type, one term at a time. */
static double serial_sum_noise(double terms)
{
    return fmax(sqrt(terms) / 3, 1);
}

Noise input_noise(int arithmetic, const Node *node, int slot, const Tensor *inputs)
{
    const Arithmetic *own = &arithmetics[arithmetic];
    Noise noise = {own->unit, own->smallest_normal, 0};
    Role role = role_of(node);
    if (role == ROLE_COPY || role == ROLE_DECISION || role == ROLE_QUANTIZE ||
        !type_in(inputs[slot].type, TYPES_FLOAT) || is_setting(node, slot, &inputs[slot]))
        return (Noise){0};
    if (is_factor(node, slot) && arithmetic == AS_F16ACC && node->input_count > 1)
        noise.unit *= serial_sum_noise(sum_length(node, inputs));
    else if (is_factor(node, slot))
        noise.unit = own->product_unit;
    else if (role == ROLE_PRODUCT || role == ROLE_BLEND)
        noise.unit = arithmetic == AS_TF32 ? arithmetics[AS_F32].product_unit : own->product_unit;
    return noise;
}

Noise output_noise(int arithmetic, const Node *node, const Tensor *inputs, const Tensor *output)
{
    const Arithmetic *own = &arithmetics[arithmetic];
    Role role = role_of(node);
    Noise noise = {own->unit, own->smallest_normal, 0};
    double sum_unit = fmin(own->unit, arithmetics[AS_F32].unit);
    double approximate = fmax(own->unit, APPROXIMATION_UNIT * sum_unit / arithmetics[AS_F32].unit);
    if (role == ROLE_COPY || role == ROLE_DECISION || !type_in(output->type, TYPES_FLOAT))
        return (Noise){0};
    if (role == ROLE_BOUNDED)
        return (Noise){.absolute = approximate};

    if (role == ROLE_SUM) {
        /* The noise of the terms averages out, and that of a serial sum grows. */
        double terms = (double)tensor_count(inputs) / (double)max_int(tensor_count(output), 1);
        noise.unit = arithmetic == AS_F16ACC ? own->unit * serial_sum_noise(terms)
                                             : fmax(own->unit, sum_unit * sqrt(terms));
    } else if (role == ROLE_PRODUCT && arithmetic == AS_F16ACC && node->input_count > 1) {
        noise.unit *= serial_sum_noise(sum_length(node, inputs)); /* a large sum is large early */
    } else if (role == ROLE_APPROXIMATE || role == ROLE_OFFSET || role == ROLE_GATED) {
        noise.unit = approximate;
        noise.absolute = role == ROLE_OFFSET ? own->unit : 0;
    } else if (storage_noise(cast_target(node), 0).unit > noise.unit) {
        noise = storage_noise(cast_target(node), 0);
    }
    return noise;
}

Noise storage_noise(Type type, int digits)
{
    const Arithmetic *held = &arithmetics[type == TYPE_FLOAT32    ? AS_F32
                                          : type == TYPE_FLOAT16  ? AS_F16
                                          : type == TYPE_BFLOAT16 ? AS_BF16
                                                                  : AS_F64];
    double printed = digits > 0 ? 5 : 0;
    for (int i = 0; i < digits; i++)
        printed /= 10;
    return (Noise){fmax(held->unit, printed), held->smallest_normal, 0};
}

void round_reals(double *x, int64_t count, double unit, int arithmetic, RoundMode mode)
{
    const Arithmetic *own = &arithmetics[arithmetic];
    int dropped = DBL_MANT_DIG + ilogb(unit);
    uint64_t mask = ((uint64_t)1 << dropped) - 1;
    uint64_t half = mode == ROUND_DOWN ? 0 : mask / 2 + (mode == ROUND_AWAY);
    uint64_t odd = mode == ROUND_TO_EVEN;
    double spacing = 2 * unit * own->smallest_normal; /* of the subnormal values */
    for (int64_t i = 0; i < count; i++) {
        double size = fabs(x[i]);
        if (size < own->smallest_normal) {
            x[i] = size == 0 ? x[i] : rint(x[i] / spacing) * spacing;
        } else if (size <= DBL_MAX) {
            uint64_t bits;
            memcpy(&bits, &x[i], sizeof bits);
            bits = (bits + half + (bits >> dropped & odd)) & ~mask;
            memcpy(&x[i], &bits, sizeof bits);
            x[i] = fabs(x[i]) > own->highest ? x[i] * INFINITY : x[i];
        }
    }
}

/* A half's bits, moved to their places in a float32, are its value times a power of two. */
static double half_value(uint16_t half, bool brain)
{
    uint32_t rest = half & 0x7FFFU, bits = (uint32_t)half << 16;
    if (!brain && rest < 0x400)
        return (half >> 15 ? -0x1p-24 : 0x1p-24) * rest;
    if (!brain)
        bits = (bits & 0x80000000U) | ((rest << 13) + (rest < 0x7C00 ? 0x38000000U : 0x70000000U));
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

Status widen(const Tensor *tensor, Tensor *wide)
{
    if (tensor->type != TYPE_FLOAT16 && tensor->type != TYPE_BFLOAT16)
        return tensor_convert(tensor, TYPE_FLOAT64, wide);
    TRY(tensor_create(wide, TYPE_FLOAT64, &tensor->shape));
    double *x = wide->data;
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++) {
        uint16_t half;
        memcpy(&half, (const char *)tensor->data + 2 * i, sizeof half);
        x[i] = half_value(half, tensor->type == TYPE_BFLOAT16);
    }
    return STATUS_OK;
}

/* A number of the SplitMix64 sequence. */
static uint64_t scramble(uint64_t seed, uint64_t index)
{
    uint64_t bits = seed + index * 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

void dice_fill(Dice *dice)
{
    for (uint64_t i = 0; i < DICE_COUNT + DICE_RUN; i++)
        dice->faces[i] = (double)(int64_t)(scramble(1, i) >> 11) * 0x1p-52 - 1;
}

const double *dice_roll(const Dice *dice, uint64_t seed, int64_t first)
{
    return dice->faces + scramble(seed, (uint64_t)first + 1) % DICE_COUNT;
}
