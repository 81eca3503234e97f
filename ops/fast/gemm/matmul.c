/* MatMul, Gemm, and their quantised and fused relatives. */
#include "ops/contrib/fused.h"
#include "ops/fast/gemm/layer.h"
#include "ops/fast/gemm/prefetch.h"
#include "ops/fast/match/affine.h"
#include "ops/fast/nn/attention.h"
#include "ops/quant/qlinear_matmul.h"

typedef struct {
    LayerStep layer;
    const MatMul *geometry;
    Packing packing;
    const char *weights;
    const int64_t *starts; /* of the matrices, if they are read where they lie; otherwise NULL */
    int64_t count, rows;   /* with one matrix of weights, the whole batch is one product */
    Blocks blocks;
    ThreadScratch scratch, widened;
} MatMulStep;

/* For a single product. The block at `next` follows the one at `place`. */
static void prefetch_ahead(const MatMulStep *step, BlockPlace place, BlockPlace next,
                           PrefetchList *ahead)
{
    const LayerStep *layer = &step->layer;
    int64_t rows = min_int(step->rows - next.row, step->blocks.rows);
    if (next.row != place.row && worth_prefetching(step->rows, layer->input_pitch))
        prefetch_add(ahead, (const char *)layer->input + next.row * layer->input_pitch,
                     min_int(packed_row_bytes(&step->packing), (int64_t)KC * WORD_BYTES),
                     layer->input_pitch, rows);
    if (worth_prefetching(step->rows, layer->epilogue.pitch * WORD_BYTES))
        prefetch_add_outputs(ahead, &layer->epilogue, next.row, 1, rows, next.column,
                             min_int(step->packing.columns - next.column, step->blocks.columns));
}

/* Packing would cost more than a few rows do: one token times a cache of keys, say. */
static void multiply_unpacked(const MatMulStep *step, int64_t matrix, const Gemm *gemm)
{
    const Packing *p = &step->packing;
    Patch x = {.data = (char *)gemm->a,
               .rows = gemm->rows,
               .length = p->depth,
               .row_step = gemm->a_pitch / WORD_BYTES};
    Patch y = {.data = gemm->partial_sums,
               .rows = gemm->rows,
               .length = gemm->columns,
               .row_step = MOST_BLOCK_COLUMNS};
    Patch weights = {.data = (float *)step->weights + step->starts[matrix] +
                             gemm->first_column * p->column_step};
    bool along_depth = p->depth_step == 1;
    weights.rows = along_depth ? gemm->columns : p->depth;
    weights.length = along_depth ? p->depth : gemm->columns;
    weights.row_step = along_depth ? p->column_step : p->depth_step;
    (along_depth ? p->kernels->dot_rows : p->kernels->blend_rows)(&y, &x, &weights);
    p->kernels->finish(&step->layer.epilogue, &(Sums){.data = y.data,
                                                      .pitch = y.row_step,
                                                      .rows = y.rows,
                                                      .columns = y.length,
                                                      .first_pixel = gemm->first_pixel,
                                                      .first_column = gemm->first_column});
}

static void run_blocks(void *context, int64_t begin, int64_t end, int thread)
{
    const MatMulStep *step = context;
    const MatMul *g = step->geometry;
    for (int64_t task = begin; task < end; task++) {
        BlockPlace place = block_place(&step->blocks, step->count, task);
        int64_t a_row =
            strided_offset(&g->batch, &g->a_batch, place.product) / g->depth + place.row;
        int64_t matrix =
            strided_offset(&g->batch, &g->b_batch, place.product) / (g->depth * g->columns);
        const char *packed = step->weights + (size_t)matrix * packed_bytes(&step->packing);

        Gemm gemm = gemm_of(&step->packing, packed, place.column, step->blocks.columns);
        gemm.rows = min_int(step->rows - place.row, step->blocks.rows);
        gemm.a_pitch = step->layer.input_pitch;
        gemm.a = (const char *)step->layer.input + a_row * gemm.a_pitch;
        gemm.partial_sums = scratch_of(&step->scratch, thread);
        gemm.widened = scratch_of(&step->widened, thread);
        gemm.first_pixel = place.product * step->rows + place.row;

        if (step->starts) {
            multiply_unpacked(step, matrix, &gemm);
            continue;
        }

        PrefetchList ahead;
        prefetch_clear(&ahead);
        if (step->count == 1 && task + 1 < step->blocks.row_blocks * step->blocks.column_blocks) {
            BlockPlace next = block_place(&step->blocks, 1, task + 1);
            prefetch_ahead(step, place, next, &ahead);
            gemm.next_weights = packed_columns(&step->packing, packed, next.column);
        }
        gemm.prefetch = prefetch_spread(&ahead, gemm_tiles(&step->packing, &gemm));
        layer_multiply(&step->layer, &step->packing, packed, place.column, &gemm);
    }
}

static Status run_matmul(void *parameters, int threads)
{
    MatMulStep *step = parameters;
    layer_start(&step->layer);
    parallel_for(threads, step->count * step->blocks.row_blocks * step->blocks.column_blocks,
                 step->blocks.cost, run_blocks, step);
    return STATUS_OK;
}

static int64_t rows_for_each_matrix(const MatMul *g, const Matrices *matrices)
{
    return matrices->count == 1 ? g->rows * g->batch_count : g->rows;
}

/* Weights that are not constant are packed from wherever they lie, or are left there as floats. */
static Status plan_weights(Plan *plan, const Layer *layer, const MatMul *g, Matrices *matrices,
                           View *packed)
{
    int value = layer->weights.values;
    const Shape *shape = &plan_tensor(plan, value)->shape;
    View source = {.shape = *shape, .strides = strides_dense(shape)};
    if (!plan_is_constant(plan, value)) {
        TRY(plan_view(plan, value, &source));
        if (source.type != TYPE_FLOAT32)
            TRY(plan_view_as(plan, value, TYPE_FLOAT32, layout_plain(), &source));
    }
    matrices->packing.depth_step = source.strides.step[shape->rank - (g->transpose_b ? 1 : 2)];
    matrices->packing.column_step = source.strides.step[shape->rank - (g->transpose_b ? 2 : 1)];

    int64_t *starts;
    matrices->count = shape_product(shape, 0, shape->rank - 2);
    TRY_ALLOCATE(starts, plan_allocate(plan, (size_t)matrices->count, sizeof *starts));
    for (int64_t i = 0; i < matrices->count; i++)
        starts[i] = strided_offset(shape, &source.strides, i * g->depth * g->columns);
    matrices->starts = starts;
    if (!plan_is_constant(plan, value) && rows_for_each_matrix(g, matrices) <= FEW_ROWS &&
        (matrices->packing.depth_step == 1 || matrices->packing.column_step == 1)) {
        *packed = source;
        return STATUS_OK;
    }
    return layer_weights(plan, layer, matrices, &source, packed);
}

static Status plan_matmul(Plan *plan, Layer *layer, const MatMul *g)
{
    layer_fit_depth(plan, layer, g->depth);
    if (!layer_sums_are_exact(plan, layer, g->depth))
        return STATUS_OK;
    Matrices matrices = {.packing = {.kernels = plan_kernels(plan),
                                     .kind = layer->kind,
                                     .columns = g->columns,
                                     .taps = 1,
                                     .depth = g->depth,
                                     .joined = 1}};
    matrices.packing.narrow =
        suits_narrow_kernel(&matrices.packing) && layer_is_simple(plan, layer);
    layer_fuse(plan, layer, matrices.packing.narrow);
    TRY(layer_shorten_weights(plan, layer, &matrices.packing));
    bool shortened = matrices.packing.short_type != TYPE_UNDEFINED;

    Layout rows = layout_pitched(layout_plain()), input_layout = rows;
    int rank = plan_tensor(plan, layer->input.values)->shape.rank;
    if (g->transpose_a) {
        input_layout.axes[rank - 2] = rank - 1;
        input_layout.axes[rank - 1] = rank - 2;
    }
    View input, weights;
    void *parameters;
    TRY(layer_input(plan, layer, input_layout, &input));
    TRY(plan_weights(plan, layer, g, &matrices, &weights));
    TRY(layer_step(plan, layer,
                   &(LayerStepPlan){.kernel = layer->integer ? "gemm int8"
                                              : shortened    ? "gemm short weights"
                                                             : "gemm",
                                    .run = run_matmul,
                                    .size = sizeof(MatMulStep),
                                    .layout = rows,
                                    .input = &input,
                                    .input_pitch = view_pitch(&input, &input_layout)},
                   &parameters));

    MatMulStep *step = parameters;
    step->geometry = g;
    step->packing = matrices.packing;
    step->count = matrices.count == 1 ? 1 : g->batch_count;
    step->rows = rows_for_each_matrix(g, &matrices);
    step->starts = weights.type == TYPE_FLOAT32 ? matrices.starts : NULL;
    step->blocks = choose_blocks(&step->packing, step->rows, step->count, plan_threads(plan));
    plan_bind(plan, &step->weights, &weights);
    plan_thread_scratch(plan, &step->scratch,
                        step->starts ? sizeof(float[FEW_ROWS][MOST_BLOCK_COLUMNS])
                                     : step->blocks.partial_bytes);
    int64_t panel = step->packing.kernels->panel_columns[WORD_FLOAT];
    plan_thread_scratch(plan, &step->widened, shortened ? (size_t)(KC * panel) * sizeof(float) : 0);
    return STATUS_OK;
}

/* The axis of the weights that holds the output's columns; negative if they are not a matrix. */
static int column_axis(const Plan *plan, int weights, const MatMul *g)
{
    int rank = plan_tensor(plan, weights)->shape.rank;
    return rank < 2 ? -1 : rank - (g->transpose_b ? 2 : 1);
}

static bool is_row_vector(const Plan *plan, int value, const Call *call)
{
    const Shape *output = &call->out[0].shape;
    return value == NO_VALUE ||
           (plan_is_constant(plan, value) &&
            varies_by_channel(&plan_tensor(plan, value)->shape, output, output->rank - 1));
}

Status lower_matmul(Plan *plan, Call *call)
{
    const MatMul *g = call->state;
    int weights = input_value(call, 1), axis = column_axis(plan, weights, g);
    int addend = g->beta == 0 ? NO_VALUE : input_value(call, 2);
    if (call->out[0].type == TYPE_FLOAT64)
        return lower_double_matmul(plan, call);
    if (!is_single(call->out[0].type) || axis < 0 || attribute_int(call, "transBatchA", 0) ||
        attribute_int(call, "transBatchB", 0))
        return STATUS_OK;

    bool taken;
    TRY(try_attention(plan, call, &taken));
    bool is_bias = is_row_vector(plan, addend, call);
    if (taken ||
        (!is_bias && (g->beta != 1 || !shape_equal(&call->in[2]->shape, &call->out[0].shape))))
        return STATUS_OK;

    Layer layer;
    layer_begin(plan, call, weights, is_bias ? addend : NO_VALUE, axis, call->out[0].shape.rank - 1,
                &layer);
    layer.residual = unquantized(is_bias ? NO_VALUE : addend);
    layer.alpha = g->alpha;
    layer.beta = g->beta;
    if (strcmp(call->node->op->name, "FusedGemm") == 0) {
        const Activation *activation = &((const FusedGemm *)call->state)->activation;
        if (activation->function && !fusable_activation(attribute_string(call, "activation", ""),
                                                        activation, &layer.activation))
            return STATUS_OK;
    }
    return plan_matmul(plan, &layer, g);
}

Status lower_qlinear_matmul(Plan *plan, Call *call)
{
    const IntegerProduct *product = call->state;
    const MatMul *g = product->wrapped.inner.state;
    int axis = column_axis(plan, wrapped_operand(call, 1).values, g),
        bias = input_value(call, product->bias);
    Layer layer;
    if (axis < 0 || !layer_begin_quantized(plan, call, axis, call->out[0].shape.rank - 1, &layer))
        return STATUS_OK;
    if (bias != NO_VALUE)
        layer.bias = unquantized(bias);
    layer.alpha = product->alpha;
    return is_row_vector(plan, layer.bias.values, call) ? plan_matmul(plan, &layer, g) : STATUS_OK;
}
