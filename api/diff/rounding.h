/* How much another runtime's rounding may disturb each node: a model of it as random noise.
 * docs/diff-method.md gives the rule and its measured margins. */
#ifndef KARAT_API_DIFF_ROUNDING_H
#define KARAT_API_DIFF_ROUNDING_H

#include "core/graph.h"

/* An arithmetic that a runtime may use. A *unit* is the greatest relative error of one rounding. */
typedef struct {
    const char *name;
    double
        product_unit; /* for the operands of Conv and MatMul; it stands for the sum's error too */
    double unit;      /* everywhere else */
    double smallest_normal; /* a smaller value is rounded as coarsely as this one */
    double weight_shift;    /* by how much a weight may be off when it is quantised */
} Arithmetic;

enum { AS_F64, AS_F32, AS_TF32, AS_F16, AS_F16ACC, AS_BF16, AS_INT8, ARITHMETIC_COUNT };
extern const Arithmetic arithmetics[ARITHMETIC_COUNT];

typedef enum {
    ROLE_ARITHMETIC,
    ROLE_COPY,        /* moves or selects elements, and so rounds nothing */
    ROLE_PRODUCT,     /* long sums of products */
    ROLE_SUM,         /* long sums */
    ROLE_APPROXIMATE, /* computed by a polynomial that is a few bits short of float32 */
    ROLE_BOUNDED,     /* the same, with an error that is absolute: Sigmoid, Tanh, Erf */
    ROLE_DECISION,    /* a step function: the least noise can change its result by much */
    ROLE_QUANTIZE,
    ROLE_REQUANTIZE /* quantises the result of arithmetic that the graph does not show */
} Role;

Role role_of(const Node *node);

/* Whether `name` is one of `names`, which has a space on both sides of each. */
bool is_listed(const char *names, const char *name);

typedef struct {
    double unit, smallest_normal;
    bool absolute; /* x + unit * r, and not x * (1 + unit * r) */
} Noise;

/* A unit of 0 means none. */
Noise input_noise(const Arithmetic *arithmetic, const Node *node, int slot, const Tensor *input);
Noise output_noise(const Arithmetic *arithmetic, const Node *node, const Tensor *input,
                   const Tensor *output);

/* The noise that storing values in `type`, or as text with this many digits, adds. */
Noise storage_noise(Type type, int digits);

/* The greatest change that `noise` makes to `x`. */
double noise_amplitude(const Noise *noise, double x);

/* A float64 copy of `tensor` with noise that `seed` decides. */
Status add_noise(const Tensor *tensor, const Noise *noise, uint64_t seed, Tensor *noisy);

#endif
