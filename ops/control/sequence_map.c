/* SequenceMap: runs a subgraph on each item of a sequence, and gives a sequence for each of its
 * outputs. Further inputs are sequences of the same length, or tensors that every turn sees. */
#include <inttypes.h>

#include "ops/control/body.h"

static Status map(Body *body)
{
    Call *call = body->call;
    int64_t length = call->in[0]->shape.dims[0];
    REQUIRE(body->graph->output_count == call->output_count,
            "the body has %d outputs, and the node has %d", body->graph->output_count,
            call->output_count);
    for (int i = 0; i < call->input_count; i++) {
        const Tensor *input = call->in[i];
        REQUIRE(input, "input %d is missing", i);
        if (input->type != TYPE_SEQUENCE)
            TRY(tensor_keep(input, &body->inputs[i]));
        else
            REQUIRE(input->shape.dims[0] == length,
                    "the sequences have the lengths %" PRId64 " and %" PRId64, length,
                    input->shape.dims[0]);
    }
    for (int i = 0; i < call->output_count; i++)
        TRY(sequence_create(&call->out[i], length));

    for (int64_t item = 0; item < length; item++) {
        for (int i = 0; i < call->input_count; i++)
            if (call->in[i]->type == TYPE_SEQUENCE) {
                tensor_release(&body->inputs[i]);
                TRY(tensor_keep(&sequence_items(call->in[i])[item], &body->inputs[i]));
            }
        TRY(body_run(body));
        for (int i = 0; i < call->output_count; i++) {
            TRY(expect_type(&body->outputs[i], TYPES_TENSOR, "an output of the body"));
            move_value(&sequence_items(&call->out[i])[item], &body->outputs[i]);
        }
    }
    return STATUS_OK;
}

static Status evaluate(Call *call)
{
    return with_body(call, call->input_count, map);
}

static const Operator operators[] = {
    {.name = "SequenceMap",
     .since = 17,
     .inputs = {1, MANY},
     .outputs = {1, MANY},
     .types = TYPE_BIT(TYPE_SEQUENCE),
     .evaluate = evaluate},
};
OPERATOR_FILE(sequence_map, operators);
