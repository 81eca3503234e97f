/* GatherBlockQuantized (com.microsoft): Gather from a table that is quantised in blocks, such as
 * the word embeddings beside a MatMulNBits. Only the parts that are picked are dequantised.
 *
 * A uint8 table holds several values of `bits` bits in each byte, along its last axis, and so do
 * its zero points, which default to the middle of the range. An index out of range gives zeros. */
#include "ops/quant/matmul_nbits.h"
#include "ops/quant/quantize.h"
#include "ops/shape/gather.h"

enum { TABLE, INDICES, SCALES, ZERO_POINTS };

typedef struct {
    Quantization blocks;
    int bits;              /* of a packed value; 0 if the table is not packed */
    int64_t length, inner; /* the table seen as (outer, length, inner) around the gathered axis */
} QuantizedTable;

static double zero_point_of(const Call *call, int bits, int64_t block)
{
    const Tensor *zero_points = optional_input(call, ZERO_POINTS), *scales = call->in[SCALES];
    if (!zero_points)
        return bits > 0 ? 1 << (bits - 1) : 0;
    if (bits == 0)
        return tensor_real(zero_points, block);
    int64_t width = scales->shape.dims[scales->shape.rank - 1]; /* each row starts a new byte */
    const uint8_t *bytes = zero_points->data;
    return packed_value(bytes + block / width * divide_up(width * bits, 8), bits, block % width);
}

static double table_value(const Call *call, int64_t i)
{
    const QuantizedTable *table = call->state;
    int64_t block = parameter_index(&table->blocks, i);
    double q = table->bits > 0 ? packed_value(call->in[TABLE]->data, table->bits, i)
                               : tensor_real(call->in[TABLE], i);
    return (q - zero_point_of(call, table->bits, block)) * tensor_real(call->in[SCALES], block);
}

/* A task is one output element. */
static void kernel(const Call *call, Tasks tasks)
{
    const QuantizedTable *table = call->state;
    int64_t count = tensor_count(call->in[INDICES]), length = table->length, inner = table->inner;
    for (int64_t i = tasks.begin; i < tasks.end; i++) {
        int64_t outer = i / inner / count;
        int64_t index = from_front(index_at(call->in[INDICES], i / inner % count), length);
        bool inside = index >= 0 && index < length;
        output_reals(call, 0)[i] =
            inside ? table_value(call, (outer * length + index) * inner + i % inner) : 0;
    }
}

static Status prepare_blocks(Call *call, const Shape *values, int64_t block_size)
{
    QuantizedTable *table = call->state;
    int axis;
    TRY(resolve_axis(attribute_int(call, "quantize_axis", 1), values->rank, &axis));
    table->blocks = quantization_along(values, axis, block_size);

    Shape shape = *values;
    shape.dims[axis] = divide_up(shape.dims[axis], block_size);
    TRY(expect_type(call->in[SCALES], TYPES_FLOAT, "the scales"));
    TRY(expect_shape(call->in[SCALES], &shape, "the scales"));
    if (!optional_input(call, ZERO_POINTS))
        return STATUS_OK;
    if (table->bits > 0)
        shape.dims[shape.rank - 1] = divide_up(shape.dims[shape.rank - 1] * table->bits, 8);
    TRY(expect_same_type(call->in[ZERO_POINTS], call->in[TABLE], "the zero points"));
    return expect_shape(call->in[ZERO_POINTS], &shape, "the zero points");
}

static Status prepare(Call *call)
{
    QuantizedTable *table = call->state;
    Shape values = call->in[TABLE]->shape, shape;
    int axis;
    int64_t block_size;
    TRY(resolve_axis(attribute_int(call, "gather_axis", 0), values.rank, &axis));
    TRY(read_packing(call, &table->bits, &block_size));
    if (call->in[TABLE]->type == TYPE_UINT8)
        values.dims[values.rank - 1] *= 8 / table->bits;
    else
        table->bits = 0;
    TRY(prepare_blocks(call, &values, block_size));
    table->length = values.dims[axis];
    table->inner = shape_product(&values, axis + 1, values.rank);

    TRY(gather_shape(&values, call->in[INDICES], axis, &shape));
    set_output(call, 0, call->in[SCALES]->type, &shape);
    call->raw_inputs = UINT32_MAX;
    call->task_cost = 100;
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "GatherBlockQuantized",
     .domain = "com.microsoft",
     .since = 1,
     .inputs = {3, 4},
     .outputs = {1, 1},
     .types = TYPE_BIT(TYPE_UINT8) | TYPE_BIT(TYPE_UINT4) | TYPE_BIT(TYPE_INT4),
     .elements = ELEMENTS_REAL,
     .state_size = sizeof(QuantizedTable),
     .prepare = prepare,
     .kernel = kernel},
};
OPERATOR_FILE(gather_quantized, operators);
