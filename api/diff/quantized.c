#include "api/diff/quantized.h"

#include "api/diff/score.h"
#include "core/call.h"
#include "ops/quant/quantize.h"

/* At most one value in this many lies so near a tie that rounding flips it. */
enum { FEW_FLIPS = 20 };

static Status unround(Call *call, Tensor *result)
{
    TRY(call_prepare(call));
    TRY(tensor_convert(call->in[0], TYPE_FLOAT64, result));
    const Tensor *scales = call->in[1], *zero_points = optional_input(call, 2);
    double lowest = type_lowest(call->out[0].type), highest = type_highest(call->out[0].type);
    double *x = result->data, scale = 0, zero_point = 0;
    for (int64_t i = 0, count = tensor_count(result), known = -1; i < count; i++) {
        int64_t p = parameter_index(call->state, i);
        if (p != known) {
            scale = tensor_real(scales, p);
            zero_point = zero_points ? tensor_real(zero_points, p) : 0;
            known = p;
        }
        double steps = x[i] / scale + zero_point;
        x[i] = steps < lowest ? lowest : steps > highest ? highest : isnan(steps) ? 0 : steps;
    }
    return STATUS_OK;
}

Status quantize_unrounded(Runtime *runtime, const Node *node, const Tensor *inputs, Tensor *result)
{
    Call call;
    Status status = call_begin(&call, runtime, node, inputs);
    if (status == STATUS_OK)
        status = unround(&call, result);
    call_release(&call);
    return status;
}

Status nudge_towards_tie(Tensor *input, double shift, bool computed)
{
    Tensor nudged;
    TRY(tensor_convert(input, TYPE_FLOAT64, &nudged));
    double typical = computed ? root_mean_square(&nudged) : 0, *x = nudged.data;
    for (int64_t i = 0, count = tensor_count(&nudged); i < count; i++)
        if (isfinite(x[i]))
            x[i] += shift * (fabs(x[i]) + typical);
    tensor_release(input);
    *input = nudged;
    return STATUS_OK;
}

double requantization_slack(const Tensor *theirs, const Tensor *expected)
{
    int64_t count = tensor_count(expected), different = 0;
    for (int64_t i = 0; i < count; i++)
        different += reals(theirs)[i] != reals(expected)[i];
    return different <= 1 + count / FEW_FLIPS;
}

void count_ties(const Tensor *unrounded, const Tensor *ours, const Tensor *theirs, Ties *ties)
{
    ties->looked = true;
    for (int64_t i = 0, count = tensor_count(unrounded); i < count; i++) {
        double steps = reals(unrounded)[i];
        if (steps - floor(steps) == 0.5 && fabs(reals(theirs)[i] - steps) == 0.5) {
            ties->seen++;
            ties->to_odd += reals(theirs)[i] != tensor_real(ours, i);
        }
    }
}
