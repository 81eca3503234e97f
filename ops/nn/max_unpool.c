/* MaxUnpool: puts each value that a MaxPool chose back where it was, among zeros.
 *
 *     y[index[i]] = x[i]        the indices count through the whole tensor
 *
 * Inputs of several sizes pool to the same size, so `output_shape` can say which one it was. The
 * standard then has two readings. A MaxPool's indices count through that shape; those of the
 * standard's own example count through the smallest shape, which is padded afterwards. An index
 * lies in the window that it came from, and that tells the two apart. */
#include <inttypes.h>
#include <string.h>

#include "ops/nn/window.h"

enum { INDICES = 1, OUTPUT_SHAPE }; /* inputs */

typedef struct {
    Window window; /* transposed: from the pooled plane to the smallest unpooled one */
    Shape smallest;
} Unpool;

/* Whether each index, read as a place in `shape`, lies in the window of its own element. */
static bool indices_fit(const Call *call, const Shape *shape)
{
    const Window *window = &((const Unpool *)call->state)->window;
    const Tensor *indices = call->in[INDICES];
    int64_t pooled[MAX_RANK] = {0}, place[MAX_RANK];
    for (int64_t i = 0, count = tensor_count(indices); i < count; i++) {
        int64_t index = tensor_integer(indices, i);
        if (index < 0 || index >= shape_count(shape))
            return false;
        position_of(index, shape->dims, shape->rank, place);
        for (int axis = 0; axis < window->rank; axis++) {
            int64_t tap = place[2 + axis] - window_reach(window, axis, pooled[2 + axis], 0);
            if (tap < 0 || tap >= window->kernel[axis] ||
                place[2 + axis] >= call->out[0].shape.dims[2 + axis])
                return false;
        }
        position_next(pooled, indices->shape.dims, shape->rank);
    }
    return true;
}

static Status run(const Call *call)
{
    const Unpool *unpool = call->state;
    const Tensor *x = call->in[0], *y = &call->out[0];
    const Shape *counted = &y->shape;
    if (!indices_fit(call, counted) && indices_fit(call, &unpool->smallest))
        counted = &unpool->smallest;

    Strides strides = strides_dense(&y->shape);
    int64_t size = (int64_t)type_size(x->type), places = shape_count(counted);
    memset(y->data, 0, tensor_bytes(y));
    for (int64_t i = 0, count = tensor_count(x); i < count; i++) {
        int64_t index = tensor_integer(call->in[INDICES], i);
        if (index < 0 || index >= places)
            return fail(STATUS_BAD_INPUT, "index %" PRId64 " is outside an output of shape %s",
                        index, shape_text(&y->shape).text);
        memcpy((char *)y->data + strided_offset(counted, &strides, index) * size,
               (const char *)x->data + i * size, (size_t)size);
    }
    return STATUS_OK;
}

static Status prepare(Call *call)
{
    const Tensor *x = call->in[0];
    TRY(expect_type(call->in[INDICES], TYPES_INTEGER, "the indices"));
    TRY(expect_shape(call->in[INDICES], &x->shape, "the indices"));

    Unpool *unpool = call->state;
    WindowSettings settings;
    TRY(window_read_settings(call, &settings));
    settings.transposed = true;
    TRY(window_create(&settings, &x->shape, &unpool->window));
    unpool->smallest = window_output_shape(&unpool->window, x->shape.dims[0], x->shape.dims[1]);
    TRY(shape_check(&unpool->smallest));

    Shape shape = unpool->smallest;
    IntList sizes;
    TRY(input_ints(call, OUTPUT_SHAPE, &sizes));
    if (sizes.present) {
        REQUIRE(sizes.count == shape.rank && sizes.values[0] == shape.dims[0] &&
                    sizes.values[1] == shape.dims[1],
                "output_shape must have the rank, batch and channels of the input, which is %s",
                shape_text(&x->shape).text);
        memcpy(shape.dims, sizes.values, (size_t)shape.rank * sizeof *shape.dims);
    }
    set_output(call, 0, x->type, &shape);
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "MaxUnpool",
     .since = 9,
     .inputs = {2, 3},
     .outputs = {1, 1},
     .types = TYPES_FLOAT,
     .state_size = sizeof(Unpool),
     .prepare = prepare,
     .run = run},
};
OPERATOR_FILE(max_unpool, operators);
