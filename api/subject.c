#include "api/subject.h"

#include "api/model_files.h"

Status subject_feed(Subject *subject, int value, const Tensor *tensor)
{
    Binding *feeds;
    TRY_ALLOCATE(feeds, pool_grow(&subject->pool, subject->feeds, (size_t)subject->feed_count,
                                  sizeof *feeds));
    subject->feeds = feeds;
    feeds[subject->feed_count].value = value;
    TRY(tensor_keep(tensor, &feeds[subject->feed_count].tensor));
    subject->feed_count++;
    return STATUS_OK;
}

Binding *subject_find_feed(const Subject *subject, int value)
{
    for (int i = subject->feed_count - 1; i >= 0; i--)
        if (subject->feeds[i].value == value)
            return &subject->feeds[i];
    return NULL;
}

Status subject_create(Subject *subject, karat_session *session)
{
    const Graph *graph = &session->model->onnx.graph;
    *subject = (Subject){.runtime = &session->runtime, .graph = graph};
    TRY(model_check_files(session->model));
    TRY(session_feed_empty_optionals(session));
    for (int i = 0; i < session->feed_count; i++)
        TRY(subject_feed(subject, session->feeds[i].value, &session->feeds[i].tensor));
    return STATUS_OK;
}

Status subject_copy(Subject *copy, const Subject *subject)
{
    *copy = (Subject){.runtime = subject->runtime, .graph = subject->graph};
    for (int i = 0; i < subject->feed_count; i++)
        TRY(subject_feed(copy, subject->feeds[i].value, &subject->feeds[i].tensor));
    return STATUS_OK;
}

void subject_release(Subject *subject)
{
    for (int i = 0; i < subject->feed_count; i++)
        tensor_release(&subject->feeds[i].tensor);
    pool_free(&subject->pool);
    *subject = (Subject){0};
}

Loan borrow_session(karat_session *session)
{
    Runtime *runtime = &session->runtime;
    Loan loan = {runtime->mode, runtime->precision, runtime->observer};
    runtime->mode = MODE_EXACT;
    runtime->observer = (Observer){0};
    session_start_clock(session);
    return loan;
}

void return_session(karat_session *session, Loan loan)
{
    session->runtime.mode = loan.mode;
    session->runtime.precision = loan.precision;
    session->runtime.observer = loan.observer;
}

const char *node_label(const Graph *graph, const Node *node)
{
    bool unnamed = !*node->name && node->output_count > 0 && node->outputs[0] != NO_VALUE;
    return unnamed ? graph->values[node->outputs[0]].name : node->name;
}

bool is_graph_output(const Graph *graph, int value)
{
    for (int i = 0; graph->values[value].declaration && i < graph->output_count; i++)
        if (graph->outputs[i] == value)
            return true;
    return false;
}

const char *precision_name(Precision precision)
{
    static const char *const names[] = {"model", "f64", "f32", "tf32", "f16", "bf16"};
    return names[precision];
}
