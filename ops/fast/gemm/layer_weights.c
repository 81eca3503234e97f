/* The weights of a layer: see layer.h. */
#include "ops/fast/gemm/layer.h"

/* As plan_constant_as, with the vector kernels where they know the type. */
static Status constant_floats(Plan *plan, int value, const void **data)
{
    const Tensor *tensor = plan_tensor(plan, value);
    if (!is_byte(tensor->type) && tensor->type != TYPE_FLOAT16)
        return plan_constant_as(plan, value, TYPE_FLOAT32, data);
    float *floats;
    TRY(plan_constant(plan, value, &tensor));
    TRY_ALLOCATE(floats, plan_allocate_briefly(plan, (size_t)tensor_count(tensor), sizeof *floats));
    plan_kernels(plan)->load(floats, &(Patch){.data = tensor->data,
                                              .type = tensor->type,
                                              .rows = 1,
                                              .length = tensor_count(tensor),
                                              .step = 1});
    *data = floats;
    return STATUS_OK;
}

static Status centred_weights(Plan *plan, const Layer *layer, const UnalignedFloat **weights)
{
    const void *data;
    TRY(constant_floats(plan, layer->weights.values, &data));
    *weights = data;
    if (layer->weights.zero_point == NO_VALUE)
        return STATUS_OK;

    const Tensor *zero_points, *tensor = plan_tensor(plan, layer->weights.values);
    TRY(plan_constant(plan, layer->weights.zero_point, &zero_points));
    int64_t count = tensor_count(tensor), lines = tensor_count(zero_points);
    int64_t run = lines == 1
                      ? count
                      : shape_product(&tensor->shape, layer->weights.axis + 1, tensor->shape.rank);
    float *centred = (float *)data; /* a converted copy, since the weights are integers */
    for (int64_t line = 0; line < lines; line++) {
        float zero_point = (float)tensor_real(zero_points, line);
        for (int64_t start = line * run; zero_point != 0 && start < count; start += lines * run)
            for (int64_t i = start; i < start + run; i++)
                centred[i] -= zero_point;
    }
    return STATUS_OK;
}

Status layer_weight_floats(Plan *plan, const Layer *layer, const UnalignedFloat **weights)
{
    TRY(centred_weights(plan, layer, weights));
    if (layer->merged_groups == 0)
        return STATUS_OK;
    int64_t length = tensor_count(plan_tensor(plan, layer->weights.values)) / layer->channels;
    float *diagonal;
    TRY_ALLOCATE(diagonal, plan_allocate_briefly(
                               plan, (size_t)(layer->channels * layer->merged_groups * length),
                               sizeof *diagonal));
    for (int64_t c = 0; c < layer->channels; c++)
        memcpy(diagonal +
                   (c * layer->merged_groups + c / layer->group_channels % layer->merged_groups) *
                       length,
               *weights + c * length, (size_t)length * sizeof *diagonal);
    *weights = diagonal;
    return STATUS_OK;
}

uint64_t layer_weights_identity(const Plan *plan, const Layer *layer, const char *format)
{
    const Kernels *kernels = plan_kernels(plan);
    const int64_t layout[] = {layer->kind, layer->weights.axis, kernels->lanes,
                              kernels->panel_columns[layer->kind]};
    uint64_t identity = identity_combine(packing_identity(format),
                                         plan_tensor(plan, layer->weights.values)->identity);
    if (layer->weights.zero_point != NO_VALUE)
        identity =
            identity_combine(identity, plan_tensor(plan, layer->weights.zero_point)->identity);
    if (layer->merged_groups > 0)
        identity =
            identity_derive(identity, (int64_t[]){layer->merged_groups, layer->group_channels},
                            2 * sizeof(int64_t));
    return identity_derive(identity, layout, sizeof layout);
}

typedef struct {
    Matrices matrices;
    const UnalignedFloat *source;
    char *packed;
} PackStep;

static void pack_panels(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const PackStep *step = context;
    const Matrices *matrices = &step->matrices;
    int64_t panels = packed_panels(&matrices->packing);
    for (int64_t task = begin; task < end; task++) {
        int64_t matrix = task / panels;
        pack_panel(&matrices->packing,
                   step->packed + (size_t)matrix * packed_bytes(&matrices->packing),
                   step->source + (matrices->starts ? matrices->starts[matrix] : 0), task % panels);
    }
}

static Status run_pack(void *parameters, int threads)
{
    const Matrices *matrices = &((const PackStep *)parameters)->matrices;
    int64_t panels = packed_panels(&matrices->packing);
    parallel_for(threads, matrices->count * panels,
                 (int64_t)packed_bytes(&matrices->packing) / WORD_BYTES / panels, pack_panels,
                 parameters);
    return STATUS_OK;
}

typedef struct {
    const Layer *layer;
    const Matrices *matrices;
} ConstantMatrices;

static Status pack_constant(Plan *plan, const void *context, void *destination)
{
    const ConstantMatrices *constant = context;
    PackStep step = {.matrices = *constant->matrices, .packed = destination};
    TRY(layer_weight_floats(plan, constant->layer, &step.source));

    /* The padding after each matrix goes into a compiled model too. */
    size_t bytes = packed_bytes(&step.matrices.packing);
    for (int64_t i = 1; i <= step.matrices.count && bytes > 0; i++)
        memset(step.packed + (size_t)i * bytes - CACHE_LINE, 0, CACHE_LINE);
    return run_pack(&step, plan_threads(plan));
}

static uint64_t matrices_identity(const Matrices *matrices, uint64_t identity)
{
    const Packing *p = &matrices->packing;
    const int64_t sizes[] = {p->narrow, p->short_type,  p->columns,    p->taps,        p->depth,
                             p->joined, p->column_step, p->depth_step, matrices->count};
    identity = identity_derive(identity, sizes, sizeof sizes);
    identity = identity_derive(identity, p->tap_offsets,
                               p->tap_offsets ? (size_t)p->taps * sizeof(int64_t) : 0);
    return identity_derive(identity, matrices->starts,
                           matrices->starts ? (size_t)matrices->count * sizeof(int64_t) : 0);
}

Status layer_weights(Plan *plan, const Layer *layer, const Matrices *matrices, const View *source,
                     View *packed)
{
    Shape shape = {2, {matrices->count, (int64_t)packed_bytes(&matrices->packing)}};
    TRY(shape_check(&shape));
    if (plan_is_constant(plan, layer->weights.values)) {
        const void *data;
        uint64_t identity =
            matrices_identity(matrices, layer_weights_identity(plan, layer, "matrices"));
        TRY(plan_packed(plan, identity, (size_t)shape_count(&shape), pack_constant,
                        &(ConstantMatrices){layer, matrices}, &data));
        return plan_fixed_view(plan, TYPE_UINT8, &shape, data, packed);
    }
    PackStep *step;
    TRY(plan_new_view(plan, TYPE_UINT8, &shape, layout_plain(), packed));
    TRY_ALLOCATE(step, plan_step(plan, "pack", run_pack, sizeof *step, 0));
    step->matrices = *matrices;
    plan_bind(plan, &step->source, source);
    plan_bind(plan, &step->packed, packed);
    return STATUS_OK;
}
