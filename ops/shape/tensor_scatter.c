/* TensorScatter: writes new steps into the key or value cache of an attention layer.
 *
 *     y = cache;   y[b] ... [starts[b] + i] = update[b] ... [i]     i runs along `axis`
 *
 * In the `circular` mode, positions wrap around at the end of the cache. */
#include "ops/shape/indexing.h"

typedef struct {
    int axis;
    bool circular;
} CacheWrite;

static Status prepare(Call *call)
{
    static const char *const modes[] = {"linear", "circular", NULL};
    const Tensor *cache = call->in[0], *update = call->in[1], *starts = optional_input(call, 2);
    CacheWrite *write = call->state;
    int mode;
    TRY(attribute_choice(call, "mode", modes, &mode));
    write->circular = mode == 1;
    TRY(resolve_axis(attribute_int(call, "axis", -2), cache->shape.rank, &write->axis));
    REQUIRE(write->axis > 0, "the axis cannot be the batch axis");

    Shape expected = cache->shape;
    TRY(expect_same_type(update, cache, "the update"));
    TRY(expect_rank(update, expected.rank, expected.rank, "the update"));
    expected.dims[write->axis] =
        min_int(expected.dims[write->axis], update->shape.dims[write->axis]);
    TRY(expect_shape(update, &expected, "the update"));
    if (starts) {
        TRY(expect_type(starts, TYPES_INDEX, "the write indices"));
        TRY(expect_count(starts, cache->shape.dims[0], "the write indices"));
    }

    set_output(call, 0, cache->type, &cache->shape);
    call->task_count = shape_product(&cache->shape, 0, write->axis);
    call->task_cost = copy_cost(bytes_from_axis(cache, write->axis));
    return STATUS_OK;
}

static Status check_starts(const Call *call)
{
    const CacheWrite *write = call->state;
    if (write->circular || !optional_input(call, 2))
        return STATUS_OK;
    int64_t room = call->in[0]->shape.dims[write->axis] - call->in[1]->shape.dims[write->axis];
    return check_range(call->in[2], 0, room, "the write index");
}

/* A task is one position of the axes before `axis`. */
static void kernel(const Call *call, Tasks tasks)
{
    const Tensor *cache = call->in[0], *update = call->in[1], *starts = optional_input(call, 2);
    int axis = ((const CacheWrite *)call->state)->axis;
    int64_t capacity = cache->shape.dims[axis], steps = update->shape.dims[axis];
    int64_t per_batch = shape_product(&cache->shape, 1, axis),
            bytes = bytes_from_axis(cache, axis + 1);

    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        copy_item(call->out[0].data, task, cache->data, task, capacity * bytes);
        int64_t start = starts ? modulo(index_at(starts, task / per_batch), capacity) : 0;
        for (int64_t i = 0; i < steps; i++)
            copy_item(call->out[0].data, task * capacity + (start + i) % capacity, update->data,
                      task * steps + i, bytes);
    }
}

static const Operator operators[] = {
    {.name = "TensorScatter",
     .since = 24,
     .inputs = {2, 3},
     .outputs = {1, 1},
     .types = TYPES_TENSOR,
     .state_size = sizeof(CacheWrite),
     .prepare = prepare,
     .run = check_starts,
     .kernel = kernel},
};
OPERATOR_FILE(tensor_scatter, operators);
