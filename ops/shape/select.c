/* Selection by a mask. The size of the result depends on the data.
 *
 *     NonZero    the coordinates of the elements that are not 0, as a (rank, count) matrix
 *     Compress   the slices along `axis` (or the elements, without one) where a condition holds */
#include <inttypes.h>

#include "ops/shape/indexing.h"

/* Reads a tensor of any type as truth values, a batch at a time. */
enum { MASK_BATCH = 1024 };
typedef struct {
    const Tensor *tensor;
    int64_t read, count;
    int64_t positions[MASK_BATCH]; /* of the true elements of the last batch */
    int found, taken;
} Mask;

static Mask mask_of(const Tensor *tensor)
{
    return (Mask){.tensor = tensor, .count = tensor_count(tensor)};
}

/* A branch on each element would be guessed wrong too often. */
static void read_batch(Mask *mask)
{
    uint8_t truths[MASK_BATCH];
    Type type = mask->tensor->type;
    int64_t first = mask->read, length = min_int(MASK_BATCH, mask->count - first);
    convert_elements(TYPE_BOOL, truths, type,
                     (const char *)mask->tensor->data + (size_t)first * type_size(type), length);
    int found = 0;
    for (int64_t i = 0; i < length; i++) {
        mask->positions[found] = first + i;
        found += truths[i] != 0;
    }
    mask->read += length;
    mask->found = found;
    mask->taken = 0;
}

/* The position of the next true element, or -1 after the last. */
static inline int64_t next_true(Mask *mask)
{
    while (mask->taken == mask->found && mask->read < mask->count)
        read_batch(mask);
    return mask->taken < mask->found ? mask->positions[mask->taken++] : -1;
}

static Status prepare_non_zero(Call *call)
{
    TRY(needs_data(call, 0));
    int64_t count = 0;
    for (Mask mask = mask_of(call->in[0]); next_true(&mask) >= 0;)
        count++;
    set_output(call, 0, TYPE_INT64, &(Shape){2, {call->in[0]->shape.rank, count}});
    return STATUS_OK;
}

static Status non_zero(const Call *call)
{
    const Shape *shape = &call->in[0]->shape;
    int64_t *coordinates = call->out[0].data, count = call->out[0].shape.dims[1];
    Mask mask = mask_of(call->in[0]);
    for (int64_t i = 0; i < count; i++) {
        int64_t rest = next_true(&mask);
        for (int axis = shape->rank - 1; axis > 0; axis--) {
            coordinates[axis * count + i] = rest % shape->dims[axis];
            rest /= shape->dims[axis];
        }
        if (shape->rank > 0)
            coordinates[i] = rest;
    }
    return STATUS_OK;
}

typedef struct {
    int axis;
    int64_t length; /* of the input along it */
} Compress;

static Status prepare_compress(Call *call)
{
    Compress *compress = call->state;
    TRY(expect_type(call->in[1], TYPES_BOOL, "the condition"));
    TRY(expect_rank(call->in[1], 1, 1, "the condition"));
    Shape shape;
    TRY(axis_or_flat(call, &shape, &compress->axis));
    compress->length = shape.dims[compress->axis];

    TRY(needs_data(call, 1));
    shape.dims[compress->axis] = 0;
    Mask mask = mask_of(call->in[1]);
    for (int64_t i = next_true(&mask); i >= 0; i = next_true(&mask)) {
        REQUIRE(i < compress->length, "the condition selects position %" PRId64 " of %" PRId64, i,
                compress->length);
        shape.dims[compress->axis]++;
    }
    set_output(call, 0, call->in[0]->type, &shape);
    return STATUS_OK;
}

static Status compress(const Call *call)
{
    const Compress *compress = call->state;
    const Tensor *y = &call->out[0];
    int64_t outer = shape_product(&y->shape, 0, compress->axis),
            kept = y->shape.dims[compress->axis];
    int64_t bytes = bytes_from_axis(y, compress->axis + 1);

    Mask mask = mask_of(call->in[1]);
    for (int64_t i = 0; i < kept; i++) {
        int64_t position = next_true(&mask);
        for (int64_t o = 0; o < outer; o++)
            copy_item(y->data, o * kept + i, call->in[0]->data, o * compress->length + position,
                      bytes);
    }
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "NonZero",
     .since = 9,
     .inputs = {1, 1},
     .outputs = {1, 1},
     .types = TYPES_TENSOR,
     .prepare = prepare_non_zero,
     .run = non_zero},
    {.name = "Compress",
     .since = 9,
     .inputs = {2, 2},
     .outputs = {1, 1},
     .types = TYPES_TENSOR,
     .state_size = sizeof(Compress),
     .prepare = prepare_compress,
     .run = compress},
};
OPERATOR_FILE(select, operators);
