/* Loop: a `for` and a `while` in one.
 *
 *     for (turn = 0; turn < trip_count && condition; turn++)
 *         condition, carried..., row... = body(turn, condition, carried...)
 *
 * The outputs are the last carried values, and then each of the rows stacked over all turns.
 * A trip count that is left out sets no limit. A condition that is left out starts as true, and the
 * body can still end the loop: that is how exporters write `break`. */
#include "ops/control/body.h"
#include "ops/shape/indexing.h"

enum { FIRST_CARRIED = 2 }; /* among the inputs of the node and of the body */

/* Sets the turn or the condition: a scalar, unless the body declares it as a vector. */
static Status set_counter(Body *body, int input, Type type, int64_t value)
{
    const Declaration *declared = body->graph->values[body->graph->inputs[input]].declaration;
    Shape shape = {declared && declared->has_shape && declared->shape.rank == 1, {1}};
    tensor_release(&body->inputs[input]);
    TRY(tensor_create(&body->inputs[input], type, &shape));
    convert_elements(type, body->inputs[input].data, TYPE_INT64, &value, 1);
    return STATUS_OK;
}

static Status read_scalar(const Tensor *tensor, TypeSet types, const char *role, int64_t *value)
{
    if (tensor) {
        TRY(expect_scalar(tensor, types, role));
        *value = tensor_integer(tensor, 0);
    }
    return STATUS_OK;
}

static Status run_turns(Body *body, int carried, int64_t *turns)
{
    int64_t trip_count = INT64_MAX, condition = true;
    TRY(read_scalar(optional_input(body->call, 0), TYPES_INDEX, "the trip count", &trip_count));
    TRY(read_scalar(optional_input(body->call, 1), TYPES_BOOL, "the condition", &condition));
    TRY(set_counter(body, 1, TYPE_BOOL, true));

    for (*turns = 0; *turns < trip_count && condition; ++*turns) {
        TRY(set_counter(body, 0, TYPE_INT64, *turns));
        TRY(body_run(body));
        TRY(read_scalar(&body->outputs[0], TYPES_BOOL, "the body's condition", &condition));
        for (int i = 0; i < carried; i++)
            move_value(&body->inputs[FIRST_CARRIED + i], &body->outputs[1 + i]);
        for (int i = carried; i < body->call->output_count; i++)
            TRY(body_stack(body, 1 + i, *turns));
    }
    return STATUS_OK;
}

static Status loop(Body *body)
{
    Call *call = body->call;
    int carried = body->graph->input_count - FIRST_CARRIED;
    int needed = 1 + (int)max_int(carried, call->output_count);
    REQUIRE(body->graph->output_count >= needed, "the body has %d outputs, and must have %d",
            body->graph->output_count, needed);
    for (int i = FIRST_CARRIED; i < call->input_count; i++) {
        REQUIRE(call->in[i], "input %d is missing", i);
        TRY(tensor_keep(call->in[i], &body->inputs[i]));
    }

    int64_t turns;
    TRY(run_turns(body, carried, &turns));
    for (int i = 0; i < call->output_count; i++)
        if (i < carried)
            move_value(&call->out[i], &body->inputs[FIRST_CARRIED + i]);
        else
            TRY(body_stacked(body, 1 + i, turns, &call->out[i]));
    return STATUS_OK;
}

static Status evaluate(Call *call)
{
    return with_body(call, (int)max_int(call->input_count, FIRST_CARRIED), loop);
}

static const Operator operators[] = {
    {.name = "Loop",
     .since = 1,
     .inputs = {0, MANY},
     .outputs = {1, MANY},
     .types = TYPES_INDEX,
     .evaluate = evaluate},
};
OPERATOR_FILE(loop, operators);
