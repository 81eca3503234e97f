/* Dropout: in training mode, zeroes each element with the chance `ratio`, and scales the others up
 * so that the mean stays. Some models keep that on, to sample from their own uncertainty.
 *
 *     mask = uniform >= ratio        y = x * mask / (1 - ratio)
 *
 * Otherwise it passes its input on, and the mask, its optional second output, keeps everything. */
#include "ops/shape/dropout.h"

#include "ops/math/random.h"
#include "ops/shape/indexing.h"

enum { RATIO = 1, TRAINING }; /* inputs */

static Status prepare(Call *call)
{
    const Tensor *x = call->in[0], *ratio = optional_input(call, RATIO),
                 *training = optional_input(call, TRAINING);
    if (ratio)
        TRY(expect_scalar(ratio, TYPES_FLOAT | TYPES_SMALL_FLOAT, "the ratio"));
    if (training) {
        TRY(expect_scalar(training, TYPES_BOOL, "training_mode"));
        (void)attribute_int(call, "seed", 0); /* refuses a seed of another kind */
    }

    set_output(call, 0, x->type, &x->shape);
    if (has_output(call, 1))
        set_output(call, 1, call->opset >= 10 ? TYPE_BOOL : x->type, &x->shape);
    return STATUS_OK;
}

static void store(const Tensor *tensor, int64_t index, double value)
{
    round_elements(tensor->type, (char *)tensor->data + (size_t)index * type_size(tensor->type),
                   &value, 1);
}

static Status drop(const Call *call, double ratio)
{
    if (!(ratio > 0 && ratio < 1))
        return fail(STATUS_BAD_INPUT, "the ratio is %g, and must be at least 0 and below 1", ratio);
    uint64_t key = random_key(call);
    for (int64_t i = 0; i < tensor_count(call->in[0]); i++) {
        bool kept = random_uniform(key, i) >= ratio;
        store(&call->out[0], i, tensor_real(call->in[0], i) * kept / (1 - ratio));
        if (has_output(call, 1))
            store(&call->out[1], i, kept);
    }
    return STATUS_OK;
}

static Status run(const Call *call)
{
    const Tensor *given = optional_input(call, RATIO), *training = optional_input(call, TRAINING);
    double ratio = given ? tensor_real(given, 0) : 0.5;
    if (training && tensor_integer(training, 0) && ratio != 0)
        return drop(call, ratio);

    memcpy(call->out[0].data, call->in[0]->data, tensor_bytes(call->in[0]));
    if (has_output(call, 1)) {
        const Tensor *mask = &call->out[1];
        char kept[sizeof(double)];
        round_elements(mask->type, kept, &(double){1}, 1);
        fill_items(mask->data, tensor_count(mask), kept, (int64_t)type_size(mask->type));
    }
    return STATUS_OK;
}

#define DROPOUT(op_flags)                                                                  \
    {                                                                                      \
        .name = "Dropout", .since = 1, .inputs = {1, 3}, .outputs = {1, 2},                \
        .types = TYPES_FLOAT | TYPES_SMALL_FLOAT, .flags = (op_flags), .prepare = prepare, \
        .run = run                                                                         \
    }

static const Operator operators[] = {DROPOUT(0)};
OPERATOR_FILE(dropout, operators);

/* An initializer, or the tensor of a Constant node; otherwise NULL. */
static const Tensor *stated_tensor(const Graph *graph, const Value *value)
{
    if (value->producer == NO_NODE)
        return value->constant.type && !value->declaration ? &value->constant : NULL;
    const Node *producer = &graph->nodes[value->producer];
    const Attribute *stated =
        node_is(producer, "Constant") ? node_attribute(producer, "value") : NULL;
    return stated && stated->kind == ATTRIBUTE_TENSOR ? stated->tensor : NULL;
}

const Operator *dropout_that_may_draw(const Graph *graph, const Node *node)
{
    static const Operator drawing = DROPOUT(OP_RANDOM);
    if (node->op != operators || node->input_count <= TRAINING ||
        node->inputs[TRAINING] == NO_VALUE)
        return NULL;
    const Tensor *mode = stated_tensor(graph, &graph->values[node->inputs[TRAINING]]);
    bool off =
        mode && mode->type == TYPE_BOOL && tensor_count(mode) == 1 && !tensor_integer(mode, 0);
    return off ? NULL : &drawing;
}
