/* The pools: each sums up a sliding window (see window.h) in one number, channel by channel.
 *
 *     MaxPool       the largest value, and optionally where it is in the input
 *     AveragePool   the mean
 *     LpPool        (sum of |x|^p) ^ (1 / p)
 *
 * In the Global forms the window is the whole plane.
 *
 * Padding has no value here: it never wins a maximum, and only under count_include_pad does it add
 * to the divisor of a mean. A NaN makes the maximum NaN. */
#include "ops/nn/pool.h"

#include <math.h>

#include "ops/math/elementary.h"
#include "ops/nn/cost.h"

/* A walk, in row-major order, over the taps of one window that lie on the input. */
typedef struct {
    int rank;
    int64_t count[MAX_SPATIAL_RANK], step[MAX_SPATIAL_RANK], at[MAX_SPATIAL_RANK];
    int64_t size;        /* the number of those taps */
    int64_t padded_size; /* the same, with the taps on padding; not with ceil_mode's overhang */
    int64_t index;       /* the present tap's place in the plane */
    bool done;
} Walk;

static void walk_start(Walk *walk, const Window *window, int64_t position)
{
    int64_t output[MAX_SPATIAL_RANK];
    position_of(position, window->output, window->rank, output);
    walk->rank = window->rank;
    walk->size = walk->padded_size = 1;
    walk->index = 0;

    int64_t pitch = 1;
    for (int axis = window->rank - 1; axis >= 0; axis--) {
        int64_t start = window_reach(window, axis, output[axis], 0);
        int64_t dilation = window->dilation[axis], length = window->input[axis];
        Interval taps = steps_inside(start, dilation, window->kernel[axis], length);
        walk->count[axis] = taps.end - taps.begin;
        walk->step[axis] = min_int(dilation, length) * pitch; /* a longer step is never taken */
        walk->at[axis] = 0;
        if (walk->count[axis] > 0)
            walk->index += (start + taps.begin * dilation) * pitch;
        walk->size *= walk->count[axis];
        walk->padded_size *=
            steps_inside(start, dilation, window->kernel[axis], length + window->pad_end[axis]).end;
        pitch *= length;
    }
    walk->done = walk->size == 0;
}

static inline void walk_next(Walk *walk)
{
    for (int axis = walk->rank - 1; axis >= 0; axis--) {
        walk->index += walk->step[axis];
        if (++walk->at[axis] < walk->count[axis])
            return;
        walk->index -= walk->count[axis] * walk->step[axis];
        walk->at[axis] = 0;
    }
    walk->done = true;
}

/* The place of the first largest value, or -1 if the window holds only padding. */
static int64_t place_of_largest(const double *plane, Walk *walk)
{
    int64_t best = walk->done ? -1 : walk->index;
    for (; !walk->done; walk_next(walk)) {
        if (isnan(plane[walk->index]))
            return walk->index;
        if (plane[walk->index] > plane[best])
            best = walk->index;
    }
    return best;
}

static double average(const double *plane, Walk *walk, bool count_include_pad)
{
    double sum = 0;
    for (; !walk->done; walk_next(walk))
        sum += plane[walk->index];
    return sum / (double)(count_include_pad ? walk->padded_size : walk->size);
}

static double lp_norm(const double *plane, Walk *walk, double p)
{
    double sum = 0;
    for (; !walk->done; walk_next(walk))
        sum += exact_pow(fabs(plane[walk->index]), p);
    return exact_pow(sum, 1 / p);
}

double pooling_result(const Pooling *pooling, const double *plane, int64_t position)
{
    Walk walk;
    walk_start(&walk, &pooling->window, position);
    if (pooling->kind == POOL_AVERAGE)
        return average(plane, &walk, pooling->count_include_pad);
    if (pooling->kind == POOL_LP)
        return lp_norm(plane, &walk, pooling->p);
    int64_t place = place_of_largest(plane, &walk);
    return place < 0 ? -INFINITY : plane[place];
}

/* MaxPool's second output counts through the whole input. storage_order 1 reverses the order of the
 * spatial axes in that count. */
static int64_t index_of_largest(const Pooling *pooling, const double *x, int64_t plane,
                                int64_t position)
{
    const Window *window = &pooling->window;
    Walk walk;
    walk_start(&walk, window, position);
    int64_t place = place_of_largest(x + plane * window->input_size, &walk);
    if (place < 0)
        return -1;

    if (pooling->column_major) {
        int64_t pixel[MAX_SPATIAL_RANK];
        position_of(place, window->input, window->rank, pixel);
        place = 0;
        for (int axis = window->rank - 1; axis >= 0; axis--)
            place = place * window->input[axis] + pixel[axis];
    }
    return plane * window->input_size + place;
}

/* A task is one output element. */
static void kernel(const Call *call, Tasks tasks)
{
    const Pooling *pooling = call->state;
    const Window *window = &pooling->window;
    const double *x = input_reals(call, 0);
    for (int64_t i = tasks.begin; i < tasks.end; i++) {
        int64_t plane = i / window->output_size, position = i % window->output_size;
        output_reals(call, 0)[i] =
            pooling_result(pooling, x + plane * window->input_size, position);
        if (has_output(call, 1))
            output_reals(call, 1)[i] = (double)index_of_largest(pooling, x, plane, position);
    }
}

Status pooling_create(Call *call, PoolKind kind, bool global, const Shape *input, Pooling *pooling)
{
    WindowSettings settings = {.kernel = {input->dims + 2, input->rank - 2, true}};
    if (!global) {
        TRY(window_read_settings(call, &settings));
        settings.ceil_mode = attribute_int(call, "ceil_mode", 0);
    }
    *pooling = (Pooling){.kind = kind,
                         .batch = input->dims[0],
                         .channels = input->dims[1],
                         .count_include_pad = attribute_int(call, "count_include_pad", 0),
                         .column_major = attribute_int(call, "storage_order", 0)};
    if (kind == POOL_LP) {
        pooling->p =
            call->opset < 2 ? attribute_float(call, "p", 2) : (double)attribute_int(call, "p", 2);
        REQUIRE(pooling->p > 0, "p is %g, and must be positive", pooling->p);
    }
    return window_create(&settings, input, &pooling->window);
}

typedef struct {
    PoolKind kind;
    bool global;
} PoolVariant;

static Status prepare(Call *call)
{
    const PoolVariant *variant = call->node->op->details;
    Pooling *pooling = call->state;
    TRY(pooling_create(call, variant->kind, variant->global, &call->in[0]->shape, pooling));

    Shape shape = window_output_shape(&pooling->window, pooling->batch, pooling->channels);
    set_output(call, 0, call->in[0]->type, &shape);
    if (has_output(call, 1))
        set_output(call, 1, TYPE_INT64, &shape);
    call->task_cost = CYCLES_LOCATE + pooling->window.taps *
                                          (variant->kind == POOL_LP ? CYCLES_POW : CYCLES_CHAINED);
    return STATUS_OK;
}

#define POOL_OPERATOR(op_name, kind, global, most_outputs, type_set)                        \
    {                                                                                       \
        .name = (op_name), .since = 1, .inputs = {1, 1}, .outputs = {1, (most_outputs)},    \
        .types = (type_set), .elements = ELEMENTS_REAL, .state_size = sizeof(Pooling),      \
        .details = &(const PoolVariant){kind, global}, .prepare = prepare, .kernel = kernel \
    }

static const Operator operators[] = {
    POOL_OPERATOR("MaxPool", POOL_MAX, false, 2,
                  TYPES_FLOAT | TYPE_BIT(TYPE_INT8) | TYPE_BIT(TYPE_UINT8)),
    POOL_OPERATOR("AveragePool", POOL_AVERAGE, false, 1, TYPES_FLOAT),
    POOL_OPERATOR("LpPool", POOL_LP, false, 1, TYPES_FLOAT),
    POOL_OPERATOR("GlobalMaxPool", POOL_MAX, true, 1, TYPES_FLOAT),
    POOL_OPERATOR("GlobalAveragePool", POOL_AVERAGE, true, 1, TYPES_FLOAT),
    POOL_OPERATOR("GlobalLpPool", POOL_LP, true, 1, TYPES_FLOAT),
};
OPERATOR_FILE(pool, operators);
