/* The other quantised operators of ONNX Runtime (com.microsoft). Each means a float operator on
 * dequantised inputs, and takes that operator's attributes:
 *
 *     QLinearAdd(a, b) = QuantizeLinear(Add(DequantizeLinear(a), DequantizeLinear(b)))
 *
 * and so for Mul, Sigmoid, LeakyRelu, Softmax, AveragePool, GlobalAveragePool, ReduceMean, Where
 * and Concat. QAttention and QEmbedLayerNormalization leave their result in floats.
 *
 * The state is a Wrapped. */
#include "ops/nn/pool.h"
#include "ops/quant/wrapped.h"

#define QUANTIZED(values) OPERAND(DEQUANTIZED, values, (values) + 1, (values) + 2)
#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* The newest in which the operators above took their axes as attributes. */
enum { FLOAT_OPSET = 17 };

static void kernel(const Call *call, Tasks tasks)
{
    wrapped_quantize(call, output_reals(call, 0) + tasks.begin, tasks.end - tasks.begin);
}

/* After wrapped_begin. */
static Status finish_qlinear(Call *call, int y_scale)
{
    const Wrapped *wrapped = call->state;
    const char *name = call->node->op->name + sizeof "QLinear" - 1;
    int64_t opset = attribute_int(call, "opset", FLOAT_OPSET); /* QLinearSoftmax has one */
    TRY(wrapped_prepare(call, "", name, opset < 13 ? 12 : FLOAT_OPSET, TYPE_FLOAT32));
    int last = wrapped->operands[wrapped->operand_count - 1].values;
    return wrapped_quantize_output(call, y_scale, y_scale + 1, call->in[last]->type);
}

static Status prepare_qlinear(Call *call, const Operand *operands, int count, int y_scale)
{
    TRY(wrapped_begin(call, operands, count));
    return finish_qlinear(call, y_scale);
}

static const Operand unary_operand = QUANTIZED(0);
enum { UNARY_SCALE = 3 };

static Status prepare_unary(Call *call)
{
    return prepare_qlinear(call, &unary_operand, 1, UNARY_SCALE);
}

/* The default axis is the last, even where `opset` names a Softmax whose default is 1. */
static Status prepare_softmax(Call *call)
{
    Wrapped *wrapped = call->state;
    TRY(wrapped_begin(call, &unary_operand, 1));
    TRY(override_int(call, &wrapped->node, "axis", attribute_int(call, "axis", -1)));
    return finish_qlinear(call, UNARY_SCALE);
}

static Status prepare_channels_last(Call *call)
{
    Respelled *r;
    TRY_ALLOCATE(r, pool_allocate(&call->pool, 1, sizeof *r));
    ((Wrapped *)call->state)->channels_first = r;
    respelled_begin(call, r, call->node->op, call->opset);
    r->channels_last = true;
    TRY(override_int(call, &r->node, "channels_last", 0));
    return respelled_prepare(call, r);
}

static Status prepare_global_pool(Call *call)
{
    return attribute_int(call, "channels_last", 0) ? prepare_channels_last(call)
                                                   : prepare_unary(call);
}

/* Unlike AveragePool, count_include_pad here counts what ceil_mode lets hang over the end too. So
 * that overhang is made padding. */
static Status pad_overhang(Call *call, Node *node)
{
    Pooling pooling;
    TRY(expect_rank(call->in[0], 3, MAX_RANK, "the input"));
    TRY(pooling_create(call, POOL_AVERAGE, false, &call->in[0]->shape, &pooling));
    const Window *w = &pooling.window;
    int64_t pads[2 * MAX_SPATIAL_RANK];
    for (int axis = 0; axis < w->rank; axis++) {
        int64_t last = window_reach(w, axis, w->output[axis] - 1, w->kernel[axis] - 1);
        pads[axis] = w->pad_begin[axis];
        pads[w->rank + axis] = max_int(last + 1 - w->input[axis], w->pad_end[axis]);
    }
    return override_ints(call, node, "pads", pads, 2 * (int64_t)w->rank);
}

static Status prepare_pool(Call *call)
{
    if (attribute_int(call, "channels_last", 0))
        return prepare_channels_last(call);
    TRY(wrapped_begin(call, &unary_operand, 1));
    if (attribute_int(call, "count_include_pad", 0) && attribute_int(call, "ceil_mode", 0))
        TRY(pad_overhang(call, &((Wrapped *)call->state)->node));
    return finish_qlinear(call, UNARY_SCALE);
}

static Status prepare_binary(Call *call)
{
    static const Operand operands[] = {QUANTIZED(0), QUANTIZED(3)};
    return prepare_qlinear(call, operands, COUNT(operands), 6);
}

static Status prepare_where(Call *call)
{
    static const Operand operands[] = {PLAIN_OPERAND(0), QUANTIZED(1), QUANTIZED(4)};
    return prepare_qlinear(call, operands, COUNT(operands), 7);
}

/* The output's scale and zero point come first. */
static Status prepare_concat(Call *call)
{
    REQUIRE(call->input_count % 3 == 2, "each input needs a scale and a zero point");
    int count = call->input_count / 3;
    Operand *operands;
    TRY_ALLOCATE(operands, pool_allocate(&call->pool, (size_t)count, sizeof *operands));
    for (int i = 0; i < count; i++)
        operands[i] = (Operand)QUANTIZED(2 + 3 * i);
    return prepare_qlinear(call, operands, count, 0);
}

static Status prepare_attention(Call *call)
{
    static const Operand operands[] = {
        OPERAND(DEQUANTIZED, 0, 3, 6), /* input */
        OPERAND(DEQUANTIZED, 1, 4, 7), /* weights */
        PLAIN_OPERAND(2),              /* bias */
        PLAIN_OPERAND(5),              /* mask */
        PLAIN_OPERAND(8),              /* past */
    };
    TRY(wrapped_begin(call, operands, COUNT(operands)));
    TRY(operand_per_line(call, &((Wrapped *)call->state)->operands[1], -1, -2));
    return wrapped_prepare(call, "com.microsoft", "Attention", 1, call->in[3]->type);
}

static Status prepare_embedding(Call *call)
{
    static const Operand operands[] = {
        PLAIN_OPERAND(0),                /* word ids */
        PLAIN_OPERAND(1),                /* segment ids */
        OPERAND(DEQUANTIZED, 2, 8, 13),  /* word table */
        OPERAND(DEQUANTIZED, 3, 9, 14),  /* position table */
        OPERAND(DEQUANTIZED, 4, 10, 15), /* segment table */
        OPERAND(DEQUANTIZED, 5, 11, 16), /* gamma */
        OPERAND(DEQUANTIZED, 6, 12, 17), /* beta */
        PLAIN_OPERAND(7),                /* mask */
    };
    TRY(wrapped_begin(call, operands, COUNT(operands)));
    return wrapped_prepare(call, "com.microsoft", "EmbedLayerNormalization", 1, TYPE_FLOAT32);
}

#define MICROSOFT(op_name, least, most, most_outputs, input_types, prepare_function)       \
    {                                                                                      \
        .name = (op_name), .domain = "com.microsoft", .since = 1, .inputs = {least, most}, \
        .outputs = {1, most_outputs}, .types = (input_types), WRAPPED(Wrapped),            \
        .prepare = (prepare_function), .kernel = kernel                                    \
    }

/* A zero point may be left out, so `least` stops before the first; wrapped.c checks the rest. */
static const Operator operators[] = {
    MICROSOFT("QLinearAdd", 2, 8, 1, TYPES_BYTE, prepare_binary),
    MICROSOFT("QLinearMul", 2, 8, 1, TYPES_BYTE, prepare_binary),
    MICROSOFT("QLinearSigmoid", 2, 5, 1, TYPES_BYTE, prepare_unary),
    MICROSOFT("QLinearLeakyRelu", 2, 5, 1, TYPES_BYTE, prepare_unary),
    MICROSOFT("QLinearSoftmax", 2, 5, 1, TYPES_BYTE, prepare_softmax),
    MICROSOFT("QLinearAveragePool", 2, 5, 1, TYPES_BYTE, prepare_pool),
    MICROSOFT("QLinearGlobalAveragePool", 2, 5, 1, TYPES_BYTE, prepare_global_pool),
    MICROSOFT("QLinearReduceMean", 2, 5, 1, TYPES_BYTE, prepare_unary),
    MICROSOFT("QLinearWhere", 9, 9, 1, TYPES_BOOL, prepare_where),
    MICROSOFT("QLinearConcat", 5, MANY, 1, TYPES_FLOAT, prepare_concat),
    MICROSOFT("QAttention", 5, 9, 2, TYPES_BYTE, prepare_attention),
    MICROSOFT("QEmbedLayerNormalization", 1, 18, 2, TYPES_INTEGER, prepare_embedding),
};
OPERATOR_FILE(qlinear, operators);
