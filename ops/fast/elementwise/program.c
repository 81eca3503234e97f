#include "ops/fast/elementwise/program.h"

#include <math.h>

#include "ops/fast/elementwise/tiling.h"

enum { BLOCK = 768 }; /* floats: a handful of blocks fit in the first-level cache */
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

typedef struct {
    const Kernels *kernels;
    Tiling tiling;
    void *data[MAX_LOOP_OPERANDS]; /* the output, then the inputs */
    Type types[MAX_LOOP_OPERANDS];
    const float *constants;
    const Instruction *code;
    int constant_count, length, result;
    ThreadScratch scratch;
} ProgramStep;

static bool is_gapless_floats(const Patch *patch)
{
    return patch->type == TYPE_FLOAT32 && (patch->step == 1 || patch->length == 1) &&
           (patch->rows == 1 || patch->row_step == patch->length);
}

static void run_blocks(void *context, int64_t begin, int64_t end, int thread)
{
    const ProgramStep *step = context;
    const Kernels *kernels = step->kernels;
    int input_count = step->tiling.loop.operand_count - 1;
    float *loaded = scratch_of(&step->scratch, thread);
    float *constants = loaded + input_count * BLOCK,
          *results = constants + step->constant_count * BLOCK;

    const float *slots[FIRST_RESULT + MOST_INSTRUCTIONS];
    for (int i = 0; i < step->constant_count; i++) {
        int64_t count = step->tiling.rows * step->tiling.length;
        kernels->load(constants + i * BLOCK, &(Patch){.data = (float *)&step->constants[i],
                                                      .type = TYPE_FLOAT32,
                                                      .rows = 1,
                                                      .length = count});
        slots[FIRST_CONSTANT + i] = constants + i * BLOCK;
    }

    Patch patches[MAX_LOOP_OPERANDS], held[MOST_INPUTS] = {0};
    for (int64_t block = begin; block < end; block++) {
        tiling_patches(&step->tiling, block, step->data, step->types, patches);
        for (int i = 0; i < input_count; i++) {
            const Patch *patch = &patches[i + 1];
            slots[i] = is_gapless_floats(patch) ? patch->data : loaded + i * BLOCK;
            /* A broadcast input is often the same as for the last block. */
            if (slots[i] == patch->data ||
                (held[i].data == patch->data && held[i].length == patch->length &&
                 held[i].rows >= patch->rows))
                continue;
            kernels->load(loaded + i * BLOCK, patch);
            held[i] = *patch;
        }

        for (int i = 0; i < step->length; i++) {
            const int *from = step->code[i].operands;
            bool in_place = FIRST_RESULT + i == step->result && is_gapless_floats(&patches[0]);
            float *to = in_place ? patches[0].data : results + i * BLOCK;
            kernels->execute(&step->code[i], to,
                             (const float *[]){slots[from[0]], slots[from[1]], slots[from[2]]},
                             patches[0].rows * patches[0].length);
            slots[FIRST_RESULT + i] = to;
        }
        if (slots[step->result] != patches[0].data)
            kernels->store(&patches[0], slots[step->result]);
    }
}

static Status run_program(void *parameters, int threads)
{
    const ProgramStep *step = parameters;
    int64_t cost = step->tiling.rows * step->tiling.length *
                   (step->length + step->tiling.loop.operand_count) / 4;
    parallel_for(threads, step->tiling.count, cost, run_blocks, parameters);
    return STATUS_OK;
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

    /* Rows shorter than a vector are moved element by element anyway: better along the long axis.
     */
    Loop loop = loop_over_views(views, count);
    int last = loop.shape.rank - 1;
    for (int axis = last - 1; axis >= 0 && loop.shape.dims[last] * loop.shape.dims[last - 1] < 64;
         axis--)
        if (loop.shape.dims[axis] > loop.shape.dims[last - 1])
            loop_move_axis(&loop, axis, last - 1);
    if (loop.shape.dims[last] < 4 && loop.shape.dims[last - 1] > loop.shape.dims[last])
        loop_move_axis(&loop, last - 1, last);

    ProgramStep *step;
    TRY_ALLOCATE(step, plan_step(plan, kernel, run_program, sizeof *step, 0));
    if (has_subnormal_constant(program))
        plan_keep_subnormals(plan);
    *step = (ProgramStep){.kernels = plan_kernels(plan),
                          .tiling = tiling_create(&loop, BLOCK, BLOCK),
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
    int blocks = program->input_count + program->constant_count + program->length;
    plan_thread_scratch(plan, &step->scratch, (size_t)blocks * BLOCK * sizeof(float));
    return STATUS_OK;
}
