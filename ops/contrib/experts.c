#include "ops/contrib/experts.h"

#include <inttypes.h>

#include "ops/quant/matmul_nbits.h"
#include "ops/shape/indexing.h"

static double zero_point_of(const Call *call, const ExpertMatrix *m, int64_t expert, int64_t row,
                            int64_t block)
{
    const Tensor *zero_points = optional_input(call, m->zero_points);
    if (!zero_points)
        return 1 << (m->bits - 1);
    const uint8_t *bytes = zero_points->data;
    int64_t line_bytes = zero_points->shape.dims[zero_points->shape.rank - 1];
    return m->by_row ? packed_value(bytes + expert * line_bytes, m->bits, row)
                     : packed_value(bytes + (expert * m->rows + row) * line_bytes, m->bits, block);
}

static void dequantize_row(const Call *call, const ExpertMatrix *m, int64_t expert, int64_t row,
                           double *weights)
{
    int64_t line = expert * m->rows + row;
    const uint8_t *bytes =
        (const uint8_t *)call->in[m->weights]->data + line * m->depth * m->bits / 8;
    for (int64_t block = 0; block < m->blocks; block++) {
        double scale = tensor_real(call->in[m->scales], line * m->blocks + block);
        double zero_point = zero_point_of(call, m, expert, row, block);
        int64_t end = min_int((block + 1) * m->block_size, m->depth);
        for (int64_t k = block * m->block_size; k < end; k++)
            weights[k] = (packed_value(bytes, m->bits, k) - zero_point) * scale;
    }
}

double expert_row_product(const Call *call, const ExpertMatrix *m, int64_t expert, int64_t row,
                          const double *x, double *scratch)
{
    if (m->bits == 0)
        widen_row(call->in[m->weights], expert * m->rows + row, m->depth, scratch);
    else
        dequantize_row(call, m, expert, row, scratch);
    double sum = 0;
    for (int64_t k = 0; k < m->depth; k++)
        sum += scratch[k] * x[k];
    const Tensor *bias = optional_input(call, m->bias);
    return bias ? sum + tensor_real(bias, expert * m->rows + row) : sum;
}

static Status check_quantization(Call *call, ExpertMatrix *m)
{
    const Tensor *scales = optional_input(call, m->scales);
    REQUIRE(scales, "the scales are left out");
    TRY(expect_type(scales, TYPES_FLOAT, "the scales"));
    m->by_row = scales->shape.rank == 2;
    m->block_size = attribute_int(call, "block_size", 0);
    if (m->by_row || m->block_size <= 0 || m->block_size > m->depth)
        m->block_size = m->depth;
    m->blocks = divide_up(m->depth, m->block_size);

    Shape shape = {m->by_row ? 2 : 3, {m->experts, m->rows, m->blocks}};
    TRY(expect_shape(scales, &shape, "the scales"));
    call->raw_inputs |= 1U << m->scales | 1U << m->zero_points;
    const Tensor *zero_points = optional_input(call, m->zero_points);
    if (!zero_points)
        return STATUS_OK;
    shape.dims[shape.rank - 1] = divide_up(shape.dims[shape.rank - 1] * m->bits, 8);
    TRY(expect_type(zero_points, TYPE_BIT(TYPE_UINT8), "the zero points"));
    return expect_shape(zero_points, &shape, "the zero points");
}

static Status check_tensors(Call *call, ExpertMatrix *m)
{
    const Tensor *weights = call->in[m->weights];
    int64_t packed = m->bits ? 8 / m->bits : 1;
    REQUIRE(m->depth % packed == 0, "a row of %" PRId64 " weights does not fill whole bytes",
            m->depth);
    TRY(expect_type(weights, m->bits ? TYPE_BIT(TYPE_UINT8) : TYPES_FLOAT, "the weights"));

    /* Older files state the last two sizes the other way round, for the same order in memory. */
    Shape shape = {3, {m->experts, m->rows, m->depth / packed}};
    Shape older = {3, {m->experts, m->depth, m->rows / packed}};
    if (m->rows % packed != 0 || !shape_equal(&weights->shape, &older))
        TRY(expect_shape(weights, &shape, "the weights"));
    TRY(expect_operand(call, m->bias, &(Shape){2, {m->experts, m->rows}}, "the bias"));
    call->raw_inputs |= 1U << m->weights | 1U << m->bias;
    return m->bits ? check_quantization(call, m) : STATUS_OK;
}

Status expert_matrix_check(Call *call, ExpertMatrix *m, const char *name)
{
    return error_context(check_tensors(call, m), "%s", name);
}
