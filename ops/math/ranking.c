/* ArgMax, ArgMin and TopK: where the largest or the smallest elements lie along an axis.
 *
 * Of equal elements the one with the lower index comes first, or the other with
 * `select_last_index`. As in NumPy, ArgMax and ArgMin both pick a NaN, and TopK takes it for the
 * largest number. TopK always sorts, which `sorted` = 0 allows. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ops/interruption.h"
#include "ops/math/arguments.h"
#include "ops/math/integers.h"
#include "ops/math/lines.h"
#include "ops/nn/cost.h"
#include "ops/shape/indexing.h"

typedef struct {
    Lines input, output;
    bool largest, last_of_equals, nan_first;
} Ranking;

/* An integer for element `at` of the input, which is the higher the earlier that is ranked. */
static inline int64_t merit(const Call *call, int64_t at)
{
    const Ranking *ranking = call->state;
    int64_t key;
    if (type_is_float(call->in[0]->type)) {
        double x = input_reals(call, 0)[at], magnitude = fabs(x);
        if (isnan(x))
            return ranking->nan_first ? INT64_MAX : INT64_MIN;
        memcpy(&key, &magnitude, sizeof key); /* magnitudes are in the order of their bits */
        key = x < 0 ? -key : key;
    } else {
        key = input_integers(call, 0)[at] ^ order_flip(call->in[0]->type);
    }
    return ranking->largest ? key : ~key;
}

/* ---- ArgMax and ArgMin. A task is one line. */

static Status prepare_arg(Call *call, bool largest)
{
    const Shape *input = &call->in[0]->shape;
    int axis;
    TRY(resolve_axis(attribute_int(call, "axis", 0), input->rank, &axis));
    Ranking *ranking = call->state;
    *ranking = (Ranking){.input = lines_along(input, axis),
                         .largest = largest,
                         .last_of_equals = attribute_int(call, "select_last_index", 0),
                         .nan_first = true};
    REQUIRE(ranking->input.length > 0 || ranking->input.count == 0,
            "axis %d is empty, so there is no element to pick", axis);

    Shape shape = *input;
    shape.dims[axis] = 1;
    if (!attribute_int(call, "keepdims", 1))
        shape_remove(&shape, axis);
    set_output(call, 0, TYPE_INT64, &shape);
    call->task_cost = CYCLES_CHAINED * ranking->input.length;
    return STATUS_OK;
}

static Status prepare_arg_max(Call *call)
{
    return prepare_arg(call, true);
}

static Status prepare_arg_min(Call *call)
{
    return prepare_arg(call, false);
}

static void arg_kernel(const Call *call, Tasks tasks)
{
    const Ranking *ranking = call->state;
    for (int64_t line = tasks.begin; line < tasks.end; line++) {
        int64_t start = line_start(&ranking->input, line), best = 0, best_merit = INT64_MIN;
        for (int64_t i = 0; i < ranking->input.length; i++) {
            int64_t candidate = merit(call, start + i * ranking->input.step);
            if (candidate > best_merit || (candidate == best_merit && ranking->last_of_equals)) {
                best = i;
                best_merit = candidate;
            }
        }
        output_integers(call, 0)[line] = best;
    }
}

/* ---- TopK keeps the best k so far in a heap, with the worst of them at its root. */

typedef struct {
    int64_t merit, index;
} Candidate;

enum { CYCLES_TO_SIFT = 100 }; /* one candidate through the heap */

static bool is_worse(Candidate a, Candidate b)
{
    return a.merit < b.merit || (a.merit == b.merit && a.index > b.index);
}

/* Puts `candidate` in the place of heap[at], and lets it sink to where it belongs. */
static void sink(Candidate *heap, int64_t count, int64_t at, Candidate candidate)
{
    for (int64_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
        if (child + 1 < count && is_worse(heap[child + 1], heap[child]))
            child++;
        if (!is_worse(heap[child], candidate))
            break;
        heap[at] = heap[child];
    }
    heap[at] = candidate;
}

/* The first element from `i` on that may beat `worst`. Most floats fail one plain comparison. */
static int64_t next_contender(const Call *call, int64_t from, int64_t i, Candidate worst)
{
    const Ranking *ranking = call->state;
    if (!type_is_float(call->in[0]->type))
        return i;
    const double *x = input_reals(call, 0) + from, sign = ranking->largest ? 1 : -1;
    int64_t step = ranking->input.step, length = ranking->input.length;
    for (double bar = sign * x[worst.index * step]; i < length && sign * x[i * step] <= bar;)
        i++;
    return i;
}

static void top_k_kernel(const Call *call, Tasks tasks)
{
    const Ranking *ranking = call->state;
    int64_t k = ranking->output.length, step = ranking->input.step;
    Candidate *heap = tasks.scratch;
    for (int64_t line = tasks.begin; line < tasks.end; line++) {
        int64_t from = line_start(&ranking->input, line), to = line_start(&ranking->output, line);
        for (int64_t i = k - 1; i >= 0; i--)
            sink(heap, k, i, (Candidate){merit(call, from + i * step), i});
        for (int64_t i = k, turn = 0;
             (i = next_contender(call, from, i, heap[0])) < ranking->input.length &&
             !must_stop_at(call, turn++, 1);
             i++) {
            Candidate candidate = {merit(call, from + i * step), i};
            if (is_worse(heap[0], candidate))
                sink(heap, k, 0, candidate);
        }
        for (int64_t i = k - 1; i >= 0 && !must_stop_at(call, i, CYCLES_TO_SIFT); i--) {
            memcpy(output_reals(call, 0) + to + i * step,
                   input_reals(call, 0) + from + heap[0].index * step, sizeof(double));
            output_integers(call, 1)[to + i * step] = heap[0].index;
            sink(heap, i, 0, heap[i]);
        }
    }
}

static Status prepare_top_k(Call *call)
{
    const Tensor *x = call->in[0];
    int axis;
    TRY(resolve_axis(attribute_int(call, "axis", -1), x->shape.rank, &axis));
    int64_t k = attribute_int(call, "k", 0);
    REQUIRE(call->opset >= 10 || has_attribute(call, "k"), "the attribute \"k\" is missing");
    TRY(input_int(call, 1, "k", &k));
    REQUIRE(k >= 0 && k <= x->shape.dims[axis],
            "k is %" PRId64 ", and axis %d has %" PRId64 " elements", k, axis, x->shape.dims[axis]);

    Shape shape = x->shape;
    shape.dims[axis] = k;
    set_output(call, 0, x->type, &shape);
    set_output(call, 1, TYPE_INT64, &shape);

    bool largest = attribute_int(call, "largest", 1);
    Ranking *ranking = call->state;
    *ranking = (Ranking){.input = lines_along(&x->shape, axis),
                         .output = lines_along(&shape, axis),
                         .largest = largest,
                         .nan_first = largest};
    call->task_count = ranking->input.count;
    call->task_cost = CYCLES_CONVERT * ranking->input.length + CYCLES_TO_SIFT * k;
    call->task_scratch_bytes = k * (int64_t)sizeof(Candidate);
    return STATUS_OK;
}

#define RANKING(op_name, first_opset, input_count, output_count, prepare_function,                \
                kernel_function)                                                                  \
    {                                                                                             \
        .name = (op_name), .since = (first_opset), .inputs = {input_count, input_count},          \
        .outputs = {1, output_count}, .types = TYPES_NUMBER, .elements = ELEMENTS_WIDE,           \
        .state_size = sizeof(Ranking), .prepare = (prepare_function), .kernel = (kernel_function) \
    }

static const Operator operators[] = {
    RANKING("ArgMax", 1, 1, 1, prepare_arg_max, arg_kernel),
    RANKING("ArgMin", 1, 1, 1, prepare_arg_min, arg_kernel),
    RANKING("TopK", 1, 1, 2, prepare_top_k, top_k_kernel),
    RANKING("TopK", 10, 2, 2, prepare_top_k, top_k_kernel),
};
OPERATOR_FILE(ranking, operators);
