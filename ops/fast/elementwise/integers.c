/* Elementwise operators on integers and truth values, and the Casts between those and float32:
 * masks, indices and the like. Each node is a pass of its own. */
#include "ops/fast/elementwise/operations.h"
#include "ops/fast/elementwise/tiling.h"

enum { BLOCK = 8192, MOST_OPERANDS = 3 };

#define TYPES_WHOLE (TYPE_BIT(TYPE_INT64) | TYPE_BIT(TYPE_INT32) | TYPES_BOOL)

typedef struct {
    const Kernels *kernels;
    Tiling tiling;
    Operation operation;
    void *data[MOST_OPERANDS]; /* the output, then the inputs */
    Type types[MOST_OPERANDS];
} IntegerStep;

static void run_blocks(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const IntegerStep *step = context;
    for (int64_t block = begin; block < end; block++) {
        Patch p[MOST_OPERANDS];
        tiling_patches(&step->tiling, block, step->data, step->types, p);
        if (step->tiling.loop.operand_count == MOST_OPERANDS)
            step->kernels->combine_integers(step->operation, &p[0], &p[1], &p[2]);
        else
            step->kernels->cast(p[0].type, p[0].data, p[1].type, p[1].data, p[0].length);
    }
}

static Status run_integers(void *parameters, int threads)
{
    const Tiling *tiling = &((const IntegerStep *)parameters)->tiling;
    parallel_for(threads, tiling->count, tiling->rows * tiling->length / 2, run_blocks, parameters);
    return STATUS_OK;
}

/* The output is gapless. For a Cast so is the input, in the same order, and there is no other. */
static Status plan_pass(Plan *plan, const Call *call, Operation operation, View *views, int count)
{
    const Tensor *output = &call->out[0];
    for (int i = 1; i < count; i++)
        views[i] = view_broadcast(&views[i], &output->shape);
    TRY(plan_new_view(plan, output->type, &output->shape, layout_of(&views[1]), views));
    Loop loop = loop_over_views(views, count);
    IntegerStep *step;
    TRY_ALLOCATE(step, plan_step(plan, "integers", run_integers, sizeof *step, 0));
    plan_keep_subnormals(plan);
    *step = (IntegerStep){.kernels = plan_kernels(plan),
                          .tiling = tiling_create(&loop, BLOCK, BLOCK),
                          .operation = operation};
    for (int i = 0; i < count; i++) {
        step->types[i] = views[i].type;
        plan_bind(plan, &step->data[i], &views[i]);
    }
    return plan_define(plan, output_value(call), views);
}

static Status lower_cast(Plan *plan, const Call *call)
{
    Type from = call->in[0]->type, to = call->out[0].type;
    View views[2];
    if (!type_in(from, TYPES_WHOLE | TYPE_BIT(TYPE_FLOAT32)) ||
        !type_in(to, TYPES_WHOLE | TYPE_BIT(TYPE_FLOAT32)))
        return STATUS_OK;
    TRY(plan_view(plan, input_value(call, 0), &views[1]));
    if (from == to)
        return plan_define(plan, output_value(call), &views[1]);
    TRY(plan_view_as(plan, input_value(call, 0), from, layout_of(&views[1]), &views[1]));
    return plan_pass(plan, call, DO_ADD, views, 2);
}

Status lower_integers(Plan *plan, Call *call)
{
    static const uint8_t truth = 1;
    if (call_is(call, "Cast"))
        return lower_cast(plan, call);
    Operation operation;
    bool negates = call_is(call, "Not"), swaps = compares_backwards(call);
    if (!type_in(call->in[0]->type, TYPES_WHOLE) || call->input_count != 2 - negates ||
        !broadcasts_plainly(call) || !find_operation(call->node->op->name, &operation) ||
        !combines_integers(operation, call->in[0]->type))
        return STATUS_OK;
    View views[MOST_OPERANDS];
    for (int i = 0; i < call->input_count; i++)
        TRY(plan_view(plan, input_value(call, i), &views[1 + (i ^ swaps)]));
    if (negates)
        TRY(plan_fixed_view(plan, TYPE_BOOL, &(Shape){0}, &truth, &views[2]));
    return plan_pass(plan, call, operation, views, MOST_OPERANDS);
}
