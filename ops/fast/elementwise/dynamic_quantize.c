/* DynamicQuantizeLinear: one pass for the range, and one that rounds. */
#include <math.h>

#include "ops/fast/match/quantized.h"

enum { BLOCK = 2048 };

typedef struct {
    const Kernels *kernels;
    const float *input;
    char *output;
    float *scale;
    uint8_t *zero_point;
    Type stored;
    int64_t rows, length, pitch; /* of the input; the output is gapless */
    Extremes *extremes;          /* of each block */
    Instruction rounding;
} DynamicStep;

typedef struct {
    const float *x;
    int64_t first, length; /* in the output */
} Piece;

static Piece piece_at(const DynamicStep *step, int64_t block)
{
    int64_t row = block / divide_up(step->length, BLOCK),
            start = block % divide_up(step->length, BLOCK) * BLOCK;
    return (Piece){step->input + row * step->pitch + start, row * step->length + start,
                   min_int(step->length - start, BLOCK)};
}

static void find_extremes(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const DynamicStep *step = context;
    for (int64_t block = begin; block < end; block++) {
        Piece piece = piece_at(step, block);
        step->extremes[block] = step->kernels->extremes(piece.x, piece.length);
    }
}

static void round_blocks(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const DynamicStep *step = context;
    float rounded[BLOCK];
    for (int64_t block = begin; block < end; block++) {
        Piece piece = piece_at(step, block);
        const float *x = piece.x;
        Patch to = {.data = step->output + (size_t)piece.first * type_size(step->stored),
                    .type = step->stored,
                    .rows = 1,
                    .length = piece.length,
                    .step = 1};
        step->kernels->execute(&step->rounding, rounded, (const float *[]){x, x, x}, to.length);
        step->kernels->store(&to, rounded);
    }
}

static Status run_dynamic(void *parameters, int threads)
{
    DynamicStep *step = parameters;
    int64_t blocks = step->rows * divide_up(step->length, BLOCK);
    parallel_for(threads, blocks, BLOCK / 4, find_extremes, step);
    double ends[2] = {0, 0};
    for (int64_t block = 0; block < blocks; block++) {
        ends[0] = fmin(ends[0], step->extremes[block].lowest);
        ends[1] = fmax(ends[1], step->extremes[block].highest);
    }
    DynamicRange range = dynamic_range(ends, 2);
    *step->scale = range.scale;
    convert_elements(TYPE_UINT8, step->zero_point, TYPE_FLOAT32, &range.zero_point, 1);

    float offset = (float)storage_offset(TYPE_UINT8, step->stored);
    step->rounding.quantizer = (Quantizer){range.scale, (float)*step->zero_point + offset, offset,
                                           UINT8_MAX + offset, offset};
    parallel_for(threads, blocks, BLOCK, round_blocks, step);
    return STATUS_OK;
}

Status lower_dynamic_quantize(Plan *plan, Call *call)
{
    if (call->in[0]->type != TYPE_FLOAT32)
        return STATUS_OK;
    View input, outputs[3];
    TRY(plan_view(plan, input_value(call, 0), &input));
    Layout layout = layout_of(&input);
    Layout rows = layout_pitched(layout);
    int64_t count = shape_count(&input.shape),
            length = input.shape.rank > 0 ? input.shape.dims[layout.axes[input.shape.rank - 1]] : 1;
    bool by_rows = length >= BLOCK / 4; /* long enough to be read where they lie, even if apart */
    TRY(plan_view_as(plan, input_value(call, 0), TYPE_FLOAT32, by_rows ? rows : layout, &input));
    TRY(fast_output(plan, output_value(call), storage_type(plan, output_value(call)), layout,
                    &outputs[0]));
    for (int i = 1; i < 3; i++) {
        TRY(plan_new_view(plan, call->out[i].type, &call->out[i].shape, layout_plain(),
                          &outputs[i]));
        if (has_output(call, i))
            TRY(plan_define(plan, call->node->outputs[i], &outputs[i]));
    }

    DynamicStep *step;
    TRY_ALLOCATE(step, plan_step(plan, "dynamic quantize", run_dynamic, sizeof *step, 0));
    *step = (DynamicStep){plan_kernels(plan),
                          .stored = outputs[0].type,
                          .rows = by_rows ? count / length : 1,
                          .length = by_rows ? length : count,
                          .pitch = by_rows ? view_pitch(&input, &rows) : 0,
                          .rounding.operation = DO_QUANTIZE};
    plan_bind(plan, &step->input, &input);
    plan_bind(plan, &step->output, &outputs[0]);
    plan_bind(plan, &step->scale, &outputs[1]);
    plan_bind(plan, &step->zero_point, &outputs[2]);
    plan_scratch(plan, &step->extremes,
                 (size_t)(step->rows * divide_up(step->length, BLOCK)) * sizeof(Extremes));
    return STATUS_OK;
}
