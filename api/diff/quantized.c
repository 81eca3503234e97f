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

double requantization_slack(const Tensor *theirs, const Tensor *expected)
{
    int64_t count = tensor_count(expected), different = 0;
    for (int64_t i = 0; i < count; i++)
        different += reals(theirs)[i] != reals(expected)[i];
    return different <= 1 + count / FEW_FLIPS;
}

static bool is_tie(double steps, double theirs)
{
    return steps - floor(steps) == 0.5 && fabs(theirs - steps) == 0.5;
}

static Status leave_alone(void *context, int index, Node *node, Tensor *inputs)
{
    (void)context, (void)index, (void)node, (void)inputs;
    return STATUS_OK;
}

Status count_ties(Stage *stage, const Node *node, const Tensor *unrounded, const Tensor *theirs,
                  Ties *ties)
{
    if (stage->marks[node->inputs[0]].stored.unit > arithmetics[AS_F32].unit)
        return STATUS_OK;
    ties->looked = true;
    Tensor ours = {0};
    for (int64_t i = 0, count = tensor_count(unrounded); i < count; i++) {
        if (!is_tie(reals(unrounded)[i], reals(theirs)[i]))
            continue;
        if (!ours.type) /* a manner that tampers has the node round */
            TRY(replay(stage, &(Manner){.tamper = leave_alone}, node->outputs[0], &ours));
        ties->seen++;
        ties->to_odd += reals(theirs)[i] != tensor_real(&ours, i);
    }
    tensor_release(&ours);
    return STATUS_OK;
}
