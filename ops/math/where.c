/* Where: y = condition ? a : b, element by element. All three broadcast (see binary.c). */
#include <string.h>

#include "ops/math/runs.h"

static Status prepare(Call *call)
{
    const Tensor *condition = call->in[0], *a = call->in[1], *b = call->in[2];
    TRY(expect_type(a, TYPES_TENSOR, "the first choice"));
    TRY(expect_same_type(b, a, "the second choice"));
    Shape shape;
    TRY(shape_broadcast(&a->shape, &b->shape, &shape));
    TRY(shape_broadcast(&condition->shape, &shape, &shape));
    set_output(call, 0, a->type, &shape);
    *(Loop *)call->state =
        broadcast_loop(&shape, (const Shape *[]){&condition->shape, &a->shape, &b->shape}, 3);
    call->task_cost = 3;
    return STATUS_OK;
}

static inline void choose(const Call *call, Run run, int64_t size)
{
    const uint8_t *condition = (const uint8_t *)call->in[0]->data + run.offset[0];
    const char *a = (const char *)call->in[1]->data + run.offset[1] * size;
    const char *b = (const char *)call->in[2]->data + run.offset[2] * size;
    char *y = (char *)call->out[0].data + run.first * size;
    for (int64_t i = 0; i < run.length; i++)
        memcpy(y + i * size,
               condition[i * run.step[0]] ? a + i * run.step[1] * size : b + i * run.step[2] * size,
               size);
}

static void kernel(const Call *call, Tasks tasks)
{
    int64_t size = (int64_t)type_size(call->out[0].type);
    for (Run run; next_run(call->state, &tasks, &run);)
        if (size == sizeof(float))
            choose(call, run, sizeof(float)); /* a constant size turns memcpy into one move */
        else
            choose(call, run, size);
}

static const Operator operators[] = {
    {.name = "Where",
     .since = 9,
     .inputs = {3, 3},
     .outputs = {1, 1},
     .types = TYPES_BOOL,
     .state_size = sizeof(Loop),
     .prepare = prepare,
     .kernel = kernel},
};
OPERATOR_FILE(where, operators);
