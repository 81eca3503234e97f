/* The keys and values of each head are packed as weights. A task then takes a block of queries
 * through both products, so the scores exist only a block at a time, in the cache. */
#include "ops/fast/nn/attention.h"

#include "ops/fast/gemm/packing.h"

enum { QUERIES, KEYS, VALUES, MASK, OUTPUT, OPERANDS };
enum { CACHED_SCORES = 32768 };

typedef struct {
    float *data[OPERANDS];
    Strides strides[OPERANDS];
    Shape heads;
    int64_t queries, block_rows, row_blocks, score_pitch;
    float scale;
    bool causal, hidden_rows_are_0;
    Packing keys, values;
    char *packed; /* for each head, its keys and then its values */
    ThreadScratch scratch;
} AttentionStep;

static float *row_of(const AttentionStep *step, int operand, int64_t head, int64_t row)
{
    const Strides *strides = &step->strides[operand];
    return step->data[operand] + strided_offset(&step->heads, strides, head) +
           row * strides->step[step->heads.rank];
}

static char *packed_keys(const AttentionStep *step, int64_t head)
{
    return step->packed + (size_t)head * (packed_bytes(&step->keys) + packed_bytes(&step->values));
}

static void pack_heads(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const AttentionStep *step = context;
    for (int64_t head = begin; head < end; head++) {
        pack_matrix(&step->keys, packed_keys(step, head), row_of(step, KEYS, head, 0));
        pack_matrix(&step->values, packed_keys(step, head) + packed_bytes(&step->keys),
                    row_of(step, VALUES, head, 0));
    }
}

typedef struct {
    float *first;
    int64_t pitch;
} Rows;

static void multiply(const Packing *packing, const void *packed, Rows a, int64_t count, Rows result,
                     void *partial_sums)
{
    Epilogue plain = {.type = TYPE_FLOAT32, .output = result.first, .pitch = result.pitch};
    Gemm gemm = gemm_of(packing, packed, 0, packing->columns);
    gemm.rows = count;
    gemm.a = (const char *)a.first;
    gemm.a_pitch = a.pitch * WORD_BYTES;
    gemm.partial_sums = partial_sums;
    gemm.epilogue = &plain;
    run_gemm(packing, &gemm);
}

static void run_blocks(void *context, int64_t begin, int64_t end, int thread)
{
    const AttentionStep *step = context;
    const Kernels *kernels = step->keys.kernels;
    int64_t keys = step->keys.columns, row_axis = step->heads.rank;
    Rows scores = {scratch_of(&step->scratch, thread), step->score_pitch};
    float *partial_sums = scores.first + step->block_rows * scores.pitch, totals[MOST_BLOCK_ROWS];

    for (int64_t task = begin; task < end; task++) {
        int64_t head = task / step->row_blocks, first = task % step->row_blocks * step->block_rows;
        int64_t rows = min_int(step->queries - first, step->block_rows);
        Rows queries = {row_of(step, QUERIES, head, first), step->strides[QUERIES].step[row_axis]};
        Rows output = {row_of(step, OUTPUT, head, first), step->strides[OUTPUT].step[row_axis]};
        const float *mask = step->data[MASK] ? row_of(step, MASK, head, first) : NULL;

        multiply(&step->keys, packed_keys(step, head), queries, rows, scores, partial_sums);
        for (int64_t r = 0; r < rows; r++) {
            float *row = scores.first + r * scores.pitch;
            int64_t seen = step->causal ? min_int(first + r + 1, keys) : keys;
            totals[r] = kernels->exponentials(
                row, row, step->scale, mask ? mask + r * step->strides[MASK].step[row_axis] : NULL,
                seen);
            memset(row + seen, 0, (size_t)(keys - seen) * sizeof *row);
        }
        multiply(&step->values, packed_keys(step, head) + packed_bytes(&step->keys), scores, rows,
                 output, partial_sums);

        /* Dividing by the total is left to the end, where the rows are shorter. */
        for (int64_t r = 0; r < rows; r++) {
            float *row = output.first + r * output.pitch;
            if (totals[r] == 0 && step->hidden_rows_are_0)
                memset(row, 0, (size_t)step->values.columns * sizeof *row);
            else
                kernels->divide_row(row, row, totals[r], step->values.columns);
        }
    }
}

static Status run_attention(void *parameters, int threads)
{
    const AttentionStep *step = parameters;
    int64_t heads = shape_count(&step->heads),
            words = step->keys.columns * (step->keys.depth + step->values.columns);
    parallel_for(threads, heads, words, pack_heads, parameters);
    parallel_for(threads, heads * step->row_blocks, step->block_rows * words / 8, run_blocks,
                 parameters);
    return STATUS_OK;
}

static Packing packing_of(const Kernels *kernels, const View *matrices)
{
    int last = matrices->shape.rank - 1;
    return (Packing){kernels,
                     WORD_FLOAT,
                     false,
                     matrices->shape.dims[last],
                     1,
                     matrices->shape.dims[last - 1],
                     1,
                     matrices->strides.step[last],
                     matrices->strides.step[last - 1],
                     NULL};
}

Status plan_attention(Plan *plan, const AttentionViews *views)
{
    const Kernels *kernels = plan_kernels(plan);
    AttentionStep *step;
    TRY_ALLOCATE(step, plan_step(plan, "attention", run_attention, sizeof *step, views->flops));
    *step = (AttentionStep){.heads = views->output.shape,
                            .scale = (float)views->scale,
                            .causal = views->causal,
                            .hidden_rows_are_0 = views->hidden_rows_are_0,
                            .keys = packing_of(kernels, &views->keys),
                            .values = packing_of(kernels, &views->values)};
    step->heads.rank -= 2;
    step->queries = views->output.shape.dims[step->heads.rank];
    const View *operands[OPERANDS] = {&views->queries, &views->keys, &views->values,
                                      views->has_mask ? &views->mask : NULL, &views->output};
    for (int i = 0; i < OPERANDS; i++)
        if (operands[i]) {
            step->strides[i] = operands[i]->strides;
            plan_bind(plan, &step->data[i], operands[i]);
        }

    step->score_pitch = round_up(step->keys.columns, MOST_LANES);
    int64_t most_rows = min_int(max_int(CACHED_SCORES / step->score_pitch, 4 * MR), 8 * MR);
    step->block_rows = round_up(divide_up(step->queries, divide_up(step->queries, most_rows)), MR);
    step->row_blocks = divide_up(step->queries, step->block_rows);
    int64_t widest = round_up(max_int(step->keys.columns, step->values.columns),
                              kernels->panel_columns[WORD_FLOAT]);
    plan_scratch(plan, &step->packed,
                 (size_t)shape_count(&step->heads) *
                     (packed_bytes(&step->keys) + packed_bytes(&step->values)));
    plan_thread_scratch(plan, &step->scratch,
                        (size_t)(step->block_rows * (step->score_pitch + widest)) * sizeof(float));
    return STATUS_OK;
}
