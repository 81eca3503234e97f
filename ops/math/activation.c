/* Activations: the nonlinear functions between the layers of a network, applied to each element.
 * Each passes a NaN on, but for the two that only compare it with a threshold. Clip has a file of
 * its own, and PRelu, whose slope is a tensor, is in arithmetic.c. */
#include "ops/math/activation.h"

#include <math.h>
#include <string.h>

#include "ops/math/elementary.h"
#include "ops/nn/cost.h"

static double relu(double x, const Activation *unused)
{
    (void)unused;
    return x <= 0 ? 0 : x;
}

static double leaky_relu(double x, const Activation *a)
{
    return x < 0 ? a->alpha * x : x;
}

static double thresholded_relu(double x, const Activation *a)
{
    return x > a->alpha ? x : 0;
}

static double elu(double x, const Activation *a)
{
    return x < 0 ? a->alpha * exact_expm1(x) : x;
}

static double selu(double x, const Activation *a)
{
    return a->beta * elu(x, a);
}

static double celu(double x, const Activation *a)
{
    return x < 0 ? a->alpha * exact_expm1(x / a->alpha) : x;
}

static double sigmoid(double x, const Activation *unused)
{
    (void)unused;
    return exact_sigmoid(x);
}

static double hyperbolic_tangent(double x, const Activation *unused)
{
    (void)unused;
    return exact_tanh(x);
}

static double hard_sigmoid(double x, const Activation *a)
{
    return clip_between(a->alpha * x + a->beta, &(Activation){.alpha = 0, .beta = 1});
}

static double hard_swish(double x, const Activation *unused)
{
    (void)unused;
    return x * hard_sigmoid(x, &(Activation){.alpha = 1.0 / 6, .beta = 0.5});
}

static double swish(double x, const Activation *a)
{
    return x * exact_sigmoid(a->alpha * x);
}

/* log(1 + exp(x)), arranged so that exp cannot overflow. */
static double softplus(double x, const Activation *a)
{
    return relu(x, a) + exact_log1p(exact_exp(-fabs(x)));
}

static double parametric_softplus(double x, const Activation *a)
{
    return a->alpha * softplus(a->beta * x, a);
}

static double scaled_tanh(double x, const Activation *a)
{
    return a->alpha * exact_tanh(a->beta * x);
}

static double affine(double x, const Activation *a)
{
    return a->alpha * x + a->beta;
}

static double scale(double x, const Activation *a)
{
    return a->alpha * x;
}

static double softsign(double x, const Activation *unused)
{
    (void)unused;
    return x / (1 + fabs(x));
}

/* x tanh(softplus(x)). With n = (1 + exp(x))^2 - 1, that tanh is n / (n + 2). */
static double mish(double x, const Activation *unused)
{
    (void)unused;
    if (x > 20)
        return x; /* the tanh rounds to 1 */
    double growth = exact_exp(x), n = growth * (growth + 2);
    return x * (n / (n + 2));
}

static double shrink(double x, const Activation *a)
{
    return x < -a->beta ? x + a->alpha : x > a->beta ? x - a->alpha : 0;
}

/* x (1 + erf(x / sqrt(2))) / 2. That sum would cancel for negative x; erfc does not. */
double gelu_erf(double x, const Activation *unused)
{
    (void)unused;
    return 0.5 * x * exact_erfc(-x * M_SQRT1_2);
}

/* x (1 + tanh(u)) / 2, which is x sigmoid(2u). */
double gelu_tanh(double x, const Activation *unused)
{
    (void)unused;
    double u = M_2_SQRTPI * M_SQRT1_2 * (x + 0.044715 * (x * x * x));
    return x * exact_sigmoid(2 * u);
}

double clip_between(double x, const Activation *bounds)
{
    double raised = x < bounds->alpha ? bounds->alpha : x;
    return raised > bounds->beta ? bounds->beta : raised;
}

void activation_kernel(const Call *call, Tasks tasks)
{
    const Activation *activation = call->state;
    const double *x = input_reals(call, 0);
    double *y = output_reals(call, 0);
    for (int64_t i = tasks.begin; i < tasks.end; i++)
        y[i] = activate(activation, x[i]);
}

/* ---- The operators */

typedef struct {
    const char *attribute;
    float fallback;
} Parameter;

typedef struct {
    double (*function)(double x, const Activation *activation);
    Parameter alpha, beta;
} Formula;

static double read_parameter(Call *call, Parameter parameter)
{
    return parameter.attribute ? attribute_float(call, parameter.attribute, parameter.fallback) : 0;
}

static Status prepare(Call *call)
{
    const Formula *formula = call->node->op->details;
    *(Activation *)call->state = (Activation){.function = formula->function,
                                              .alpha = read_parameter(call, formula->alpha),
                                              .beta = read_parameter(call, formula->beta)};
    set_output(call, 0, call->in[0]->type, &call->in[0]->shape);
    call->task_cost = CYCLES_EXP;
    return STATUS_OK;
}

Status read_gelu(Call *call, Activation *gelu)
{
    static const char *const approximations[] = {"none", "tanh", NULL};
    int approximate;
    TRY(attribute_choice(call, "approximate", approximations, &approximate));
    *gelu = (Activation){.function = approximate ? gelu_tanh : gelu_erf};
    return STATUS_OK;
}

static Status prepare_gelu(Call *call)
{
    TRY(prepare(call));
    return read_gelu(call, call->state);
}

/* A double cannot hold every int64. */
static void integer_relu_kernel(const Call *call, Tasks tasks)
{
    for (int64_t i = tasks.begin; i < tasks.end; i++)
        output_integers(call, 0)[i] = max_int(input_integers(call, 0)[i], 0);
}

static Status prepare_relu(Call *call)
{
    if (!type_is_float(call->in[0]->type)) {
        call->elements = ELEMENTS_WIDE;
        call->kernel = integer_relu_kernel;
    }
    return prepare(call);
}

#define ACTIVATION(op_name, first_opset, type_set, prepare_function, ...)                 \
    {                                                                                     \
        .name = (op_name), .since = (first_opset), .inputs = {1, 1}, .outputs = {1, 1},   \
        .types = (type_set), .elements = ELEMENTS_REAL, .state_size = sizeof(Activation), \
        .details = &(const Formula){__VA_ARGS__}, .prepare = (prepare_function),          \
        .kernel = activation_kernel                                                       \
    }

static const Operator operators[] = {
    ACTIVATION("Relu", 1, TYPES_FLOAT | TYPES_SIGNED, prepare_relu, .function = relu),
    ACTIVATION("LeakyRelu", 1, TYPES_FLOAT, prepare, leaky_relu, .alpha = {"alpha", 0.01F}),
    ACTIVATION("ThresholdedRelu", 1, TYPES_FLOAT, prepare, thresholded_relu, .alpha = {"alpha", 1}),
    ACTIVATION("Elu", 1, TYPES_FLOAT, prepare, elu, .alpha = {"alpha", 1}),
    ACTIVATION("Selu", 1, TYPES_FLOAT, prepare, selu, {"alpha", 1.67326319F},
               {"gamma", 1.05070102F}),
    ACTIVATION("Celu", 12, TYPES_FLOAT, prepare, celu, .alpha = {"alpha", 1}),
    ACTIVATION("Sigmoid", 1, TYPES_FLOAT, prepare, .function = sigmoid),
    ACTIVATION("Tanh", 1, TYPES_FLOAT, prepare, .function = hyperbolic_tangent),
    ACTIVATION("HardSigmoid", 1, TYPES_FLOAT, prepare, hard_sigmoid, {"alpha", 0.2F},
               {"beta", 0.5F}),
    ACTIVATION("HardSwish", 14, TYPES_FLOAT, prepare, .function = hard_swish),
    ACTIVATION("Swish", 24, TYPES_FLOAT, prepare, swish, .alpha = {"alpha", 1}),
    ACTIVATION("Softplus", 1, TYPES_FLOAT, prepare, .function = softplus),
    ACTIVATION("Softsign", 1, TYPES_FLOAT, prepare, .function = softsign),
    ACTIVATION("Mish", 18, TYPES_FLOAT, prepare, .function = mish),
    ACTIVATION("Shrink", 9, TYPES_NUMBER, prepare, shrink, {"bias", 0}, {"lambd", 0.5F}),
    ACTIVATION("Gelu", 20, TYPES_FLOAT, prepare_gelu, .function = gelu_erf),

    /* Experiments that ONNX dropped at opset 10. */
    ACTIVATION("Affine", 1, TYPES_FLOAT, prepare, affine, {"alpha", 1}, {"beta", 0}),
    ACTIVATION("Scale", 1, TYPES_FLOAT, prepare, scale, .alpha = {"scale", 1}),
    ACTIVATION("ScaledTanh", 1, TYPES_FLOAT, prepare, scaled_tanh, {"alpha", 1}, {"beta", 1}),
    ACTIVATION("ParametricSoftplus", 1, TYPES_FLOAT, prepare, parametric_softplus, {"alpha", 1},
               {"beta", 1}),
};
OPERATOR_FILE(activation, operators);

bool activation_named(const char *name, Activation *activation)
{
    for (size_t i = 0; i < activation_operators.count; i++)
        if (strcmp(operators[i].name, name) == 0) {
            const Formula *formula = operators[i].details;
            *activation =
                (Activation){formula->function, formula->alpha.fallback, formula->beta.fallback};
            return true;
        }
    return false;
}
