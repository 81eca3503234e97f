/* Clip: keeps each element between two bounds.
 *
 *     y = min(max(x, lower), upper)
 *
 * The bounds are attributes until opset 11, and then optional inputs of one element. */
#include <float.h>
#include <math.h>

#include "ops/math/activation.h"
#include "ops/math/integers.h"

/* The state is an Activation that holds the bounds where no input gives them. */
static void real_kernel(const Call *call, Tasks tasks)
{
    Activation bounds = *(const Activation *)call->state;
    const double *x = input_reals(call, 0), *lower = input_reals(call, 1),
                 *upper = input_reals(call, 2);
    if (lower)
        bounds.alpha = *lower;
    if (upper)
        bounds.beta = *upper;
    double *y = output_reals(call, 0);
    for (int64_t i = tasks.begin; i < tasks.end; i++)
        y[i] = clip_between(x[i], &bounds);
}

static void integer_kernel(const Call *call, Tasks tasks)
{
    const int64_t *x = input_integers(call, 0), *lower = input_integers(call, 1),
                  *upper = input_integers(call, 2);
    int64_t *y = output_integers(call, 0);
    int64_t flip = order_flip(call->in[0]->type);
    int64_t least = lower ? *lower ^ flip : INT64_MIN, most = upper ? *upper ^ flip : INT64_MAX;
    for (int64_t i = tasks.begin; i < tasks.end; i++)
        y[i] = min_int(max_int(x[i] ^ flip, least), most) ^ flip;
}

static Status prepare_from_attributes(Call *call)
{
    *(Activation *)call->state = (Activation){.function = clip_between,
                                              .alpha = attribute_float(call, "min", -FLT_MAX),
                                              .beta = attribute_float(call, "max", FLT_MAX)};
    set_output(call, 0, call->in[0]->type, &call->in[0]->shape);
    return STATUS_OK;
}

static Status prepare_from_inputs(Call *call)
{
    const Tensor *x = call->in[0];
    for (int i = 1; i <= 2; i++) {
        const Tensor *bound = optional_input(call, i);
        const char *role = i == 1 ? "the lower bound" : "the upper bound";
        if (bound) {
            TRY(expect_same_type(bound, x, role));
            TRY(expect_count(bound, 1, role));
        }
    }
    *(Activation *)call->state = (Activation){clip_between, -INFINITY, INFINITY};
    set_output(call, 0, x->type, &x->shape);
    if (!type_is_float(x->type))
        call->kernel = integer_kernel;
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "Clip",
     .since = 1,
     .inputs = {1, 1},
     .outputs = {1, 1},
     .types = TYPES_NUMBER,
     .elements = ELEMENTS_REAL,
     .state_size = sizeof(Activation),
     .prepare = prepare_from_attributes,
     .kernel = real_kernel},
    {.name = "Clip",
     .since = 11,
     .inputs = {1, 3},
     .outputs = {1, 1},
     .types = TYPES_NUMBER,
     .elements = ELEMENTS_WIDE,
     .state_size = sizeof(Activation),
     .prepare = prepare_from_inputs,
     .kernel = real_kernel},
};
OPERATOR_FILE(clip, operators);
