/* RotaryEmbedding (domain com.microsoft): the operator of ops/nn/rotary_embedding.c, with its
 * inputs in another order. The positions are one for each token, or one number from which every
 * sequence counts up.
 *
 * MRotaryEmbedding serves models that read video, where a token has three positions: its time, its
 * row and its column. `mrope_section` says how many pairs are turned by each of them. */
#include <inttypes.h>

#include "ops/nn/rotary_embedding.h"
#include "ops/shape/indexing.h"

enum { ROTARY_POSITIONS = 1, ROTARY_COSINES, ROTARY_SINES }; /* inputs */

static Status prepare_rotation(Call *call, Rotary *rotary)
{
    const Tensor *x = call->in[0], *cosines = call->in[ROTARY_COSINES];
    TRY(expect_rank(cosines, 2, 2, "cos_cache"));
    int64_t heads = attribute_int(call, "num_heads", 0), width = 2 * cosines->shape.dims[1];
    int64_t turned = attribute_int(call, "rotary_embedding_dim", 0);
    if (heads == 0 && x->shape.rank == 3) { /* the tables tell the size of a head */
        REQUIRE(turned == 0, "rotary_embedding_dim needs num_heads");
        REQUIRE(width > 0 && x->shape.dims[2] % width == 0,
                "%" PRId64 " features do not divide into the heads of %" PRId64
                " that cos_cache turns",
                x->shape.dims[2], width);
        heads = x->shape.dims[2] / width;
    }
    TRY(heads_of(x, heads, "the input", &rotary->layout));
    TRY(rotation_create(rotary->layout.size, turned, attribute_int(call, "interleaved", 0) == 1,
                        &rotary->rotation));

    /* Tables as wide as a whole head pass too. ONNX Runtime still takes their rows to be as long as
     * there are pairs. */
    Rotation tabled = rotary->rotation;
    tabled.pairs = width == tabled.size ? width / 2 : tabled.pairs;
    TRY(rotation_check_tables(call, ROTARY_COSINES, &tabled));
    TRY(expect_type(call->in[ROTARY_POSITIONS], TYPES_INDEX, "position_ids"));

    rotary->cosines = ROTARY_COSINES;
    rotary->positions = ROTARY_POSITIONS;
    rotary->angle_rows = rotary->layout.batch * rotary->layout.tokens;
    rotary_set_output(call);
    return STATUS_OK;
}

static Status prepare_plain(Call *call)
{
    Rotary *rotary = call->state;
    const Tensor *positions = call->in[ROTARY_POSITIONS];
    TRY(prepare_rotation(call, rotary));
    rotary->scale = 1; /* ONNX Runtime reads the attribute, and does not use it */
    rotary->from_offset = positions->shape.rank <= 1 && tensor_count(positions) == 1;
    if (rotary->from_offset)
        return STATUS_OK;
    return expect_shape(positions, &(Shape){2, {rotary->layout.batch, rotary->layout.tokens}},
                        "position_ids");
}

/* The sections follow each other, or with `in_turns` take turns until each has its share. */
static uint8_t stream_of(const int64_t *sections, bool in_turns, int64_t pair)
{
    if (in_turns)
        return pair / ROTARY_STREAMS < sections[pair % ROTARY_STREAMS]
                   ? (uint8_t)(pair % ROTARY_STREAMS)
                   : 0;
    return pair < sections[0] ? 0 : pair < sections[0] + sections[1] ? 1 : 2;
}

static Status prepare_multimodal(Call *call)
{
    Rotary *rotary = call->state;
    TRY(prepare_rotation(call, rotary));
    rotary->scale = attribute_float(call, "scale", 1);

    IntList sections = attribute_ints(call, "mrope_section");
    int64_t pairs = rotary->rotation.pairs, left = pairs;
    for (int64_t i = 0; i < sections.count && left >= 0; i++)
        left = sections.values[i] < 0 ? -1 : left - sections.values[i];
    REQUIRE(sections.count == ROTARY_STREAMS && left == 0,
            "mrope_section needs three sizes that add up to the %" PRId64 " pairs", pairs);
    int64_t order = attribute_int(call, "mrope_layout", 0);
    REQUIRE(order == 0 || order == 1, "mrope_layout is %" PRId64 ", and must be 0 or 1", order);

    uint8_t *streams;
    TRY_ALLOCATE(streams, pool_allocate(&call->pool, (size_t)pairs, 1));
    for (int64_t pair = 0; pair < pairs; pair++)
        streams[pair] = stream_of(sections.values, order == 1, pair);
    rotary->streams = streams;
    return expect_shape(call->in[ROTARY_POSITIONS],
                        &(Shape){3, {ROTARY_STREAMS, rotary->layout.batch, rotary->layout.tokens}},
                        "position_ids");
}

#define ROTARY(op_name, prepare_function)                                           \
    {                                                                               \
        .name = (op_name), .domain = "com.microsoft", .since = 1, .inputs = {4, 4}, \
        .outputs = {1, 1}, .types = TYPES_FLOAT, .elements = ELEMENTS_REAL,         \
        .state_size = sizeof(Rotary), .prepare = (prepare_function),                \
        .run = rotary_check_positions, .kernel = rotary_kernel                      \
    }

static const Operator operators[] = {
    ROTARY("RotaryEmbedding", prepare_plain),
    ROTARY("MRotaryEmbedding", prepare_multimodal),
};
OPERATOR_FILE(rotary, operators);
