/* The input, the epilogue and the step of a layer: see layer.h. */
#include <math.h>

#include "ops/fast/elementwise/program.h"
#include "ops/fast/gemm/layer.h"
#include "ops/fast/match/affine.h"

Type layer_input_type(const Plan *plan, const Layer *layer)
{
    return layer->kind == WORD_FLOAT    ? TYPE_FLOAT32
           : layer->kind == WORD_BFLOAT ? TYPE_BFLOAT16
           : layer->kind == WORD_PAIR   ? TYPE_INT16
                                        : plan_kernels(plan)->quad_type;
}

static Status centred_floats(Plan *plan, const Quantized *input, Layout layout, View *view)
{
    Program program = {0};
    View values, zero_point;
    double constant = 0;
    TRY(plan_view(plan, input->values, &values));
    bool known = input->zero_point == NO_VALUE || plan_scalar(plan, input->zero_point, &constant);
    constant += storage_offset(plan_tensor(plan, input->values)->type, values.type);
    int slot = program_dequantize(&program, program_input(&program, &values), 1, constant);
    if (!known) {
        TRY(plan_view_as(plan, input->zero_point, plan_tensor(plan, input->zero_point)->type,
                         layout_plain(), &zero_point));
        zero_point.shape.rank = 0;
        slot = program_apply(&program, DO_SUBTRACT, slot, program_input(&program, &zero_point));
    }
    TRY(plan_new_view(plan, TYPE_FLOAT32, &values.shape, layout, view));
    return program_plan(plan, &program, slot, view, "convert");
}

Status layer_input(Plan *plan, const Layer *layer, Layout layout, View *view)
{
    if (layer->centres_input)
        return centred_floats(plan, &layer->input, layout, view);
    return plan_view_as(plan, layer->input.values, layer_input_type(plan, layer), layout, view);
}

/* ---- The scale and the bias of each channel */

static int64_t padded_channels(const Layer *layer)
{
    return layer->channels + MOST_LANES;
}

/* Multiplies each channel of `line` by a constant, which repeats if it is shorter. */
static Status multiply_by(Plan *plan, int value, double *line, int64_t channels)
{
    const Tensor *constant;
    if (!plan_is_constant(plan, value))
        return STATUS_OK;
    TRY(plan_constant(plan, value, &constant));
    for (int64_t c = 0, count = tensor_count(constant); c < channels; c++)
        line[c] *= tensor_real(constant, c % count);
    return STATUS_OK;
}

/* Follows the scales and the biases, so that a new plan need not look through them. */
typedef struct {
    bool scales, shifts;
} FactorsMatter;

static Status pack_factors(Plan *plan, const void *context, void *destination)
{
    const Layer *layer = context;
    int64_t channels = layer->channels;
    Affine affine;
    TRY(affine_create(plan, channels, &affine));
    TRY(multiply_by(plan, layer->input.scale, affine.scale, channels));
    TRY(multiply_by(plan, layer->weights.scale, affine.scale, channels));
    for (int64_t c = 0; c < channels; c++) {
        affine.scale[c] *= layer->alpha;
        affine.bias[c] = layer->bias.values == NO_VALUE ? 0
                         : layer->bias_joins_sums       ? affine.scale[c]
                                                        : layer->beta;
    }
    TRY(multiply_by(plan, layer->bias.values, affine.bias, channels));
    for (int i = 0; i < layer->affine_count; i++)
        TRY(affine_append(plan, layer->fused[i], &affine));

    float *factors = destination;
    memset(factors, 0, 2 * (size_t)padded_channels(layer) * sizeof *factors);
    round_elements(TYPE_FLOAT32, factors, affine.scale, channels);
    round_elements(TYPE_FLOAT32, factors + padded_channels(layer), affine.bias, channels);
    FactorsMatter *matter = (FactorsMatter *)(factors + 2 * padded_channels(layer));
    *matter = (FactorsMatter){0};
    for (int64_t c = 0; c < channels; c++) {
        matter->scales |= factors[c] != 1;
        matter->shifts |= factors[padded_channels(layer) + c] != 0;
    }
    return STATUS_OK;
}

static Status plan_factors(Plan *plan, const Layer *layer, LayerStep *step)
{
    const double sizes[] = {layer->alpha, layer->beta, (double)layer->channels,
                            (double)layer->call->node->ordinal};
    const int constants[] = {layer->input.scale, layer->weights.scale, layer->bias.values};
    uint64_t identity = identity_derive(packing_identity("scales and biases"), sizes, sizeof sizes);
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
        identity = identity_combine(identity, plan_is_constant(plan, constants[i])
                                                  ? plan_tensor(plan, constants[i])->identity
                                                  : packing_identity(""));
    for (int i = 0; i < layer->affine_count; i++)
        identity = with_node_identity(plan, layer->fused[i], identity);

    const void *factors;
    TRY(plan_packed(plan, identity,
                    2 * (size_t)padded_channels(layer) * sizeof(float) + sizeof(FactorsMatter),
                    pack_factors, layer, &factors));
    step->scales = factors;
    step->channels = padded_channels(layer);
    const float *biases = step->scales + padded_channels(layer);
    const FactorsMatter *matter = (const FactorsMatter *)(biases + padded_channels(layer));
    bool scaled = matter->scales ||
                  (layer->input.scale != NO_VALUE && !plan_is_constant(plan, layer->input.scale));
    step->epilogue.scale = scaled ? step->scales : NULL;
    step->epilogue.bias = scaled || matter->shifts ? biases : NULL;
    return STATUS_OK;
}

/* ---- Round trips */

typedef struct {
    const Layer *layer;
    const Call *add;
} TripBias;

static Status pack_trip_bias(Plan *plan, const void *context, void *destination)
{
    const TripBias *bias = context;
    Affine affine;
    TRY(affine_create(plan, bias->layer->channels, &affine));
    TRY(affine_append(plan, bias->add, &affine));
    memset(destination, 0, (size_t)padded_channels(bias->layer) * sizeof(float));
    round_elements(TYPE_FLOAT32, destination, affine.bias, affine.channels);
    return STATUS_OK;
}

static Status plan_roundings(Plan *plan, const Layer *layer, Epilogue *epilogue)
{
    Rounding *roundings;
    TRY_ALLOCATE(roundings, plan_allocate(plan, (size_t)layer->trip_count, sizeof *roundings));
    epilogue->roundings = roundings;
    epilogue->rounding_count = layer->trip_count;
    for (int i = 0; i < layer->trip_count; i++) {
        const Call *add = layer->trip_biases[i];
        const void *bias = NULL;
        round_trip_absorb(plan, &layer->trips[i]);
        TRY(round_trip_rounding(plan, &layer->trips[i], &roundings[i]));
        if (add)
            TRY(plan_packed(plan, with_node_identity(plan, add, packing_identity("bias")),
                            (size_t)padded_channels(layer) * sizeof(float), pack_trip_bias,
                            &(TripBias){layer, add}, &bias));
        roundings[i].bias = bias;
    }
    return STATUS_OK;
}

/* ---- The step */

typedef struct {
    View output, residual, input_scale, zero_point;
    bool dynamic_scale, has_zero_point;
} LayerViews;

static Status get_views(Plan *plan, const Layer *layer, Layout layout, LayerViews *views)
{
    const Quantized *input = &layer->input;
    views->dynamic_scale = input->scale != NO_VALUE && !plan_is_constant(plan, input->scale);
    views->has_zero_point = input->zero_point != NO_VALUE && !layer->centres_input;
    if (views->dynamic_scale)
        TRY(plan_view_as(plan, input->scale, TYPE_FLOAT32, layout_plain(), &views->input_scale));
    if (views->has_zero_point)
        TRY(plan_view_as(plan, input->zero_point, plan_tensor(plan, input->zero_point)->type,
                         layout_plain(), &views->zero_point));
    const Quantized *residual = &layer->residual;
    if (residual->values != NO_VALUE)
        TRY(plan_view_as(plan, residual->values,
                         residual->scale == NO_VALUE ? TYPE_FLOAT32
                                                     : storage_type(plan, residual->values),
                         layout, &views->residual));

    int output = layer->output;
    Type type = plan_tensor(plan, output)->type;
    return fast_output(plan, output,
                       is_byte(type)     ? storage_type(plan, output)
                       : is_single(type) ? TYPE_FLOAT32
                                         : type,
                       layout, &views->output);
}

/* Rounding keeps the order of values, so a clip before it is a narrower range after it. */
static void fold_clip(FusedActivation *activation, Quantizer *q)
{
    if (activation->kind != ACTIVATION_CLIP || !(activation->a <= activation->b))
        return;
    float lowest = q->lowest, highest = q->highest;
    q->lowest = fminf(fmaxf(nearbyintf(activation->a / q->scale) + q->zero_point, lowest), highest);
    q->highest =
        fminf(fmaxf(nearbyintf(activation->b / q->scale) + q->zero_point, lowest), highest);
    activation->kind = ACTIVATION_NONE;
}

Status layer_step(Plan *plan, const Layer *layer, const LayerStepPlan *wanted, void **parameters)
{
    LayerViews views;
    TRY(get_views(plan, layer, wanted->layout, &views));
    plan_absorb(plan, layer->call);
    for (int i = 0; i < layer->fused_count; i++)
        plan_absorb(plan, layer->fused[i]);

    TRY_ALLOCATE(*parameters, plan_step(plan, wanted->kernel, wanted->run, wanted->size,
                                        2 * layer->call->multiply_adds));
    LayerStep *step = *parameters;
    Epilogue *epilogue = &step->epilogue;
    *epilogue = (Epilogue){.residual_last = layer->residual_last,
                           .activation = layer->activation,
                           .type = views.output.type,
                           .pitch = view_pitch(&views.output, &wanted->layout)};
    TRY(plan_factors(plan, layer, step));
    plan_bind(plan, &epilogue->output, &views.output);
    bool narrows = layer->narrowing.target.scale != NO_VALUE;
    if (narrows)
        TRY(narrowing_plan(plan, &layer->narrowing, epilogue));
    if (narrows && !layer->residual_last)
        fold_clip(&epilogue->activation, &epilogue->quantizer);
    if (layer->trip_count > 0)
        TRY(plan_roundings(plan, layer, epilogue));
    if (layer->residual.scale != NO_VALUE)
        epilogue->residual_quantizer = quantizer_for(plan, &layer->residual, views.residual.type);
    if (layer->residual.values != NO_VALUE) {
        epilogue->residual_type = views.residual.type;
        epilogue->residual_pitch = view_pitch(&views.residual, &wanted->layout);
        plan_bind(plan, &epilogue->residual, &views.residual);
    }

    step->kernels = plan_kernels(plan);
    step->input_type = wanted->input->type;
    step->input_pitch = wanted->input_pitch * (int64_t)type_size(step->input_type);
    step->zero_offset =
        storage_offset(plan_tensor(plan, layer->input.values)->type, step->input_type);
    step->padding_count = wanted->padding_count;
    plan_bind(plan, &step->input, wanted->input);
    plan_scratch(plan, &step->padding, (size_t)wanted->padding_count * type_size(step->input_type));
    if (views.has_zero_point) {
        step->zero_point_type = views.zero_point.type;
        plan_bind(plan, &step->zero_point, &views.zero_point);
    }
    if (views.dynamic_scale) {
        plan_bind(plan, &step->input_scale, &views.input_scale);
        plan_scratch(plan, &epilogue->scale, (size_t)step->channels * sizeof(float));
    }
    return STATUS_OK;
}

void layer_start(void *parameters)
{
    LayerStep *step = parameters;
    step->zero = 0;
    if (step->zero_point)
        convert_elements(TYPE_INT32, &step->zero, step->zero_point_type, step->zero_point, 1);
    step->zero += step->zero_offset;

    if (step->input_type == TYPE_INT16)
        for (int64_t i = 0; i < step->padding_count; i++)
            ((int16_t *)step->padding)[i] = (int16_t)step->zero;
    else if (step->input_type == TYPE_FLOAT32)
        for (int64_t i = 0; i < step->padding_count; i++)
            ((float *)step->padding)[i] = (float)step->zero;
    else if (step->padding_count > 0)
        memset(step->padding, step->zero,
               (size_t)step->padding_count * type_size(step->input_type));

    if (step->input_scale)
        step->kernels->scale_row((float *)step->epilogue.scale, step->scales, *step->input_scale,
                                 step->channels);
}

void layer_multiply(const LayerStep *step, const Packing *packing, const void *packed,
                    int64_t column, Gemm *gemm)
{
    /* The sum of (x - zero) w is the sum of x w, less zero times the sum of w. */
    int32_t initial[MOST_BLOCK_COLUMNS];
    if (step->zero != 0) {
        const int32_t *sums = packed_column_sums(packing, packed) + column;
        int64_t count =
            packing->narrow ? gemm->columns : round_up(gemm->columns, packing->kernels->lanes);
        uint32_t factor = (uint32_t)-step->zero;
#pragma omp simd
        for (int64_t c = 0; c < count; c++)
            initial[c] = (int32_t)((uint32_t)sums[c] * factor);
        gemm->initial = initial;
    }
    gemm->epilogue = &step->epilogue;
    run_gemm(packing, gemm);
    gemm->initial = NULL;
}
