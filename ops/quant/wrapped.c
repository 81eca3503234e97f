#include "ops/quant/wrapped.h"

#include "core/call.h"
#include "core/system/threads.h"
#include "ops/shape/indexing.h"
#include "ops/table.h"

/* ---- Operands */

static Status lay_out_parameter(const Shape *shape, const Tensor *parameter, int axis,
                                int summed_axis, const char *role, Quantization *q)
{
    if (!parameter || tensor_count(parameter) == 1 || shape->rank < 2)
        return STATUS_OK;
    axis = (int)from_front(axis, shape->rank);
    summed_axis = (int)from_front(summed_axis, shape->rank);

    /* A vector may have axes of length 1 around it, as for broadcasting. */
    Shape line = {.rank = shape->rank}, lines = *shape;
    for (int i = 0; i < line.rank; i++)
        line.dims[i] = i == axis ? shape->dims[axis] : 1;
    lines.dims[summed_axis] = 1;
    bool is_vector = tensor_count(parameter) == shape->dims[axis] &&
                     (parameter->shape.rank == 1 || shape_broadcasts_to(&parameter->shape, &line));
    REQUIRE(is_vector || shape_equal(&parameter->shape, &lines),
            "%s has shape %s, which does not suit a tensor of shape %s", role,
            shape_text(&parameter->shape).text, shape_text(shape).text);

    /* Each line along the summed axis is one block. */
    *q = is_vector ? quantization_along(shape, axis, 0)
                   : quantization_along(shape, summed_axis, max_int(shape->dims[summed_axis], 1));
    q->inner = max_int(q->inner, 1);
    q->length = max_int(q->length, 1);
    return STATUS_OK;
}

Status operand_per_line(const Call *call, Operand *operand, int axis, int summed_axis)
{
    const Shape *shape = &call->in[operand->values]->shape;
    TRY(lay_out_parameter(shape, optional_input(call, operand->scale), axis, summed_axis, "a scale",
                          &operand->scales));
    return lay_out_parameter(shape, optional_input(call, operand->zero_point), axis, summed_axis,
                             "a zero point", &operand->zero_points);
}

static Status check_operand(const Call *call, const Operand *operand)
{
    const Tensor *values = call->in[operand->values], *scale = optional_input(call, operand->scale);
    const Tensor *zero_point = optional_input(call, operand->zero_point);
    if (operand->kind == OPERAND_DYNAMIC)
        return expect_type(values, TYPES_FLOAT, "the input");
    TRY(expect_type(values, TYPES_STORED, "a quantised input"));
    REQUIRE(scale || operand->scale == ABSENT, "input %d, a scale, is missing", operand->scale);
    if (scale)
        TRY(expect_type(scale, TYPES_FLOAT, "a scale"));
    if (scale && operand->scales.granularity == PER_TENSOR)
        TRY(expect_count(scale, 1, "a scale"));
    if (zero_point)
        TRY(expect_same_type(zero_point, values, "a zero point"));
    if (zero_point && operand->zero_points.granularity == PER_TENSOR)
        TRY(expect_count(zero_point, 1, "a zero point"));
    return STATUS_OK;
}

double operand_scale(const Call *call, const Operand *operand, int64_t element)
{
    if (operand->kind == OPERAND_DYNAMIC)
        return operand->range.scale;
    const double *scales = input_reals(call, operand->scale);
    return scales ? scales[parameter_index(&operand->scales, element)] : 1;
}

typedef struct {
    const Call *call;
    const Operand *operand;
    double *reals;
} Expansion;

static void expand(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const Expansion *job = context;
    const Operand *operand = job->operand;
    double *reals = job->reals;
    if (operand->kind == OPERAND_DYNAMIC) {
        const double *x = input_reals(job->call, operand->values);
        for (int64_t i = begin; i < end; i++)
            reals[i] = dynamic_quantize(operand->range, x[i]) - operand->range.zero_point;
        return;
    }

    const Tensor *values = job->call->in[operand->values];
    convert_elements(TYPE_FLOAT64, reals + begin, values->type,
                     (const char *)values->data + (size_t)begin * type_size(values->type),
                     end - begin);
    const double *zero_points = input_reals(job->call, operand->zero_point);
    for (int64_t i = begin; zero_points && i < end; i++)
        reals[i] -= zero_points[parameter_index(&operand->zero_points, i)];
    for (int64_t i = begin; operand->kind == OPERAND_DEQUANTIZED && i < end; i++)
        reals[i] *= operand_scale(job->call, operand, i);
}

/* The data that the float operator reads. */
static void *operand_data(const Call *call, Operand *operand)
{
    const Tensor *values = call->in[operand->values];
    if (operand->kind == OPERAND_PLAIN)
        return type_is_float(values->type) ? call->wide_in[operand->values] : values->data;
    if (operand->kind == OPERAND_DYNAMIC)
        operand->range = dynamic_range(input_reals(call, operand->values), tensor_count(values));

    Expansion job = {call, operand, (double *)((char *)call->scratch + operand->offset)};
    parallel_for(call->runtime->threads, tensor_count(values), 8, expand, &job);
    return job.reals;
}

/* ---- Prepare */

Status wrapped_begin(Call *call, const Operand *operands, int count)
{
    Wrapped *wrapped = call->state;
    TRY_ALLOCATE(wrapped->operands,
                 pool_copy(&call->pool, operands, (size_t)count, sizeof *operands));
    wrapped->operand_count = count;
    wrapped->node = *call->node;
    wrapped->scale = wrapped->zero_point = ABSENT;
    return STATUS_OK;
}

/* The type and shape of an operand for the float operator. */
static Status describe_operand(Call *call, Operand *operand, Tensor *description)
{
    const Tensor *values = optional_input(call, operand->values);
    if (!values)
        return STATUS_OK;
    bool stays = operand->kind == OPERAND_PLAIN && !type_is_float(values->type);
    *description = (Tensor){.type = stays ? values->type : TYPE_FLOAT64, .shape = values->shape};
    if (!type_is_float(values->type) && operand->values < 32)
        call->raw_inputs |= 1U << operand->values;
    if (operand->kind == OPERAND_PLAIN)
        return STATUS_OK;
    operand->offset = reserve_scratch(call, tensor_bytes(description));
    return check_operand(call, operand);
}

static Status set_outputs(Call *call, Type float_type)
{
    Wrapped *wrapped = call->state;
    int slots = call_output_slots(&wrapped->inner);
    TRY_ALLOCATE(wrapped->output_offsets,
                 pool_allocate(&call->pool, (size_t)slots, sizeof(int64_t)));
    for (int i = 0; i < slots; i++) {
        const Tensor *result = &wrapped->inner.out[i];
        bool real = result->type == TYPE_FLOAT64;
        if (has_output(call, i))
            set_output(call, i, real ? float_type : result->type, &result->shape);
        if (!real || !has_output(call, i))
            wrapped->output_offsets[i] = reserve_scratch(call, tensor_bytes(result));
    }
    wrapped->workspace_offset = reserve_scratch(call, call_workspace_bytes(&wrapped->inner));
    call->multiply_adds = wrapped->inner.multiply_adds;
    call->task_cost = 20;
    return STATUS_OK;
}

Status wrapped_prepare(Call *call, const char *domain, const char *name, int opset, Type type)
{
    Wrapped *wrapped = call->state;
    REQUIRE(has_output(call, 0), "the output is missing");
    REQUIRE(!attribute_int(call, "channels_last", 0), "it has no attribute \"channels_last\"");
    Tensor *inputs;
    TRY_ALLOCATE(inputs,
                 pool_allocate(&call->pool, (size_t)wrapped->operand_count, sizeof *inputs));
    for (int i = 0; i < wrapped->operand_count; i++)
        TRY(describe_operand(call, &wrapped->operands[i], &inputs[i]));

    Node *node = &wrapped->node;
    node->op_type = name;
    node->domain = domain;
    node->opset = opset;
    node->op = operator_find(domain, name, opset);
    node->input_count = wrapped->operand_count;
    node->capture_count = 0;

    TRY(call_prepare_inner(call, &wrapped->inner, node, inputs, TYPE_UNDEFINED));
    return set_outputs(call, type);
}

Status wrapped_quantize_output(Call *call, int scale, int zero_point, Type type)
{
    Wrapped *wrapped = call->state;
    wrapped->scale = scale;
    wrapped->zero_point = zero_point;
    REQUIRE(optional_input(call, scale), "the output's scale is missing");
    TRY(expect_scalar(call->in[scale], TYPES_FLOAT, "the output's scale"));
    if (optional_input(call, zero_point)) {
        TRY(expect_scalar(call->in[zero_point], TYPES_STORED, "the output's zero point"));
        type = call->in[zero_point]->type;
    }
    call->out[0].type = type;
    return STATUS_OK;
}

/* ---- Run */

Status wrapped_run(const Call *call)
{
    Wrapped *wrapped = call->state;
    if (wrapped->channels_first)
        return respelled_execute(call, wrapped->channels_first);
    Call *inner = &wrapped->inner;
    char *scratch = call->scratch;
    for (int i = 0; i < wrapped->operand_count; i++)
        if (inner->in[i])
            call_input(inner, i)->data = operand_data(call, &wrapped->operands[i]);
    for (int i = 0; i < call_output_slots(inner); i++) {
        bool in_place = inner->out[i].type == TYPE_FLOAT64 && has_output(call, i);
        inner->out[i].data = in_place ? call->wide_out[i] : scratch + wrapped->output_offsets[i];
    }

    TRY(call_execute(inner, scratch + wrapped->workspace_offset));
    for (int i = 0; i < call->output_count; i++)
        if (has_output(call, i) && inner->out[i].type != TYPE_FLOAT64)
            convert_elements(TYPE_FLOAT64, output_reals(call, i), inner->out[i].type,
                             inner->out[i].data, tensor_count(&inner->out[i]));
    return STATUS_OK;
}

void wrapped_quantize(const Call *call, double *y, int64_t count)
{
    const Wrapped *wrapped = call->state;
    const double *scale = input_reals(call, wrapped->scale);
    const double *zero_point = input_reals(call, wrapped->zero_point);
    StoredRange range = stored_range(call->out[0].type, true);
    for (int64_t i = 0; scale && i < count; i++)
        y[i] = quantize_steps(y[i] / *scale, zero_point ? *zero_point : 0, range);
}
