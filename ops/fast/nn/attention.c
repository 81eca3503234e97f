/* A task takes a block of queries through both GEMMs, so the scores exist only a block at a time,
 * in the cache. For many queries, the keys and values of each head are first packed as weights. A
 * few, as in decoding, read them where they lie. */
#include "ops/fast/nn/attention.h"

#include "ops/fast/gemm/packing.h"
#include "ops/fast/gemm/prefetch.h"

enum { QUERIES, KEYS, VALUES, OUTPUT, MASK, OPERANDS = MASK + MOST_MASKS };

/* A block reads all its head's keys and values again, so it has at least a few tiles of queries. */
enum { FEWEST_QUERIES = 4 * MR, MOST_QUERIES = 11 * MR };

typedef struct {
    float *data[OPERANDS];
    Strides strides[OPERANDS];
    Shape heads, shared_heads;
    int64_t sharing, queries, block_rows, row_blocks, score_pitch;
    float scale;
    bool hidden_rows_are_0, unpacked;
    VisibleKeys *visible;
    const void *context;
    Rounding roundings[ATTENTION_ROUNDINGS];

    Packing keys, values; /* of as many keys as any query sees in this run */
    int64_t key_count;    /* of all that there are */
    ThreadScratch packed, scratch;
} AttentionStep;

/* Rows of one head. For the keys and values, `head` counts the shared ones. */
static Patch rows_of(const AttentionStep *step, int operand, int64_t head, int64_t first,
                     int64_t count)
{
    const Strides *strides = &step->strides[operand];
    const Shape *heads = operand == KEYS || operand == VALUES ? &step->shared_heads : &step->heads;
    int64_t pitch = strides->step[heads->rank + (operand == KEYS)];
    return (Patch){
        .data = step->data[operand] + strided_offset(heads, strides, head) + first * pitch,
        .rows = count,
        .length = operand == QUERIES || operand == KEYS ? step->keys.depth : step->values.columns,
        .row_step = pitch};
}

/* Returns the end of the keys that any of a block of queries sees. Unless each sees all, fills in
 * `seen`. */
static int64_t find_visible(const AttentionStep *step, int64_t head, int64_t first, int64_t count,
                            KeyRange *seen)
{
    if (!step->visible)
        return step->key_count;
    int64_t batch = head / shape_product(&step->heads, 1, step->heads.rank), end = 1;
    for (int64_t r = 0; r < count; r++) {
        seen[r] = step->visible(step->context, batch, first + r);
        seen[r].end = min_int(seen[r].end, step->key_count);
        end = max_int(end, seen[r].end);
    }
    return end;
}

/* ---- From scores to weights */

static void round_scores(const AttentionStep *step, AttentionRounding which, const Patch *scores,
                         const Patch *addend)
{
    Epilogue epilogue = {.roundings = &step->roundings[which],
                         .rounding_count = step->roundings[which].scale != 0,
                         .residual = addend ? addend->data : NULL,
                         .residual_type = TYPE_FLOAT32,
                         .residual_pitch = addend ? addend->row_step : 0,
                         .type = TYPE_FLOAT32,
                         .output = scores->data,
                         .pitch = scores->row_step};
    if (epilogue.rounding_count > 0 || addend)
        step->keys.kernels->finish(&epilogue, &(Sums){.data = scores->data,
                                                      .pitch = scores->row_step,
                                                      .rows = scores->rows,
                                                      .columns = scores->length});
}

/* Dividing by the totals is left to the end, where the rows are shorter; unless the weights are to
 * be rounded. */
static void weigh(const AttentionStep *step, int64_t head, int64_t first, const Patch *scores,
                  const KeyRange *seen, float *totals)
{
    ScoreRows rows = {.x = *scores,
                      .y = *scores,
                      .factor = step->scale,
                      .seen = step->visible ? seen : NULL,
                      .totals = totals};
    for (int i = 0; i < MOST_MASKS && step->data[MASK + i]; i++)
        rows.masks[i] = rows_of(step, MASK + i, head, first, scores->rows);
    bool rounds_masked = step->roundings[ROUND_MASKED].scale != 0;
    round_scores(step, ROUND_SCORES, scores, rounds_masked ? rows.masks : NULL);
    round_scores(step, ROUND_MASKED, scores, NULL);
    rows.masks[0].data = rounds_masked ? NULL : rows.masks[0].data;
    step->keys.kernels->exponentials(&rows);
    if (step->roundings[ROUND_WEIGHTS].scale == 0)
        return;
    step->keys.kernels->divide_rows(scores, totals, step->hidden_rows_are_0);
    round_scores(step, ROUND_WEIGHTS, scores, NULL);
}

static void normalize(const AttentionStep *step, const Patch *output, const float *totals)
{
    if (step->roundings[ROUND_WEIGHTS].scale == 0)
        step->keys.kernels->divide_rows(output, totals, step->hidden_rows_are_0);
}

/* ---- Many queries */

/* A thread keeps the last shared head that it packed: its keys, and then its values. */
static const char *packed_head(const AttentionStep *step, int64_t shared_head, int thread)
{
    int64_t *held = scratch_of(&step->packed, thread);
    char *keys = (char *)held + CACHE_LINE;
    if (*held != shared_head) {
        pack_matrix(&step->keys, keys, rows_of(step, KEYS, shared_head, 0, 0).data);
        pack_matrix(&step->values, keys + packed_bytes(&step->keys),
                    rows_of(step, VALUES, shared_head, 0, 0).data);
        *held = shared_head;
    }
    return keys;
}

/* `a` times the first a->length rows of a packed matrix, for the panels that `result` reaches. A
 * sum that stops short would lose its place in all panels but the first, so it takes one a call. */
static void multiply(const Packing *packing, const void *packed, const Patch *a,
                     const Patch *result, void *partial_sums, PrefetchList *ahead)
{
    Epilogue plain = {.type = TYPE_FLOAT32, .output = result->data, .pitch = result->row_step};
    int64_t panel = packing->kernels->panel_columns[WORD_FLOAT];
    int64_t together = a->length < packing->depth ? panel : round_up(result->length, panel);
    for (int64_t column = 0; column < result->length; column += together) {
        Gemm gemm = gemm_of(packing, packed, column, together);
        gemm.rows = a->rows;
        gemm.a = a->data;
        gemm.a_pitch = a->row_step * WORD_BYTES;
        gemm.row_bytes = a->length * WORD_BYTES;
        gemm.partial_sums = partial_sums;
        gemm.epilogue = &plain;
        gemm.prefetch = ahead;
        run_gemm(packing, &gemm);
    }
}

/* A head has short pieces of many rows, which the CPU does not foresee. Each block asks for the
 * queries and outputs of the next, and for its share of the next head's keys and values. */
static PrefetchList *prefetch_after(const AttentionStep *step, int64_t task, PrefetchList *ahead)
{
    prefetch_clear(ahead);
    for (int operand = QUERIES; operand <= OUTPUT; operand++) {
        bool shared = operand == KEYS || operand == VALUES;
        int64_t next = task + (shared ? step->row_blocks : 1), head = next / step->row_blocks;
        int64_t rows = shared ? step->keys.columns : step->queries;
        int64_t most = shared ? divide_up(rows, step->row_blocks) : step->block_rows;
        int64_t first = next % step->row_blocks * most;
        bool gapless = (operand == KEYS     ? step->keys.depth_step
                        : operand == VALUES ? step->values.column_step
                                            : 1) == 1;
        if (head >= shape_count(&step->heads) || !gapless || first >= rows ||
            (shared && head % step->sharing != 0))
            continue;
        Patch patch = rows_of(step, operand, shared ? head / step->sharing : head, first,
                              min_int(rows - first, most));
        prefetch_add(ahead, patch.data, patch.length * WORD_BYTES, patch.row_step * WORD_BYTES,
                     patch.rows);
    }
    int64_t panels = packed_panels(&step->keys) + packed_panels(&step->values);
    return prefetch_spread(ahead, step->block_rows / MR * panels);
}

static void run_blocks(void *context, int64_t begin, int64_t end, int thread)
{
    const AttentionStep *step = context;
    float *scratch = scratch_of(&step->scratch, thread), totals[MOST_QUERIES];
    float *partial_sums = scratch + step->block_rows * step->score_pitch;
    KeyRange seen[MOST_QUERIES];
    Packing whole_vectors = step->keys; /* which are quicker to store, and the scores have room */
    whole_vectors.columns = round_up(step->keys.columns, step->keys.kernels->lanes);
    for (int64_t task = begin; task < end; task++) {
        int64_t head = task / step->row_blocks, first = task % step->row_blocks * step->block_rows;
        int64_t rows = min_int(step->queries - first, step->block_rows);
        Patch queries = rows_of(step, QUERIES, head, first, rows);
        Patch output = rows_of(step, OUTPUT, head, first, rows);
        Patch scores = {.data = scratch,
                        .rows = rows,
                        .length = find_visible(step, head, first, rows, seen),
                        .row_step = step->score_pitch};
        const char *packed = packed_head(step, head / step->sharing, thread);
        PrefetchList list, *ahead = prefetch_after(step, task, &list);

        multiply(&whole_vectors, packed, &queries, &scores, partial_sums, ahead);
        weigh(step, head, first, &scores, seen, totals);
        multiply(&step->values, packed + packed_bytes(&step->keys), &scores, &output, partial_sums,
                 ahead);
        normalize(step, &output, totals);
    }
}

/* A cache may have room for many more keys than it holds. */
static int64_t keys_in_use(const AttentionStep *step)
{
    int64_t batches = step->heads.dims[0], end = 1;
    if (!step->visible)
        return step->key_count;
    for (int64_t batch = 0; batch < batches; batch++)
        for (int64_t query = 0; query < step->queries; query++)
            end = max_int(end, step->visible(step->context, batch, query).end);
    return min_int(end, step->key_count);
}

static Status run_packed(void *parameters, int threads)
{
    AttentionStep *step = parameters;
    step->keys.columns = step->values.depth = keys_in_use(step);
    int64_t words = step->keys.columns * (step->keys.depth + step->values.columns);
    for (int thread = 0; thread < threads; thread++)
        *(int64_t *)scratch_of(&step->packed, thread) = -1;
    parallel_for(threads, shape_count(&step->heads) * step->row_blocks,
                 step->block_rows * words / 8, run_blocks, step);
    return STATUS_OK;
}

/* ---- A few queries. A task is one shared head, which stays in the cache for all that share it. */

static void attend_in_place(void *context, int64_t begin, int64_t end, int thread)
{
    const AttentionStep *step = context;
    const Kernels *kernels = step->keys.kernels;
    float totals[FEW_ROWS];
    KeyRange seen[FEW_ROWS];
    for (int64_t head = begin * step->sharing; head < end * step->sharing; head++) {
        Patch queries = rows_of(step, QUERIES, head, 0, step->queries);
        Patch output = rows_of(step, OUTPUT, head, 0, step->queries);
        Patch scores = {.data = scratch_of(&step->scratch, thread),
                        .rows = step->queries,
                        .length = find_visible(step, head, 0, step->queries, seen),
                        .row_step = step->score_pitch};
        Patch keys = rows_of(step, KEYS, head / step->sharing, 0, scores.length);
        Patch values = rows_of(step, VALUES, head / step->sharing, 0, scores.length);

        kernels->dot_rows(&scores, &queries, &keys);
        weigh(step, head, 0, &scores, seen, totals);
        kernels->blend_rows(&output, &scores, &values);
        normalize(step, &output, totals);
    }
}

static Status run_unpacked(void *parameters, int threads)
{
    const AttentionStep *step = parameters;
    int64_t words = step->key_count * (step->keys.depth + step->values.columns);
    parallel_for(threads, shape_count(&step->shared_heads),
                 step->sharing * step->queries * words / 4, attend_in_place, parameters);
    return STATUS_OK;
}

/* ---- Planning */

static Packing packing_of(const Kernels *kernels, const View *matrices)
{
    int last = matrices->shape.rank - 1;
    return (Packing){.kernels = kernels,
                     .kind = WORD_FLOAT,
                     .columns = matrices->shape.dims[last],
                     .taps = 1,
                     .depth = matrices->shape.dims[last - 1],
                     .joined = 1,
                     .column_step = matrices->strides.step[last],
                     .depth_step = matrices->strides.step[last - 1]};
}

static void plan_buffers(Plan *plan, AttentionStep *step)
{
    step->score_pitch = round_up(step->key_count, MOST_LANES);
    if (step->unpacked) {
        plan_thread_scratch(plan, &step->scratch,
                            (size_t)(step->queries * step->score_pitch) * sizeof(float));
        return;
    }
    /* OpenBLAS's bits follow the blocks, so these depend on nothing but the sizes and the CPU. */
    int64_t fitting = cache_budgets()->score_block / (int64_t)sizeof(float) / step->score_pitch;
    int64_t most_rows = min_int(max_int(fitting, FEWEST_QUERIES), MOST_QUERIES);
    step->block_rows = round_up(divide_up(step->queries, divide_up(step->queries, most_rows)), MR);
    step->row_blocks = divide_up(step->queries, step->block_rows);

    int64_t widest = round_up(max_int(step->key_count, step->values.columns),
                              step->keys.kernels->panel_columns[WORD_FLOAT]);
    plan_thread_scratch(plan, &step->packed,
                        CACHE_LINE + packed_bytes(&step->keys) + packed_bytes(&step->values));
    plan_thread_scratch(plan, &step->scratch,
                        (size_t)(step->block_rows * (step->score_pitch + widest)) * sizeof(float));
}

Status plan_attention(Plan *plan, const AttentionViews *views)
{
    AttentionStep sizes = {.heads = views->output.shape,
                           .shared_heads = views->values.shape,
                           .sharing = views->sharing,
                           .scale = (float)views->scale,
                           .hidden_rows_are_0 = views->hidden_rows_are_0,
                           .visible = views->visible,
                           .context = views->context,
                           .keys = packing_of(plan_kernels(plan), &views->keys),
                           .values = packing_of(plan_kernels(plan), &views->values)},
                  *step;
    memcpy(sizes.roundings, views->roundings, sizeof sizes.roundings);
    sizes.shared_heads.rank = sizes.heads.rank -= 2;
    sizes.queries = views->output.shape.dims[sizes.heads.rank];
    sizes.key_count = sizes.keys.columns;
    sizes.unpacked =
        sizes.queries <= FEW_ROWS && sizes.keys.depth_step == 1 && sizes.values.column_step == 1;

    TRY_ALLOCATE(step,
                 plan_step(plan, sizes.unpacked ? "attention in place" : "attention",
                           sizes.unpacked ? run_unpacked : run_packed, sizeof *step, views->flops));
    *step = sizes;
    const View *operands[OPERANDS] = {&views->queries, &views->keys,     &views->values,
                                      &views->output,  &views->masks[0], &views->masks[1]};
    for (int i = 0; i < MASK + views->mask_count; i++) {
        step->strides[i] = operands[i]->strides;
        plan_bind(plan, &step->data[i], operands[i]);
    }
    plan_buffers(plan, step);
    return STATUS_OK;
}
