/* Attention (domain com.microsoft): a whole self-attention layer, but for its last projection.
 *
 *     [queries, keys, values] = x weights + bias        x is (batch, tokens, features)
 *
 * `qkv_hidden_sizes` gives the widths of the three, which are otherwise equal. The past and the
 * present hold the keys and then the values: (2, batch, heads, tokens, size). */
#include <inttypes.h>

#include "ops/contrib/multi_head.h"
#include "ops/math/matmul.h"

enum { WEIGHTS = 1, BIAS, MASK, PAST, SCORE_BIAS }; /* inputs */
enum { PRESENT = 1 };                               /* an output */

typedef struct {
    MultiHead core;
    MatMul projection;
    int64_t projected_at;             /* in bytes, within the scratch */
    int64_t first_column[PART_COUNT]; /* of the projection */
} SelfAttention;

static double *projected(const Call *call)
{
    return (double *)((char *)call->scratch + ((const SelfAttention *)call->state)->projected_at);
}

/* A task is one token. */
static void project_kernel(const Call *call, Tasks tasks)
{
    const MatMul *p = &((const SelfAttention *)call->state)->projection;
    for (int64_t token = tasks.begin; token < tasks.end; token++)
        vector_times_matrix(projected(call) + token * p->columns,
                            input_reals(call, 0) + token * p->depth, 1, input_reals(call, WEIGHTS),
                            p->b, p->depth, p->columns);
}

static Status run(const Call *call)
{
    const SelfAttention *a = call->state;
    const MatMul *p = &a->projection;
    run_tasks(call, project_kernel, p->batch_count * p->rows, p->depth * p->columns);

    const double *bias = input_reals(call, BIAS), *past = input_reals(call, PAST);
    double *present = output_reals(call, PRESENT);
    MultiHeadData data = {.past[KEYS] = past, .present[KEYS] = present};
    if (past)
        data.past[VALUES] = past + tensor_count(call->in[PAST]) / 2;
    if (present)
        data.present[VALUES] = present + tensor_count(&call->out[PRESENT]) / 2;
    for (int part = 0; part < PART_COUNT; part++) {
        data.given[part] = projected(call) + a->first_column[part];
        data.bias[part] = bias ? bias + a->first_column[part] : NULL;
    }
    multi_head_run(call, &data);
    return STATUS_OK;
}

static Status divide_projection(Call *call, SelfAttention *a)
{
    const MatMul *p = &a->projection;
    IntList widths = attribute_ints(call, "qkv_hidden_sizes");
    int64_t heads = attribute_int(call, "num_heads", 0), column = 0;
    REQUIRE(widths.count == 0 || widths.count == PART_COUNT, "qkv_hidden_sizes needs three sizes");
    for (int part = 0; part < PART_COUNT; part++) {
        int64_t width = widths.count ? widths.values[part] : p->columns / PART_COUNT;
        REQUIRE(heads >= 1 && heads <= width && width <= p->columns && width % heads == 0,
                "%" PRId64 " of the weights' %" PRId64 " columns do not divide into %" PRId64
                " heads",
                width, p->columns, heads);
        a->core.given[part] = (Heads){p->batch_count,
                                      heads,
                                      p->rows,
                                      width / heads,
                                      .batch_step = p->rows * p->columns,
                                      .head_step = width / heads,
                                      .token_step = p->columns};
        a->first_column[part] = column;
        column += width;
    }
    REQUIRE(column == p->columns,
            "the weights have %" PRId64 " columns, and the queries, keys and values %" PRId64,
            p->columns, column);
    return STATUS_OK;
}

static Status prepare_cache(Call *call, const MultiHead *m)
{
    const Heads *k = &m->joined[KEYS];
    REQUIRE(k->size == m->output.size, "a past or a present needs keys and values of one size");
    if (has_output(call, PRESENT))
        set_output(call, PRESENT, call->in[0]->type,
                   &(Shape){5, {2, k->batch, k->heads, k->tokens, k->size}});
    return expect_operand(call, PAST, &(Shape){5, {2, k->batch, k->heads, m->past_tokens, k->size}},
                          "the past");
}

static Status prepare(Call *call)
{
    static const char *const unsupported[] = {"do_rotary", "past_present_share_buffer", NULL};
    for (const char *const *name = unsupported; *name; name++)
        if (attribute_int(call, *name, 0))
            return fail(STATUS_UNSUPPORTED, "the attribute \"%s\" is not supported", *name);

    SelfAttention *a = call->state;
    const Tensor *x = call->in[0], *weights = call->in[WEIGHTS], *past = optional_input(call, PAST);
    TRY(expect_rank(x, 3, 3, "the input"));
    TRY(expect_rank(weights, 2, 2, "the weights"));
    TRY(expect_same_type(weights, x, "the weights"));
    TRY(matmul_geometry(&x->shape, &weights->shape, &a->projection));
    TRY(expect_operand(call, BIAS, &(Shape){1, {a->projection.columns}}, "the bias"));
    TRY(divide_projection(call, a));

    if (past) {
        TRY(expect_rank(past, 5, 5, "the past"));
        a->core.past_tokens = past->shape.dims[3];
    }
    a->core.mask_input = MASK;
    a->core.score_bias_input = SCORE_BIAS;
    TRY(multi_head_prepare(call, x->type));

    int64_t projected_count = shape_count(&a->projection.output);
    a->projected_at = call->scratch_bytes;
    call->scratch_bytes += projected_count * (int64_t)sizeof(double);
    call->multiply_adds += (double)projected_count * (double)a->projection.depth;
    return past || has_output(call, PRESENT) ? prepare_cache(call, &a->core) : STATUS_OK;
}

static const Operator operators[] = {
    {.name = "Attention",
     .domain = "com.microsoft",
     .since = 1,
     .inputs = {2, 7},
     .outputs = {1, 2},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .flags = OP_PRODUCT,
     .state_size = sizeof(SelfAttention),
     .prepare = prepare,
     .run = run},
};
OPERATOR_FILE(self_attention, operators);
