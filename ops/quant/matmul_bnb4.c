/* MatMulBnb4 (com.microsoft): a float matrix times weights of 4 bits, in the formats of
 * bitsandbytes. Unlike those of MatMulNBits, the sixteen levels are not evenly spaced:
 *
 *     w[i] = level[code[i]] * absmax[i / block_size]
 *
 * `i` counts through the whole matrix, so a block may run from one line into the next. The first
 * code in a byte has its high half. */
#include "ops/quant/matmul_bnb4.h"

#include <inttypes.h>

#include "ops/math/matmul.h"
#include "ops/nn/cost.h"

static const float levels[2][BNB4_LEVELS] = {
    /* FP4: a sign, two bits of exponent and one of fraction, over the largest such number. */
    {0, 0.0625F / 12, 8.0F / 12, 1, 4.0F / 12, 6.0F / 12, 2.0F / 12, 3.0F / 12, 0, -0.0625F / 12,
     -8.0F / 12, -1, -4.0F / 12, -6.0F / 12, -2.0F / 12, -3.0F / 12},
    /* NF4: quantiles of the normal distribution, so that normal weights use each about as often. */
    {-1, -0.6961928009986877F, -0.5250730514526367F, -0.39491748809814453F, -0.28444138169288635F,
     -0.18477343022823334F, -0.09105003625154495F, 0, 0.07958029955625534F, 0.16093020141124725F,
     0.24611230194568634F, 0.33791524171829224F, 0.44070982933044434F, 0.5626170039176941F,
     0.7229568362236023F, 1}};

/* A task is one column of W, which it dequantises and then uses for every row. */
static void kernel(const Call *call, Tasks tasks)
{
    const CodebookProduct *p = call->state;
    const uint8_t *codes = call->in[BNB4_CODES]->data;
    const double *scales = input_reals(call, BNB4_SCALES);
    double *weights = tasks.scratch;
    for (int64_t column = tasks.begin; column < tasks.end; column++) {
        for (int64_t k = 0; k < p->depth; k++) {
            int64_t i = p->transposed ? column * p->depth + k : k * p->columns + column;
            int code = i % 2 == 0 ? codes[i / 2] / BNB4_LEVELS : codes[i / 2] % BNB4_LEVELS;
            weights[k] = p->levels[code] * scales[i / p->block_size];
        }
        for (int64_t row = 0; row < p->rows; row++)
            vector_times_matrix(output_reals(call, 0) + row * p->columns + column,
                                input_reals(call, 0) + row * p->depth, 1, weights,
                                (MatrixSteps){1, 1}, p->depth, 1);
    }
}

static Status prepare(Call *call)
{
    CodebookProduct *p = call->state;
    int64_t format = attribute_int(call, "quant_type", -1);
    REQUIRE(format == 0 || format == 1, "quant_type must be 0 for FP4 or 1 for NF4");
    p->levels = levels[format];
    p->block_size = attribute_int(call, "block_size", 0);
    REQUIRE(p->block_size > 0 && p->block_size <= MAX_ELEMENTS, "block_size is out of range");
    p->transposed = attribute_int(call, "transB", 1);
    const char *depth_name = p->transposed ? "K" : "N";

    Shape shape = call->in[0]->shape;
    TRY(expect_rank(call->in[0], 1, MAX_RANK, "the input"));
    p->rows = shape_product(&shape, 0, shape.rank - 1);
    p->depth = shape.dims[shape.rank - 1];
    p->columns = shape.dims[shape.rank - 1] = attribute_int(call, p->transposed ? "N" : "K", -1);
    REQUIRE(attribute_int(call, depth_name, -1) == p->depth,
            "%s must be the input's last dimension, %" PRId64, depth_name, p->depth);
    TRY(shape_check(&shape));

    int64_t count;
    TRY(checked_multiply(p->depth, p->columns, &count));
    TRY(expect_type(call->in[BNB4_CODES], TYPE_BIT(TYPE_UINT8), "the weights"));
    TRY(expect_count(call->in[BNB4_CODES], divide_up(count, 2), "the weights"));
    TRY(expect_type(call->in[BNB4_SCALES], TYPES_FLOAT, "absmax"));
    TRY(expect_count(call->in[BNB4_SCALES], divide_up(count, p->block_size), "absmax"));

    set_output(call, 0, call->in[0]->type, &shape);
    call->raw_inputs = 1U << BNB4_CODES;
    call->task_count = p->columns;
    call->task_cost = task_cost_of(p->depth, 30 + 4 * p->rows);
    call->task_scratch_bytes = p->depth * (int64_t)sizeof(double);
    call->multiply_adds = (double)p->rows * (double)count;
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "MatMulBnb4",
     .domain = "com.microsoft",
     .since = 1,
     .inputs = {3, 3},
     .outputs = {1, 1},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .state_size = sizeof(CodebookProduct),
     .prepare = prepare,
     .kernel = kernel},
};
OPERATOR_FILE(matmul_bnb4, operators);
