/* Concat: joins tensors end to end along one axis. Their other dimensions are equal. */
#include "ops/shape/concat.h"

#include <inttypes.h>

#include "ops/shape/indexing.h"

static bool equal_off_axis(const Shape *a, Shape b, int axis)
{
    b.dims[axis] = a->dims[axis];
    return shape_equal(a, &b);
}

Status concat_shape(const Tensor *const *parts, int64_t count, int64_t axis, Concat *concat,
                    Shape *joined)
{
    /* PyTorch lets an empty tensor of any shape take part, and its exports keep them. */
    const Tensor *model = parts[0];
    for (int64_t i = 0; i < count; i++) {
        REQUIRE(parts[i], "input %" PRId64 " is missing", i);
        TRY(expect_same_type(parts[i], parts[0], "an input"));
        if (tensor_count(model) == 0 &&
            (tensor_count(parts[i]) > 0 || parts[i]->shape.rank > model->shape.rank))
            model = parts[i];
    }
    TRY(resolve_axis(axis, model->shape.rank, &concat->axis));

    *joined = model->shape;
    int64_t *length = &joined->dims[concat->axis];
    *length = 0;
    for (int64_t i = 0; i < count; i++) {
        const Shape *shape = &parts[i]->shape;
        if (equal_off_axis(&model->shape, *shape, concat->axis))
            TRY(checked_add(*length, shape->dims[concat->axis], length));
        else
            REQUIRE(shape_count(shape) == 0, "cannot join the shapes %s and %s along axis %d",
                    shape_text(&model->shape).text, shape_text(shape).text, concat->axis);
    }
    return shape_check(joined);
}

void concat_copy(const Concat *concat, const Tensor *part, const Tensor *joined, int64_t *offset,
                 int64_t begin, int64_t end)
{
    if (tensor_count(part) == 0)
        return;
    int64_t part_row = bytes_from_axis(part, concat->axis);
    int64_t joined_row = bytes_from_axis(joined, concat->axis);
    char *first = (char *)joined->data + *offset * bytes_from_axis(joined, concat->axis + 1);
    for (int64_t row = begin; row < end; row++)
        copy_item(first + row * joined_row, 0, part->data, row, part_row);
    *offset += part->shape.dims[concat->axis];
}

static Status prepare(Call *call)
{
    REQUIRE(call->opset < 4 || has_attribute(call, "axis"), "the attribute \"axis\" is missing");
    Concat *concat = call->state;
    Shape shape;
    TRY(concat_shape(call->in, call->input_count, attribute_int(call, "axis", 1), concat, &shape));

    set_output(call, 0, call->in[0]->type, &shape);
    call->task_count = shape_product(&shape, 0, concat->axis);
    call->task_cost = copy_cost(bytes_from_axis(&call->out[0], concat->axis));
    return STATUS_OK;
}

/* A task is one row. */
static void kernel(const Call *call, Tasks tasks)
{
    int64_t offset = 0;
    for (int i = 0; i < call->input_count; i++)
        concat_copy(call->state, call->in[i], &call->out[0], &offset, tasks.begin, tasks.end);
}

static const Operator operators[] = {
    {.name = "Concat",
     .since = 1,
     .inputs = {1, MANY},
     .outputs = {1, 1},
     .types = TYPES_TENSOR,
     .state_size = sizeof(Concat),
     .prepare = prepare,
     .kernel = kernel},
};
OPERATOR_FILE(concat, operators);
