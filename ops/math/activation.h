#ifndef KARAT_OPS_MATH_ACTIVATION_H
#define KARAT_OPS_MATH_ACTIVATION_H

#include "core/operator.h"

/* The state of an activation operator. `alpha` and `beta` are its attributes, in the order of the
 * specification: Selu's gamma is `beta`, and Shrink's bias and lambd are `alpha` and `beta`. */
typedef struct Activation Activation;
struct Activation {
    double (*function)(double x, const Activation *activation);
    double alpha, beta;
};

static inline double activate(const Activation *activation, double x)
{
    return activation->function(x, activation);
}

/* The activation operator called `name`, with its default attributes. False if there is none. */
bool activation_named(const char *name, Activation *activation);

/* Gelu, as it is defined and as approximate="tanh" has it. */
double gelu_erf(double x, const Activation *unused);
double gelu_tanh(double x, const Activation *unused);

/* The one of those two that the attribute "approximate" names. */
Status read_gelu(Call *call, Activation *gelu);

/* Clip, from `alpha` up to `beta`. */
double clip_between(double x, const Activation *bounds);

/* Applies the Activation that is the call's state to input 0. A task is one element. */
void activation_kernel(const Call *call, Tasks tasks);

#endif
