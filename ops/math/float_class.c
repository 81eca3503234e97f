/* IsNaN and IsInf. IsInf can be told to overlook either sign. */
#include <math.h>

#include "core/operator.h"

typedef struct {
    bool nan, negative_infinity, positive_infinity;
} Detected;

static Status prepare_is_nan(Call *call)
{
    *(Detected *)call->state = (Detected){.nan = true};
    set_output(call, 0, TYPE_BOOL, &call->in[0]->shape);
    return STATUS_OK;
}

static Status prepare_is_inf(Call *call)
{
    *(Detected *)call->state =
        (Detected){.negative_infinity = attribute_int(call, "detect_negative", 1),
                   .positive_infinity = attribute_int(call, "detect_positive", 1)};
    set_output(call, 0, TYPE_BOOL, &call->in[0]->shape);
    return STATUS_OK;
}

static void kernel(const Call *call, Tasks tasks)
{
    const Detected *detected = call->state;
    const double *x = input_reals(call, 0);
    int64_t *y = output_integers(call, 0);
    for (int64_t i = tasks.begin; i < tasks.end; i++)
        y[i] = (detected->nan && isnan(x[i])) ||
               (detected->negative_infinity && x[i] == -INFINITY) ||
               (detected->positive_infinity && x[i] == INFINITY);
}

#define FLOAT_CLASS(op_name, first_opset, prepare_function)                             \
    {                                                                                   \
        .name = (op_name), .since = (first_opset), .inputs = {1, 1}, .outputs = {1, 1}, \
        .types = TYPES_FLOAT | TYPES_SMALL_FLOAT, .elements = ELEMENTS_WIDE,            \
        .state_size = sizeof(Detected), .prepare = (prepare_function), .kernel = kernel \
    }

static const Operator operators[] = {
    FLOAT_CLASS("IsNaN", 9, prepare_is_nan),
    FLOAT_CLASS("IsInf", 10, prepare_is_inf),
};
OPERATOR_FILE(float_class, operators);
