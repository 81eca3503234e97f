/* A whole run in one call, and Ctrl-C: what a binding to an interpreter needs. */
#include <string.h>

#include "api/internal.h"
#include "core/plan/results.h"
#include "core/system/interrupt.h"

static void cancel(void *session)
{
    karat_session_cancel(session);
}

void karat_interrupt_begin(karat_session *session)
{
    interrupt_watch(cancel, session);
}

void karat_interrupt_end(void)
{
    interrupt_unwatch();
}

static Status view_array(const karat_array *array, Tensor *view)
{
    if (array->rank > KARAT_MAX_RANK)
        return fail(STATUS_LIMIT, "a rank of %d is over the limit of %d", array->rank, MAX_RANK);
    TRY(layout_from_caller(array->type, array->rank, array->dims, view));
    view->data = array->data;
    if (!view->data && tensor_count(view) > 0)
        return fail(STATUS_BAD_INPUT, "its data is NULL");
    return STATUS_OK;
}

static Status feed_array(karat_session *session, const karat_array *array)
{
    if (array->tensor)
        return session_feed_by_name(session, array->name, &array->tensor->tensor);
    Tensor view = {0}, copy;
    TRY(error_context(view_array(array, &view), "input \"%s\"", array->name ? array->name : ""));
    if (view.data && tensor_is_aligned(&view))
        return session_feed_by_name(session, array->name, &view);

    TRY(tensor_create(&copy, view.type, &view.shape));
    if (view.data)
        memcpy(copy.data, view.data, tensor_bytes(&view));
    Status status = session_feed_by_name(session, array->name, &copy);
    tensor_release(&copy);
    return status;
}

static Status feed_and_run(karat_session *session, const karat_exchange *exchange)
{
    for (size_t i = 0; i < exchange->input_count; i++)
        TRY(feed_array(session, &exchange->inputs[i]));
    if (exchange->run_number)
        session->runs = exchange->run_number - 1;
    if (exchange->interruptible)
        karat_interrupt_begin(session);
    Status status = (Status)karat_session_run(session);
    if (exchange->interruptible)
        karat_interrupt_end();
    return status;
}

/* Whether the result's elements are those of no constant and no other result. */
static bool is_unshared(const karat_session *session, const Buffer *storage)
{
    if (!storage || storage->mapped)
        return false;
    return storage->references == 1 ||
           (storage->references == 2 && plan_cache_has_result(session->runtime.plans, storage));
}

static Status hand_over(const karat_session *session, const Tensor *result, karat_tensor **handle)
{
    Tensor owned;
    if (!type_in(result->type, TYPES_TENSOR) || is_unshared(session, result->storage))
        owned = tensor_share(result);
    else
        TRY(tensor_convert(result, result->type, &owned));
    owned.identity = 0;
    return handle_create(&owned, handle);
}

static Status describe_output(const karat_session *session, size_t index, size_t lend_below,
                              karat_array *array)
{
    const Tensor *result = &karat_session_output(session, index)->tensor;
    size_t bytes = type_in(result->type, TYPES_TENSOR) ? tensor_bytes(result) : 0;
    *array = (karat_array){.name = karat_session_output_name(session, index),
                           .type = (karat_type)result->type,
                           .rank = result->shape.rank};
    memcpy(array->dims, result->shape.dims, (size_t)array->rank * sizeof *array->dims);
    if (bytes >= lend_below && !session->bound[index].data)
        TRY(hand_over(session, result, &array->tensor));
    array->data = karat_tensor_data(array->tensor ? array->tensor : as_handle(result));
    return STATUS_OK;
}

karat_status karat_session_exchange(karat_session *session, const karat_exchange *exchange)
{
    session_drop_feeds(session);
    Status status = feed_and_run(session, exchange);
    session_drop_feeds(session);

    size_t described = 0;
    for (; status == STATUS_OK && described < karat_session_output_count(session); described++)
        status = describe_output(session, described, exchange->lend_below,
                                 &exchange->outputs[described]);
    for (size_t i = 0; status != STATUS_OK && i < described; i++)
        karat_tensor_free(exchange->outputs[i].tensor);
    return (karat_status)status;
}
