#include "core/call.h"

#include <string.h>

#include "core/system/threads.h"

int call_output_slots(const Call *call)
{
    int most = call->node->op->outputs.most;
    return most < MANY && most > call->output_count ? most : call->output_count;
}

static Status check_signature(const Call *call)
{
    const Operator *op = call->node->op;
    int inputs = call->input_count, outputs = call->output_count;
    while (inputs > op->inputs.most && !call->in[inputs - 1])
        inputs--;
    REQUIRE(inputs <= op->inputs.most, "it has %d inputs, and takes at most %d", inputs,
            op->inputs.most);
    REQUIRE(outputs >= op->outputs.least && outputs <= op->outputs.most,
            "it has %d outputs, and needs %s %d", outputs,
            outputs < op->outputs.least ? "at least" : "at most",
            outputs < op->outputs.least ? op->outputs.least : op->outputs.most);
    for (int i = 0; i < op->inputs.least; i++)
        REQUIRE(optional_input(call, i), "input %d is missing", i);

    if (optional_input(call, 0) && op->types)
        TRY(expect_type(call->in[0], op->types, "the first input"));
    for (int i = 1; i < inputs && !op->evaluate; i++)
        REQUIRE(!call->in[i] || type_in(call->in[i]->type, TYPES_TENSOR),
                "input %d must be a tensor, and is a %s", i, type_name(call->in[i]->type));
    return STATUS_OK;
}

Status call_begin_in(Call *call, Runtime *runtime, const Node *node, Tensor *inputs, Pool pool)
{
    const Operator *op = node->op;
    *call = (Call){.node = node,
                   .runtime = runtime,
                   .opset = node->opset,
                   .input_count = node->input_count,
                   .output_count = node->output_count,
                   .pool = pool};
    if (!op)
        return fail(STATUS_UNSUPPORTED, "the operator is not supported");
    size_t reads = (size_t)node_reads(node), slots = (size_t)call_output_slots(call);

    TRY_ALLOCATE(call->in, pool_allocate(&call->pool, reads, sizeof(const Tensor *)));
    TRY_ALLOCATE(call->out, pool_allocate(&call->pool, slots, sizeof *call->out));
    TRY_ALLOCATE(call->wide_in, pool_allocate(&call->pool, reads + slots, sizeof(void *)));
    TRY_ALLOCATE(call->state, pool_allocate(&call->pool, 1, op->state_size));
    call->wide_out = call->wide_in + reads;
    for (size_t i = 0; i < reads; i++)
        call->in[i] = inputs[i].type == TYPE_UNDEFINED ? NULL : &inputs[i];

    call->elements = op->elements;
    call->kernel = op->kernel;
    call->task_count = -1;
    call->task_cost = 1;
    return check_signature(call);
}

Status call_begin(Call *call, Runtime *runtime, const Node *node, const Tensor *inputs)
{
    Pool pool = {0};
    Tensor *copies;
    *call = (Call){0};
    TRY_ALLOCATE(copies, pool_copy(&pool, inputs, (size_t)node_reads(node), sizeof *copies));
    return call_begin_in(call, runtime, node, copies, pool);
}

/* `status` is that of the operator's prepare or evaluate. */
static Status check_results(const Call *call, Status status)
{
    REQUIRE(!call->mistyped_attribute, "the attribute \"%s\" has the wrong type",
            call->mistyped_attribute);
    TRY(status);
    for (int i = 0; i < call_output_slots(call); i++) {
        REQUIRE(!has_output(call, i) || call->out[i].type != TYPE_UNDEFINED,
                "it has no output %d with these attributes", i);
        TRY(shape_check(&call->out[i].shape));
    }
    return STATUS_OK;
}

Status call_prepare(Call *call)
{
    TRY(check_results(call, call->node->op->prepare(call)));
    if (call->task_count < 0)
        call->task_count = tensor_count(&call->out[0]);
    bool writes_any_float = call->elements != ELEMENTS_RAW || call->node->op->flags & OP_CONVERTS;
    for (int i = 0; call->float_type && writes_any_float && i < call_output_slots(call); i++)
        if (type_in(call->out[i].type, TYPES_FLOAT))
            call->out[i].type = call->float_type;
    const Backend *backend = call->runtime->backend;
    if (backend && backend->choose_twin)
        TRY(backend->choose_twin(call));

    const int64_t most_scratch = MAX_ELEMENTS * 64; /* times any thread count, fits in a size_t */
    if (call->scratch_bytes < 0 || call->scratch_bytes > most_scratch ||
        call->task_scratch_bytes < 0 || call->task_scratch_bytes > most_scratch)
        return fail(STATUS_LIMIT, "it needs more working memory than any machine has");
    return STATUS_OK;
}

Status call_prepare_inner(Call *call, Call *inner, const Node *node, Tensor *inputs,
                          Type float_type)
{
    Status status = call_begin_in(inner, call->runtime, node, inputs, call->pool);
    inner->float_type = float_type;
    if (status == STATUS_OK)
        status = call_prepare(inner);
    call->pool = inner->pool;
    inner->pool = (Pool){0};
    return status;
}

/* The type in which the kernel sees `tensor`. */
static Type kernel_type(const Call *call, const Tensor *tensor)
{
    if (call->elements == ELEMENTS_RAW)
        return tensor->type;
    bool real = call->elements == ELEMENTS_REAL || type_is_float(tensor->type);
    return real ? TYPE_FLOAT64 : TYPE_INT64;
}

static Type input_kernel_type(const Call *call, int index)
{
    bool raw = index < 32 && (call->raw_inputs >> index & 1);
    return raw ? call->in[index]->type : kernel_type(call, call->in[index]);
}

/* Lays the workspace out, and returns its size. With no workspace it only measures. */
static size_t lay_out(const Call *call, char *workspace)
{
    int64_t used = round_up(call->scratch_bytes, CACHE_LINE) +
                   round_up(call->task_scratch_bytes, CACHE_LINE) * call->runtime->threads;
    for (int i = 0; i < call->input_count + call_output_slots(call); i++) {
        int output = i - call->input_count;
        const Tensor *tensor = output < 0 ? call->in[i] : &call->out[output];
        if (!tensor || tensor->type == TYPE_UNDEFINED)
            continue;
        Type type = output < 0 ? input_kernel_type(call, i) : kernel_type(call, tensor);
        if (workspace)
            *(output < 0 ? &call->wide_in[i] : &call->wide_out[output]) =
                type == tensor->type ? tensor->data : workspace + used;
        if (type != tensor->type)
            used += round_up(tensor_count(tensor) * (int64_t)type_size(type), CACHE_LINE);
    }
    return (size_t)min_int(used, PTRDIFF_MAX); /* with 32 bits, too much must stay too much */
}

size_t call_workspace_bytes(const Call *call)
{
    return lay_out(call, NULL);
}

typedef struct {
    Type to, from;
    char *destination;
    const char *source;
} Conversion;

static void convert_range(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const Conversion *job = context;
    char *destination = job->destination + (size_t)begin * type_size(job->to);
    const char *source = job->source + (size_t)begin * type_size(job->from);
    if (job->from == TYPE_FLOAT64)
        round_elements(job->to, destination, (const double *)source, end - begin);
    else
        convert_elements(job->to, destination, job->from, source, end - begin);
}

static void convert(const Call *call, Conversion job, int64_t count)
{
    parallel_for(call->runtime->threads, count, 1, convert_range, &job);
}

typedef struct {
    const Call *call;
    Kernel *kernel;
} KernelJob;

static void kernel_range(void *context, int64_t begin, int64_t end, int thread)
{
    const KernelJob *job = context;
    size_t offset = (size_t)thread * align_to_line((size_t)job->call->task_scratch_bytes);
    job->kernel(job->call, (Tasks){begin, end, (char *)job->call->task_scratch + offset});
}

void run_tasks(const Call *call, Kernel *kernel, int64_t count, int64_t task_cost)
{
    parallel_for(call->runtime->threads, count, task_cost, kernel_range,
                 &(KernelJob){call, kernel});
}

static void copy_views(const Call *call)
{
    const Tensor *input = call->in[0];
    size_t size = type_size(input->type);
    Strides dense = strides_dense(&input->shape);
    for (int i = 0; i < call->output_count; i++) {
        const Tensor *output = &call->out[i];
        if (!output->data || tensor_count(output) == 0)
            continue;
        Strides from = {{0}}, to = strides_dense(&output->shape);
        int64_t start = call->node->op->restride(call, i, &dense, &from);
        strided_copy(&output->shape, size, output->data, &to,
                     (const char *)input->data + start * (int64_t)size, &from);
    }
}

static bool has_elements(const Call *call)
{
    for (int i = 0; i < call_output_slots(call); i++)
        if (call->out[i].type != TYPE_UNDEFINED && tensor_count(&call->out[i]) > 0)
            return true;
    return false;
}

Status call_execute(Call *call, void *workspace)
{
    const Operator *op = call->node->op;
    if (!has_elements(call))
        return STATUS_OK;
    call->scratch = workspace;
    call->task_scratch = (char *)workspace + align_to_line((size_t)call->scratch_bytes);
    lay_out(call, workspace);

    for (int i = 0; i < call->input_count; i++) {
        const Tensor *input = call->in[i];
        if (input && input_kernel_type(call, i) != input->type)
            convert(call,
                    (Conversion){.to = input_kernel_type(call, i),
                                 .from = input->type,
                                 .destination = call->wide_in[i],
                                 .source = input->data},
                    tensor_count(input));
    }

    if (op->restride)
        copy_views(call);
    if (op->run)
        TRY(op->run(call));
    if (call->kernel)
        run_tasks(call, call->kernel, call->task_count, call->task_cost);

    for (int i = 0; i < call->output_count && call->elements != ELEMENTS_RAW; i++) {
        const Tensor *output = &call->out[i];
        if (has_output(call, i) && (output->type != TYPE_INT64 || call->elements == ELEMENTS_REAL))
            convert(call,
                    (Conversion){.to = output->type,
                                 .from = kernel_type(call, output),
                                 .destination = output->data,
                                 .source = call->wide_out[i]},
                    tensor_count(output));
    }
    return STATUS_OK;
}

Status call_compute(Call *call, Buffer **workspace)
{
    const Operator *op = call->node->op;
    if (op->evaluate)
        return check_results(call, op->evaluate(call));
    TRY(call_prepare(call));
    if (op->flags & OP_RESHAPES) {
        call->out[0].data = call->in[0]->data;
        call->out[0].storage = buffer_retain(call->in[0]->storage);
        return STATUS_OK;
    }

    for (int i = 0; i < call_output_slots(call); i++)
        if (call->out[i].type != TYPE_UNDEFINED)
            TRY(tensor_create(&call->out[i], call->out[i].type, &call->out[i].shape));
    size_t bytes = call_workspace_bytes(call);
    if (!*workspace || (*workspace)->bytes < bytes) {
        buffer_release(*workspace);
        TRY_ALLOCATE(*workspace, buffer_create(bytes));
    }
    return call_execute(call, (*workspace)->data);
}

void call_release(Call *call)
{
    for (int i = 0; call->out && i < call_output_slots(call); i++)
        tensor_release(&call->out[i]);
    pool_free(&call->pool);
    *call = (Call){0};
}
