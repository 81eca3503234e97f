/* LinearAttention, in either domain. A task keeps one head's matrix S in the cache, and takes the
 * tokens through it one by one. Forgetting and writing are one pass, so the correction reads the
 * old S through a key that has decayed in its place. */
#include "ops/nn/linear_attention.h"

#include "ops/contrib/respelled.h"
#include "ops/fast/lowering.h"
#include "ops/interruption.h"
#include "ops/nn/cost.h"

typedef struct {
    const Call *call;
    const Kernels *kernels;
    LinearAttention shape;
    const float *in[BETA + 1];
    float *y, *present;
    ThreadScratch scratch;
} LinearStep;

typedef struct {
    const LinearStep *step;
    int64_t batch, head, token;
    float *matrix;
    float *kept, *weights; /* one for each row of the matrix */
    float *written;        /* one for each column */
} Head;

static const float *features(const Head *h, int input, const Heads *heads, int64_t head)
{
    return h->step->in[input] + heads_offset(heads, h->batch, head, h->token);
}

/* y = weights S */
static void read_matrix(const Head *h, float *y)
{
    int64_t rows = h->step->shape.key.size, columns = h->step->shape.value.size;
    h->step->kernels->blend_rows(
        &(Patch){.data = y, .rows = 1, .length = columns},
        &(Patch){.data = h->weights, .rows = 1, .length = rows},
        &(Patch){.data = h->matrix, .rows = rows, .length = columns, .row_step = columns});
}

static void find_kept(const Head *h)
{
    const LinearAttention *a = &h->step->shape;
    int64_t given = h->step->in[DECAY] ? a->decay.size : 0;
    if (given > 0) {
        const float *decay = features(h, DECAY, &a->decay, h->head);
        h->step->kernels->execute(&(Instruction){.operation = DO_EXP}, h->kept,
                                  (const float *[]){decay, decay, decay}, given);
    }
    for (int64_t i = given; i < a->key.size; i++)
        h->kept[i] = given > 0 ? h->kept[0] : 1;
}

static void absorb_token(const Head *h)
{
    const LinearAttention *a = &h->step->shape;
    int64_t rows = a->key.size, columns = a->value.size;
    const float *k = features(h, KEY, &a->key, h->head / (a->value.heads / a->key.heads));
    const float *v = features(h, VALUE, &a->value, h->head);
    find_kept(h);
    if (h->step->in[BETA]) {
        float beta = *features(h, BETA, &a->beta, h->head);
        for (int64_t i = 0; i < rows; i++)
            h->weights[i] = k[i] * h->kept[i];
        read_matrix(h, h->written);
        for (int64_t j = 0; j < columns; j++)
            h->written[j] = beta * (v[j] - h->written[j]);
        v = h->written;
    }
    for (int64_t i = 0; i < rows; i++) {
        float *row = h->matrix + i * columns;
        h->step->kernels->blend(row, (const float *[]){row, v}, (const float[]){h->kept[i], k[i]},
                                2, columns);
    }
}

static void answer_queries(const Head *h)
{
    const LinearAttention *a = &h->step->shape;
    int64_t readers = a->output.heads / a->value.heads;
    for (int64_t reader = h->head * readers; reader < (h->head + 1) * readers; reader++) {
        const float *q = features(h, QUERY, &a->query, reader / (a->output.heads / a->query.heads));
        h->step->kernels->scale_row(h->weights, q, (float)a->scale, a->query.size);
        read_matrix(h, h->step->y + heads_offset(&a->output, h->batch, reader, h->token));
    }
}

static void walk_heads(void *context, int64_t begin, int64_t end, int thread)
{
    const LinearStep *step = context;
    const Heads *value = &step->shape.value;
    int64_t rows = step->shape.key.size, size = rows * value->size;
    float *scratch = scratch_of(&step->scratch, thread);
    for (int64_t task = begin; task < end; task++) {
        Head h = {.step = step,
                  .batch = task / value->heads,
                  .head = task % value->heads,
                  .matrix = step->present + task * size,
                  .kept = scratch,
                  .weights = scratch + rows,
                  .written = scratch + 2 * rows};
        if (step->in[PAST_STATE])
            memcpy(h.matrix, step->in[PAST_STATE] + task * size, (size_t)size * sizeof(float));
        else
            memset(h.matrix, 0, (size_t)size * sizeof(float));
        for (; h.token < value->tokens && !must_stop(step->call); h.token++) {
            absorb_token(&h);
            answer_queries(&h);
        }
    }
}

static Status run_linear(void *parameters, int threads)
{
    const LinearAttention *a = &((const LinearStep *)parameters)->shape;
    parallel_for(threads, a->value.batch * a->value.heads,
                 task_cost_of(a->value.tokens, a->key.size * a->value.size / 4 + 100), walk_heads,
                 parameters);
    return STATUS_OK;
}

/* ONNX Runtime's operator runs the standard one on repeated heads. Here they are shared instead. */
static LinearAttention shape_of(const Call *call)
{
    const Call *standard = call->node->op->domain ? &((Respelled *)call->state)->inner : call;
    LinearAttention a = *(const LinearAttention *)standard->state;
    for (int input = QUERY; input <= KEY; input++) {
        const int64_t *dims = call->in[input]->shape.dims;
        *(input == QUERY ? &a.query : &a.key) =
            heads_create(dims[0], dims[2] / a.key.size, dims[1], a.key.size, true);
    }
    return a;
}

Status lower_linear_attention(Plan *plan, Call *call)
{
    View in[BETA + 1], y, present;
    for (int i = QUERY; i <= BETA; i++)
        if (has_output(call, ALL_STATES) ||
            (optional_input(call, i) && !is_single(call->in[i]->type)))
            return STATUS_OK;
    for (int i = QUERY; i <= BETA; i++)
        if (optional_input(call, i))
            TRY(plan_view_as(plan, input_value(call, i), TYPE_FLOAT32, layout_plain(), &in[i]));
    TRY(fast_output(plan, output_value(call), TYPE_FLOAT32, layout_plain(), &y));
    TRY(plan_new_view(plan, TYPE_FLOAT32, &call->out[PRESENT_STATE].shape, layout_plain(),
                      &present));
    if (has_output(call, PRESENT_STATE))
        TRY(plan_define(plan, call->node->outputs[PRESENT_STATE], &present));

    LinearStep *step;
    TRY(plan_keep_call(plan, call, &call));
    TRY_ALLOCATE(step, plan_step(plan, "linear attention", run_linear, sizeof *step,
                                 2 * call->multiply_adds));
    *step = (LinearStep){.call = call, .kernels = plan_kernels(plan), .shape = shape_of(call)};
    for (int i = QUERY; i <= BETA; i++)
        if (optional_input(call, i))
            plan_bind(plan, &step->in[i], &in[i]);
    plan_bind(plan, &step->y, &y);
    plan_bind(plan, &step->present, &present);
    plan_thread_scratch(plan, &step->scratch,
                        (size_t)(2 * step->shape.key.size + step->shape.value.size) *
                            sizeof(float));
    return STATUS_OK;
}
