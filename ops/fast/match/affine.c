#include "ops/fast/match/affine.h"

#include <math.h>

#include "ops/nn/batch_norm.h"

bool is_constant_batch_norm(const Plan *plan, const Call *call)
{
    if (!call_is(call, "BatchNormalization") || call->in[0]->shape.rank < 2)
        return false;
    for (int i = 1; i < call->output_count; i++)
        if (has_output(call, i))
            return false;
    for (int i = BATCH_NORM_SCALE; i <= BATCH_NORM_VARIANCE; i++)
        if (!plan_is_constant(plan, input_value(call, i)))
            return false;
    const BatchNorm *norm = call->state;
    return !norm->training && norm->channels == call->in[0]->shape.dims[1];
}

bool varies_by_channel(const Shape *tensor, const Shape *shape, int axis)
{
    int own_axis = axis - (shape->rank - tensor->rank);
    return tensor->rank <= shape->rank &&
           (shape_count(tensor) == 1 ||
            (own_axis >= 0 && tensor->dims[own_axis] == shape->dims[axis] &&
             shape_count(tensor) == shape->dims[axis]));
}

/* Only a power of two has an exact reciprocal. With any other, 82 / 41 could come out under 2. */
static bool has_exact_reciprocals(const Tensor *constant)
{
    int exponent;
    for (int64_t i = 0; constant->data && i < tensor_count(constant); i++)
        if (fabs(frexp(tensor_real(constant, i), &exponent)) != 0.5)
            return false;
    return constant->data;
}

bool is_affine(const Plan *plan, const Call *call, int value, int axis)
{
    if (is_constant_batch_norm(plan, call))
        return axis == 1;
    bool commutes = call_is(call, "Add") || call_is(call, "Mul");
    if (!commutes &&
        !((call_is(call, "Sub") || call_is(call, "Div")) && input_value(call, 0) == value))
        return false;
    int constant = other_input(call, value);
    return broadcasts_plainly(call) && plan_is_constant(plan, constant) &&
           varies_by_channel(&plan_tensor(plan, constant)->shape, &plan_tensor(plan, value)->shape,
                             axis) &&
           (!call_is(call, "Div") || has_exact_reciprocals(plan_tensor(plan, constant)));
}

Status affine_create(Plan *plan, int64_t channels, Affine *affine)
{
    affine->channels = channels;
    TRY_ALLOCATE(affine->scale, plan_allocate_briefly(plan, 2 * (size_t)channels, sizeof(double)));
    affine->bias = affine->scale + channels;
    for (int64_t c = 0; c < channels; c++)
        affine->scale[c] = 1;
    return STATUS_OK;
}

static Status append_batch_norm(Plan *plan, const Call *call, Affine *affine)
{
    const Tensor *in[BATCH_NORM_VARIANCE + 1];
    for (int i = BATCH_NORM_SCALE; i <= BATCH_NORM_VARIANCE; i++)
        TRY(plan_constant(plan, input_value(call, i), &in[i]));
    double epsilon = ((const BatchNorm *)call->state)->epsilon;
    for (int64_t c = 0; c < affine->channels; c++) {
        double factor = tensor_real(in[BATCH_NORM_SCALE], c) /
                        sqrt(tensor_real(in[BATCH_NORM_VARIANCE], c) + epsilon);
        affine->scale[c] *= factor;
        affine->bias[c] = (affine->bias[c] - tensor_real(in[BATCH_NORM_MEAN], c)) * factor +
                          tensor_real(in[BATCH_NORM_BIAS], c);
    }
    return STATUS_OK;
}

Status affine_append(Plan *plan, const Call *call, Affine *affine)
{
    if (call_is(call, "BatchNormalization"))
        return append_batch_norm(plan, call, affine);
    const Tensor *constant;
    TRY(plan_constant(plan, input_value(call, plan_is_constant(plan, input_value(call, 1))),
                      &constant));
    bool shifts = call_is(call, "Add") || call_is(call, "Sub");
    bool inverts = call_is(call, "Sub") || call_is(call, "Div");
    for (int64_t c = 0, count = tensor_count(constant); c < affine->channels; c++) {
        double k = tensor_real(constant, c % count);
        if (shifts) {
            affine->bias[c] += inverts ? -k : k;
        } else {
            affine->scale[c] *= inverts ? 1 / k : k;
            affine->bias[c] *= inverts ? 1 / k : k;
        }
    }
    return STATUS_OK;
}

uint64_t with_node_identity(const Plan *plan, const Call *call, uint64_t identity)
{
    identity = identity_derive(identity, &call->node->ordinal, sizeof call->node->ordinal);
    for (int i = 0; i < call->input_count; i++)
        if (plan_is_constant(plan, input_value(call, i)))
            identity =
                identity_combine(identity, plan_tensor(plan, input_value(call, i))->identity);
    return identity;
}

static Status pack_batch_norm(Plan *plan, const void *context, void *destination)
{
    const Call *call = context;
    Affine affine;
    TRY(affine_create(plan, call->in[0]->shape.dims[1], &affine));
    TRY(affine_append(plan, call, &affine));
    round_elements(TYPE_FLOAT32, destination, affine.scale, 2 * affine.channels);
    return STATUS_OK;
}

Status batch_norm_factors(Plan *plan, const Call *call, const float **factors)
{
    const void *data;
    size_t bytes = 2 * (size_t)call->in[0]->shape.dims[1] * sizeof(float);
    TRY(plan_packed(plan, with_node_identity(plan, call, packing_identity("batch norm")), bytes,
                    pack_batch_norm, call, &data));
    *factors = data;
    return STATUS_OK;
}
