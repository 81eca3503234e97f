/* MatMulNBits (com.microsoft): a float matrix times weights of 2, 4 or 8 bits, as in compressed
 * language models. Each column of the weights is cut into blocks with their own scale and zero
 * point:
 *
 *     w[k][j] = (q[j][k] - zero_point[j][k / block_size]) * scale[j][k / block_size]
 *     y       = a w + bias
 *
 * Without zero points, they are the middle of the range. An old form names the block of each k in
 * the input g_idx. `accuracy_level` permits an engine to quantise `a` too; Karat does not. */
#include "ops/quant/matmul_nbits.h"

#include <inttypes.h>

#include "ops/math/matmul.h"
#include "ops/shape/indexing.h"

enum { PANEL = 16 }; /* the columns that a task dequantises, and then uses for every row */

double packed_zero_point(const PackedProduct *p, const Tensor *zero_points, int64_t column,
                         int64_t block)
{
    if (!zero_points)
        return 1 << (p->bits - 1);
    if (zero_points->type != TYPE_UINT8)
        return tensor_real(zero_points, column * p->blocks + block);
    const uint8_t *bytes = zero_points->data;
    return packed_value(bytes + column * divide_up(p->blocks * p->bits, 8), p->bits, block);
}

void unpack_column(const Call *call, int64_t column, double *weights, int64_t step)
{
    const PackedProduct *p = call->state;
    const Tensor *groups = optional_input(call, NBITS_GROUPS);
    const uint8_t *bytes = call->in[NBITS_WEIGHTS]->data;
    bytes += column * (p->blocks * p->block_size * p->bits / 8);

    int64_t run = groups ? 1 : p->block_size;
    for (int64_t first = 0; first < p->depth; first += run) {
        int64_t block = groups ? index_at(groups, first) : first / p->block_size;
        double scale = tensor_real(call->in[NBITS_SCALES], column * p->blocks + block);
        double zero_point =
            packed_zero_point(p, optional_input(call, NBITS_ZERO_POINTS), column, block);
        for (int64_t k = first; k < min_int(first + run, p->depth); k++)
            weights[k * step] = (packed_value(bytes, p->bits, k) - zero_point) * scale;
    }
}

static void kernel(const Call *call, Tasks tasks)
{
    const PackedProduct *p = call->state;
    const double *a = input_reals(call, 0), *bias = input_reals(call, NBITS_BIAS);
    double *panel = tasks.scratch;
    for (int64_t first = tasks.begin * PANEL; first < tasks.end * PANEL; first += PANEL) {
        int64_t width = min_int(PANEL, p->columns - first);
        for (int64_t j = 0; j < width; j++)
            unpack_column(call, first + j, panel + j, PANEL);
        for (int64_t row = 0; row < p->rows; row++) {
            double *y = output_reals(call, 0) + row * p->columns + first;
            vector_times_matrix(y, a + row * p->depth, 1, panel, (MatrixSteps){PANEL, 1}, p->depth,
                                width);
            for (int64_t j = 0; bias && j < width; j++)
                y[j] += bias[first + j];
        }
    }
}

Status read_packing(Call *call, int *bits, int64_t *block_size)
{
    int64_t given = attribute_int(call, "bits", 4);
    if (given != 2 && given != 4 && given != 8)
        return fail(STATUS_UNSUPPORTED, "bits is %" PRId64 ", and must be 2, 4 or 8", given);
    *bits = (int)given;
    *block_size = attribute_int(call, "block_size", 128);
    REQUIRE(*block_size > 0 && *block_size <= MAX_ELEMENTS && *block_size % 8 == 0,
            "block_size is %" PRId64 ", and must be a positive multiple of 8", *block_size);
    return STATUS_OK;
}

/* Exporters differ in the ranks of these inputs, so only their sizes are checked. */
static Status check_input(const Call *call, int index, TypeSet types, int64_t rows, int64_t length,
                          const char *role)
{
    if (!optional_input(call, index))
        return STATUS_OK;
    int64_t count;
    TRY(checked_multiply(rows, length, &count));
    TRY(expect_type(call->in[index], types, role));
    return expect_count(call->in[index], count, role);
}

static Status check_inputs(const Call *call, const PackedProduct *p)
{
    const Tensor *zero_points = optional_input(call, NBITS_ZERO_POINTS);
    TRY(check_input(call, NBITS_WEIGHTS, TYPE_BIT(TYPE_UINT8), p->columns,
                    p->blocks * p->block_size * p->bits / 8, "the weights"));
    TRY(check_input(call, NBITS_SCALES, TYPES_FLOAT, p->columns, p->blocks, "the scales"));
    TRY(check_input(call, NBITS_ZERO_POINTS, TYPES_FLOAT | TYPE_BIT(TYPE_UINT8), p->columns,
                    zero_points && zero_points->type == TYPE_UINT8
                        ? divide_up(p->blocks * p->bits, 8)
                        : p->blocks,
                    "the zero points"));
    TRY(check_input(call, NBITS_BIAS, TYPES_FLOAT, 1, p->columns, "the bias"));

    const Tensor *groups = optional_input(call, NBITS_GROUPS);
    if (!groups)
        return STATUS_OK;
    REQUIRE(tensor_count(groups) >= p->depth, "g_idx has fewer than K entries");
    return expect_type(groups, TYPES_INDEX, "g_idx");
}

static Status prepare(Call *call)
{
    PackedProduct *p = call->state;
    Shape shape = call->in[0]->shape;
    TRY(expect_rank(call->in[0], 1, MAX_RANK, "the input"));
    TRY(read_packing(call, &p->bits, &p->block_size));
    if (attribute_int(call, "weight_prepacked", 0))
        return fail(STATUS_UNSUPPORTED, "the weights are packed for another engine's kernels");

    p->rows = shape_product(&shape, 0, shape.rank - 1);
    p->depth = shape.dims[shape.rank - 1];
    p->columns = shape.dims[shape.rank - 1] = attribute_int(call, "N", -1);
    p->blocks = divide_up(p->depth, p->block_size);
    REQUIRE(attribute_int(call, "K", -1) == p->depth,
            "K must be the input's last dimension, %" PRId64, p->depth);
    REQUIRE(p->columns >= 0, "N is missing or negative");
    TRY(shape_check(&shape));
    TRY(check_inputs(call, p));

    set_output(call, 0, call->in[0]->type, &shape);
    call->raw_inputs =
        1 << NBITS_WEIGHTS | 1 << NBITS_SCALES | 1 << NBITS_ZERO_POINTS | 1 << NBITS_GROUPS;
    call->task_count = divide_up(p->columns, PANEL);
    call->task_cost = PANEL * (p->rows + 4) * p->depth;
    call->task_scratch_bytes = PANEL * p->depth * (int64_t)sizeof(double);
    call->multiply_adds = (double)shape_count(&shape) * (double)p->depth;
    return STATUS_OK;
}

static Status check_groups(const Call *call)
{
    const PackedProduct *p = call->state;
    const Tensor *groups = optional_input(call, NBITS_GROUPS);
    return groups ? check_range(groups, 0, p->blocks - 1, "the block number") : STATUS_OK;
}

static const Operator operators[] = {
    {.name = "MatMulNBits",
     .domain = "com.microsoft",
     .since = 1,
     .inputs = {3, 6},
     .outputs = {1, 1},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .state_size = sizeof(PackedProduct),
     .prepare = prepare,
     .run = check_groups,
     .kernel = kernel},
};
OPERATOR_FILE(matmul_nbits, operators);
