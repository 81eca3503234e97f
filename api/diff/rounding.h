/* The arithmetics that another runtime may use, and what each does to a node: as the rounding
 * itself, or as random noise of its size. docs/diff-method.md gives the rule and its margins. */
#ifndef KARAT_API_DIFF_ROUNDING_H
#define KARAT_API_DIFF_ROUNDING_H

#include "core/graph.h"

/* A *unit* is the greatest relative error of one rounding. */
typedef struct {
    const char *name;
    double product_unit;    /* for the operands of Conv and MatMul; it stands for their sum's too */
    double unit;            /* everywhere else */
    double smallest_normal; /* a smaller value is rounded as coarsely as this one */
    double highest;
    double weight_shift; /* by how much a weight may be off when it is quantised */
} Arithmetic;

/* Up to AS_INT8 they go from fine to coarse, as --precision allows them. AS_INT8 and
 * AS_INT8_TENSOR are an NPU's, with a scale for each channel of the weights or one for all. AS_QDQ
 * is that of a layer whose scales are in the graph. */
enum {
    AS_F64,
    AS_F32,
    AS_TF32,
    AS_F16,
    AS_F16ACC,
    AS_BF16,
    AS_INT8,
    AS_INT8_TENSOR,
    AS_QDQ,
    ARITHMETIC_COUNT
};
extern const Arithmetic arithmetics[ARITHMETIC_COUNT];

static inline bool is_npu(int arithmetic)
{
    return arithmetic == AS_INT8 || arithmetic == AS_INT8_TENSOR;
}

static inline bool is_half(int arithmetic)
{
    return arithmetic >= AS_F16 && arithmetic <= AS_BF16;
}

typedef enum {
    ROLE_ARITHMETIC,
    ROLE_COPY,        /* moves or selects elements, and so rounds nothing */
    ROLE_PRODUCT,     /* long sums of products */
    ROLE_BLEND,       /* interpolates, with weights that come from rounded coordinates */
    ROLE_SUM,         /* long sums */
    ROLE_APPROXIMATE, /* computed by a polynomial that is a few bits short of float32 */
    ROLE_BOUNDED,     /* the same, with an error that is absolute: Sigmoid, Tanh, Erf */
    ROLE_OFFSET,      /* approximate, and adds or takes off 1 inside: Softplus, Elu */
    ROLE_GATED,       /* approximate, and x times a bounded function: Gelu */
    ROLE_DECISION,    /* a step function: the least noise can change its result by much */
    ROLE_QUANTIZE,
    ROLE_REQUANTIZE /* quantises the result of arithmetic that the graph does not show */
} Role;

Role role_of(const Node *node);

/* Whether `name` is one of `names`, which has a space on both sides of each. */
bool is_listed(const char *names, const char *name);

/* Whether an input is an exponent, a scale factor or the like, which is meant exactly. */
bool is_setting(const Node *node, int slot, const Tensor *input);

/* Whether a tensor core would round this input. */
bool is_factor(const Node *node, int slot);

/* Moves x by up to unit * |x| + absolute. Zeros stay, unless there is no unit. */
typedef struct {
    double unit, smallest_normal, absolute;
} Noise;

/* `inputs` are the node's. */
Noise input_noise(int arithmetic, const Node *node, int slot, const Tensor *inputs);
Noise output_noise(int arithmetic, const Node *node, const Tensor *inputs, const Tensor *output);

/* The noise that storing values in `type`, or as text with this many digits, adds. */
Noise storage_noise(Type type, int digits);

static inline double noise_amplitude(const Noise *noise, double x)
{
    double size = __builtin_fabs(x);
    if (size > __DBL_MAX__ || (size == 0 && noise->unit > 0))
        return 0;
    return noise->unit * (size < noise->smallest_normal ? noise->smallest_normal : size) +
           noise->absolute;
}

/* How a value between two others is rounded. Tensor cores use all three for tf32. */
typedef enum { ROUND_AWAY, ROUND_TO_EVEN, ROUND_DOWN, ROUND_MODE_COUNT } RoundMode;

/* Rounds in place, to the type whose unit this is, with the range of `arithmetic`. */
void round_reals(double *x, int64_t count, double unit, int arithmetic, RoundMode mode);

/* As tensor_convert to float64, which it is faster than for the half types. */
Status widen(const Tensor *tensor, Tensor *wide);

/* Uniform numbers between -1 and 1. Drawing each afresh would take longer than the model does. */
enum { DICE_COUNT = 8192, DICE_RUN = 256 };
typedef struct {
    double faces[DICE_COUNT + DICE_RUN];
} Dice;

void dice_fill(Dice *dice);

/* DICE_RUN numbers, for the elements from `first` on. */
const double *dice_roll(const Dice *dice, uint64_t seed, int64_t first);

#endif
