/* MultiHeadAttention (domain com.microsoft): attention on queries, keys and values that are already
 * projected, but for a bias. They arrive in one of four forms:
 *
 *     query                                  key and value
 *     (batch, tokens, heads * size)          each (batch, tokens, heads * size)
 *     (batch, tokens, heads * size)          each (batch, heads, tokens, size), bias included
 *     (batch, tokens, heads * size)          together (batch, tokens, heads, 2, size)
 *     (batch, tokens, heads, 3, size)        inside the query */
#include "ops/contrib/multi_head.h"

enum { BIAS = PART_COUNT, MASK, SCORE_BIAS, PAST_KEY, PAST_VALUE, PAST_LENGTH, BEAM_SOURCES };
enum { SCORES = PART_COUNT }; /* an output, after the present keys and values */

typedef struct {
    MultiHead core;
    int input[PART_COUNT];
    int64_t start[PART_COUNT]; /* within that input */
} MultiHeadAttention;

static Status run(const Call *call)
{
    const MultiHeadAttention *a = call->state;
    MultiHeadData data = {
        .past = {NULL, input_reals(call, PAST_KEY), input_reals(call, PAST_VALUE)},
        .present = {NULL, output_reals(call, KEYS), output_reals(call, VALUES)},
        .scores = output_reals(call, SCORES)};
    const double *bias = input_reals(call, BIAS);
    for (int part = 0; part < PART_COUNT; part++) {
        data.given[part] = input_reals(call, a->input[part]) + a->start[part];
        if (bias && call->in[a->input[part]]->shape.rank != 4)
            data.bias[part] = bias + part * a->core.output.heads * a->core.given[QUERIES].size;
    }
    multi_head_run(call, &data);
    return STATUS_OK;
}

/* Input `first` has rank 5, and holds its own part and all later ones. */
static Status locate_interleaved(const Tensor *tensor, int first, const char *role,
                                 MultiHeadAttention *a)
{
    const int64_t *dims = tensor->shape.dims;
    int count = PART_COUNT - first;
    TRY(expect_shape(tensor, &(Shape){5, {dims[0], dims[1], dims[2], count, dims[4]}}, role));
    for (int part = first; part < PART_COUNT; part++) {
        a->core.given[part] = heads_create(dims[0], dims[2], dims[1], count * dims[4], true);
        a->core.given[part].size = dims[4];
        a->input[part] = first;
        a->start[part] = (part - first) * dims[4];
    }
    return STATUS_OK;
}

static Status locate_parts(Call *call, MultiHeadAttention *a)
{
    static const char *const roles[] = {"the query", "the key", "the value"};
    int64_t heads = attribute_int(call, "num_heads", 0);
    for (int part = 0; part < PART_COUNT; part++) {
        const Tensor *tensor = optional_input(call, part);
        REQUIRE(tensor, "%s is left out", roles[part]);
        TRY(expect_same_type(tensor, call->in[0], roles[part]));
        if (tensor->shape.rank == 5 && part != VALUES)
            return locate_interleaved(tensor, part, roles[part], a);
        TRY(expect_rank(tensor, 3, part == QUERIES ? 3 : 4, roles[part]));
        TRY(heads_of(tensor, heads, roles[part], &a->core.given[part]));
        a->input[part] = part;
    }
    return STATUS_OK;
}

static Status prepare(Call *call)
{
    if (optional_input(call, PAST_LENGTH) || optional_input(call, BEAM_SOURCES))
        return fail(STATUS_UNSUPPORTED,
                    "a past that shares its buffer with the present is not supported");
    MultiHeadAttention *a = call->state;
    MultiHead *m = &a->core;
    TRY(locate_parts(call, a));

    const Tensor *past = optional_input(call, PAST_KEY);
    REQUIRE(!past == !optional_input(call, PAST_VALUE),
            "it has only one of past_key and past_value");
    if (past) {
        TRY(expect_rank(past, 4, 4, "past_key"));
        m->past_tokens = past->shape.dims[2];
    }
    m->mask_input = MASK;
    m->score_bias_input = SCORE_BIAS;
    Type type = call->in[0]->type;
    TRY(multi_head_prepare(call, type));

    const Heads *y = &m->output;
    TRY(expect_operand(call, BIAS, &(Shape){1, {y->heads * (2 * m->given[KEYS].size + y->size)}},
                       "the bias"));
    for (int part = KEYS; part <= VALUES; part++) {
        Shape shape = heads_shape(&m->joined[part], false);
        if (has_output(call, part))
            set_output(call, part, type, &shape);
        shape.dims[2] = m->past_tokens;
        TRY(expect_operand(call, PAST_KEY + part - KEYS, &shape,
                           part == KEYS ? "past_key" : "past_value"));
    }
    if (has_output(call, SCORES))
        set_output(call, SCORES, type,
                   &(Shape){4, {y->batch, y->heads, y->tokens, m->joined[KEYS].tokens}});
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "MultiHeadAttention",
     .domain = "com.microsoft",
     .since = 1,
     .inputs = {1, 10},
     .outputs = {1, 4},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .flags = OP_PRODUCT,
     .state_size = sizeof(MultiHeadAttention),
     .prepare = prepare,
     .run = run},
};
OPERATOR_FILE(multi_head_attention, operators);
