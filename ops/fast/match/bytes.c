#include "ops/fast/match/bytes.h"

#include "core/call.h"
#include "ops/fast/match/affine.h"

enum { MOST_NODE_INPUTS = 8, BYTE_VALUES = 256 };

/* ---- Finding a function */

static int value_at(const ByteFunction *function, int index)
{
    return index == 0 ? function->input : output_value(function->nodes[index - 1]);
}

/* 0 for the input, 1 for the result of the first node, and so on; -1 for any other value. */
static int index_of(const ByteFunction *function, int value)
{
    int index = function->count;
    while (index >= 0 && value_at(function, index) != value)
        index--;
    return index;
}

static bool can_join(const Plan *plan, const ByteFunction *function, const Call *call)
{
    double scalar;
    if (function->count == MOST_TABLE_NODES || call->input_count > MOST_NODE_INPUTS ||
        !is_elementwise(plan, call) || call->out[0].shape.rank == 0 ||
        !shape_equal(&call->out[0].shape, &plan_tensor(plan, function->input)->shape))
        return false;
    for (int i = 0; i < call->input_count; i++)
        if (call->in[i] && index_of(function, input_value(call, i)) < 0 &&
            !plan_scalar(plan, input_value(call, i), &scalar))
            return false;
    return true;
}

/* The earliest node outside the function that reads one of the values from `first` to `end - 1`. */
static const Call *outside_reader(const Plan *plan, const ByteFunction *function, int first,
                                  int end)
{
    const Call *earliest = NULL;
    for (int i = first; i < end; i++)
        for (int r = 0; r < plan_reader_count(plan, value_at(function, i)); r++) {
            const Call *call = plan_reader(plan, value_at(function, i), r);
            if (index_of(function, output_value(call)) <= 0 &&
                (!earliest || plan_precedes(call, earliest)))
                earliest = call;
        }
    return earliest;
}

/* Others may read the values before number `first`. */
static ByteFunction longest_from(const Plan *plan, ByteFunction function, int first)
{
    ByteFunction best = {.input = function.input, .output = function.input};
    for (;;) {
        int last = function.output = value_at(&function, function.count);
        if (is_byte(plan_tensor(plan, last)->type) &&
            !outside_reader(plan, &function, first, function.count))
            best = function;
        if (plan_is_exposed(plan, last) || plan_reader_count(plan, last) > MOST_TABLE_NODES)
            return best;
        const Call *next = outside_reader(plan, &function, first, function.count + 1);
        if (!next || !can_join(plan, &function, next))
            return best;
        function.nodes[function.count++] = next;
    }
}

ByteFunction byte_function_after(const Plan *plan, int value)
{
    return longest_from(plan, (ByteFunction){.input = value}, 0);
}

ByteFunction byte_function_from(const Plan *plan, const Call *call)
{
    const Call *dequantize =
        plan_postponed(plan, input_value(call, plan_is_constant(plan, input_value(call, 0))));
    Quantized source;
    if (!is_dequantize(dequantize, &source) || !is_byte(dequantize->in[0]->type))
        return (ByteFunction){0};
    ByteFunction function = {.input = source.values, .shares_first = true};
    const Call *first[] = {dequantize, call};
    for (; function.count < 2; function.count++) {
        if (!can_join(plan, &function, first[function.count]))
            return (ByteFunction){0};
        function.nodes[function.count] = first[function.count];
    }
    return longest_from(plan, function, 2);
}

void byte_function_absorb(Plan *plan, const ByteFunction *function)
{
    for (int i = function->shares_first; i < function->count; i++)
        plan_absorb(plan, function->nodes[i]);
}

/* ---- Its table */

/* `values` are numbered as by index_of. */
static Status evaluate_node(Plan *plan, const ByteFunction *function, int index, Tensor *values)
{
    const Call *planned = function->nodes[index];
    Tensor inputs[MOST_NODE_INPUTS] = {0};
    double scalars[MOST_NODE_INPUTS]; /* aligned copies */
    for (int i = 0; i < planned->input_count; i++) {
        int value = input_value(planned, i);
        if (value == NO_VALUE)
            continue;
        bool varies = index_of(function, value) >= 0;
        inputs[i] = varies ? values[index_of(function, value)] : *plan_tensor(plan, value);
        if (!varies)
            inputs[i].data = memcpy(&scalars[i], inputs[i].data, tensor_bytes(&inputs[i]));
    }
    Call call;
    Buffer *workspace = NULL;
    Status status = call_begin(&call, planned->runtime, planned->node, inputs);
    if (status == STATUS_OK)
        status = call_compute(&call, &workspace);
    if (status == STATUS_OK)
        status = tensor_keep(&call.out[0], &values[index + 1]);
    call_release(&call);
    buffer_release(workspace);
    return status;
}

static Status fill_table(Plan *plan, const void *context, void *destination)
{
    const ByteFunction *function = context;
    const Tensor *input = plan_tensor(plan, function->input);
    uint8_t every_byte[BYTE_VALUES], *table = destination;
    for (int i = 0; i < BYTE_VALUES; i++)
        every_byte[i] = (uint8_t)(i + (int)type_lowest(input->type));
    Tensor values[MOST_TABLE_NODES + 1] = {
        {.type = input->type, .shape = input->shape, .data = every_byte}};
    for (int axis = 0; axis < input->shape.rank; axis++)
        values[0].shape.dims[axis] = axis + 1 < input->shape.rank ? 1 : BYTE_VALUES;

    Status status = STATUS_OK;
    for (int i = 0; i < function->count && status == STATUS_OK; i++)
        status = evaluate_node(plan, function, i, values);
    const Tensor *last = &values[function->count];
    for (int i = 0; i < BYTE_VALUES && status == STATUS_OK; i++)
        table[i] = (uint8_t)(tensor_real(last, i) - type_lowest(last->type));
    for (int i = 1; i <= function->count; i++)
        tensor_release(&values[i]);
    return status;
}

Status byte_function_table(Plan *plan, const ByteFunction *function, const uint8_t **table)
{
    uint64_t identity = identity_derive(packing_identity("table"),
                                        &plan_tensor(plan, function->input)->type, sizeof(Type));
    for (int i = 0; i < function->count; i++)
        identity = with_node_identity(plan, function->nodes[i], identity);
    const void *data = NULL;
    if (function->count > 0)
        TRY(plan_packed(plan, identity, BYTE_VALUES, fill_table, function, &data));
    *table = data;
    return STATUS_OK;
}

/* ---- Into bytes, and back */

bool match_narrowing(const Plan *plan, int value, Narrowing *narrowing)
{
    narrowing->quantize = plan_sole_reader(plan, value);
    if (!is_quantize(plan, narrowing->quantize, &narrowing->target))
        return false;
    narrowing->function = byte_function_after(plan, narrowing->target.values);
    return true;
}

static void narrowing_absorb(Plan *plan, const Narrowing *narrowing)
{
    plan_absorb(plan, narrowing->quantize);
    byte_function_absorb(plan, &narrowing->function);
}

Status narrowing_plan(Plan *plan, const Narrowing *narrowing, Epilogue *epilogue)
{
    narrowing_absorb(plan, narrowing);
    TRY(byte_function_table(plan, &narrowing->function, &epilogue->table));
    epilogue->quantizer =
        quantizer_for(plan, &narrowing->target, epilogue->table ? TYPE_UINT8 : epilogue->type);
    epilogue->table_offset =
        lowest_as_stored(plan_tensor(plan, narrowing->function.output)->type, epilogue->type);
    return STATUS_OK;
}

bool match_round_trip(const Plan *plan, int value, RoundTrip *trip)
{
    trip->dequantize = NULL;
    if (!match_narrowing(plan, value, &trip->narrowing))
        return false;
    const Call *next = plan_sole_reader(plan, trip->narrowing.function.output);
    if (is_plain_dequantize(plan, next, &trip->source))
        trip->dequantize = next;
    return trip->dequantize;
}

void round_trip_absorb(Plan *plan, const RoundTrip *trip)
{
    narrowing_absorb(plan, &trip->narrowing);
    plan_absorb(plan, trip->dequantize);
}

Status round_trip_rounding(Plan *plan, const RoundTrip *trip, Rounding *rounding)
{
    Quantizer back = quantizer_for(plan, &trip->source, TYPE_UINT8);
    *rounding = (Rounding){.quantizer = quantizer_for(plan, &trip->narrowing.target, TYPE_UINT8),
                           .zero_point = back.zero_point,
                           .scale = back.scale};
    return byte_function_table(plan, &trip->narrowing.function, &rounding->table);
}
