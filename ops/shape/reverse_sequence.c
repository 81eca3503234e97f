/* ReverseSequence: reverses the first lengths[b] time steps of each batch entry b, and copies the
 * steps after them. Time and batch are the first two axes, in either order. */
#include <inttypes.h>

#include "ops/nn/cost.h"
#include "ops/shape/indexing.h"

typedef struct {
    int time_axis, batch_axis;
} Reversal;

static Status prepare(Call *call)
{
    const Tensor *x = call->in[0];
    TRY(expect_rank(x, 2, MAX_RANK, "the input"));
    int64_t time_axis = attribute_int(call, "time_axis", 0);
    int64_t batch_axis = attribute_int(call, "batch_axis", 1);
    REQUIRE((time_axis == 0 || time_axis == 1) && batch_axis == 1 - time_axis,
            "one of time_axis and batch_axis must be 0, and the other 1");
    *(Reversal *)call->state = (Reversal){(int)time_axis, (int)batch_axis};
    TRY(expect_type(call->in[1], TYPES_INDEX, "the lengths"));
    TRY(expect_count(call->in[1], x->shape.dims[batch_axis], "the lengths"));

    set_output(call, 0, x->type, &x->shape);
    call->task_count = shape_product(&x->shape, 0, 2);
    call->task_cost = CYCLES_DIVIDE + copy_cost(bytes_from_axis(x, 2));
    return STATUS_OK;
}

static Status check_lengths(const Call *call)
{
    int64_t steps = call->in[0]->shape.dims[((const Reversal *)call->state)->time_axis];
    return check_range(call->in[1], 0, steps, "the length");
}

/* A task is one time step of one batch entry. */
static void kernel(const Call *call, Tasks tasks)
{
    const Reversal *reversal = call->state;
    const Tensor *x = call->in[0];
    int64_t columns = x->shape.dims[1], bytes = bytes_from_axis(x, 2);
    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        int64_t source[2] = {task / columns, task % columns};
        int64_t length = index_at(call->in[1], source[reversal->batch_axis]);
        int64_t *time = &source[reversal->time_axis];
        if (*time < length)
            *time = length - 1 - *time;
        copy_item(call->out[0].data, task, x->data, source[0] * columns + source[1], bytes);
    }
}

static const Operator operators[] = {
    {.name = "ReverseSequence",
     .since = 10,
     .inputs = {2, 2},
     .outputs = {1, 1},
     .types = TYPES_TENSOR,
     .state_size = sizeof(Reversal),
     .prepare = prepare,
     .run = check_lengths,
     .kernel = kernel},
};
OPERATOR_FILE(reverse_sequence, operators);
