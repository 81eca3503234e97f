/* A model that was trained in bfloat16 or float16 is often exported in float32. Its weights can go
 * back to 16 bits with no change to any result. That halves their memory, and the time of a product
 * of one row, which does little but read them. */
#include "ops/fast/gemm/layer.h"

/* Smaller matrices may stay in the cache, where widening them costs more than it saves. */
enum { FEWEST_WEIGHTS = 1 << 16 };

static bool survives(const Kernels *kernels, const Tensor *floats, Type type)
{
    enum { PIECE = 1024 };
    float before[PIECE], after[PIECE];
    uint16_t halves[PIECE];
    for (int64_t first = 0, count = tensor_count(floats); first < count; first += PIECE) {
        Patch piece = {halves, type, .rows = 1, .length = min_int(count - first, PIECE), .step = 1};
        size_t bytes = (size_t)piece.length * sizeof(float);
        memcpy(before, (const UnalignedFloat *)floats->data + first, bytes);
        kernels->store(&piece, before);
        kernels->load(after, &piece);
        if (memcmp(before, after, bytes) != 0)
            return false;
    }
    return true;
}

static Status find_short_type(Plan *plan, const void *context, void *destination)
{
    const Kernels *kernels = plan_kernels(plan);
    const Tensor *weights;
    TRY(plan_constant(plan, *(const int *)context, &weights));
    *(uint8_t *)destination = survives(kernels, weights, TYPE_BFLOAT16)  ? TYPE_BFLOAT16
                              : survives(kernels, weights, TYPE_FLOAT16) ? TYPE_FLOAT16
                                                                         : TYPE_UNDEFINED;
    return STATUS_OK;
}

Status layer_shorten_weights(Plan *plan, const Layer *layer, Packing *packing)
{
    const Tensor *weights = plan_tensor(plan, layer->weights.values);
    Isa isa = plan_runtime(plan)->isa;
    bool widens_quickly = isa != ISA_PORTABLE && isa != ISA_SIMD128;
    if (!widens_quickly || packing->kind != WORD_FLOAT || packing->narrow ||
        !is_single(weights->type) || !plan_is_constant(plan, layer->weights.values) ||
        packing->depth * packing->columns < FEWEST_WEIGHTS)
        return STATUS_OK;
    if (weights->type != TYPE_FLOAT32) {
        packing->short_type = weights->type;
        return STATUS_OK;
    }
    const void *found;
    TRY(plan_packed(plan, identity_combine(packing_identity("short type"), weights->identity), 1,
                    find_short_type, &layer->weights.values, &found));
    Type type = *(const uint8_t *)found; /* which may come from a damaged compiled model */
    packing->short_type = type == TYPE_FLOAT16 || type == TYPE_BFLOAT16 ? type : TYPE_UNDEFINED;
    return STATUS_OK;
}
