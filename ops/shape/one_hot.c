/* OneHot: turns each index into a row of length `depth`, along a new axis.
 *
 *     y[i][j] = values[1] if indices[i] == j, and otherwise values[0]
 *
 * From opset 11 a negative index counts from the end. One out of range marks nothing. */
#include "ops/nn/cost.h"
#include "ops/shape/indexing.h"

typedef struct {
    int64_t depth, inner; /* the output seen as (outer, depth, inner) */
} OneHot;

static Status prepare(Call *call)
{
    const Shape *from = &call->in[0]->shape;
    OneHot *one_hot = call->state;
    TRY(expect_scalar(call->in[1], TYPES_NUMBER, "the depth"));
    TRY(expect_type(call->in[2], TYPES_TENSOR, "the values"));
    TRY(expect_count(call->in[2], 2, "the values"));
    TRY(needs_data(call, 1));
    one_hot->depth = tensor_integer(call->in[1], 0);
    REQUIRE(one_hot->depth >= 0, "the depth is negative");

    int axis;
    TRY(resolve_axis(attribute_int(call, "axis", -1), from->rank + 1, &axis));
    Shape shape = *from;
    TRY(shape_insert(&shape, axis, one_hot->depth));
    one_hot->inner = shape_product(from, axis, from->rank);

    set_output(call, 0, call->in[2]->type, &shape);
    call->task_count = shape_product(from, 0, axis);
    call->task_cost = (one_hot->depth + CYCLES_CONVERT) * one_hot->inner;
    return STATUS_OK;
}

/* A task is one position of the axes before the new one. */
static void kernel(const Call *call, Tasks tasks)
{
    const OneHot *one_hot = call->state;
    const void *values = call->in[2]->data;
    int64_t depth = one_hot->depth, inner = one_hot->inner;
    int64_t size = (int64_t)type_size(call->out[0].type);

    for (int64_t outer = tasks.begin; outer < tasks.end; outer++) {
        char *y = (char *)call->out[0].data + outer * depth * inner * size;
        fill_items(y, depth * inner, values, size);
        for (int64_t i = 0; i < inner; i++) {
            int64_t index = tensor_integer(call->in[0], outer * inner + i);
            if (call->opset >= 11)
                index = from_front(index, depth);
            if (index >= 0 && index < depth)
                copy_item(y, index * inner + i, values, 1, size);
        }
    }
}

static const Operator operators[] = {
    {.name = "OneHot",
     .since = 9,
     .inputs = {3, 3},
     .outputs = {1, 1},
     .types = TYPES_NUMBER,
     .state_size = sizeof(OneHot),
     .prepare = prepare,
     .kernel = kernel},
};
OPERATOR_FILE(one_hot, operators);
