/* Standard operators, as the domain com.microsoft spells them. The state of each is a Respelled.
 *
 *     GridSample, Trilu, Range       from before the standard had them; the delta may be left out
 *     ConvTransposeWithDynamicPads   ConvTranspose, with `pads` as an input before the bias
 *     QLinearConv                    with the attribute channels_last
 *     NhwcMaxPool                    MaxPool, always channels-last
 *     LinearAttention                may have fewer heads of queries or of keys than of values */
#include <inttypes.h>

#include "ops/contrib/respelled.h"
#include "ops/nn/heads.h"
#include "ops/quant/quantize.h"
#include "ops/table.h"

enum { STANDARD_OPSET = 27 }; /* which has all of them */

static Respelled *begin(Call *call, const char *name)
{
    respelled_begin(call, call->state, operator_find("", name, STANDARD_OPSET), STANDARD_OPSET);
    return call->state;
}

static Status prepare_namesake(Call *call)
{
    return respelled_prepare(call, begin(call, call->node->op->name));
}

static Status prepare_range(Call *call)
{
    enum { DELTA = 2 };
    Respelled *r = begin(call, "Range");
    Tensor one = {.type = call->in[0]->type};
    TRY_ALLOCATE(one.data, pool_allocate(&call->pool, 1, sizeof(double)));
    convert_elements(one.type, one.data, TYPE_FLOAT64, &(double){1}, 1);
    TRY_ALLOCATE(r->inputs[DELTA].fixed, pool_copy(&call->pool, &one, 1, sizeof one));
    r->node.input_count = DELTA + 1;
    return respelled_prepare(call, r);
}

static Status prepare_conv_transpose(Call *call)
{
    enum { PADS = 2, BIAS };
    Respelled *r = begin(call, "ConvTranspose");
    IntList pads;
    TRY(input_ints(call, PADS, &pads));
    if (pads.present)
        TRY(override_ints(call, &r->node, "pads", pads.values, pads.count));
    r->inputs[PADS].source = BIAS;
    r->node.input_count = BIAS;
    return respelled_prepare(call, r);
}

static Status prepare_qlinear_conv(Call *call)
{
    Respelled *r = begin(call, "QLinearConv");
    r->channels_last = attribute_int(call, "channels_last", 0);
    TRY(override_int(call, &r->node, "channels_last", 0));
    return respelled_prepare(call, r);
}

static Status prepare_max_pool(Call *call)
{
    Respelled *r = begin(call, "MaxPool");
    r->channels_last = true;
    return respelled_prepare(call, r);
}

/* Neighbouring heads of values share a head of queries or of keys, so those are repeated. */
static Status prepare_linear_attention(Call *call)
{
    enum { QUERY, KEY };
    if (attribute_int(call, "state_window", 0) != 0)
        return fail(STATUS_UNSUPPORTED,
                    "state_window is not supported: export the model for a CPU");
    Respelled *r = begin(call, "LinearAttention");
    Heads query;
    TRY(expect_rank(call->in[QUERY], 3, 3, "the queries"));
    TRY(expect_rank(call->in[KEY], 3, 3, "the keys"));
    TRY(heads_of(call->in[QUERY], attribute_int(call, "q_num_heads", 0), "the queries", &query));

    int64_t heads = attribute_int(call, "kv_num_heads", 0), width = call->in[KEY]->shape.dims[2];
    int64_t key_heads = width / query.size;
    REQUIRE(key_heads >= 1 && width % query.size == 0 && heads >= 1 && heads % key_heads == 0,
            "%" PRId64 " heads of values cannot share keys of %" PRId64
            " features in heads of %" PRId64,
            heads, width, query.size);
    r->inputs[KEY] = (RespelledInput){KEY, .heads = key_heads, .repeats = heads / key_heads};
    if (heads % query.heads == 0) {
        r->inputs[QUERY] =
            (RespelledInput){QUERY, .heads = query.heads, .repeats = heads / query.heads};
        TRY(override_int(call, &r->node, "q_num_heads", heads));
    }
    return respelled_prepare(call, r);
}

#define SPELLING(op_name, least, most, most_outputs, input_types, op_flags, prepare_function) \
    {                                                                                         \
        .name = (op_name), .domain = "com.microsoft", .since = 1, .inputs = {least, most},    \
        .outputs = {1, most_outputs}, .types = (input_types), .flags = (op_flags), RESPELLED, \
        .prepare = (prepare_function)                                                         \
    }

static const Operator operators[] = {
    SPELLING("GridSample", 2, 2, 1, TYPES_FLOAT, 0, prepare_namesake),
    SPELLING("Trilu", 1, 2, 1, TYPES_TENSOR, 0, prepare_namesake),
    SPELLING("Range", 2, 3, 1, TYPES_FLOAT | TYPES_SIGNED, 0, prepare_range),
    SPELLING("ConvTransposeWithDynamicPads", 2, 4, 1, TYPES_FLOAT, OP_PRODUCT,
             prepare_conv_transpose),
    SPELLING("QLinearConv", 8, 9, 1, TYPES_BYTE, 0, prepare_qlinear_conv),
    SPELLING("NhwcMaxPool", 1, 1, 1, TYPES_BYTE, 0, prepare_max_pool),
    SPELLING("LinearAttention", 3, 6, 2, TYPES_FLOAT, 0, prepare_linear_attention),
};
OPERATOR_FILE(spellings, operators);
