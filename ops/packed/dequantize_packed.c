/* DequantizePacked: the bytes of a tensor from a GGUF file, turned into floats. The bytes are a
 * list of blocks of one `format`, each of which holds the next few elements. gguf.c decodes them.
 */

#include "ops/math/arguments.h"
#include "ops/nn/cost.h"
#include "ops/packed/gguf.h"
#include "ops/shape/indexing.h"

/* A task is one block. */
static void kernel(const Call *call, Tasks tasks)
{
    const BlockFormat *format = call->state;
    const Tensor *y = &call->out[0];
    for (int64_t block = tasks.begin; block < tasks.end; block++) {
        const uint8_t *bytes = (const uint8_t *)call->in[0]->data + block * format->bytes;
        double values[MOST_BLOCK_ELEMENTS];
        for (int i = 0; i < format->elements; i++)
            values[i] = format->decode(bytes, i);
        round_elements(y->type, (char *)y->data + block * format->elements * type_size(y->type),
                       values, format->elements);
    }
}

static Status prepare(Call *call)
{
    REQUIRE(has_attribute(call, "format"), "the attribute \"format\" is missing");
    const char *name = attribute_string(call, "format", "");
    const BlockFormat *format = gguf_format(name);
    REQUIRE(format, "the format \"%.100s\" is none of those that ONNX defines", name);
    *(BlockFormat *)call->state = *format;

    Type type;
    Shape shape;
    TRY(attribute_type(call, "output_dtype", TYPE_FLOAT32, TYPES_FLOAT, &type));
    TRY(shape_from_list(attribute_ints(call, "shape"), &shape));
    REQUIRE(shape.rank > 0 && shape.dims[shape.rank - 1] % format->elements == 0,
            "the shape is %s, and its last axis must hold whole blocks of %d elements",
            shape_text(&shape).text, format->elements);
    int64_t blocks = shape_count(&shape) / format->elements;
    TRY(expect_shape(call->in[0], &(Shape){1, {blocks * format->bytes}}, "the packed bytes"));

    set_output(call, 0, type, &shape);
    call->task_count = blocks;
    call->task_cost = task_cost_of(format->elements, CYCLES_CONVERT);
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "DequantizePacked",
     .since = 29,
     .inputs = {1, 1},
     .outputs = {1, 1},
     .types = TYPE_BIT(TYPE_UINT8),
     .flags = OP_CONVERTS,
     .state_size = sizeof(BlockFormat),
     .prepare = prepare,
     .kernel = kernel},
};
OPERATOR_FILE(dequantize_packed, operators);
