/* Scatter: a copy of the data, with updates written where the matching Gather would read.
 *
 *     ScatterElements   y[indices[i][j]][j] = updates[i][j]      (axis 0; once named Scatter)
 *     ScatterND         y[indices[i][0]][indices[i][1]] = updates[i]
 *
 * With a `reduction` an update is combined with what is there: add, mul, max, min or mean. Updates
 * to one place happen in their own order, so without a reduction the last one stays. */
#include "ops/nn/cost.h"
#include "ops/shape/gather.h"
#include "ops/shape/scatter_mean.h"

typedef enum { REPLACE, ADD, MULTIPLY, MAXIMUM, MINIMUM, MEAN } Reduction;

typedef struct {
    Reduction reduction;
    ElementIndexing elements;
    TupleIndexing tuples;
} Scatter;

static double combine_reals(Reduction reduction, double old, double update)
{
    if (reduction == ADD)
        return old + update;
    if (reduction == MULTIPLY)
        return old * update;
    bool wins = reduction == MAXIMUM ? update > old : update < old;
    return wins || update != update ? update : old; /* a NaN spreads */
}

static int64_t combine_integers(Reduction reduction, Type type, int64_t old, int64_t update)
{
    if (reduction == ADD)
        return (int64_t)((uint64_t)old + (uint64_t)update);
    if (reduction == MULTIPLY)
        return (int64_t)((uint64_t)old * (uint64_t)update);
    bool greater = type == TYPE_UINT64 ? (uint64_t)update > (uint64_t)old : update > old;
    return greater == (reduction == MAXIMUM) ? update : old;
}

/* Elements are only moved unless there is a reduction, for which they are widened. */
typedef struct {
    Reduction reduction;
    Type type;
    int64_t size;
    const char *data, *updates;
    char *out;
} Arrays;

static Arrays arrays_of(const Call *call)
{
    Reduction reduction = ((const Scatter *)call->state)->reduction;
    Type type = call->out[0].type;
    bool raw = reduction == REPLACE;
    return (Arrays){.reduction = reduction,
                    .type = type,
                    .size = (int64_t)(raw ? type_size(type) : sizeof(double)),
                    .data = call->wide_in[0],
                    .updates = call->wide_in[2],
                    .out = call->wide_out[0]};
}

/* Applies update number `from` to place number `to`. Both are `count` elements long. */
static void apply(const Arrays *arrays, int64_t to, int64_t from, int64_t count)
{
    if (arrays->reduction == REPLACE) {
        copy_item(arrays->out, to, arrays->updates, from, count * arrays->size);
    } else if (type_is_float(arrays->type)) {
        double *out = (double *)arrays->out + to * count;
        const double *updates = (const double *)arrays->updates + from * count;
        for (int64_t i = 0; i < count; i++)
            out[i] = combine_reals(arrays->reduction, out[i], updates[i]);
    } else {
        int64_t *out = (int64_t *)arrays->out + to * count;
        const int64_t *updates = (const int64_t *)arrays->updates + from * count;
        for (int64_t i = 0; i < count; i++)
            out[i] = combine_integers(arrays->reduction, arrays->type, out[i], updates[i]);
    }
}

static void copy_data(const Call *call, Tasks tasks)
{
    Arrays arrays = arrays_of(call);
    memcpy(arrays.out + tasks.begin * arrays.size, arrays.data + tasks.begin * arrays.size,
           (size_t)((tasks.end - tasks.begin) * arrays.size));
}

static Status prepare_updates(Call *call, const Shape *expected)
{
    static const char *const reductions[] = {"none", "add", "mul", "max", "min", "mean", NULL};
    int reduction;
    TRY(attribute_choice(call, "reduction", reductions, &reduction));
    ((Scatter *)call->state)->reduction = (Reduction)reduction;
    if (reduction != REPLACE) {
        call->elements = ELEMENTS_WIDE;
        call->raw_inputs = 1U << 1; /* the indices */
    }
    TRY(expect_same_type(call->in[2], call->in[0], "the updates"));
    TRY(expect_shape(call->in[2], expected, "the updates"));
    set_output(call, 0, call->in[0]->type, &call->in[0]->shape);
    return reduction == MEAN ? scatter_mean_prepare(call) : STATUS_OK;
}

/* Once the indices are checked: makes the copy that the kernel updates, or for a mean does it all.
 */
static Status begin(const Call *call, ScatterTarget *target_of)
{
    if (((const Scatter *)call->state)->reduction == MEAN)
        scatter_mean(call, target_of);
    else
        run_tasks(call, copy_data, tensor_count(call->in[0]), 1);
    return STATUS_OK;
}

static Status prepare_elements(Call *call)
{
    ElementIndexing *indexing = &((Scatter *)call->state)->elements;
    TRY(element_indexing_prepare(call, indexing));
    call->task_count = indexing->length > 0 ? indexing->outer * indexing->inner : 0;
    call->task_cost = CYCLES_LOCATE + 2 * CYCLES_CHAINED * indexing->length;
    return prepare_updates(call, &call->in[1]->shape);
}

static int64_t element_target(const Call *call, int64_t update)
{
    const ElementIndexing *indexing = &((const Scatter *)call->state)->elements;
    int64_t index = from_front(index_at(call->in[1], update), indexing->axis_length);
    return strided_offset(&call->in[1]->shape, &indexing->others, update) +
           index * indexing->axis_stride;
}

static Status begin_elements(const Call *call)
{
    TRY(check_indices(call->in[1], &((const Scatter *)call->state)->elements.axis_length, 1));
    return begin(call, element_target);
}

/* A task is one line of updates along the axis. No two lines reach the same element. */
static void scatter_elements(const Call *call, Tasks tasks)
{
    const ElementIndexing *indexing = &((const Scatter *)call->state)->elements;
    const Tensor *indices = call->in[1];
    Arrays arrays = arrays_of(call);
    int64_t inner = indexing->inner;
    for (int64_t line = tasks.begin; line < tasks.end; line++) {
        int64_t first = line / inner * indexing->length * inner + line % inner;
        int64_t place = strided_offset(&indices->shape, &indexing->others, first);
        for (int64_t i = first; i < first + indexing->length * inner; i += inner) {
            int64_t index = from_front(index_at(indices, i), indexing->axis_length);
            apply(&arrays, place + index * indexing->axis_stride, i, 1);
        }
    }
}

static Status prepare_tuples(Call *call)
{
    TupleIndexing *indexing = &((Scatter *)call->state)->tuples;
    TRY(tuple_indexing_prepare(call, 0, indexing));

    /* Each task looks at every tuple, so there are no more of them than threads. */
    call->task_count = max_int(call->runtime->threads, 1);
    call->task_cost = shape_count(&indexing->slices) / call->task_count;
    return prepare_updates(call, &indexing->slices);
}

static int64_t tuple_target(const Call *call, int64_t update)
{
    const TupleIndexing *indexing = &((const Scatter *)call->state)->tuples;
    const Shape *shape = &call->in[0]->shape;
    int64_t length = shape_product(shape, indexing->depth, shape->rank);
    return tuple_slice(call, indexing, update / length) * length + update % length;
}

static Status begin_tuples(const Call *call)
{
    TRY(tuple_indexing_check(call, &((const Scatter *)call->state)->tuples));
    return begin(call, tuple_target);
}

/* A task owns a share of the output's slices, and applies the updates that fall there. */
static void scatter_tuples(const Call *call, Tasks tasks)
{
    const TupleIndexing *indexing = &((const Scatter *)call->state)->tuples;
    const Shape *shape = &call->in[0]->shape;
    int64_t share = divide_up(shape_product(shape, 0, indexing->depth), call->task_count);
    int64_t slice_length = shape_product(shape, indexing->depth, shape->rank);
    Arrays arrays = arrays_of(call);
    for (int64_t tuple = 0; tuple < indexing->tuple_count; tuple++) {
        int64_t slice = tuple_slice(call, indexing, tuple);
        if (slice >= tasks.begin * share && slice < tasks.end * share)
            apply(&arrays, slice, tuple, slice_length);
    }
}

#define SCATTER(op_name, first_opset, prepare_function, run_function, scatter)               \
    {                                                                                        \
        .name = (op_name), .since = (first_opset), .inputs = {3, 3}, .outputs = {1, 1},      \
        .types = TYPES_TENSOR, .state_size = sizeof(Scatter), .prepare = (prepare_function), \
        .run = (run_function), .kernel = (scatter)                                           \
    }

static const Operator operators[] = {
    SCATTER("Scatter", 9, prepare_elements, begin_elements, scatter_elements),
    SCATTER("ScatterElements", 11, prepare_elements, begin_elements, scatter_elements),
    SCATTER("ScatterND", 11, prepare_tuples, begin_tuples, scatter_tuples),
};
OPERATOR_FILE(scatter, operators);
