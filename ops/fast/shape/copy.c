/* Copies between two views of a value: a change of layout, of stored type, or both. */
#include <string.h>

#include "ops/fast/conv/interleave.h"
#include "ops/fast/elementwise/program.h"
#include "ops/fast/elementwise/tiling.h"
#include "ops/fast/match/quantized.h"

enum { COPY_BLOCK = 4096, TRANSPOSE_SIDE = 256 };

typedef struct {
    const Kernels *kernels;
    Tiling tiling;
    void *data[2]; /* to, from */
    Type types[2];
    bool transposes;
} CopyStep;

static void convert_patch(const Patch *to, const Patch *from)
{
    int64_t to_size = (int64_t)type_size(to->type), from_size = (int64_t)type_size(from->type);
    int64_t run = to->step == 1 && from->step == 1 ? to->length : 1;
    for (int64_t r = 0; r < to->rows; r++)
        for (int64_t i = 0; i < to->length; i += run)
            convert_elements(
                to->type, (char *)to->data + (r * to->row_step + i * to->step) * to_size,
                from->type, (char *)from->data + (r * from->row_step + i * from->step) * from_size,
                run);
}

/* As in SpaceToDepth, and in the slices that stand for it. The compiler knows this stride. */
static void copy_every_other(const Patch *to, const Patch *from)
{
    for (int64_t r = 0, length = to->length; r < to->rows; r++) {
        float *y = (float *)to->data + r * to->row_step;
        const float *x = (const float *)from->data + r * from->row_step;
#pragma omp simd
        for (int64_t i = 0; i < length; i++)
            y[i] = x[2 * i];
    }
}

static void copy_rows(const Patch *to, const Patch *from)
{
    const int64_t size = (int64_t)type_size(to->type);
    for (int64_t r = 0; r < to->rows; r++)
        memcpy((char *)to->data + r * to->row_step * size,
               (const char *)from->data + r * from->row_step * size, (size_t)(to->length * size));
}

static void copy_blocks(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const CopyStep *step = context;
    for (int64_t block = begin; block < end; block++) {
        Patch patches[2];
        tiling_patches(&step->tiling, block, step->data, step->types, patches);
        const Patch *to = &patches[0], *from = &patches[1];
        if (to->type != from->type)
            convert_patch(to, from);
        else if (step->transposes && type_size(to->type) == 1 &&
                 min_int(to->rows, to->length) >= BYTE_SQUARE)
            step->kernels->transpose_bytes(to->data, to->row_step, from->data, from->step,
                                           to->length, to->rows);
        else if (step->transposes && type_size(to->type) == WORD_BYTES)
            step->kernels->transpose(to->data, to->row_step, from->data, from->step, to->length,
                                     to->rows);
        else if (to->step == 1 && from->step == 1)
            copy_rows(to, from);
        else if (to->step == 1 && from->step == 2 && to->type == TYPE_FLOAT32)
            copy_every_other(to, from);
        else
            strided_copy(&(Shape){2, {to->rows, to->length}}, type_size(to->type), to->data,
                         &(Strides){{to->row_step, to->step}}, from->data,
                         &(Strides){{from->row_step, from->step}});
    }
}

static Status run_copy(void *parameters, int threads)
{
    const Tiling *tiling = &((const CopyStep *)parameters)->tiling;
    parallel_for(threads, tiling->count, tiling->rows * tiling->length / 2, copy_blocks,
                 parameters);
    return STATUS_OK;
}

/* If the source runs along another axis than the destination, brings that one next to the last. */
static bool arrange_transposition(Loop *loop, int64_t shortest)
{
    int last = loop->shape.rank - 1;
    if (loop->strides[0].step[last] != 1 || loop->strides[1].step[last] == 1)
        return false;
    for (int axis = 0; axis < last; axis++)
        if (loop->strides[1].step[axis] == 1 && loop->shape.dims[axis] >= shortest) {
            loop_move_axis(loop, axis, last - 1);
            return true;
        }
    return false;
}

static Status plan_conversion(Plan *plan, Type type, const View *to, const View *from)
{
    Program program = {0};
    int slot = program_input(&program, from);
    int shift = storage_offset(type, from->type) - storage_offset(type, to->type);
    if (shift != 0)
        slot = program_dequantize(&program, slot, 1, shift);
    return program_plan(plan, &program, slot, to, "convert");
}

Status fast_copy(Plan *plan, Type type, const View *to, const View *from)
{
    if (shape_count(&to->shape) == 0)
        return STATUS_OK;
    if (to->type != from->type && type_in(from->type, TYPES_LOADABLE) &&
        type_in(to->type, TYPES_LOADABLE))
        return plan_conversion(plan, type, to, from);

    Loop loop = loop_over_views((View[]){*to, view_broadcast(from, &to->shape)}, 2);
    int last = loop.shape.rank - 1;
    size_t size = to->type == from->type ? type_size(to->type) : 0;
    bool transposes = size == WORD_BYTES ? arrange_transposition(&loop, 3)
                                         : size == 1 && loop.shape.dims[last] >= BYTE_SQUARE &&
                                               arrange_transposition(&loop, BYTE_SQUARE);
    if (!transposes)
        loop_enlarge_blocks(&loop);
    int64_t rows = loop.shape.dims[last - 1], length = loop.shape.dims[last];
    if (!transposes && length < 8 && rows > length)
        loop_move_axis(&loop, last - 1, last);
    int64_t block = transposes ? TRANSPOSE_SIDE * TRANSPOSE_SIDE / 2 : COPY_BLOCK;
    int64_t longest = transposes   ? max_int(TRANSPOSE_SIDE, block / rows)
                      : length < 8 ? COPY_BLOCK / 8
                                   : COPY_BLOCK;

    CopyStep *step;
    TRY_ALLOCATE(step,
                 plan_step(plan, transposes ? "transpose" : "copy", run_copy, sizeof *step, 0));
    *step = (CopyStep){plan_kernels(plan), tiling_create(&loop, block, longest),
                       .types = {to->type, from->type}, transposes};
    plan_bind(plan, &step->data[0], to);
    plan_bind(plan, &step->data[1], from);
    return STATUS_OK;
}

Status fast_pad(Plan *plan, Type type, const View *to, const View *from, const int64_t *before,
                double fill)
{
    void *element;
    View filler, inside = *to;
    fill += storage_offset(type, to->type);
    Planes planes = {*from, before[2], before[3]};
    if (suits_interleaving(to, &planes, 1) &&
        (from->strides.step[1] != 1 || from->shape.dims[1] <= 4) &&
        from->shape.dims[0] == to->shape.dims[0] && from->shape.dims[1] == to->shape.dims[1])
        return plan_interleaving(plan, to, &planes, 1, fill);

    TRY_ALLOCATE(element, plan_allocate(plan, 1, sizeof(double)));
    convert_elements(to->type, element, TYPE_FLOAT64, &fill, 1);
    TRY(plan_fixed_view(plan, to->type, &(Shape){0}, element, &filler));

    for (int axis = 0; axis < to->shape.rank; axis++) {
        int64_t length = from->shape.dims[axis], end = before[axis] + length;
        View front = view_slice(&inside, axis, 0, before[axis]);
        View back = view_slice(&inside, axis, end, to->shape.dims[axis] - end);
        TRY(fast_copy(plan, type, &front, &filler));
        TRY(fast_copy(plan, type, &back, &filler));
        inside = view_slice(&inside, axis, before[axis], length);
    }
    return fast_copy(plan, type, &inside, from);
}
