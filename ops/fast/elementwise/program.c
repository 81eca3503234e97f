#include "ops/fast/elementwise/program.h"

#include <math.h>

#include "ops/fast/elementwise/tiling.h"

/* In floats. All the blocks of a short program fit in the first-level cache. */
enum { SMALLEST_BLOCK = 768, CACHED_FLOATS = 8 * SMALLEST_BLOCK };
enum { FIRST_CONSTANT = MOST_INPUTS, FIRST_RESULT = FIRST_CONSTANT + MOST_CONSTANTS };

int program_input(Program *program, const View *view)
{
    for (int i = 0; i < program->input_count; i++)
        if (view_equal(&program->inputs[i], view))
            return i;
    program->inputs[program->input_count] = *view;
    return program->input_count++;
}

int program_constant(Program *program, double value)
{
    program->constants[program->constant_count] = (float)value;
    return FIRST_CONSTANT + program->constant_count++;
}

int program_add(Program *program, Instruction instruction)
{
    program->code[program->length] = instruction;
    return FIRST_RESULT + program->length++;
}

int program_dequantize(Program *program, int x, double scale, double zero_point)
{
    return program_add(program, (Instruction){DO_DEQUANTIZE,
                                              {x, x, x},
                                              .quantizer = {.scale = (float)scale,
                                                            .zero_point = (float)zero_point}});
}

Layout program_layout(const Program *program, const Shape *shape)
{
    const View *largest = NULL;
    for (const View *view = program->inputs; view < program->inputs + program->input_count; view++)
        if (!largest || shape_count(&view->shape) > shape_count(&largest->shape))
            largest = view;
    if (!largest)
        return layout_plain();
    View broadcast = view_broadcast(largest, shape);
    return layout_of(&broadcast);
}

static Tiling tiling_for(const View *views, int count, int64_t block)
{
    /* Rows shorter than a vector are moved element by element anyway: better along the long axis.
     */
    const int64_t shortest_row = 4;
    Loop loop = loop_over_views(views, count);
    int last = loop.shape.rank - 1;
    loop_enlarge_blocks(&loop);
    if (loop.shape.dims[last] < shortest_row && loop.shape.dims[last - 1] > loop.shape.dims[last])
        loop_move_axis(&loop, last - 1, last);
    return tiling_create(&loop, block, block);
}

typedef struct {
    const Kernels *kernels;
    Tiling tiling;
    void *data[MAX_LOOP_OPERANDS]; /* the output, then the inputs */
    Type types[MAX_LOOP_OPERANDS];
    const float *constants;
    const Instruction *code;
    int constant_count, length, result;
    int64_t block_size;
    bool translates; /* it is one table, from bytes to bytes */
    ThreadScratch scratch;
    const struct ImageRows *rows; /* if it offers bands */
} ProgramStep;

typedef struct ImageRows {
    Tiling tiling;                                                                /* of one row */
    int64_t height, image_steps[MAX_LOOP_OPERANDS], row_steps[MAX_LOOP_OPERANDS]; /* in bytes */
    int input; /* the operand that an earlier link may make; 0 for none */
} ImageRows;

static bool is_gapless_floats(const Patch *patch)
{
    return patch->type == TYPE_FLOAT32 && (patch->step == 1 || patch->length == 1) &&
           (patch->rows == 1 || patch->row_step == patch->length);
}

static void run_tiles(const ProgramStep *step, const Tiling *tiling, void *const *data,
                      int64_t begin, int64_t end, int thread)
{
    const Kernels *kernels = step->kernels;
    const int64_t size = step->block_size;
    int input_count = step->tiling.loop.operand_count - 1;
    float *loaded = scratch_of(&step->scratch, thread);
    float *constants = loaded + input_count * size,
          *results = constants + step->constant_count * size;

    const float *slots[FIRST_RESULT + MOST_INSTRUCTIONS];
    for (int i = 0; i < step->constant_count; i++) {
        int64_t count = tiling->rows * tiling->length;
        kernels->load(constants + i * size, &(Patch){.data = (float *)&step->constants[i],
                                                     .type = TYPE_FLOAT32,
                                                     .rows = 1,
                                                     .length = count});
        slots[FIRST_CONSTANT + i] = constants + i * size;
    }

    Patch patches[MAX_LOOP_OPERANDS], held[MOST_INPUTS] = {0};
    for (int64_t block = begin; block < end; block++) {
        tiling_patches(tiling, block, data, step->types, patches);
        if (step->translates && patches[0].step == 1 && patches[1].step == 1) {
            kernels->translate(&patches[0], &patches[1], step->code->table);
            continue;
        }
        for (int i = 0; i < input_count; i++) {
            const Patch *patch = &patches[i + 1];
            slots[i] = is_gapless_floats(patch) ? patch->data : loaded + i * size;
            /* A broadcast input is often the same as for the last block. */
            if (slots[i] == patch->data ||
                (held[i].data == patch->data && held[i].length == patch->length &&
                 held[i].rows >= patch->rows))
                continue;
            kernels->load(loaded + i * size, patch);
            held[i] = *patch;
        }

        for (int i = 0; i < step->length; i++) {
            const int *from = step->code[i].operands;
            bool in_place = FIRST_RESULT + i == step->result && is_gapless_floats(&patches[0]);
            float *to = in_place ? patches[0].data : results + i * size;
            kernels->execute(&step->code[i], to,
                             (const float *[]){slots[from[0]], slots[from[1]], slots[from[2]]},
                             patches[0].rows * patches[0].length);
            slots[FIRST_RESULT + i] = to;
        }
        if (slots[step->result] != patches[0].data)
            kernels->store(&patches[0], slots[step->result]);
    }
}

static void run_blocks(void *context, int64_t begin, int64_t end, int thread)
{
    const ProgramStep *step = context;
    run_tiles(step, &step->tiling, step->data, begin, end, thread);
}

static int64_t block_cost(const ProgramStep *step, const Tiling *tiling)
{
    return tiling->rows * tiling->length * (step->length + tiling->loop.operand_count) /
           (step->translates ? 16 : 4);
}

static Status run_program(void *parameters, int threads)
{
    const ProgramStep *step = parameters;
    parallel_for(threads, step->tiling.count, block_cost(step, &step->tiling), run_blocks,
                 parameters);
    return STATUS_OK;
}

/* ---- Bands. Over a channels-last image, a program can be the prologue of the convolution that
 * follows it: a BatchNorm and an activation, say, or the gate of squeeze-and-excite. */

static void run_band(const void *parameters, const Band *band, int thread)
{
    const ProgramStep *step = parameters;
    const ImageRows *rows = step->rows;
    for (int64_t row = band->first; row < band->first + band->count; row++) {
        void *data[MAX_LOOP_OPERANDS];
        for (int i = 0; i < step->tiling.loop.operand_count; i++) {
            const void *moved = i == 0 ? band->output : i == rows->input ? band->input : NULL;
            data[i] = (char *)(moved ? moved : step->data[i]) +
                      row / rows->height * rows->image_steps[i] +
                      row % rows->height * rows->row_steps[i];
        }
        run_tiles(step, &rows->tiling, data, 0, rows->tiling.count, thread);
    }
}

static bool is_image(const View *view)
{
    Layout layout = layout_channels_last(4);
    return view->shape.rank == 4 && view->shape.dims[1] > 1 && view->shape.dims[2] > 1 &&
           view_has_layout(view, &layout) && !view_repeats(view);
}

/* `views` are the step's operands. */
static Status offer_bands(Plan *plan, ProgramStep *step, const View *views, int count)
{
    ImageRows *rows;
    View lines[MAX_LOOP_OPERANDS];
    TRY_ALLOCATE(rows, plan_allocate(plan, 1, sizeof *rows));
    for (int i = count - 1; i >= 0; i--) {
        rows->image_steps[i] = views[i].strides.step[0] * (int64_t)type_size(views[i].type);
        rows->row_steps[i] = views[i].strides.step[2] * (int64_t)type_size(views[i].type);
        rows->input = i > 0 && is_image(&views[i]) ? i : rows->input;
        lines[i] = views[i];
        lines[i].shape.dims[0] = lines[i].shape.dims[2] = 1;
    }
    rows->tiling = tiling_for(lines, count, step->block_size);
    rows->height = views->shape.dims[2];
    step->rows = rows;
    plan_offer_bands(plan,
                     &(Banding){.run = run_band,
                                .input = rows->input > 0 ? &step->data[rows->input] : NULL,
                                .output = &step->data[0],
                                .images = views->shape.dims[0],
                                .input_rows = rows->height,
                                .output_rows = rows->height,
                                .input_row_bytes = (size_t)rows->row_steps[rows->input],
                                .output_row_bytes = (size_t)rows->row_steps[0],
                                .stride = 1,
                                .span = 1,
                                .row_cost = rows->tiling.count * block_cost(step, &rows->tiling),
                                .light = true});
    return STATUS_OK;
}

/* ---- Planning */

/* The output may take the place of an input, unless that is read in another way too. */
static void offer_to_overwrite(Plan *plan, const View *views, int count)
{
    for (int i = 1; i < count; i++) {
        int uses = 0;
        for (int j = 1; j < count; j++)
            uses += views[j].region == views[i].region;
        if (uses == 1)
            plan_may_overwrite(plan, &views[0], &views[i]);
    }
}

/* Such a constant is there on purpose, as in Log(Max(x, 1e-45)), and zero would not do. */
static bool has_subnormal_constant(const Program *program)
{
    bool found = false;
    for (int i = 0; i < program->constant_count; i++)
        found |= fpclassify(program->constants[i]) == FP_SUBNORMAL;
    for (int i = 0; i < program->length; i++)
        found |= fpclassify(program->code[i].activation.a) == FP_SUBNORMAL;
    return found;
}

Status program_plan(Plan *plan, const Program *program, int result, const View *output,
                    const char *kernel)
{
    View views[MAX_LOOP_OPERANDS] = {*output};
    int count = program->input_count + 1;
    for (int i = 1; i < count; i++)
        views[i] = view_broadcast(&program->inputs[i - 1], &output->shape);

    int blocks = program->input_count + program->constant_count + program->length;
    bool translates = blocks == 2 && count == 2 && program->code->operation == DO_LOOK_UP &&
                      is_byte(views[0].type) && is_byte(views[1].type);
    int64_t block_size =
        translates ? CACHED_FLOATS
                   : max_int(CACHED_FLOATS / SMALLEST_BLOCK / (blocks + 1), 1) * SMALLEST_BLOCK;
    ProgramStep *step;
    TRY_ALLOCATE(step, plan_step(plan, kernel, run_program, sizeof *step, 0));
    if (has_subnormal_constant(program))
        plan_keep_subnormals(plan);
    *step = (ProgramStep){.kernels = plan_kernels(plan),
                          .tiling = tiling_for(views, count, block_size),
                          .block_size = block_size,
                          .translates = translates,
                          .constant_count = program->constant_count,
                          .length = program->length,
                          .result = result};
    TRY_ALLOCATE(step->code,
                 plan_copy(plan, program->code, (size_t)program->length, sizeof(Instruction)));
    TRY_ALLOCATE(step->constants, plan_copy(plan, program->constants,
                                            (size_t)program->constant_count, sizeof(float)));
    for (int i = 0; i < count; i++) {
        step->types[i] = views[i].type;
        plan_bind(plan, &step->data[i], &views[i]);
    }
    plan_thread_scratch(plan, &step->scratch, (size_t)(blocks * block_size) * sizeof(float));
    offer_to_overwrite(plan, views, count);
    return is_image(output) && !has_subnormal_constant(program)
               ? offer_bands(plan, step, views, count)
               : STATUS_OK;
}
