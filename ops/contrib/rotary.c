/* RotaryEmbedding (domain com.microsoft): the operator of ops/nn/rotary_embedding.c, with its
 * inputs in another order. The positions are one for each token, or one number from which every
 * sequence counts up.
 *
 * MRotaryEmbedding serves models that read video, where a token has three positions: its time, its
 * row and its column. `mrope_section` says how many pairs are turned by each of them. */
#include "ops/contrib/rotary.h"

#include <inttypes.h>

#include "ops/shape/indexing.h"

enum { STREAMS = 3 };

int64_t rotary_position(const Call *call, int stream, int64_t row)
{
    const MicrosoftRotary *rotary = call->state;
    const Tensor *positions = call->in[ROTARY_POSITIONS];
    const Heads *layout = &rotary->layout;
    if (rotary->from_offset)
        return index_at(positions, 0) + row % layout->tokens;
    return index_at(positions, stream * layout->batch * layout->tokens + row);
}

/* A task is one token, with all its heads. */
static void kernel(const Call *call, Tasks tasks)
{
    const MicrosoftRotary *rotary = call->state;
    const Heads *layout = &rotary->layout;
    int64_t pairs = rotary->rotation.pairs;
    double *angles = tasks.scratch;

    for (int64_t row = tasks.begin; row < tasks.end; row++) {
        for (int64_t pair = 0; pair < pairs; pair++) {
            int stream = rotary->streams ? rotary->streams[pair] : 0;
            int64_t entry = rotary_position(call, stream, row) * pairs + pair;
            angles[pair] = rotary->scale * tensor_real(call->in[ROTARY_COSINES], entry);
            angles[pairs + pair] = rotary->scale * tensor_real(call->in[ROTARY_SINES], entry);
        }
        for (int64_t head = 0; head < layout->heads; head++) {
            int64_t start = heads_offset(layout, row / layout->tokens, head, row % layout->tokens);
            rotation_apply(&rotary->rotation, angles, input_reals(call, 0) + start,
                           output_reals(call, 0) + start);
        }
    }
}

static Status check_positions(const Call *call)
{
    const MicrosoftRotary *rotary = call->state;
    const Tensor *positions = call->in[ROTARY_POSITIONS], *table = call->in[ROTARY_COSINES];
    for (int64_t i = 0; i < tensor_count(positions); i++)
        TRY(rotation_check_position(table, index_at(positions, i)));
    return rotation_check_position(table, rotary_position(call, 0, rotary->layout.tokens - 1));
}

static Status prepare_rotation(Call *call, MicrosoftRotary *rotary)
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

    set_output(call, 0, x->type, &x->shape);
    call->raw_inputs |= 1U << ROTARY_POSITIONS;
    call->task_scratch_bytes = width * (int64_t)sizeof(double);
    call->task_count = rotary->layout.batch * rotary->layout.tokens;
    call->task_cost = (3 * rotary->layout.heads + 20) * rotary->layout.size;
    return STATUS_OK;
}

static Status prepare_plain(Call *call)
{
    MicrosoftRotary *rotary = call->state;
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
        return pair / STREAMS < sections[pair % STREAMS] ? (uint8_t)(pair % STREAMS) : 0;
    return pair < sections[0] ? 0 : pair < sections[0] + sections[1] ? 1 : 2;
}

static Status prepare_multimodal(Call *call)
{
    MicrosoftRotary *rotary = call->state;
    TRY(prepare_rotation(call, rotary));
    rotary->scale = attribute_float(call, "scale", 1);

    IntList sections = attribute_ints(call, "mrope_section");
    int64_t pairs = rotary->rotation.pairs, left = pairs;
    for (int64_t i = 0; i < sections.count && left >= 0; i++)
        left = sections.values[i] < 0 ? -1 : left - sections.values[i];
    REQUIRE(sections.count == STREAMS && left == 0,
            "mrope_section needs three sizes that add up to the %" PRId64 " pairs", pairs);
    int64_t order = attribute_int(call, "mrope_layout", 0);
    REQUIRE(order == 0 || order == 1, "mrope_layout is %" PRId64 ", and must be 0 or 1", order);

    uint8_t *streams;
    TRY_ALLOCATE(streams, pool_allocate(&call->pool, (size_t)pairs, 1));
    for (int64_t pair = 0; pair < pairs; pair++)
        streams[pair] = stream_of(sections.values, order == 1, pair);
    rotary->streams = streams;
    return expect_shape(call->in[ROTARY_POSITIONS],
                        &(Shape){3, {STREAMS, rotary->layout.batch, rotary->layout.tokens}},
                        "position_ids");
}

#define ROTARY(op_name, prepare_function)                                           \
    {                                                                               \
        .name = (op_name), .domain = "com.microsoft", .since = 1, .inputs = {4, 4}, \
        .outputs = {1, 1}, .types = TYPES_FLOAT, .elements = ELEMENTS_REAL,         \
        .state_size = sizeof(MicrosoftRotary), .prepare = (prepare_function),       \
        .run = check_positions, .kernel = kernel                                    \
    }

static const Operator operators[] = {
    ROTARY("RotaryEmbedding", prepare_plain),
    ROTARY("MRotaryEmbedding", prepare_multimodal),
};
OPERATOR_FILE(rotary, operators);
