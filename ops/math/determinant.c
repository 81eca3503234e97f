/* Det: the determinant of each square matrix in the last two axes, by Gaussian elimination. */
#include <math.h>
#include <string.h>

#include "core/operator.h"
#include "ops/interruption.h"
#include "ops/nn/cost.h"

/* Subtracting one row from another leaves the determinant alone, and swapping two negates it. What
 * remains is a triangle, whose determinant is the product of its diagonal. Overwrites `m`. */
static double determinant(const Call *call, double *m, int64_t n)
{
    double product = 1;
    for (int64_t k = 0; k < n && !must_stop_at(call, k, n * n); k++) {
        /* The largest pivot keeps the rounding errors small. */
        double *top = m + k * n, *pivot = top;
        for (int64_t i = k + 1; i < n; i++)
            if (fabs(m[i * n + k]) > fabs(pivot[k]) || isnan(m[i * n + k]))
                pivot = m + i * n;
        product *= pivot == top ? pivot[k] : -pivot[k];
        if (pivot[k] == 0)
            continue;

        for (int64_t j = k; j < n; j++) {
            double held = top[j];
            top[j] = pivot[j];
            pivot[j] = held;
        }
        for (int64_t i = k + 1; i < n; i++) {
            double factor = m[i * n + k] / top[k];
            for (int64_t j = k + 1; j < n; j++)
                m[i * n + j] -= factor * top[j];
        }
    }
    return product;
}

/* A task is one matrix. */
static void kernel(const Call *call, Tasks tasks)
{
    const Shape *shape = &call->in[0]->shape;
    int64_t n = shape->dims[shape->rank - 1];
    for (int64_t i = tasks.begin; i < tasks.end; i++) {
        if (n > 0)
            memcpy(tasks.scratch, input_reals(call, 0) + i * n * n, n * n * sizeof(double));
        output_reals(call, 0)[i] = determinant(call, tasks.scratch, n);
    }
}

static Status prepare(Call *call)
{
    Shape shape = call->in[0]->shape;
    TRY(expect_rank(call->in[0], 2, MAX_RANK, "the input"));
    int64_t n = shape.dims[shape.rank - 1];
    REQUIRE(shape.dims[shape.rank - 2] == n,
            "the input has shape %s, so its matrices are not square", shape_text(&shape).text);
    shape.rank -= 2;
    set_output(call, 0, call->in[0]->type, &shape);
    call->task_cost = task_cost_of(n * n, n);
    call->task_scratch_bytes = n * n * (int64_t)sizeof(double);
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "Det",
     .since = 11,
     .inputs = {1, 1},
     .outputs = {1, 1},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .prepare = prepare,
     .kernel = kernel},
};
OPERATOR_FILE(determinant, operators);
