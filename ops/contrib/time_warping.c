/* DynamicTimeWarping (domain com.microsoft): the cheapest path through a matrix of costs, from its
 * first corner to its last, by steps down, to the right, or both. Whisper finds the time of each
 * word so. The output has the rows of the path, and then its columns.
 *
 * The totals are summed in float32, and ties are settled as in Whisper, since both choose paths. */
#include <math.h>

#include "core/operator.h"

enum { DOWN = 1, RIGHT = 2 };

/* Notes in `steps` how the cheapest path enters each cell. `totals` is room for one row. */
static void find_steps(const Tensor *costs, int64_t rows, int64_t columns, float *totals,
                       uint8_t *steps)
{
    for (int64_t j = 0; j < columns; j++)
        totals[j] = INFINITY;
    for (int64_t i = 0; i < rows; i++) {
        float diagonal = i == 0 ? 0 : INFINITY, left = INFINITY;
        for (int64_t j = 0; j < columns; j++) {
            float above = totals[j];
            int step = diagonal < above && diagonal < left ? DOWN | RIGHT
                       : above < diagonal && above < left  ? DOWN
                                                           : RIGHT;
            float before = step == RIGHT ? left : step == DOWN ? above : diagonal;
            steps[i * columns + j] = (uint8_t)step;
            left = totals[j] = before + (float)tensor_real(costs, i * columns + j);
            diagonal = above;
        }
    }
}

/* Walks back from the last cell, and returns the length of the path. If there is a `path`, whose
 * length must be known by then, fills it in. */
static int64_t trace(const uint8_t *steps, int64_t rows, int64_t columns, const Tensor *path)
{
    int64_t count = 0;
    for (int64_t i = rows - 1, j = columns - 1; i >= 0 && j >= 0; count++) {
        if (path) {
            int32_t *cells = path->data;
            int64_t length = path->shape.dims[1];
            cells[length - 1 - count] = (int32_t)i;
            cells[2 * length - 1 - count] = (int32_t)j;
        }
        int step = steps[i * columns + j];
        i -= (step & DOWN) != 0;
        j -= (step & RIGHT) != 0;
    }
    return count;
}

static Status evaluate(Call *call)
{
    const Tensor *costs = call->in[0];
    TRY(expect_rank(costs, 2, 3, "the input"));
    int rank = costs->shape.rank;
    REQUIRE(shape_product(&costs->shape, 0, rank - 2) == 1,
            "the input has shape %s, and must be one matrix", shape_text(&costs->shape).text);
    int64_t rows = costs->shape.dims[rank - 2], columns = costs->shape.dims[rank - 1];
    if (rows == 0 || columns == 0)
        return tensor_create(&call->out[0], TYPE_INT32, &(Shape){2, {2, 0}});

    float *totals;
    uint8_t *steps;
    TRY_ALLOCATE(totals, pool_allocate(&call->pool, (size_t)columns, sizeof *totals));
    TRY_ALLOCATE(steps, pool_allocate(&call->pool, (size_t)rows, (size_t)columns));
    find_steps(costs, rows, columns, totals, steps);
    Shape shape = {2, {2, trace(steps, rows, columns, NULL)}};
    TRY(tensor_create(&call->out[0], TYPE_INT32, &shape));
    trace(steps, rows, columns, &call->out[0]);
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "DynamicTimeWarping",
     .domain = "com.microsoft",
     .since = 1,
     .inputs = {1, 1},
     .outputs = {1, 1},
     .types = TYPES_FLOAT,
     .evaluate = evaluate},
};
OPERATOR_FILE(time_warping, operators);
