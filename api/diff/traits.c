/* What the values of a dumped tensor tell, beside the true ones, of how it was made. */
#include <math.h>

#include "api/diff/diff.h"

/* ---- The type that held it */

/* How many elements speak for the type, or -1 if one does not fit it. */
static int64_t witnesses_of(int arithmetic, const Tensor *tensor, double printing)
{
    enum { PIECE = 64 };
    int64_t witnesses = 0;
    for (int64_t first = 0, count = tensor_count(tensor); first < count; first += PIECE) {
        const double *x = reals(tensor) + first;
        int64_t length = min_int(PIECE, count - first);
        double rounded[PIECE];
        for (int64_t i = 0; i < length; i++)
            rounded[i] = x[i];
        round_reals(rounded, length, arithmetics[arithmetic].unit, arithmetic, ROUND_TO_EVEN);
        for (int64_t i = 0; i < length; i++) {
            if (!isfinite(x[i]) || x[i] == 0)
                continue;
            if (!(fabs(rounded[i] - x[i]) <= printing * fabs(x[i])))
                return -1;
            witnesses++;
        }
    }
    return witnesses;
}

/* A float32 fits bf16 one time in 65,536, but a float16 does so one time in 8. */
static int held_in(const Dumped *dumped, const Tensor *theirs, const Tensor *expected)
{
    enum { FEWEST_FOR_BF16 = 6 };
    if (dumped->tensor.type == TYPE_FLOAT16 || dumped->tensor.type == TYPE_BFLOAT16)
        return dumped->tensor.type == TYPE_FLOAT16 ? AS_F16 : AS_BF16;
    double printing = dumped->digits ? storage_noise(TYPE_FLOAT64, dumped->digits).unit : 0;
    int64_t in_brain = witnesses_of(AS_BF16, theirs, printing);
    if (in_brain >= FEWEST_FOR_BF16)
        return witnesses_of(AS_BF16, expected, 0) < 0 ? AS_BF16 : AS_F64;
    int64_t in_half = witnesses_of(AS_F16, theirs, printing);
    if (in_half < 0 && in_brain < 0)
        return AS_F32;
    return in_brain < 0 && witnesses_of(AS_F16, expected, 0) < 0 ? AS_F16 : AS_F64;
}

/* ---- Masks. A model adds a huge negative constant where attention must not look, and a runtime
 * puts its type's lowest value there, or -10,000, or minus infinity. */

#define MASK_IN_MODEL (-65504.0)
#define MASK_IN_DUMP (-9000.0)

static bool has_mask_constant(const Tensor *tensor)
{
    for (int64_t i = 0; type_in(tensor->type, TYPES_FLOAT) && i < tensor_count(tensor); i++)
        if (fabs(tensor_real(tensor, i)) > -MASK_IN_MODEL)
            return true;
    return false;
}

/* Whether such a constant reaches the value through a few nodes that neither weigh nor normalise.
 */
static bool may_hold_mask(const Graph *graph, int value, int *budget)
{
    if (value == NO_VALUE || --*budget < 0)
        return false;
    if (graph->values[value].producer == NO_NODE)
        return graph->values[value].constant.type &&
               has_mask_constant(&graph->values[value].constant);
    const Node *node = &graph->nodes[graph->values[value].producer];
    if (role_of(node) == ROLE_PRODUCT || role_of(node) == ROLE_APPROXIMATE ||
        node->op->flags & OP_READS_SHAPE)
        return false;
    for (const Attribute *a = node->attributes; a < node->attributes + node->attribute_count; a++)
        if ((a->kind == ATTRIBUTE_TENSOR && has_mask_constant(a->tensor)) ||
            (a->kind == ATTRIBUTE_FLOAT && a->floats[0] < MASK_IN_MODEL))
            return true;
    for (int i = 0; i < node->input_count; i++)
        if (may_hold_mask(graph, node->inputs[i], budget))
            return true;
    return false;
}

static bool is_masked(double theirs, double expected)
{
    return expected < MASK_IN_MODEL && theirs < MASK_IN_DUMP;
}

static Status find_masks(const Graph *graph, Dumped *dumped, const Tensor *theirs,
                         const Tensor *expected)
{
    int64_t count = tensor_count(theirs), first = 0;
    while (first < count && !is_masked(reals(theirs)[first], reals(expected)[first]))
        first++;
    int budget = 2000; /* values to visit */
    bool is_fed = graph->values[dumped->value].producer == NO_NODE;
    if (first == count || !(is_fed || may_hold_mask(graph, dumped->value, &budget)))
        return STATUS_OK;
    TRY(tensor_create(&dumped->masked, TYPE_BOOL, &theirs->shape));
    for (int64_t i = 0; i < count; i++)
        ((uint8_t *)dumped->masked.data)[i] = is_masked(reals(theirs)[i], reals(expected)[i]);
    return STATUS_OK;
}

Status zero_masked(const Dumped *dumped, Tensor *tensor)
{
    if (!dumped->masked.type || !shape_equal(&dumped->masked.shape, &tensor->shape))
        return STATUS_OK;
    Tensor copy;
    TRY(widen(tensor, &copy));
    for (int64_t i = 0, count = tensor_count(&copy); i < count; i++)
        if (((const uint8_t *)dumped->masked.data)[i] && reals(&copy)[i] < MASK_IN_DUMP)
            reals(&copy)[i] = 0;
    tensor_release(tensor);
    *tensor = copy;
    return STATUS_OK;
}

/* ---- A BatchNorm that the export folded into a Conv, and that their tensor precedes */

static bool could_be_folded(const karat_diff *diff, const Dumped *dumped)
{
    enum { FEWEST_PIXELS = 4 }; /* a gain and an offset fit two of anything */
    const Graph *graph = diff->subject.graph;
    const Shape *shape = &dumped->tensor.shape;
    int producer = graph->values[dumped->value].producer;
    if (producer == NO_NODE || diff->has_tolerance || is_graph_output(graph, dumped->value))
        return false;
    const Node *node = &graph->nodes[producer];
    return is_listed(" Conv ConvTranspose ", node->op->name) && node->input_count > 2 &&
           node->inputs[2] != NO_VALUE && shape->rank > 2 && shape->dims[1] > 0 &&
           shape_equal(shape, &diff->forms[dumped->value].shape) &&
           shape_count(shape) >= FEWEST_PIXELS * shape->dims[1];
}

/* Their tensor is then compared as it would be after that BatchNorm. */
static Status find_folding(Dumped *dumped, Tensor *theirs, const Tensor *expected)
{
    double before = distance_between(theirs, expected).relative, changed;
    if (!(before > 0.01))
        return STATUS_OK;
    Tensor fitted;
    TRY(fit_channels(theirs, expected, 1, &fitted, &changed));
    dumped->folded = changed > 0.5 && distance_between(&fitted, expected).relative < before / 8;
    if (dumped->folded)
        replace_tensor(theirs, &fitted);
    tensor_release(&fitted);
    return STATUS_OK;
}

/* ---- Grids */

/* Bytes where the model has floats are an NPU's, unless they are those very values. */
static Status find_scale(karat_diff *diff, Dumped *dumped, Tensor *theirs, const Tensor *expected)
{
    if (distance_between(theirs, expected).max <= 1)
        return STATUS_OK;
    TRY(fit_integers(theirs, expected, &diff->pool, &dumped->grid));
    dumped->integers = dumped->tensor;
    dumped->tensor = (Tensor){0};
    return tensor_convert(theirs, TYPE_FLOAT32, &dumped->tensor);
}

static Status find_own_grid(karat_diff *diff, Dumped *dumped, const Tensor *theirs,
                            const Tensor *expected)
{
    double unit =
        storage_noise(dumped->held == AS_F16 ? TYPE_FLOAT16 : TYPE_FLOAT32, dumped->digits).unit;
    Grid natural;
    TRY(find_grid(theirs, unit, &diff->pool, &dumped->grid));
    if (!dumped->grid.count)
        return STATUS_OK;
    TRY(find_grid(expected, 0, &diff->pool, &natural));
    if (natural.count && fabs(natural.steps->step / dumped->grid.steps->step - 1) < 1e-3)
        dumped->grid = (Grid){0};
    return STATUS_OK;
}

Status find_traits(karat_diff *diff, Dumped *dumped, Tensor *theirs, Tensor *expected)
{
    if (!type_in(diff->forms[dumped->value].type, TYPES_FLOAT))
        return STATUS_OK;
    if (type_in(dumped->tensor.type, TYPE_BIT(TYPE_INT8) | TYPE_BIT(TYPE_UINT8)))
        return find_scale(diff, dumped, theirs, expected);
    TRY(find_masks(diff->subject.graph, dumped, theirs, expected));
    TRY(zero_masked(dumped, theirs));
    TRY(zero_masked(dumped, expected));
    dumped->held = held_in(dumped, theirs, expected);
    if (!diff->quantized)
        TRY(find_own_grid(diff, dumped, theirs, expected));
    return could_be_folded(diff, dumped) && !dumped->grid.count
               ? find_folding(dumped, theirs, expected)
               : STATUS_OK;
}

void conclude_traits(karat_diff *diff)
{
    size_t count = diff->report.tensor_count, floats = 0, on_grid = 0, folded = 0;
    for (size_t i = 0; i < count; i++) {
        const Dumped *dumped = diff->matched[i];
        floats += varies(diff, dumped->value) &&
                  type_in(diff->forms[dumped->value].type, TYPES_FLOAT) &&
                  diff->subject.graph->values[dumped->value].producer != NO_NODE;
        on_grid += dumped->grid.count > 0;
        folded += dumped->folded;
    }
    diff->of_npu = 2 * on_grid > floats;

    /* Alone and last, it has nothing after it to show that it is not simply wrong. */
    if (folded == 1 && diff->matched[count - 1]->folded)
        diff->matched[count - 1]->folded = false;

    /* Past a fault, or deep in a coarse run, the true values are too far off to show it. */
    for (size_t i = 0; folded > 1 && i < count; i++) {
        Dumped *dumped = diff->matched[i];
        if (could_be_folded(diff, dumped) && dumped->info.relative_error > 0.1)
            dumped->folded = true;
    }
}
