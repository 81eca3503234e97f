/* What a manner of replay does to the tensors that go into a node, and to those that come out. */
#include <math.h>

#include "api/diff/replay.h"
#include "api/diff/sampling.h"
#include "api/diff/score.h"
#include "core/operator.h"

/* An int8 scale is at least the largest magnitude over 127, and up to twice that if it must be a
 * power of two. This is half of a step between those two, as a share of that magnitude. */
#define HALF_STEP (1.25 / 254)

static uint64_t seed_of(int value, int reader, int sample)
{
    int64_t parts[] = {value, reader, sample};
    uint64_t seed = 0;
    for (int i = 0; i < 3; i++)
        seed = (seed ^ seed >> 29 ^ (uint64_t)parts[i]) * 0xD6E8FEB86659FD93U + 1;
    return seed;
}

/* Makes `tensor` a float64 copy that nothing else holds. */
static Status take_copy(Tensor *tensor)
{
    Tensor copy;
    TRY(widen(tensor, &copy));
    copy.identity = 0;
    tensor_release(tensor);
    *tensor = copy;
    return STATUS_OK;
}

/* The noise's size follows `sizes`, which may be `x`. */
static void shake(double *x, const double *sizes, int64_t count, Noise noise, const Dice *dice,
                  uint64_t seed)
{
    for (int64_t first = 0; first < count; first += DICE_RUN) {
        const double *r = dice_roll(dice, seed, first);
        for (int64_t i = first, end = min_int(first + DICE_RUN, count); i < end; i++)
            x[i] += noise_amplitude(&noise, sizes[i]) * r[i - first];
    }
}

static Status add_noise(const Stage *stage, Tensor *tensor, Noise noise, uint64_t seed)
{
    if (noise.unit == 0 && noise.absolute == 0)
        return STATUS_OK;
    TRY(take_copy(tensor));
    shake(reals(tensor), reals(tensor), tensor_count(tensor), noise, stage->dice, seed);
    return STATUS_OK;
}

static Status flush(Tensor *tensor, int arithmetic)
{
    TRY(take_copy(tensor));
    double *x = reals(tensor);
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++)
        x[i] = fabs(x[i]) < arithmetics[arithmetic].smallest_normal ? 0 : x[i];
    return STATUS_OK;
}

static Status round_tensor(Tensor *tensor, double unit, int arithmetic, RoundMode mode)
{
    TRY(take_copy(tensor));
    round_reals(reals(tensor), tensor_count(tensor), unit, arithmetic, mode);
    return STATUS_OK;
}

/* Noise would miss some of the values that lie near a tie. Samples come in pairs that shift each
 * value opposite ways, and so flip them all. A `computed` input may be off by the rounding of
 * values larger than itself. */
static Status nudge_towards_tie(const Stage *stage, const Manner *manner, const Node *node,
                                Tensor *input)
{
    const Arithmetic *own = &arithmetics[manner->arithmetic];
    const Mark *mark = &stage->marks[node->inputs[0]];
    bool computed = !input->identity && (!mark->tensor.type || mark->stored.unit > own->unit);
    double shift = input->identity ? own->weight_shift : 4 * own->unit;
    shift *= manner->sample % 2 ? -1 : 1;
    TRY(take_copy(input));
    double typical = computed ? root_mean_square(input) : 0, *x = reals(input);
    uint64_t seed = seed_of(node->inputs[0], -2, manner->sample / 2);
    for (int64_t first = 0, count = tensor_count(input); first < count; first += DICE_RUN) {
        const double *r = dice_roll(stage->dice, seed, first);
        for (int64_t i = first, end = min_int(first + DICE_RUN, count); i < end; i++)
            if (isfinite(x[i]))
                x[i] += (r[i - first] < 0 ? -shift : shift) * (fabs(x[i]) + typical);
    }
    return STATUS_OK;
}

/* ---- An NPU, which quantises whatever a layer reads */

static int output_axis(const Node *node, const Tensor *weights)
{
    const Attribute *transposed = node_attribute(node, "transB");
    if (node_is(node, "Gemm") && transposed && transposed->kind == ATTRIBUTE_INT &&
        transposed->ints[0])
        return 0;
    if (node_is(node, "MatMul") || node_is(node, "Gemm"))
        return weights->shape.rank - 1;
    return node_is(node, "ConvTranspose");
}

/* Noise of half a step, with a scale for each position along `axis`, or one for all if that is -1.
 */
static Status add_step_noise(const Stage *stage, Tensor *tensor, int axis, uint64_t seed)
{
    TRY(take_copy(tensor));
    int64_t count = tensor_count(tensor), length = axis < 0 ? 1 : tensor->shape.dims[axis];
    int64_t inner = shape_product(&tensor->shape, axis + 1, tensor->shape.rank);
    double *x = reals(tensor), *largest;
    TRY_ALLOCATE(largest, memory_allocate_zeroed((size_t)length, sizeof *largest));
    for (int64_t first = 0; first < count; first += inner) {
        double *own = &largest[first / inner % length];
        for (int64_t i = first; i < first + inner; i++)
            *own = fabs(x[i]) > *own && isfinite(x[i]) ? fabs(x[i]) : *own;
    }
    for (int64_t first = 0; first < count; first += inner) {
        Noise noise = {.unit = 0x1p-24, .absolute = HALF_STEP * largest[first / inner % length]};
        shake(x + first, x + first, inner, noise, stage->dice, seed + (uint64_t)first);
    }
    memory_free(largest);
    return STATUS_OK;
}

static Status quantize_input(const Stage *stage, const Manner *manner, const Node *node, int slot,
                             Tensor *input, uint64_t seed)
{
    if (stage->marks[node->inputs[slot]].on_grid || node->op->elements == ELEMENTS_RAW ||
        is_setting(node, slot, input))
        return STATUS_OK;
    if (!input->identity)
        return add_step_noise(stage, input, -1, seed);
    if (is_factor(node, slot) && input->shape.rank >= 2) {
        bool by_channel = manner->arithmetic == AS_INT8;
        return add_step_noise(stage, input, by_channel ? output_axis(node, input) : -1, seed);
    }
    if (is_listed(" Add Sub Mul ", node->op->name))
        return add_step_noise(stage, input, -1, seed);
    bool is_weight = role_of(node) == ROLE_ARITHMETIC; /* a norm's; a product's bias is wider */
    return add_noise(stage, input, (Noise){.unit = is_weight ? 0x1p-8 : 0x1p-11}, seed);
}

/* ---- By manner */

static Status shake_input(const Stage *stage, const Manner *manner, const Node *node, int slot,
                          Tensor *inputs)
{
    const Arithmetic *own = &arithmetics[manner->arithmetic];
    int value = node->inputs[slot];
    uint64_t seed = seed_of(value, (int)node->ordinal * 8 + slot + 1, manner->sample);
    Tensor *input = &inputs[slot];
    Noise stored = stage->marks[value].stored;
    if (stored.unit > own->unit && !input->identity) /* they went on with more digits */
        TRY(add_noise(stage, input, stored, seed_of(value, -1, manner->sample)));

    if (role_of(node) == ROLE_QUANTIZE)
        return slot == 0 ? nudge_towards_tie(stage, manner, node, input) : STATUS_OK;
    if (is_npu(manner->arithmetic))
        return quantize_input(stage, manner, node, slot, input, seed);
    Noise noise = input_noise(manner->arithmetic, node, slot, inputs);
    if (manner->habits && noise.unit > 0)
        TRY(flush(input, manner->arithmetic));
    if (slot == 1 && node_is(node, "GridSample") && (manner->habits || is_half(manner->arithmetic)))
        noise =
            (Noise){.absolute = manner->habits ? 2 * own->unit : 0}; /* moved by 1, and scaled */
    if (manner->habits && is_deformable(node) && slot == deformable_offsets(node))
        return STATUS_OK; /* round_coordinates does to them what they do */
    return add_noise(stage, input, noise, seed);
}

static Status round_input(const Manner *manner, const Node *node, int slot, Tensor *input)
{
    const Arithmetic *own = &arithmetics[manner->arithmetic];
    bool is_scale = slot > 0 && node->op->flags & OP_SETTINGS;
    if (manner->arithmetic != AS_TF32)
        return is_scale || is_setting(node, slot, input)
                   ? STATUS_OK
                   : round_tensor(input, own->unit, manner->arithmetic, ROUND_TO_EVEN);
    bool is_sampled =
        is_deformable(node) && slot == 0; /* its samples are rounded, not its pixels */
    return is_factor(node, slot) && !is_sampled && slot < node->input_count
               ? round_tensor(input, own->product_unit, AS_TF32, (RoundMode)manner->sample)
               : STATUS_OK;
}

/* Constants are folded as the model types them, but for quantised weights: a last bit moves those a
 * step. */
static bool is_disturbed(const Node *node, const Tensor *inputs)
{
    bool varies = role_of(node) == ROLE_QUANTIZE;
    for (int i = 0; i < node_reads(node); i++)
        varies = varies || (inputs[i].type && !inputs[i].identity);
    return varies && !(node->op->flags & OP_READS_SHAPE);
}

Status disturb_inputs(const Stage *stage, const Manner *manner, const Node *node, Tensor *inputs)
{
    bool disturbed = manner->kind != MANNER_EXACT && is_disturbed(node, inputs);
    for (int i = 0; disturbed && i < node_reads(node); i++)
        if (type_in(inputs[i].type, TYPES_FLOAT))
            TRY(manner->kind == MANNER_NOISY ? shake_input(stage, manner, node, i, inputs)
                                             : round_input(manner, node, i, &inputs[i]));
    return manner->habits && is_deformable(node)
               ? round_coordinates(stage->runtime, node, inputs, manner->arithmetic)
               : STATUS_OK;
}

Status disturb_output(const Stage *stage, const Manner *manner, const Node *node, int value,
                      Tensor *output)
{
    if (manner->kind == MANNER_EXACT || output->identity || !type_in(output->type, TYPES_FLOAT))
        return STATUS_OK;
    const Arithmetic *own = &arithmetics[manner->arithmetic];
    if (manner->kind == MANNER_ROUNDED)
        return manner->arithmetic == AS_TF32
                   ? STATUS_OK
                   : round_tensor(output, own->unit, manner->arithmetic, ROUND_TO_EVEN);

    const Tensor *input = &stage->inputs[0];
    Noise noise = output_noise(manner->arithmetic, node, input, output);
    if (noise.unit == 0 && noise.absolute == 0)
        return STATUS_OK;
    TRY(add_noise(stage, output, noise, seed_of(value, 0, manner->sample)));
    double *y = reals(output);
    int64_t count = tensor_count(output);

    /* In x (1 + erf) / 2 the sum cancels for a negative x, and leaves the error of a 1. */
    if (role_of(node) == ROLE_GATED && input->type == TYPE_FLOAT64 && tensor_count(input) == count)
        shake(y, reals(input), count, (Noise){.unit = fmax(own->unit / 2, noise.unit / 8)},
              stage->dice, seed_of(value, -3, manner->sample));

    /* Noise may push a number out of a function's domain, where true rounding would not. */
    for (int64_t i = 0; i < count; i++)
        y[i] = isnan(y[i]) ? 0 : y[i];
    return manner->habits ? flush(output, manner->arithmetic) : STATUS_OK;
}
