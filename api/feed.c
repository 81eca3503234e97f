/* Feeding a session, and the checks that tell users what is wrong with an input. */
#include <inttypes.h>
#include <stdio.h>

#include "api/internal.h"

/* "batchx3x640x640" would be hard to read, so a shape with open sizes is "batch x 3 x 640 x 640".
 */
static ShapeText declared_text(const Declaration *declared)
{
    const Shape *shape = &declared->shape;
    bool has_open_size = false;
    for (int i = 0; i < shape->rank; i++)
        has_open_size |= shape->dims[i] < 0;
    if (!has_open_size)
        return shape_text(shape);

    ShapeText result;
    size_t length = 0;
    for (int i = 0; i < shape->rank && length < sizeof result.text; i++) {
        char size[24];
        snprintf(size, sizeof size, "%" PRId64, shape->dims[i]);
        const char *name = declared->dim_names[i] ? declared->dim_names[i] : "?";
        length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%s",
                                   i ? " x " : "", shape->dims[i] < 0 ? name : size);
    }
    return result;
}

static bool fits(const Shape *shape, const Shape *declared)
{
    if (shape->rank != declared->rank)
        return false;
    for (int i = 0; i < shape->rank; i++)
        if (declared->dims[i] >= 0 && declared->dims[i] != shape->dims[i])
            return false;
    return true;
}

static Shape move_axis(Shape shape, int from, int to)
{
    int64_t size = shape.dims[from];
    for (int step = to > from ? 1 : -1; from != to; from += step)
        shape.dims[from] = shape.dims[from + step];
    shape.dims[to] = size;
    return shape;
}

/* The usual slip that would explain the shape, or "". */
static const char *shape_hint(const Shape *shape, const Shape *declared)
{
    Shape batched = *shape;
    bool lacks_batch = shape->rank + 1 == declared->rank;
    if (lacks_batch) {
        batched.dims[batched.rank++] = 1;
        batched = move_axis(batched, shape->rank, 0);
        if (fits(&batched, declared))
            return " (is the batch dimension missing?)";
    }
    if (batched.rank < 3)
        return "";

    /* Images have few channels, which tells the two orders apart where sizes are open. */
    int last = batched.rank - 1;
    Shape channels_first = move_axis(batched, last, 1), channels_last = move_axis(batched, 1, last);
    if (fits(&channels_first, declared) && batched.dims[last] <= batched.dims[1])
        return lacks_batch ? " (is it channels-last, with no batch dimension?)"
                           : " (is it channels-last?)";
    if (fits(&channels_last, declared))
        return lacks_batch ? " (is it channels-first, with no batch dimension?)"
                           : " (is it channels-first?)";
    return "";
}

static Status check_type(const char *name, Type type, Type expected)
{
    if (expected != TYPE_UNDEFINED && type != expected)
        return fail(STATUS_BAD_INPUT, "input \"%s\" has type %s, but the model takes %s", name,
                    type_name(type), type_name(expected));
    return STATUS_OK;
}

static Status check_declared(const char *name, const Declaration *declared, const Tensor *tensor)
{
    if (tensor->type == TYPE_NONE && declared->is_optional)
        return STATUS_OK;
    if (declared->is_sequence) {
        TRY(check_type(name, tensor->type, TYPE_SEQUENCE));
        for (int64_t i = 0; i < tensor_count(tensor); i++)
            TRY(check_type(name, sequence_items(tensor)[i].type, declared->type));
        return STATUS_OK;
    }
    TRY(check_type(name, tensor->type, declared->type));

    /* ONNX Runtime takes a list of one for a scalar, and programs rely on that. */
    bool stands_for_scalar = declared->shape.rank == 0 && tensor_count(tensor) == 1;
    if (declared->has_shape && !stands_for_scalar && !fits(&tensor->shape, &declared->shape))
        return fail(STATUS_BAD_INPUT, "input \"%s\" has shape %s, but the model takes %s%s", name,
                    shape_text(&tensor->shape).text, declared_text(declared).text,
                    shape_hint(&tensor->shape, &declared->shape));
    return STATUS_OK;
}

Status check_feed(const karat_model *model, int value, const Tensor *tensor)
{
    const Value *fed = &model->onnx.graph.values[value];
    TRY(check_type(fed->name, tensor->type, fed->constant.type));

    /* The declared shape of an output is often stale, so only that of an input binds. */
    if (!fed->declaration || fed->producer != NO_NODE)
        return STATUS_OK;
    return check_declared(fed->name, fed->declaration, tensor);
}

/* A reference without identities: they would mean something else in another model. */
static Status hold(const Tensor *tensor, Tensor *held)
{
    if (tensor->type == TYPE_SEQUENCE) {
        TRY(sequence_create(held, tensor_count(tensor)));
        for (int64_t i = 0; i < tensor_count(tensor); i++) {
            sequence_items(held)[i] = tensor_share(&sequence_items(tensor)[i]);
            sequence_items(held)[i].identity = 0;
        }
    } else if (tensor->storage) {
        TRY(tensor_keep(tensor, held)); /* which copies only an unaligned initializer */
    } else {
        *held = *tensor;
    }
    held->identity = 0;
    return STATUS_OK;
}

static Status find_or_add_feed(karat_session *session, int value, int *index)
{
    if (!session->feed_of[value]) {
        if (session->feed_count == session->feed_capacity) {
            size_t count = (size_t)session->feed_count;
            Binding *feeds;
            Tensor *held;
            TRY_ALLOCATE(feeds, pool_grow(&session->pool, session->feeds, count, sizeof *feeds));
            TRY_ALLOCATE(held, pool_grow(&session->pool, session->held, count, sizeof *held));
            session->feeds = feeds;
            session->held = held;
            session->feed_capacity++;
        }
        session->held[session->feed_count] = (Tensor){0};
        session->feed_of[value] = ++session->feed_count;
    }
    *index = session->feed_of[value] - 1;
    return STATUS_OK;
}

static void remove_feed(karat_session *session, int value)
{
    int index = session->feed_of[value] - 1;
    if (index < 0)
        return;
    int last = --session->feed_count;
    tensor_release(&session->held[index]);
    session->held[index] = session->held[last];
    session->feeds[index] = session->feeds[last];
    session->feed_of[session->feeds[index].value] = index + 1;
    session->feed_of[value] = 0;
}

void session_drop_feeds(karat_session *session)
{
    for (int i = 0; i < session->feed_count; i++) {
        tensor_release(&session->held[i]);
        session->feed_of[session->feeds[i].value] = 0;
    }
    session->feed_count = 0;
}

Status session_feed(karat_session *session, int value, const Tensor *tensor)
{
    Tensor held;
    int index;
    TRY(hold(tensor, &held));
    Status status = find_or_add_feed(session, value, &index);
    if (status != STATUS_OK) {
        tensor_release(&held);
        return status;
    }
    tensor_release(&session->held[index]);
    session->held[index] = held;

    /* The caller may write to the data between runs, so no result may share it: lend it only. */
    if (held.type != TYPE_SEQUENCE)
        held.storage = NULL;
    session->feeds[index] = (Binding){value, held};
    return STATUS_OK;
}

static Status find_input(const karat_model *model, const char *name, int *value)
{
    if (model_find_value(model, name, value) == STATUS_OK)
        return STATUS_OK;
    char names[400] = "";
    size_t length = 0;
    for (size_t i = 0; i < model->input_count && length < sizeof names; i++)
        length += (size_t)snprintf(names + length, sizeof names - length, "%s\"%s\"", i ? ", " : "",
                                   model->inputs[i].name);
    return fail(STATUS_BAD_INPUT, "the model has no input named \"%s\"; it takes %s",
                name ? name : "", length ? names : "none");
}

Status session_feed_by_name(karat_session *session, const char *name, const Tensor *tensor)
{
    int value;
    TRY(find_input(session->model, name, &value));
    if (!tensor) {
        remove_feed(session, value);
        return STATUS_OK;
    }
    TRY(check_feed(session->model, value, tensor));
    return session_feed(session, value, tensor);
}

karat_status karat_session_set_input(karat_session *session, const char *name,
                                     const karat_tensor *tensor)
{
    return (karat_status)session_feed_by_name(session, name, tensor ? &tensor->tensor : NULL);
}
