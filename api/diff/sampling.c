#include "api/diff/sampling.h"

#include "core/call.h"
#include "ops/nn/deform_conv.h"

bool is_deformable(const Node *node)
{
    return node->op->kernel == deform_conv_kernel && node->input_count >= 3;
}

/* The standard's order is torchvision's; the others put the offsets second. */
static bool weights_come_second(const Node *node)
{
    return is_listed(" DeformConv deform_conv2d ", node->op->name);
}

int deformable_weights(const Node *node)
{
    bool mask_is_third = node->op->inputs.least == 4;
    return weights_come_second(node) ? 1 : mask_is_third && node->input_count > 3 ? 3 : 2;
}

int deformable_offsets(const Node *node)
{
    return weights_come_second(node) ? 2 : 1;
}

/* The offsets are (batch, offset groups, taps, axes, output positions). */
static void round_offsets(const Window *window, const Tensor *offsets, int arithmetic)
{
    double *offset = offsets->data;
    int64_t planes = tensor_count(offsets) / max_int(window->output_size, 1);
    for (int64_t plane = 0; plane < planes; plane++) {
        int axis = (int)(plane % window->rank);
        int64_t k[MAX_SPATIAL_RANK], inner = 1;
        position_of(plane / window->rank % window->taps, window->kernel, window->rank, k);
        for (int later = axis + 1; later < window->rank; later++)
            inner *= window->output[later];
        for (int64_t o = 0; o < window->output_size; o++, offset++) {
            double place =
                (double)window_reach(window, axis, o / inner % window->output[axis], k[axis]);
            double parts[] = {place, *offset};
            round_reals(parts, 2, arithmetics[arithmetic].unit, arithmetic, ROUND_TO_EVEN);
            double point = parts[0] + parts[1];
            round_reals(&point, 1, arithmetics[arithmetic].unit, arithmetic, ROUND_TO_EVEN);
            *offset = point - place;
        }
    }
}

/* Preparing the node tells its geometry, and wants its floats in one type. */
static Status prepare_and_round(Call *call, Tensor *offsets, int arithmetic)
{
    for (int i = 0; i < call->input_count; i++)
        if (call->in[i] && type_in(call->in[i]->type, TYPES_FLOAT))
            call_input(call, i)->type = TYPE_FLOAT64;
    call->runtime->backend = NULL; /* a twin would look at the weights */
    TRY(call_prepare(call));
    Tensor rounded;
    TRY(widen(offsets, &rounded));
    round_offsets(&((const DeformConv *)call->state)->conv.window, &rounded, arithmetic);
    tensor_release(offsets);
    *offsets = rounded;
    return STATUS_OK;
}

Status round_coordinates(Runtime *runtime, const Node *node, Tensor *inputs, int arithmetic)
{
    const Backend *backend = runtime->backend;
    Call call;
    Status status = call_begin(&call, runtime, node, inputs);
    if (status == STATUS_OK)
        status = prepare_and_round(&call, &inputs[deformable_offsets(node)], arithmetic);
    runtime->backend = backend;
    call_release(&call);
    return status;
}

static void rounding_kernel(const Call *call, Tasks tasks)
{
    const DeformConv *deform = call->state;
    const ConvGeometry *conv = &deform->conv;
    const DeformInputs *inputs = &deform->inputs;
    const double *mask = inputs->mask == NO_INPUT ? NULL : input_reals(call, inputs->mask);
    int64_t positions = conv->window.output_size;
    int64_t depth = conv->group_in_channels * conv->window.taps;
    double *samples = tasks.scratch;
    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        int64_t image = task / positions, position = task % positions;
        deform_gather_samples(call, input_reals(call, inputs->offset), mask, image, position,
                              samples);
        round_reals(samples, conv->groups * depth, arithmetics[AS_TF32].product_unit, AS_TF32,
                    ((const SampleRounding *)call->runtime->backend)->mode);
        for (int64_t m = 0; m < conv->out_channels; m++) {
            const double *filter = input_reals(call, inputs->weights) + m * depth;
            const double *seen = samples + m / conv->group_out_channels * depth;
            double sum = inputs->bias == NO_INPUT ? 0 : input_reals(call, inputs->bias)[m];
#pragma omp simd reduction(+ : sum) simdlen(8)
            for (int64_t i = 0; i < depth; i++)
                sum += filter[i] * seen[i];
            output_reals(call, 0)[(image * conv->out_channels + m) * positions + position] = sum;
        }
    }
}

static Status choose_rounding_kernel(Call *call)
{
    call->kernel = rounding_kernel;
    return STATUS_OK;
}

SampleRounding sample_rounding(RoundMode mode)
{
    return (SampleRounding){{.choose_twin = choose_rounding_kernel}, mode};
}
