/* Elementwise operators, as programs (see program.h). A node whose only reader is another such node
 * is postponed, and becomes part of that reader's program. So is a DequantizeLinear, always: its
 * readers take the integers. */
#include <string.h>

#include "ops/fast/elementwise/operations.h"
#include "ops/fast/elementwise/program.h"
#include "ops/fast/match/activation.h"
#include "ops/fast/match/affine.h"
#include "ops/fast/match/bytes.h"
#include "ops/fast/nn/norm.h"

typedef enum {
    KIND_NONE,
    KIND_OPERATION,
    KIND_ACTIVATION,
    KIND_POWER,
    KIND_BATCH_NORM,
    KIND_CAST,
    KIND_QUANTIZE,
    KIND_DEQUANTIZE,
    KIND_QLINEAR
} Kind;

/* What a node comes to. */
typedef struct {
    Kind kind;
    Operation operation;
    FusedActivation activation;
    double exponent;
    Quantized quantized;
} Recipe;

/* QLinearAdd and its relatives, with constant parameters. */
static bool is_qlinear(const Plan *plan, const Call *call, Recipe *recipe)
{
    if (call->node->op->run != wrapped_run || !is_byte(call->out[0].type))
        return false;
    const Wrapped *wrapped = call->state;
    double scale, zero_point;
    for (int i = 0; i < wrapped->operand_count; i++) {
        Quantized operand = wrapped_operand(call, i);
        if (wrapped->operands[i].kind != OPERAND_DEQUANTIZED ||
            !constant_parameters(plan, &operand, &scale, &zero_point))
            return false;
    }
    recipe->quantized = wrapped_output(call);
    recipe->operation = DO_ACTIVATION;
    return constant_parameters(plan, &recipe->quantized, &scale, &zero_point) &&
           (find_operation(wrapped->node.op->name, &recipe->operation) ||
            (wrapped->node.op->kernel == activation_kernel &&
             fusable_activation(wrapped->node.op->name, wrapped->inner.state,
                                &recipe->activation)));
}

static Kind kind_of(const Plan *plan, const Call *call, Recipe *recipe)
{
    if (!has_output(call, 0) || !optional_input(call, 0) || tensor_count(&call->out[0]) == 0)
        return KIND_NONE;
    Type from = call->in[0]->type, to = call->out[0].type;
    if (is_quantize(plan, call, &recipe->quantized))
        return KIND_QUANTIZE;
    if (is_qlinear(plan, call, recipe))
        return KIND_QLINEAR;
    bool compares_floats = to == TYPE_BOOL && from == TYPE_FLOAT32 && !call_is(call, "Cast") &&
                           attribute_int((Call *)call, "detect_negative", 1) &&
                           attribute_int((Call *)call, "detect_positive", 1);
    if (!is_single(to) && !compares_floats)
        return KIND_NONE;
    if (is_dequantize(call, &recipe->quantized))
        return is_byte(from) && is_single(call->in[1]->type) ? KIND_DEQUANTIZE : KIND_NONE;
    if (activation_of_node(plan, call, &recipe->activation))
        return KIND_ACTIVATION;
    if (call_is(call, "Cast"))
        return to != TYPE_BFLOAT16 && from != TYPE_BOOL && type_in(from, TYPES_LOADABLE)
                   ? KIND_CAST
                   : KIND_NONE;
    if (is_constant_batch_norm(plan, call))
        return KIND_BATCH_NORM;
    if (call_is(call, "Pow") && plan_scalar(plan, input_value(call, 1), &recipe->exponent) &&
        (recipe->exponent == 2 || recipe->exponent == 3 || recipe->exponent == 0.5))
        return KIND_POWER;
    if (call_is(call, "Pow") && !is_single(call->in[1]->type) &&
        !plan_is_constant(plan, input_value(call, 1)))
        return KIND_NONE; /* float32 may not hold such an exponent */

    if (call->input_count > MOST_INPUTS) /* first, since each input's producer asks */
        return KIND_NONE;
    for (int i = 0; i < call->input_count; i++)
        if (!call->in[i])
            return KIND_NONE;
    if (call_is(call, "Mod") && !attribute_int((Call *)call, "fmod", 0))
        return KIND_NONE;
    bool plain = broadcasts_plainly(call) && !(call_is(call, "PRelu") && call->opset < 7);
    return plain && !call->node->op->domain &&
                   find_operation(call->node->op->name, &recipe->operation)
               ? KIND_OPERATION
               : KIND_NONE;
}

static Recipe recipe_for(const Plan *plan, const Call *call)
{
    Recipe recipe = {.kind = KIND_NONE};
    recipe.kind = kind_of(plan, call, &recipe);
    return recipe;
}

bool is_elementwise(const Plan *plan, const Call *call)
{
    return recipe_for(plan, call).kind != KIND_NONE;
}

/* Whether the node's result must be stored in its own type. */
static bool rounds(const Call *call, const Recipe *recipe)
{
    return is_byte(call->out[0].type) ||
           (recipe->kind == KIND_CAST && call->out[0].type != TYPE_FLOAT32);
}

/* ---- Building the program */

typedef struct {
    Plan *plan;
    Program program;
    int operands, nodes; /* the most that the nodes taken so far can add */
} Builder;

/* The first node adds at most 8 instructions, and each other at most 4. */
enum { MOST_NODES = (MOST_INSTRUCTIONS - 8) / 4 + 1 };

static int operand_count(const Plan *plan, const Call *call, const Recipe *recipe)
{
    double scale, zero_point;
    if (recipe->kind == KIND_OPERATION)
        return call->input_count;
    if (recipe->kind == KIND_DEQUANTIZE &&
        constant_parameters(plan, &recipe->quantized, &scale, &zero_point))
        return 1;
    return recipe->kind == KIND_BATCH_NORM || recipe->kind == KIND_DEQUANTIZE ||
                   recipe->kind == KIND_QLINEAR
               ? 3
               : 1;
}

static Status add_node(Builder *builder, const Call *call, const Recipe *recipe, int *slot);

/* Reads a value from memory, less `zero_point` and times `scale`. With `shape`, under that shape.
 */
static Status add_input(Builder *builder, int value, const Shape *shape, double scale,
                        double zero_point, int *slot)
{
    Plan *plan = builder->plan;
    Type type = plan_tensor(plan, value)->type;
    View view = {.type = TYPE_UNDEFINED};
    if (!plan_is_constant(plan, value) || !is_single(type))
        TRY(plan_view(plan, value, &view));
    if (!type_in(view.type, TYPES_LOADABLE))
        TRY(plan_view_as(plan, value, TYPE_FLOAT32, layout_plain(), &view));
    if (shape)
        view_reshape(&view, shape, &view); /* which only adds axes of length 1 */

    *slot = program_input(&builder->program, &view);
    zero_point += storage_offset(type, view.type);
    if (scale != 1 || zero_point != 0)
        *slot = program_dequantize(&builder->program, *slot, scale, zero_point);
    return STATUS_OK;
}

static Status add_operand(Builder *builder, int value, int *slot)
{
    double scalar;
    if (plan_scalar(builder->plan, value, &scalar) &&
        builder->program.constant_count < MOST_CONSTANTS) {
        *slot = program_constant(&builder->program, scalar);
        builder->operands--;
        return STATUS_OK;
    }
    const Call *call = plan_postponed(builder->plan, value);
    Recipe recipe = call ? recipe_for(builder->plan, call) : (Recipe){.kind = KIND_NONE};
    int operands = recipe.kind == KIND_NONE
                       ? 0
                       : builder->operands - 1 + operand_count(builder->plan, call, &recipe);
    if (recipe.kind == KIND_NONE || operands > MOST_INPUTS || builder->nodes == MOST_NODES ||
        call->input_count > 5 || rounds(call, &recipe))
        return add_input(builder, value, NULL, 1, 0, slot);
    builder->operands = operands;
    builder->nodes++;
    return add_node(builder, call, &recipe, slot);
}

static bool is_variadic(const Call *call)
{
    return call->node->op->inputs.most == MANY;
}

static Status add_operation(Builder *builder, const Call *call, Operation operation, int *slot)
{
    int operands[MOST_INPUTS] = {0};
    for (int i = 0; i < call->input_count; i++)
        TRY(add_operand(builder, input_value(call, i), &operands[i]));
    *slot = operands[0];
    if (compares_backwards(call))
        *slot = program_apply(&builder->program, operation, operands[1], operands[0]);
    else if (operation == DO_SELECT)
        *slot = program_add(
            &builder->program,
            (Instruction){DO_SELECT, .operands = {operands[0], operands[1], operands[2]}});
    else if (call->input_count == 1 && !is_variadic(call))
        *slot = program_apply(&builder->program, operation, *slot, *slot);
    else
        for (int i = 1; i < call->input_count; i++)
            *slot = program_apply(&builder->program, operation, *slot, operands[i]);
    return STATUS_OK;
}

/* The shape under which a vector of `length` broadcasts along `axis`. */
static Shape along_axis(int rank, int axis, int64_t length)
{
    Shape shape = {.rank = length == 1 ? 0 : rank - axis};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = i == 0 ? length : 1;
    return shape;
}

static Status add_dequantized(Builder *builder, const Quantized *q, int *slot)
{
    double scale, zero_point;
    if (constant_parameters(builder->plan, q, &scale, &zero_point))
        return add_input(builder, q->values, NULL, scale, zero_point, slot);

    int parameter;
    Shape shape = along_axis(plan_tensor(builder->plan, q->values)->shape.rank, q->axis,
                             tensor_count(plan_tensor(builder->plan, q->scale)));
    TRY(add_input(builder, q->values, NULL, 1, 0, slot));
    if (q->zero_point != NO_VALUE) {
        TRY(add_input(builder, q->zero_point, &shape, 1, 0, &parameter));
        *slot = program_apply(&builder->program, DO_SUBTRACT, *slot, parameter);
    }
    TRY(add_input(builder, q->scale, &shape, 1, 0, &parameter));
    *slot = program_apply(&builder->program, DO_MULTIPLY, *slot, parameter);
    return STATUS_OK;
}

static Status add_batch_norm(Builder *builder, const Call *call, int *slot)
{
    const Shape *shape = &call->out[0].shape;
    Shape channels = along_axis(shape->rank, 1, shape->dims[1]);
    const float *factors;
    View scale, bias;
    TRY(batch_norm_factors(builder->plan, call, &factors));
    TRY(plan_fixed_view(builder->plan, TYPE_FLOAT32, &channels, factors, &scale));
    TRY(plan_fixed_view(builder->plan, TYPE_FLOAT32, &channels, factors + shape->dims[1], &bias));
    Program *program = &builder->program;
    *slot = program_add(
        program, (Instruction){DO_MULTIPLY_ADD, .operands = {*slot, program_input(program, &scale),
                                                             program_input(program, &bias)}});
    return STATUS_OK;
}

/* Up to, and not including, the rounding of a quantised output. */
static Status add_node(Builder *builder, const Call *call, const Recipe *recipe, int *slot)
{
    Program *program = &builder->program;
    if (recipe->kind == KIND_OPERATION)
        return add_operation(builder, call, recipe->operation, slot);
    if (recipe->kind == KIND_DEQUANTIZE)
        return add_dequantized(builder, &recipe->quantized, slot);

    int x = 0, y = 0;
    if (recipe->kind == KIND_QLINEAR) {
        Quantized first = wrapped_operand(call, 0), second = wrapped_operand(call, 1);
        TRY(add_dequantized(builder, &first, &x));
        if (second.values != NO_VALUE)
            TRY(add_dequantized(builder, &second, &y));
    } else {
        TRY(add_operand(builder, input_value(call, 0), &x));
    }

    *slot = x;
    if (recipe->kind == KIND_ACTIVATION ||
        (recipe->kind == KIND_QLINEAR && recipe->operation == DO_ACTIVATION))
        *slot = program_add(
            program, (Instruction){DO_ACTIVATION, {x, x, x}, .activation = recipe->activation});
    else if (recipe->kind == KIND_QLINEAR)
        *slot = program_apply(program, recipe->operation, x, y);
    else if (recipe->kind == KIND_POWER)
        *slot = program_apply(program, recipe->exponent < 1 ? DO_SQRT : DO_MULTIPLY, x, x);
    if (recipe->kind == KIND_POWER && recipe->exponent == 3)
        *slot = program_apply(program, DO_MULTIPLY, *slot, x);
    return recipe->kind == KIND_BATCH_NORM ? add_batch_norm(builder, call, slot) : STATUS_OK;
}

static bool should_wait(const Plan *plan, const Call *call, const Recipe *recipe)
{
    if (recipe->kind == KIND_DEQUANTIZE)
        return true;
    ActivationMatch match;
    const Call *reader = plan_sole_reader(plan, output_value(call));
    if (rounds(call, recipe))
        return false;
    if (!reader)
        return is_single(call->out[0].type) && match_activation(plan, output_value(call), &match);
    if (call_is(reader, "ReduceMean") || call_is(reader, "ReduceSum")) /* which square for free */
        return squared_value(plan, call) != NO_VALUE;
    if (call_is(reader, "MatMul")) /* attention takes a factor on its queries and keys for free */
        return call_is(call, "Mul") || call_is(call, "Div");
    return recipe_for(plan, reader).kind != KIND_NONE &&
           tensor_count(&reader->out[0]) == tensor_count(&call->out[0]);
}

/* ---- Ending it */

static Status store_result(Builder *builder, int slot, int value, Type type, const char *kernel)
{
    View output;
    Layout layout = program_layout(&builder->program, &plan_tensor(builder->plan, value)->shape);
    TRY(fast_output(builder->plan, value, type, layout_pitched(layout), &output));
    return program_plan(builder->plan, &builder->program, slot, &output, kernel);
}

/* `slot` holds the input of the function, as it would be stored in the type `held`. */
static Status store_function(Builder *builder, int slot, Type held, const ByteFunction *function)
{
    Plan *plan = builder->plan;
    Type stored = storage_type(plan, function->output);
    Instruction look_up = {.operation = DO_LOOK_UP, .operands = {slot, slot, slot}};
    look_up.quantizer.lowest =
        (float)lowest_as_stored(plan_tensor(plan, function->input)->type, held);
    look_up.quantizer.zero_point =
        (float)lowest_as_stored(plan_tensor(plan, function->output)->type, stored);
    TRY(byte_function_table(plan, function, &look_up.table));
    byte_function_absorb(plan, function);
    if (look_up.table)
        slot = program_add(&builder->program, look_up);
    return store_result(builder, slot, function->output, stored,
                        function->shares_first ? "table" : "elementwise");
}

static Status store_quantized(Builder *builder, int slot, const Call *call, const Quantized *target)
{
    ByteFunction function = byte_function_after(builder->plan, output_value(call));
    Type stored = storage_type(builder->plan, function.output);
    plan_absorb(builder->plan, call);
    slot = program_add(&builder->program,
                       (Instruction){.operation = DO_QUANTIZE,
                                     .operands = {slot, slot, slot},
                                     .quantizer = quantizer_for(builder->plan, target, stored)});
    return store_function(builder, slot, stored, &function);
}

/* Whether the node is the first of several that spell out an activation of `*x`. */
static bool begins_activation(const Plan *plan, const Call *call, int *x, ActivationMatch *match)
{
    *x = input_value(call, plan_is_constant(plan, input_value(call, 0)));
    return *x != NO_VALUE && is_single(plan_tensor(plan, *x)->type) &&
           plan_reader_count(plan, *x) > 1 && !plan_is_exposed(plan, output_value(call)) &&
           plan_reader(plan, *x, 0) == call && match_activation(plan, *x, match);
}

static Status store_activation(Builder *builder, int x, const ActivationMatch *match)
{
    int slot, output = output_value(match->nodes[match->count - 1]);
    TRY(add_operand(builder, x, &slot));
    slot = program_add(
        &builder->program,
        (Instruction){DO_ACTIVATION, {slot, slot, slot}, .activation = match->activation});
    for (int i = 0; i < match->count; i++)
        plan_absorb(builder->plan, match->nodes[i]);
    Quantized target;
    const Call *next = plan_sole_reader(builder->plan, output);
    return is_quantize(builder->plan, next, &target)
               ? store_quantized(builder, slot, next, &target)
               : store_result(builder, slot, output, TYPE_FLOAT32, "elementwise");
}

Status lower_elementwise(Plan *plan, Call *call)
{
    Recipe recipe = recipe_for(plan, call);
    View input;
    bool does_nothing = recipe.kind == KIND_CAST && call->in[0]->type == call->out[0].type &&
                        call->out[0].type == TYPE_FLOAT32;
    if (recipe.kind == KIND_NONE || (does_nothing && !plan_postponed(plan, input_value(call, 0))))
        return lower_integers(plan, call);
    ByteFunction function = byte_function_from(plan, call);
    ActivationMatch match;
    int x;
    bool activates = begins_activation(plan, call, &x, &match);
    if (function.count == 0 && !activates && should_wait(plan, call, &recipe) &&
        plan_postpone(plan, call))
        return STATUS_OK;

    Builder *builder;
    int slot;
    TRY_ALLOCATE(builder, plan_allocate_briefly(plan, 1, sizeof *builder));
    builder->plan = plan;
    if (function.count > 0) {
        TRY(plan_view(plan, function.input, &input));
        return store_function(builder, program_input(&builder->program, &input), input.type,
                              &function);
    }
    builder->operands = activates ? 1 : operand_count(plan, call, &recipe);
    builder->nodes = 1;
    if (activates)
        return store_activation(builder, x, &match);
    TRY(add_node(builder, call, &recipe, &slot));
    if (recipe.kind == KIND_QUANTIZE || recipe.kind == KIND_QLINEAR)
        return store_quantized(builder, slot, call, &recipe.quantized);

    /* A Cast is there to round, so it stores the type that it names. */
    Type type = call->out[0].type;
    return store_result(builder, slot, output_value(call),
                        is_single(type) && recipe.kind != KIND_CAST ? TYPE_FLOAT32 : type,
                        "elementwise");
}
