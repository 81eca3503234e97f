/* Operators that the caller supplies. Each becomes an Operator like any other, so plans hold it. */
#include <string.h>

#include "api/internal.h"

typedef struct {
    Operator op; /* whose `details` point back here */
    unsigned flags;
    karat_call_function *prepare, *run;
    void *user;
} Custom;

struct karat_call {
    const Call *call;
    bool preparing;
    Status status; /* of the first karat_call_set_output that failed */
};

static Status call_back(const Call *call, bool preparing)
{
    const Custom *custom = call->node->op->details;
    karat_call handle = {call, preparing, STATUS_OK};
    const char *complaint = (preparing ? custom->prepare : custom->run)(custom->user, &handle);
    return complaint ? fail(STATUS_BAD_INPUT, "%s", complaint) : handle.status;
}

static Status prepare(Call *call)
{
    const Custom *custom = call->node->op->details;
    for (int i = 0; i < call->input_count && (custom->flags & KARAT_SHAPES_NEED_DATA); i++)
        TRY(needs_data(call, i));
    return call_back(call, true);
}

static Status run(const Call *call)
{
    return call_back(call, false);
}

static Status add_operator(karat_model *model, const char *domain, const char *name,
                           Custom callbacks)
{
    Custom *custom;
    TRY_ALLOCATE(custom, pool_copy(&model->pool, &callbacks, 1, sizeof callbacks));

    /* As OP_RANDOM it is never folded: nothing says that it gives the same result twice. */
    custom->op = (Operator){.inputs = {0, MANY},
                            .outputs = {1, MANY},
                            .types = TYPES_TENSOR,
                            .elements = ELEMENTS_RAW,
                            .flags = OP_RANDOM,
                            .details = custom,
                            .prepare = prepare,
                            .run = run};
    TRY_ALLOCATE(custom->op.name, pool_string(&model->pool, name, strlen(name)));
    TRY_ALLOCATE(custom->op.domain, pool_string(&model->pool, domain, strlen(domain)));
    return model_bind(model, &custom->op);
}

karat_status karat_model_register_operator(karat_model *model, const char *domain, const char *name,
                                           unsigned flags, karat_call_function *prepare_function,
                                           karat_call_function *run_function, void *user)
{
    if (!name || !prepare_function || !run_function)
        return api_fail(KARAT_BAD_INPUT, "a custom operator needs a name and both functions");
    if (flags & ~(unsigned)KARAT_SHAPES_NEED_DATA)
        return api_fail(KARAT_BAD_INPUT, "the flags %#x are unknown to this release", flags);
    if (!model->info.unsupported) /* nothing is left to bind, and sessions may be running */
        return KARAT_OK;
    Custom callbacks = {
        .flags = flags, .prepare = prepare_function, .run = run_function, .user = user};
    return (karat_status)add_operator(model, domain ? domain : "", name, callbacks);
}

size_t karat_call_input_count(const karat_call *call)
{
    return (size_t)call->call->input_count;
}

size_t karat_call_output_count(const karat_call *call)
{
    return (size_t)call->call->output_count;
}

const karat_tensor *karat_call_input(const karat_call *call, size_t index)
{
    return index < karat_call_input_count(call) ? as_handle(call->call->in[index]) : NULL;
}

const karat_tensor *karat_call_output(const karat_call *call, size_t index)
{
    return index < karat_call_output_count(call) ? as_handle(&call->call->out[index]) : NULL;
}

void karat_call_set_output(karat_call *call, size_t index, karat_type type, int rank,
                           const int64_t *dims)
{
    if (call->status != STATUS_OK)
        return;
    Tensor layout; /* `dims` may be the output's own */
    if (!call->preparing)
        call->status = fail(STATUS_BAD_INPUT, "only `prepare` may set an output");
    else if (index >= karat_call_output_count(call))
        call->status = fail(STATUS_BAD_INPUT, "it has no output %zu", index);
    else if ((call->status = layout_from_caller(type, rank, dims, &layout)) == STATUS_OK)
        call->call->out[index] = layout;
}

static const Attribute *find(const karat_call *call, const char *name, AttributeKind one,
                             AttributeKind list, size_t *count)
{
    const Attribute *attribute = node_attribute(call->call->node, name);
    if (attribute && attribute->kind != one && attribute->kind != list)
        attribute = NULL;
    if (count)
        *count = attribute ? (size_t)attribute->count : 0;
    return attribute;
}

const int64_t *karat_call_ints(const karat_call *call, const char *name, size_t *count)
{
    const Attribute *attribute = find(call, name, ATTRIBUTE_INT, ATTRIBUTE_INTS, count);
    return attribute ? attribute->ints : NULL;
}

const float *karat_call_floats(const karat_call *call, const char *name, size_t *count)
{
    const Attribute *attribute = find(call, name, ATTRIBUTE_FLOAT, ATTRIBUTE_FLOATS, count);
    return attribute ? attribute->floats : NULL;
}

const char *const *karat_call_strings(const karat_call *call, const char *name, size_t *count)
{
    const Attribute *attribute = find(call, name, ATTRIBUTE_STRING, ATTRIBUTE_STRINGS, count);
    return attribute ? attribute->strings : NULL;
}

const karat_tensor *karat_call_tensor(const karat_call *call, const char *name)
{
    const Attribute *attribute = find(call, name, ATTRIBUTE_TENSOR, ATTRIBUTE_TENSOR, NULL);
    return attribute ? as_handle(attribute->tensor) : NULL;
}
