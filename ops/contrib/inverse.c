/* Inverse (domain com.microsoft): the inverse of each square matrix in the last two axes, by
 * Gauss-Jordan elimination. A singular matrix gives infinities and NaN. */
#include <math.h>
#include <string.h>

#include "core/operator.h"
#include "ops/interruption.h"
#include "ops/nn/cost.h"

static void swap_rows(double *m, int64_t n, int64_t a, int64_t b)
{
    for (int64_t j = 0; j < n; j++) {
        double held = m[a * n + j];
        m[a * n + j] = m[b * n + j];
        m[b * n + j] = held;
    }
}

/* The row operations that turn `m` into the identity turn the identity into its inverse. */
static void invert(const Call *call, double *m, double *inverse, int64_t n)
{
    for (int64_t i = 0; i < n * n; i++)
        inverse[i] = i / n == i % n;
    for (int64_t k = 0; k < n && !must_stop_at(call, k, n * n); k++) {
        int64_t largest = k; /* the largest pivot keeps the rounding errors small */
        for (int64_t i = k + 1; i < n; i++)
            if (fabs(m[i * n + k]) > fabs(m[largest * n + k]))
                largest = i;
        swap_rows(m, n, k, largest);
        swap_rows(inverse, n, k, largest);

        double pivot = m[k * n + k];
        for (int64_t j = 0; j < n; j++) {
            m[k * n + j] /= pivot;
            inverse[k * n + j] /= pivot;
        }
        for (int64_t i = 0; i < n; i++) {
            double factor = m[i * n + k];
            for (int64_t j = 0; i != k && j < n; j++) {
                m[i * n + j] -= factor * m[k * n + j];
                inverse[i * n + j] -= factor * inverse[k * n + j];
            }
        }
    }
}

/* A task is one matrix. */
static void kernel(const Call *call, Tasks tasks)
{
    int64_t n = call->in[0]->shape.dims[call->in[0]->shape.rank - 1];
    for (int64_t start = tasks.begin * n * n; start < tasks.end * n * n; start += n * n) {
        memcpy(tasks.scratch, input_reals(call, 0) + start, (size_t)(n * n) * sizeof(double));
        invert(call, tasks.scratch, output_reals(call, 0) + start, n);
    }
}

static Status prepare(Call *call)
{
    const Shape *shape = &call->in[0]->shape;
    TRY(expect_rank(call->in[0], 2, MAX_RANK, "the input"));
    int64_t n = shape->dims[shape->rank - 1];
    REQUIRE(shape->dims[shape->rank - 2] == n,
            "the input has shape %s, so its matrices are not square", shape_text(shape).text);
    set_output(call, 0, call->in[0]->type, shape);
    call->task_count = shape_product(shape, 0, shape->rank - 2);
    call->task_cost = task_cost_of(n * n, 2 * n);
    call->task_scratch_bytes = n * n * (int64_t)sizeof(double);
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "Inverse",
     .domain = "com.microsoft",
     .since = 1,
     .inputs = {1, 1},
     .outputs = {1, 1},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .prepare = prepare,
     .kernel = kernel},
};
OPERATOR_FILE(inverse, operators);
