#include "ops/control/body.h"

#include <inttypes.h>

#include "ops/math/random.h"
#include "ops/shape/indexing.h"

Status with_body(Call *call, int input_count, Status (*work)(Body *body))
{
    const Graph *graph = attribute_graph(call, "body");
    REQUIRE(graph, "the attribute \"body\" is missing");
    REQUIRE(graph->input_count == input_count, "the body has %d inputs, and must have %d",
            graph->input_count, input_count);

    Body body = {.call = call, .graph = graph};
    size_t output_count = (size_t)graph->output_count;
    TRY_ALLOCATE(body.inputs, pool_allocate(&call->pool, (size_t)input_count, sizeof(Tensor)));
    TRY_ALLOCATE(body.outputs, pool_allocate(&call->pool, output_count, sizeof(Tensor)));
    TRY_ALLOCATE(body.stacks, pool_allocate(&call->pool, output_count, sizeof(Tensor)));
    Status status = work(&body);

    for (int i = 0; i < input_count; i++)
        tensor_release(&body.inputs[i]);
    for (size_t i = 0; i < output_count; i++) {
        tensor_release(&body.outputs[i]);
        tensor_release(&body.stacks[i]);
    }
    return status;
}

Status body_run(Body *body)
{
    TRY(runtime_poll(body->call->runtime));
    for (int i = 0; i < body->graph->output_count; i++)
        tensor_release(&body->outputs[i]);

    Runtime *runtime = body->call->runtime;
    uint64_t outer_turn = runtime->turn;
    runtime->turn = random_branch(outer_turn, body->turns++);
    Status status = run_subgraph(body->call, body->graph, body->inputs, body->outputs);
    runtime->turn = outer_turn;
    return status;
}

void move_value(Tensor *to, Tensor *from)
{
    tensor_release(to);
    *to = *from;
    *from = (Tensor){0};
}

/* Gives `rows` at least `count` rows. The new ones are 0. */
static Status make_room(Tensor *rows, int64_t count)
{
    if (rows->data && count <= rows->shape.dims[0])
        return STATUS_OK;
    Shape shape = rows->shape;
    shape.dims[0] = count;
    Tensor larger;
    TRY(tensor_create(&larger, rows->type, &shape));

    size_t used = rows->data ? tensor_bytes(rows) : 0;
    if (used > 0)
        memcpy(larger.data, rows->data, used);
    memset((char *)larger.data + used, 0, tensor_bytes(&larger) - used);
    move_value(rows, &larger);
    return STATUS_OK;
}

Status body_stack(Body *body, int output, int64_t row)
{
    const Tensor *value = &body->outputs[output];
    Tensor *rows = &body->stacks[output];
    TRY(expect_type(value, TYPES_TENSOR, "a scan output"));
    Shape shape = value->shape;
    TRY(shape_insert(&shape, 0, rows->shape.dims[0]));
    if (rows->type == TYPE_UNDEFINED)
        *rows = (Tensor){.type = value->type, .shape = shape};
    REQUIRE(rows->type == value->type && shape_equal(&rows->shape, &shape),
            "output %d of the body is %s %s in turn %" PRId64 ", unlike in the turns before",
            output, type_name(value->type), shape_text(&value->shape).text, row);

    if (row >= rows->shape.dims[0])
        TRY(make_room(rows, 2 * row + 1));
    if (tensor_count(value) > 0)
        copy_item(rows->data, row, value->data, 0, (int64_t)tensor_bytes(value));
    return STATUS_OK;
}

/* When the body never ran, all that is known of an output is what the file declares. */
static Status declared_rows(const Graph *graph, int output, Tensor *rows)
{
    const Declaration *declared = graph->values[graph->outputs[output]].declaration;
    bool typed = declared && type_in(declared->type, TYPES_TENSOR);
    *rows = (Tensor){.type = typed ? declared->type : TYPE_FLOAT32, .shape = {1, {0}}};
    if (declared && declared->has_shape)
        for (int axis = 0; axis < declared->shape.rank; axis++)
            TRY(shape_append(&rows->shape, max_int(declared->shape.dims[axis], 0)));
    return STATUS_OK;
}

Status body_stacked(Body *body, int output, int64_t count, Tensor *result)
{
    Tensor *rows = &body->stacks[output];
    if (rows->type == TYPE_UNDEFINED)
        TRY(declared_rows(body->graph, output, rows));
    TRY(make_room(rows, count));
    rows->shape.dims[0] = count;
    move_value(result, rows);
    return STATUS_OK;
}
