/* Sum, Mean, Max and Min of any number of tensors that broadcast (see binary.c), taken from the
 * first to the last. Max and Min pass a NaN on. */
#include <math.h>
#include <string.h>

#include "ops/math/binary.h"

BINARY_RUN(sum_reals, double, double, a + b)
BINARY_RUN(max_reals, double, double, b > a || isnan(b) ? b : a)
BINARY_RUN(max_signed, int64_t, int64_t, b > a ? b : a)
BINARY_RUN(max_unsigned, uint64_t, uint64_t, b > a ? b : a)
BINARY_RUN(min_reals, double, double, b < a || isnan(b) ? b : a)
BINARY_RUN(min_signed, int64_t, int64_t, b < a ? b : a)
BINARY_RUN(min_unsigned, uint64_t, uint64_t, b < a ? b : a)

/* Starts the result off as the first input. */
static void take_second(void *y, const void *unused, const void *b, const Run *run)
{
    (void)unused;
    for (int64_t i = 0; i < run->length; i++)
        memcpy((double *)y + run->first + i, (const double *)b + run->offset[1] + i * run->step[1],
               sizeof(double));
}

typedef struct {
    Loop *loops; /* for each input; the operands are the result so far, and that input */
    BinaryRun *apply;
} Variadic;

static Status prepare(Call *call)
{
    Type type = call->in[0]->type;
    Shape shape = {0};
    for (int i = 0; i < call->input_count; i++) {
        REQUIRE(call->in[i], "input %d is left out", i);
        TRY(expect_same_type(call->in[i], call->in[0], "an operand"));
        TRY(shape_broadcast(&shape, &call->in[i]->shape, &shape));
    }
    set_output(call, 0, type, &shape);

    Variadic *variadic = call->state;
    variadic->apply = binary_run_for(call->node->op->details, type);
    TRY_ALLOCATE(variadic->loops, pool_allocate(&call->pool, call->input_count, sizeof(Loop)));
    for (int i = 0; i < call->input_count; i++)
        variadic->loops[i] =
            broadcast_loop(&shape, (const Shape *[]){&shape, &call->in[i]->shape}, 2);
    call->task_cost = call->input_count;
    return STATUS_OK;
}

static void kernel(const Call *call, Tasks tasks)
{
    const Variadic *variadic = call->state;
    void *y = call->wide_out[0];
    for (int i = 0; i < call->input_count; i++) {
        BinaryRun *apply = i == 0 ? take_second : variadic->apply;
        Tasks elements = tasks;
        for (Run run; next_run(&variadic->loops[i], &elements, &run);)
            apply(y, y, call->wide_in[i], &run);
    }
}

static void mean_kernel(const Call *call, Tasks tasks)
{
    kernel(call, tasks);
    for (int64_t i = tasks.begin; i < tasks.end; i++)
        output_reals(call, 0)[i] /= call->input_count;
}

#define VARIADIC(op_name, type_set, kernel_function, ...)                               \
    {                                                                                   \
        .name = (op_name), .since = 1, .inputs = {1, MANY}, .outputs = {1, 1},          \
        .types = (type_set), .elements = ELEMENTS_WIDE, .state_size = sizeof(Variadic), \
        .details = &(const BinaryFormula){__VA_ARGS__}, .prepare = prepare,             \
        .kernel = (kernel_function)                                                     \
    }

static const Operator operators[] = {
    VARIADIC("Sum", TYPES_FLOAT, kernel, .real = sum_reals),
    VARIADIC("Mean", TYPES_FLOAT, mean_kernel, .real = sum_reals),
    VARIADIC("Max", TYPES_NUMBER, kernel, max_reals, max_signed, max_unsigned),
    VARIADIC("Min", TYPES_NUMBER, kernel, min_reals, min_signed, min_unsigned),
};
OPERATOR_FILE(variadic, operators);
