/* Scan: a recurrence along an axis of its inputs, like an RNN with any cell.
 *
 *     for (t = 0; t < length; t++)
 *         state..., y[t]... = body(state..., x[t]...)
 *
 * The inputs are the first states and then the `num_scan_inputs` tensors x; the outputs are the
 * last states and then the tensors y. Each x and y has its own axis and direction.
 *
 * In opset 8, every tensor has a batch axis first and the time axis second, and an extra first
 * input may give each batch entry a length of its own. */
#include <inttypes.h>

#include "ops/control/body.h"
#include "ops/shape/indexing.h"

typedef struct {
    const Tensor *const *in; /* the states, then the x */
    int state_count, x_count, y_count;
    IntList x_axes, x_directions, y_axes, y_directions;
    int64_t length;
} Scan;

/* Absent lists are all 0. */
static int64_t entry(IntList list, int i)
{
    return i < list.count ? list.values[i] : 0;
}

static Status read_list(Call *call, const char *name, int count, IntList *list)
{
    *list = attribute_ints(call, name);
    REQUIRE(list->count == 0 || list->count == count,
            "%s has %" PRId64 " entries, and must have %d", name, list->count, count);
    return STATUS_OK;
}

static Status time_axis(const Call *call, const Scan *scan, int x, int *axis)
{
    return resolve_axis(call->opset < 9 ? 1 : entry(scan->x_axes, x),
                        scan->in[scan->state_count + x]->shape.rank, axis);
}

static Status read_scan(Body *body, Scan *scan)
{
    Call *call = body->call;
    int inputs = body->graph->input_count, outputs = body->graph->output_count;
    int64_t x_count = attribute_int(call, "num_scan_inputs", 0);
    REQUIRE(x_count >= 1 && x_count <= inputs, "num_scan_inputs must be from 1 to %d", inputs);
    *scan = (Scan){.in = call->in + call->input_count - inputs,
                   .state_count = inputs - (int)x_count,
                   .x_count = (int)x_count};
    scan->y_count = outputs - scan->state_count;
    REQUIRE(scan->y_count >= 0 && outputs >= call->output_count, "the body has too few outputs");
    for (int i = 0; i < inputs; i++) {
        REQUIRE(scan->in[i], "a state or a scan input is missing");
        TRY(expect_type(scan->in[i], TYPES_TENSOR, "an input"));
    }

    const char *directions = call->opset < 9 ? "directions" : "scan_input_directions";
    TRY(read_list(call, directions, scan->x_count, &scan->x_directions));
    TRY(read_list(call, "scan_input_axes", scan->x_count, &scan->x_axes));
    TRY(read_list(call, "scan_output_directions", scan->y_count, &scan->y_directions));
    TRY(read_list(call, "scan_output_axes", scan->y_count, &scan->y_axes));

    for (int x = 0; x < scan->x_count; x++) {
        int axis;
        TRY(time_axis(call, scan, x, &axis));
        int64_t length = scan->in[scan->state_count + x]->shape.dims[axis];
        REQUIRE(x == 0 || length == scan->length,
                "the scan inputs have the lengths %" PRId64 " and %" PRId64, scan->length, length);
        scan->length = length;
    }
    return STATUS_OK;
}

enum { NO_BATCH = -1 };

/* Entry `batch` of a tensor, borrowed. */
static Tensor batch_entry(const Tensor *tensor, int64_t batch)
{
    if (batch == NO_BATCH)
        return *tensor;
    Tensor entry = {.type = tensor->type, .shape = tensor->shape};
    shape_remove(&entry.shape, 0);
    entry.data = (char *)tensor->data + (size_t)batch * tensor_bytes(&entry);
    return entry;
}

/* Leaves the last states in the body's inputs, and stacks the y. */
static Status run_steps(Body *body, const Scan *scan, int64_t batch, int64_t length)
{
    for (int i = 0; i < scan->state_count; i++) {
        Tensor state = batch_entry(scan->in[i], batch);
        tensor_release(&body->inputs[i]);
        TRY(tensor_keep(&state, &body->inputs[i]));
    }
    for (int64_t t = 0; t < length; t++) {
        for (int x = 0; x < scan->x_count; x++) {
            Tensor whole = batch_entry(scan->in[scan->state_count + x], batch);
            Tensor *step = &body->inputs[scan->state_count + x];
            int axis = (int)from_front(entry(scan->x_axes, x), whole.shape.rank);
            tensor_release(step);
            TRY(copy_part(&whole, axis, entry(scan->x_directions, x) ? length - 1 - t : t, 1,
                          step));
            shape_remove(&step->shape, axis);
        }
        TRY(body_run(body));
        for (int i = 0; i < scan->state_count; i++)
            move_value(&body->inputs[i], &body->outputs[i]);
        for (int i = scan->state_count; i < body->call->output_count; i++)
            TRY(body_stack(body, i, max_int(batch, 0) * scan->length + t));
    }
    return STATUS_OK;
}

/* Moves the first axis of `rows` to `given_axis`, and perhaps reverses it. */
static Status arrange(const Tensor *rows, int64_t given_axis, bool reversed, Tensor *y)
{
    int axis;
    TRY(resolve_axis(given_axis, rows->shape.rank, &axis));
    int64_t length = rows->shape.dims[0];
    Shape shape = rows->shape;
    shape_remove(&shape, 0);
    TRY(shape_insert(&shape, axis, length));
    TRY(tensor_create(y, rows->type, &shape));
    if (tensor_count(y) == 0)
        return STATUS_OK;

    Strides dense = strides_dense(&shape), to = dense;
    for (int i = 1; i <= axis; i++)
        to.step[i] = dense.step[i - 1];
    to.step[0] = reversed ? -dense.step[axis] : dense.step[axis];
    size_t size = type_size(y->type);
    char *first =
        (char *)y->data + (reversed ? (size_t)((length - 1) * dense.step[axis]) * size : 0);
    Strides from = strides_dense(&rows->shape);
    strided_copy(&rows->shape, size, first, &to, rows->data, &from);
    return STATUS_OK;
}

static Status scan_once(Body *body)
{
    Call *call = body->call;
    Scan scan;
    TRY(read_scan(body, &scan));
    TRY(run_steps(body, &scan, NO_BATCH, scan.length));
    for (int i = 0; i < call->output_count; i++) {
        int y = i - scan.state_count;
        if (y < 0) {
            move_value(&call->out[i], &body->inputs[i]);
            continue;
        }
        TRY(body_stacked(body, i, scan.length, &body->outputs[i]));
        TRY(arrange(&body->outputs[i], entry(scan.y_axes, y), entry(scan.y_directions, y),
                    &call->out[i]));
    }
    return STATUS_OK;
}

static Status check_batch(const Body *body, const Scan *scan, int64_t batches)
{
    REQUIRE(scan->x_axes.count == 0, "scan_input_axes needs opset 9");
    for (int i = 0; i < body->graph->input_count; i++)
        REQUIRE(scan->in[i]->shape.rank > 0 && scan->in[i]->shape.dims[0] == batches,
                "the inputs differ in their batch size");
    const Tensor *lengths = body->call->in[0];
    if (!lengths)
        return STATUS_OK;
    TRY(expect_count(lengths, batches, "the lengths"));
    return check_range(lengths, 0, scan->length, "the length");
}

static Status scan_batch(Body *body)
{
    Call *call = body->call;
    Scan scan;
    TRY(read_scan(body, &scan));
    int64_t batches = scan.in[scan.state_count]->shape.dims[0];
    TRY(check_batch(body, &scan, batches));

    for (int64_t batch = 0; batch < batches; batch++) {
        TRY(runtime_poll(call->runtime));
        TRY(run_steps(body, &scan, batch,
                      call->in[0] ? index_at(call->in[0], batch) : scan.length));
        for (int i = 0; i < scan.state_count; i++) {
            move_value(&body->outputs[i], &body->inputs[i]);
            TRY(body_stack(body, i, batch));
        }
    }
    for (int i = 0; i < call->output_count; i++) {
        bool is_state = i < scan.state_count;
        TRY(body_stacked(body, i, is_state ? batches : batches * scan.length, &call->out[i]));
        if (!is_state) {
            call->out[i].shape.dims[0] = scan.length;
            TRY(shape_insert(&call->out[i].shape, 0, batches));
        }
    }
    return STATUS_OK;
}

static Status evaluate(Call *call)
{
    return call->opset < 9 ? with_body(call, call->input_count - 1, scan_batch)
                           : with_body(call, call->input_count, scan_once);
}

static const Operator operators[] = {
    {.name = "Scan",
     .since = 8,
     .inputs = {0, MANY},
     .outputs = {1, MANY},
     .types = TYPES_INDEX,
     .evaluate = evaluate},
    {.name = "Scan",
     .since = 9,
     .inputs = {1, MANY},
     .outputs = {1, MANY},
     .types = TYPES_TENSOR,
     .evaluate = evaluate},
};
OPERATOR_FILE(scan, operators);
