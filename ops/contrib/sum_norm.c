/* A sum and the LayerNormalization after it, as ONNX Runtime's optimiser joins them (domain
 * com.microsoft). The rows run along the last axis, and the sum is an optional output.
 *
 *     SkipLayerNormalization             x + skip + bias
 *     SkipSimplifiedLayerNormalization   the same, before an RMSNormalization
 *     EmbedLayerNormalization            the embeddings of a token's word, position and segment */
#include "ops/contrib/sum_norm.h"

#include <inttypes.h>
#include <string.h>

#include "ops/nn/layer_norm.h"
#include "ops/shape/indexing.h"

/* Output 0 holds the sum of `row`. Copies it to `sum_output`, and then normalises it in place. */
static RowStatistics normalize_row(const Call *call, int64_t row, int sum_output)
{
    const SumNorm *norm = call->state;
    const double *scale = input_reals(call, norm->scale), *shift = input_reals(call, norm->shift);
    double *y = output_reals(call, 0) + row * norm->length;
    if (has_output(call, sum_output))
        memcpy(output_reals(call, sum_output) + row * norm->length, y, norm->length * sizeof *y);
    RowStatistics statistics = standardize_row(y, y, norm->length, norm->epsilon, norm->centred);
    for (int64_t i = 0; i < norm->length; i++)
        y[i] = y[i] * scale[i] + (shift ? shift[i] : 0);
    return statistics;
}

/* The state has its inputs' places; this checks them and does the rest. */
static Status prepare_norm(Call *call, const Tensor *like, const Shape *shape, int sum_output)
{
    SumNorm *norm = call->state;
    TRY(shape_check(shape));
    norm->rows = shape_product(shape, 0, shape->rank - 1);
    norm->length = shape->dims[shape->rank - 1];
    norm->epsilon = attribute_float(call, "epsilon", 1e-12F);
    REQUIRE(norm->length > 0, "the rows are empty");
    REQUIRE(optional_input(call, norm->scale), "gamma is left out");

    const int vectors[] = {norm->scale, norm->shift, norm->bias};
    const char *const roles[] = {"gamma", "beta", "the bias"};
    for (int i = 0; i < 3; i++)
        if (optional_input(call, vectors[i])) {
            TRY(expect_same_type(call->in[vectors[i]], like, roles[i]));
            TRY(expect_count(call->in[vectors[i]], norm->length, roles[i]));
        }
    set_output(call, 0, like->type, shape);
    if (has_output(call, sum_output))
        set_output(call, sum_output, like->type, shape);
    call->task_count = norm->rows;
    call->task_cost = 12 * norm->length;
    return STATUS_OK;
}

/* ---- SkipLayerNormalization. A task is one row. */

enum { SKIP = 1, NEVER_GIVEN = MANY };          /* inputs */
enum { MEAN = 1, INVERSE_DEVIATION, SKIP_SUM }; /* outputs */

static void skip_kernel(const Call *call, Tasks tasks)
{
    const SumNorm *norm = call->state;
    const double *bias = input_reals(call, norm->bias);
    for (int64_t row = tasks.begin; row < tasks.end; row++) {
        int64_t start = row * norm->length;
        const double *x = input_reals(call, 0) + start;
        const double *skip = input_reals(call, SKIP) + start % tensor_count(call->in[SKIP]);
        for (int64_t i = 0; i < norm->length; i++)
            output_reals(call, 0)[start + i] = x[i] + skip[i] + (bias ? bias[i] : 0);

        RowStatistics statistics = normalize_row(call, row, SKIP_SUM);
        if (has_output(call, MEAN))
            output_reals(call, MEAN)[row] = statistics.mean;
        if (has_output(call, INVERSE_DEVIATION))
            output_reals(call, INVERSE_DEVIATION)[row] = statistics.inverse_deviation;
    }
}

static Status prepare_skip(Call *call)
{
    const Tensor *x = call->in[0], *skip = call->in[SKIP];
    TRY(expect_rank(x, 2, 3, "the input"));
    TRY(expect_same_type(skip, x, "the skip"));
    int64_t image_size = shape_product(&x->shape, x->shape.rank - 2, x->shape.rank);
    bool for_all_images = skip->shape.rank >= 2 && shape_broadcasts_to(&skip->shape, &x->shape) &&
                          shape_product(&skip->shape, 0, skip->shape.rank - 2) == 1 &&
                          tensor_count(skip) == image_size;
    if (!for_all_images)
        TRY(expect_shape(skip, &x->shape, "the skip"));

    *(SumNorm *)call->state = *(const SumNorm *)call->node->op->details;
    Shape statistics = x->shape;
    statistics.dims[statistics.rank - 1] = 1;
    for (int output = MEAN; output <= INVERSE_DEVIATION; output++)
        if (has_output(call, output))
            set_output(call, output, TYPE_FLOAT32, &statistics);
    return prepare_norm(call, x, &x->shape, SKIP_SUM);
}

/* ---- EmbedLayerNormalization. A task is one token. */

enum { WORD_IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, GAMMA, BETA, MASK, POSITION_IDS };
enum { TOKEN_COUNTS = 1, EMBEDDING_SUM }; /* outputs */

typedef struct {
    int ids, table;
    const char *id_role, *table_role;
} Embedding;

static const Embedding embeddings[] = {
    {WORD_IDS, WORDS, "a word id", "the word embedding"},
    {POSITION_IDS, POSITIONS, "a position id", "the position embedding"},
    {SEGMENT_IDS, SEGMENTS, "a segment id", "the segment embedding"},
};
enum { EMBEDDING_COUNT = sizeof embeddings / sizeof embeddings[0] };

static void embed_kernel(const Call *call, Tasks tasks)
{
    int64_t length = ((const SumNorm *)call->state)->length;
    double *row = tasks.scratch;
    for (int64_t token = tasks.begin; token < tasks.end; token++) {
        double *y = output_reals(call, 0) + token * length;
        memset(y, 0, length * sizeof *y);
        for (const Embedding *e = embeddings; e < embeddings + EMBEDDING_COUNT; e++) {
            const Tensor *table = optional_input(call, e->table),
                         *ids = optional_input(call, e->ids);
            if (!table)
                continue;
            int64_t id =
                ids ? index_at(ids, token % tensor_count(ids)) : token % call->out[0].shape.dims[1];
            widen_row(table, id, length, row);
            for (int64_t i = 0; i < length; i++)
                y[i] += row[i];
        }
        normalize_row(call, token, EMBEDDING_SUM);
    }
}

/* Checks the ids, and counts the tokens of each sentence that the mask keeps. */
static Status run_embed(const Call *call)
{
    for (const Embedding *e = embeddings; e < embeddings + EMBEDDING_COUNT; e++)
        if (optional_input(call, e->ids))
            TRY(check_range(call->in[e->ids], 0, call->in[e->table]->shape.dims[0] - 1,
                            e->id_role));

    const double *mask = input_reals(call, MASK);
    int64_t batch = call->in[WORD_IDS]->shape.dims[0], tokens = call->in[WORD_IDS]->shape.dims[1];
    for (int64_t sentence = 0; sentence < batch; sentence++) {
        double count = 0;
        for (int64_t i = 0; mask && i < tokens; i++)
            count += mask[sentence * tokens + i] != 0;
        output_reals(call, TOKEN_COUNTS)[sentence] = count;
    }
    return STATUS_OK;
}

static Status prepare_embedding(Call *call, const Embedding *e)
{
    const Tensor *table = optional_input(call, e->table), *ids = optional_input(call, e->ids);
    if (e->table == SEGMENTS && !table && !ids)
        return STATUS_OK;
    REQUIRE(table, "%s is left out", e->table_role);
    REQUIRE(ids || e->table == POSITIONS, "%s has no ids", e->table_role);
    TRY(expect_type(table, TYPES_FLOAT, e->table_role));
    TRY(expect_rank(table, 2, 2, e->table_role));
    TRY(expect_shape(table, &(Shape){2, {table->shape.dims[0], call->in[WORDS]->shape.dims[1]}},
                     e->table_role));

    call->raw_inputs |= 1U << e->table | 1U << e->ids;
    Shape tokens = call->in[WORD_IDS]->shape;
    if (!ids) {
        REQUIRE(tokens.dims[1] <= table->shape.dims[0],
                "there are %" PRId64 " tokens, and embeddings for %" PRId64 " positions",
                tokens.dims[1], table->shape.dims[0]);
        return STATUS_OK;
    }
    if (e->table == POSITIONS && ids->shape.dims[0] == 1)
        tokens.dims[0] = 1;
    TRY(expect_type(ids, TYPES_INDEX, e->id_role));
    return expect_shape(ids, &tokens, e->id_role);
}

static Status prepare_embed(Call *call)
{
    const Shape *tokens = &call->in[WORD_IDS]->shape;
    TRY(expect_rank(call->in[WORD_IDS], 2, 2, "the word ids"));
    for (int i = 0; i < EMBEDDING_COUNT; i++)
        TRY(prepare_embedding(call, &embeddings[i]));
    if (optional_input(call, MASK)) {
        TRY(expect_type(call->in[MASK], TYPES_INDEX, "the mask"));
        TRY(expect_shape(call->in[MASK], tokens, "the mask"));
    }
    set_output(call, TOKEN_COUNTS, TYPE_INT32, &(Shape){1, {tokens->dims[0]}});

    *(SumNorm *)call->state =
        (SumNorm){.centred = true, .scale = GAMMA, .shift = BETA, .bias = NEVER_GIVEN};
    Shape shape = {3, {tokens->dims[0], tokens->dims[1], call->in[WORDS]->shape.dims[1]}};
    call->task_scratch_bytes = shape.dims[2] * (int64_t)sizeof(double);
    return prepare_norm(call, call->in[WORDS], &shape, EMBEDDING_SUM);
}

#define SKIP_NORM(op_name, most_inputs, ...)                                                  \
    {                                                                                         \
        .name = (op_name), .domain = "com.microsoft", .since = 1, .inputs = {3, most_inputs}, \
        .outputs = {1, 4}, .types = TYPES_FLOAT, .elements = ELEMENTS_REAL,                   \
        .state_size = sizeof(SumNorm), .details = &(const SumNorm){__VA_ARGS__},              \
        .prepare = prepare_skip, .kernel = skip_kernel                                        \
    }

static const Operator operators[] = {
    SKIP_NORM("SkipLayerNormalization", 5, .centred = true, .scale = 2, .shift = 3, .bias = 4),
    SKIP_NORM("SkipSimplifiedLayerNormalization", 4, .scale = 2, .shift = NEVER_GIVEN, .bias = 3),
    {.name = "EmbedLayerNormalization",
     .domain = "com.microsoft",
     .since = 1,
     .inputs = {1, 9},
     .outputs = {1, 3},
     .types = TYPES_INDEX,
     .elements = ELEMENTS_REAL,
     .state_size = sizeof(SumNorm),
     .prepare = prepare_embed,
     .run = run_embed,
     .kernel = embed_kernel},
};
OPERATOR_FILE(sum_norm, operators);
