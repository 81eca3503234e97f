/* One run of the whole model in float64. It tells the type and the shape that each dumped tensor
 * should have, and how far that tensor has drifted. */
#include <math.h>

#include "api/diff/diff.h"
#include "api/diff/layout.h"

static bool is_tensor(const Tensor *tensor)
{
    return type_in(tensor->type, TYPES_TENSOR);
}

/* Less is nearer. Integers have a scale of their own. */
static Status distance_as(const Tensor *theirs, Type type, const Tensor *expected, double *rms)
{
    Tensor view = {.type = type, .shape = expected->shape, .data = theirs->data}, widened;
    TRY(widen(&view, &widened));
    Distance distance = distance_between(&widened, expected);
    *rms = type_is_float(type) ? distance.rms : -integer_fit(&widened, expected);
    tensor_release(&widened);
    return STATUS_OK;
}

/* Plain bytes have our type if its size fits, and else the usual one of their size. */
static Status find_type(Dumped *dumped, Type ours, const Tensor *expected)
{
    Tensor *theirs = &dumped->tensor;
    int64_t count = tensor_count(expected), bytes = tensor_count(theirs);
    int64_t size = count && bytes % count == 0 ? bytes / count : 0;
    Type type = size == (int64_t)type_size(ours) || bytes + count == 0 ? ours : TYPE_UNDEFINED;
    if (type_in(ours, TYPES_FLOAT) && (size == 1 || size == 2)) {
        Type usual = size == 1 ? TYPE_INT8 : TYPE_FLOAT16;
        Type other = size == 1 ? TYPE_UINT8 : TYPE_BFLOAT16;
        double as_usual, as_other;
        TRY(distance_as(theirs, usual, expected, &as_usual));
        TRY(distance_as(theirs, other, expected, &as_other));
        type = as_other < as_usual ? other : usual;
    } else if (size == 4 && !type) {
        type = type_is_float(ours) ? TYPE_FLOAT32 : TYPE_INT32;
    } else if (size == 8 && !type) {
        type = type_is_float(ours) ? TYPE_FLOAT64 : TYPE_INT64;
    }
    if (!type)
        return fail(STATUS_BAD_INPUT, "\"%s\" has %lld bytes, which fits no type of shape %s",
                    dumped->name, (long long)bytes, shape_text(&expected->shape).text);
    theirs->type = type;
    theirs->shape = expected->shape;
    dumped->untyped = false;
    return STATUS_OK;
}

static Shape without_ones(const Shape *shape)
{
    Shape squeezed = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] != 1)
            squeezed.dims[squeezed.rank++] = shape->dims[axis];
    return squeezed;
}

/* Gives their tensor our shape where that is no guess. Inside a model, a runtime may keep its
 * channels last; an output in that order is a bug. */
static Status fit_shape(karat_diff *diff, Dumped *dumped, const Shape *ours)
{
    Tensor *theirs = &dumped->tensor;
    if (shape_equal(&theirs->shape, ours) || tensor_count(theirs) != shape_count(ours))
        return STATUS_OK;
    Shape their_axes = without_ones(&theirs->shape), our_axes = without_ones(ours);
    if (theirs->shape.rank == 1 || shape_equal(&their_axes, &our_axes)) {
        theirs->shape = *ours;
    } else if (is_channels_last_of(&theirs->shape, ours) &&
               !is_graph_output(diff->subject.graph, dumped->value)) {
        Tensor reordered;
        TRY(move_channels(theirs, ours, CHANNELS_TO_FRONT, &reordered));
        tensor_release(theirs);
        *theirs = reordered;
        dumped->reordered = true;
    }
    return STATUS_OK;
}

static Status apply_tolerance(karat_diff *diff, Dumped *dumped, const Tensor *theirs,
                              const Tensor *expected)
{
    Standard standard = {.expected = *expected};
    TRY(tensor_create(&standard.band, TYPE_FLOAT64, &expected->shape));
    for (int64_t i = 0, count = tensor_count(expected); i < count; i++)
        reals(&standard.band)[i] = diff->atol + diff->rtol * fabs(reals(expected)[i]);
    Assessment assessment = {.noise = NAN, .drift = NAN};
    bool fits = shape_equal(&theirs->shape, &expected->shape);
    if (fits) {
        assessment.score = score_against(&standard, theirs, diff->report.limit);
        assessment.error = distance_between(theirs, expected).relative;
    }
    record_figures(dumped, expected, fits ? &assessment : NULL);
    if (dumped->info.score > diff->report.limit)
        record_bug(diff, dumped, theirs, &standard, assessment.score.worst_index);
    tensor_release(&standard.band);
    return STATUS_OK;
}

/* Either tensor may be replaced. */
static Status measure(karat_diff *diff, Dumped *dumped, Tensor *theirs, Tensor *expected)
{
    Distance distance = {NAN, NAN, NAN, NAN, NAN, 0};
    if (shape_equal(&theirs->shape, &expected->shape)) {
        TRY(find_traits(diff, dumped, theirs, expected));
        distance = distance_between(theirs, expected);
    }
    karat_diff_tensor_info *info = &dumped->info;
    info->noise = info->resolution = info->local_error = info->drift = NAN;
    info->precision = "";
    dumped->overflows = distance.spoiled > 0;
    if (dumped->overflows)
        distance =
            (Distance){.max = INFINITY, .rms = INFINITY, .relative = INFINITY, .cosine = NAN};
    info->max_error = distance.max;
    info->rms_error = distance.rms;
    info->relative_error = distance.relative;
    info->cosine = distance.cosine;
    return diff->has_tolerance ? apply_tolerance(diff, dumped, theirs, expected) : STATUS_OK;
}

static Status fit(karat_diff *diff, Dumped *dumped, Type ours, Tensor *expected)
{
    if (dumped->untyped)
        TRY(find_type(dumped, ours, expected));
    TRY(fit_shape(diff, dumped, &expected->shape));
    if (dumped->by_likeness && tensor_count(&dumped->tensor) != tensor_count(expected) &&
        dumped->tensor.shape.rank != expected->shape.rank) {
        leave_out(&diff->dump, dumped, "the tensor with a similar name has another shape");
        return STATUS_OK;
    }
    diff->matched[diff->report.tensor_count++] = dumped;
    Tensor theirs;
    TRY(widen(&dumped->tensor, &theirs));
    Status status = measure(diff, dumped, &theirs, expected);
    tensor_release(&theirs);
    return status;
}

static Status visit(karat_diff *diff, int value, const Tensor *ours)
{
    diff->forms[value] =
        (Tensor){.type = ours->type, .shape = ours->shape, .identity = ours->identity};
    Dumped *dumped = diff->dump.of_value[value];
    if (!dumped)
        return STATUS_OK;
    if (!is_tensor(ours) || !is_tensor(&dumped->tensor)) {
        leave_out(&diff->dump, dumped, "only tensors can be compared");
        return STATUS_OK;
    }
    const Graph *graph = diff->subject.graph;
    for (int i = 0; i < graph->output_count; i++)
        if (graph->outputs[i] == value)
            TRY(tensor_keep(ours, &diff->outputs[i]));
    Tensor expected;
    TRY(ours->type == TYPE_FLOAT64 ? tensor_keep(ours, &expected) : widen(ours, &expected));
    Status status = fit(diff, dumped, ours->type, &expected);
    tensor_release(&expected);
    return status;
}

static Status walk(karat_diff *diff, Lanes *lanes)
{
    const Graph *graph = lanes->graph;
    for (int value = 0; value < graph->value_count; value++)
        if (lanes->fed[value] || graph->values[value].producer == NO_NODE)
            TRY(visit(diff, value, lane_value(lanes, 0, value)));

    for (int n = 0; n < graph->node_count; n++) {
        const Node *node = &graph->nodes[n];
        if (!lanes->needed[n])
            continue;
        tell_progress(&diff->progress, "running the model", n, graph->node_count);
        lanes_load(lanes, 0, node);
        TRY(lanes_run(lanes, 0, node, PRECISION_F64));
        for (int i = 0; i < node->output_count; i++)
            if (lanes_make(lanes, node->outputs[i]))
                TRY(visit(diff, node->outputs[i], lane_value(lanes, 0, node->outputs[i])));
        lanes_retire(lanes, n);
    }
    return STATUS_OK;
}

Status survey(karat_diff *diff)
{
    size_t values = (size_t)diff->subject.graph->value_count;
    TRY_ALLOCATE(diff->forms, pool_allocate(&diff->pool, values, sizeof(Tensor)));
    TRY_ALLOCATE(diff->matched, pool_allocate(&diff->pool, diff->dump.count, sizeof(Dumped *)));
    TRY_ALLOCATE(
        diff->outputs,
        pool_allocate(&diff->pool, (size_t)diff->subject.graph->output_count, sizeof(Tensor)));
    Lanes lanes;
    Status status = lanes_create(&lanes, 1, &diff->subject, diff->dump.has_value);
    if (status == STATUS_OK)
        status = walk(diff, &lanes);
    lanes_release(&lanes);
    if (status == STATUS_OK)
        conclude_traits(diff);
    return status;
}
