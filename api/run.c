/* Running a session: which values it returns, and where they go. */
#include <limits.h>
#include <string.h>

#include "api/model_files.h"
#include "core/plan.h"

static void drop_results(karat_session *session)
{
    for (int i = 0; i < session->result_count; i++)
        tensor_release(&session->results[i].tensor);
}

void session_drop_outputs(karat_session *session)
{
    drop_results(session);
    for (int i = 0; i < session->result_count; i++)
        tensor_release(&session->bound[i]);
    memory_free(session->results);
    memory_free(session->bound);
}

karat_status karat_session_select_outputs(karat_session *session, const char *const *names,
                                          size_t count)
{
    const Graph *graph = &session->model->onnx.graph;
    if (count > INT_MAX)
        return api_fail(KARAT_BAD_INPUT, "%zu outputs are too many to select", count);
    size_t selected = count ? count : (size_t)graph->output_count;
    Binding *results = memory_allocate_zeroed(selected, sizeof *results);
    Tensor *bound = memory_allocate_zeroed(selected, sizeof *bound);

    Status status = results && bound ? STATUS_OK : STATUS_NO_MEMORY;
    for (size_t i = 0; i < selected && status == STATUS_OK; i++) {
        if (count)
            status = model_find_value(session->model, names[i], &results[i].value);
        else
            results[i].value = graph->outputs[i];
    }
    if (status != STATUS_OK) {
        memory_free(results);
        memory_free(bound);
        return (karat_status)status;
    }
    session_drop_outputs(session);
    session->results = results;
    session->bound = bound;
    session->result_count = (int)selected;
    return KARAT_OK;
}

karat_status karat_session_bind_output(karat_session *session, const char *name,
                                       karat_tensor *tensor)
{
    int value, index = 0;
    API_TRY(model_find_value(session->model, name, &value));
    while (index < session->result_count && session->results[index].value != value)
        index++;
    if (index == session->result_count)
        return api_fail(KARAT_BAD_INPUT, "\"%s\" is not among the selected outputs", name);
    if (tensor && (!type_in(tensor->tensor.type, TYPES_TENSOR) || tensor->tensor.identity))
        return api_fail(KARAT_BAD_INPUT, "output \"%s\" needs a tensor that can be written", name);

    Tensor shared = tensor ? tensor_share(&tensor->tensor) : (Tensor){0};
    if (session->bound[index].data) /* the last result lies in the memory that is being let go */
        tensor_release(&session->results[index].tensor);
    tensor_release(&session->bound[index]);
    session->bound[index] = shared;
    return KARAT_OK;
}

static Tensor borrow(const Tensor *tensor)
{
    return (Tensor){.type = tensor->type, .shape = tensor->shape, .data = tensor->data};
}

/* A state that is both fed and bound must not be written while the run still reads it. */
static bool overlaps_a_feed(const karat_session *session, const Tensor *tensor)
{
    uintptr_t start = (uintptr_t)tensor->data;
    for (int i = 0; i < session->feed_count; i++) {
        const Tensor *fed = &session->feeds[i].tensor;
        uintptr_t fed_start = (uintptr_t)fed->data;
        if (start < fed_start + tensor_bytes(fed) && fed_start < start + tensor_bytes(tensor))
            return true;
    }
    return false;
}

/* Makes a result safe to hand out: aligned, and not a view of an input or of the model's file. */
static Status detach(Tensor *result, const Tensor *bound)
{
    if (!type_in(result->type, TYPES_TENSOR) || (bound->data && result->data == bound->data))
        return STATUS_OK;
    Tensor kept;
    bool in_file = result->storage && result->storage->mapped;
    TRY(in_file ? tensor_convert(result, result->type, &kept) : tensor_keep(result, &kept));
    tensor_release(result);
    *result = kept;
    return STATUS_OK;
}

static Status deliver(const char *name, Tensor *result, const Tensor *bound)
{
    if (result->type != bound->type || !shape_equal(&result->shape, &bound->shape))
        return fail(STATUS_BAD_INPUT, "output \"%s\" is %s %s, but the tensor bound to it is %s %s",
                    name, type_name(result->type), shape_text(&result->shape).text,
                    type_name(bound->type), shape_text(&bound->shape).text);
    if (result->data != bound->data && tensor_bytes(bound) > 0)
        memcpy(bound->data, result->data, tensor_bytes(bound));
    tensor_release(result);
    *result = borrow(bound);
    return STATUS_OK;
}

Status session_feed_empty_optionals(karat_session *session)
{
    const Graph *graph = &session->model->onnx.graph;
    for (int i = 0; i < graph->input_count; i++) {
        const Value *input = &graph->values[graph->inputs[i]];
        if (input->declaration->is_optional && input->constant.type == TYPE_UNDEFINED &&
            !session->feed_of[graph->inputs[i]])
            TRY(session_feed(session, graph->inputs[i], &(Tensor){.type = TYPE_NONE}));
    }
    return STATUS_OK;
}

void session_start_clock(karat_session *session)
{
    atomic_store(&session->runtime.cancelled, false);
    session->runtime.deadline = session->time_limit > 0 ? clock_seconds() + session->time_limit : 0;
}

static Status run(karat_session *session)
{
    const Graph *graph = &session->model->onnx.graph;
    Binding *results = session->results;
    const Tensor *bound = session->bound;
    TRY(model_check_files(session->model));
    TRY(session_feed_empty_optionals(session));
    for (int i = 0; i < session->result_count; i++)
        if (bound[i].data && !overlaps_a_feed(session, &bound[i]))
            results[i].tensor = borrow(&bound[i]);

    TRY(run_graph(&session->runtime, graph, session->feeds, session->feed_count, results,
                  session->result_count));
    for (int i = 0; i < session->result_count; i++)
        TRY(detach(&results[i].tensor, &bound[i]));
    for (int i = 0; i < session->result_count; i++)
        if (bound[i].data)
            TRY(deliver(graph->values[results[i].value].name, &results[i].tensor, &bound[i]));
    return STATUS_OK;
}

karat_status karat_session_run(karat_session *session)
{
    session_start_clock(session);
    drop_results(session); /* first, so that the plan finds their buffers free */
    session->runtime.turn = session->runs++;
    Status status = run(session);
    session->runtime.turn = 0; /* a golden bundle and a diff draw what a first run does */
    if (status != STATUS_OK)
        drop_results(session);
    return (karat_status)status;
}

size_t karat_session_output_count(const karat_session *session)
{
    return (size_t)session->result_count;
}

const char *karat_session_output_name(const karat_session *session, size_t index)
{
    if (index >= karat_session_output_count(session))
        return NULL;
    return session->model->onnx.graph.values[session->results[index].value].name;
}

const karat_tensor *karat_session_output(const karat_session *session, size_t index)
{
    if (index >= karat_session_output_count(session) ||
        session->results[index].tensor.type == TYPE_UNDEFINED)
        return NULL;
    return as_handle(&session->results[index].tensor);
}

karat_status karat_session_count_macs(karat_session *session, double *macs)
{
    session_start_clock(session);
    API_TRY(model_check_files(session->model));
    API_TRY(session_feed_empty_optionals(session));
    return (karat_status)plan_count_multiply_adds(&session->runtime, &session->model->onnx.graph,
                                                  session->feeds, session->feed_count, macs);
}
