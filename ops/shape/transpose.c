/* Transpose and Expand: the input read through other strides (see core/strided.h).
 *
 *     Transpose   axis i of the output is axis perm[i] of the input; by default they are reversed
 *     Expand      broadcasts the input against a shape: a repeated axis has the stride 0 */
#include <inttypes.h>

#include "ops/shape/indexing.h"

static Status prepare_transpose(Call *call)
{
    const Shape *from = &call->in[0]->shape;
    IntList list = attribute_ints(call, "perm");
    Axes *perm = call->state;
    TRY(resolve_axes(list, from->rank, perm));
    REQUIRE(perm->count == from->rank, "perm lists %" PRId64 " axes, and the input has %d",
            list.count, from->rank);

    Shape shape = {.rank = from->rank};
    for (int i = 0; i < shape.rank; i++) {
        if (!list.present)
            perm->axis[i] = shape.rank - 1 - i;
        shape.dims[i] = from->dims[perm->axis[i]];
    }
    set_output(call, 0, call->in[0]->type, &shape);
    return STATUS_OK;
}

static int64_t transpose(const Call *call, int output, const Strides *from, Strides *to)
{
    const Axes *perm = call->state;
    for (int i = 0; i < call->out[output].shape.rank; i++)
        to->step[i] = from->step[perm->axis[i]];
    return 0;
}

static Status prepare_expand(Call *call)
{
    IntList dims;
    Shape shape;
    TRY(input_ints(call, 1, &dims));
    TRY(shape_from_list(dims, &shape));
    TRY(shape_broadcast(&call->in[0]->shape, &shape, &shape));
    set_output(call, 0, call->in[0]->type, &shape);
    return STATUS_OK;
}

static int64_t expand(const Call *call, int output, const Strides *from, Strides *to)
{
    *to = strides_broadcast(&call->in[0]->shape, from, &call->out[output].shape);
    return 0;
}

static const Operator operators[] = {
    {.name = "Transpose",
     .since = 1,
     .inputs = {1, 1},
     .outputs = {1, 1},
     .types = TYPES_TENSOR,
     .state_size = sizeof(Axes),
     .prepare = prepare_transpose,
     .restride = transpose},
    {.name = "Expand",
     .since = 8,
     .inputs = {2, 2},
     .outputs = {1, 1},
     .types = TYPES_TENSOR,
     .prepare = prepare_expand,
     .restride = expand},
};
OPERATOR_FILE(transpose, operators);
