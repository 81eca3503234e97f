#include "api/diff/rounding.h"

#include <math.h>
#include <string.h>

#include "core/operator.h"

/* float32 products get 2^-18 for the sake of Winograd and of long serial sums; int8 gets 2^-16 for
 * requantisation by a 15-bit multiplier. The noise of f64 has to show in float64 itself. */
const Arithmetic arithmetics[ARITHMETIC_COUNT] = {
    [AS_F64] = {"f64", 0x1p-44, 0x1p-48, 0x1p-1022, 0x1p-22},
    [AS_F32] = {"f32", 0x1p-18, 0x1p-24, 0x1p-126, 0x1p-22},
    [AS_TF32] = {"tf32", 0x1p-11, 0x1p-24, 0x1p-126, 0x1p-22},
    [AS_F16] = {"f16", 0x1p-11, 0x1p-11, 0x1p-14, 0x1p-10},
    [AS_F16ACC] = {"f16acc", 0x1p-9, 0x1p-11, 0x1p-14, 0x1p-10},
    [AS_BF16] = {"bf16", 0x1p-8, 0x1p-8, 0x1p-126, 0x1p-7},
    [AS_INT8] = {"int8", 0x1p-16, 0x1p-16, 0x1p-126, 0x1p-22},
};

/* What vector code reaches for exp, erf and their relatives in float32. */
#define APPROXIMATION_UNIT 0x1p-20

/* Names between spaces. Operators that are not here are told apart by their table entries. */
static const struct {
    Role role;
    const char *names;
} roles[] = {
    {ROLE_COPY, " Abs Clip Max MaxPool GlobalMaxPool Min Neg ReduceMax ReduceMin Relu Where "},
    {ROLE_PRODUCT, " If Loop Scan SequenceMap GridSample RoiAlign DFT STFT Det "},
    {ROLE_SUM, " AveragePool GlobalAveragePool GlobalLpPool LpPool CumSum ReduceL1 ReduceL2 "
               "ReduceLogSum ReduceLogSumExp ReduceMean ReduceProd ReduceSum ReduceSumSquare "},
    {ROLE_APPROXIMATE, " Gelu BiasGelu FastGelu QuickGelu Softplus Softmax LogSoftmax Exp Pow Mish "
                       "Swish Elu Selu Celu LRN InstanceNormalization GroupNormalization "
                       "MeanVarianceNormalization "},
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
        /* Interpolation weights come from rounded coordinates, which are much larger than they. */
        const Attribute *mode = node_attribute(node, "mode");
        bool blends =
            mode && mode->kind == ATTRIBUTE_STRING && strcmp(mode->strings[0], "nearest") != 0;
        return blends ? ROLE_PRODUCT : ROLE_COPY;
    }
    if (cast_target(node))
        return type_in(cast_target(node), TYPES_FLOAT) ? ROLE_ARITHMETIC : ROLE_DECISION;
    if (op->flags & OP_PRODUCT)
        return ROLE_PRODUCT;
    return op->elements == ELEMENTS_RAW ? ROLE_COPY : ROLE_ARITHMETIC;
}

/* An exponent or a scale factor is meant exactly. What a subgraph does with a few numbers is not
 * known, so they too are left alone. */
static bool is_setting(const Node *node, int slot, const Tensor *input)
{
    if (slot >= node->input_count)
        return tensor_count(input) <= MAX_RANK;
    return slot > 0 && (is_resize(node) || node_is(node, "Pow"));
}

Noise input_noise(const Arithmetic *arithmetic, const Node *node, int slot, const Tensor *input)
{
    Noise noise = {arithmetic->unit, arithmetic->smallest_normal, false};
    Role role = role_of(node);
    if (role == ROLE_PRODUCT)
        noise.unit = arithmetic->product_unit;
    if (role == ROLE_COPY || role == ROLE_DECISION || role == ROLE_QUANTIZE ||
        !type_in(input->type, TYPES_FLOAT) || is_setting(node, slot, input))
        noise.unit = 0;
    return noise;
}

Noise output_noise(const Arithmetic *arithmetic, const Node *node, const Tensor *input,
                   const Tensor *output)
{
    Role role = role_of(node);
    Noise noise = {arithmetic->unit, arithmetic->smallest_normal, role == ROLE_BOUNDED};
    double sum_unit = fmin(arithmetic->unit, arithmetics[AS_F32].unit);
    if (role == ROLE_COPY || role == ROLE_DECISION || !type_in(output->type, TYPES_FLOAT)) {
        noise.unit = 0;
    } else if (role == ROLE_SUM) {
        /* The noise of the terms averages out, and that of a serial sum grows. */
        double terms = (double)tensor_count(input) / (double)max_int(tensor_count(output), 1);
        noise.unit = fmax(noise.unit, sum_unit * sqrt(terms));
    } else if (role == ROLE_APPROXIMATE || role == ROLE_BOUNDED) {
        noise.unit = fmax(noise.unit, APPROXIMATION_UNIT * sum_unit / arithmetics[AS_F32].unit);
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
    return (Noise){fmax(held->unit, printed), held->smallest_normal, false};
}

double noise_amplitude(const Noise *noise, double x)
{
    if (noise->absolute)
        return noise->unit;
    double size = fabs(x);
    if (size == 0 || !isfinite(size))
        return 0;
    return noise->unit * (size < noise->smallest_normal ? noise->smallest_normal : size);
}

/* Uniform between -1 and 1, from the SplitMix64 sequence. */
static double uniform(uint64_t seed, uint64_t index)
{
    uint64_t bits = seed + index * 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return (double)(int64_t)((bits ^ bits >> 31) >> 11) * 0x1p-52 - 1;
}

Status add_noise(const Tensor *tensor, const Noise *noise, uint64_t seed, Tensor *noisy)
{
    TRY(tensor_create(noisy, TYPE_FLOAT64, &tensor->shape));
    int64_t count = tensor_count(tensor);
    double *x = noisy->data;
    convert_elements(TYPE_FLOAT64, x, tensor->type, tensor->data, count);
    for (int64_t i = 0; i < count; i++)
        x[i] += noise_amplitude(noise, x[i]) * uniform(seed, (uint64_t)i);
    return STATUS_OK;
}
