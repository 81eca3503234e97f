/* Matrices shaped by diagonal k, the elements with column - row = k.
 *
 *     EyeLike   1 on that diagonal and 0 elsewhere, in the shape of the input
 *     Trilu     keeps the diagonal and what is above it (or below, if not `upper`); the rest is 0
 */
#include "ops/shape/indexing.h"

typedef struct {
    int64_t k;
    bool upper;
} Diagonal;

/* Further out, a diagonal misses every matrix, and sums with it could overflow. */
static int64_t bounded(int64_t k)
{
    return clamp_int(k, -MAX_ELEMENTS - 1, MAX_ELEMENTS + 1);
}

static Status prepare_eye(Call *call)
{
    TRY(expect_rank(call->in[0], 2, 2, "the input"));
    int64_t type = attribute_int(call, "dtype", call->in[0]->type);
    REQUIRE(type_in(type, TYPES_NUMBER | TYPES_BOOL), "dtype is not a type of numbers");
    ((Diagonal *)call->state)->k = bounded(attribute_int(call, "k", 0));
    set_output(call, 0, (Type)type, &call->in[0]->shape);
    return STATUS_OK;
}

static Status eye(const Call *call)
{
    const Tensor *y = &call->out[0];
    int64_t k = ((const Diagonal *)call->state)->k, columns = y->shape.dims[1];
    char one[sizeof(double)];
    round_elements(y->type, one, &(double){1}, 1);

    memset(y->data, 0, tensor_bytes(y));
    for (int64_t row = max_int(-k, 0); row < y->shape.dims[0] && row + k < columns; row++)
        copy_item(y->data, row * columns + row + k, one, 0, (int64_t)type_size(y->type));
    return STATUS_OK;
}

static Status prepare_triangle(Call *call)
{
    const Tensor *x = call->in[0], *k = optional_input(call, 1);
    TRY(expect_rank(x, 2, MAX_RANK, "the input"));
    if (k)
        TRY(expect_scalar(k, TYPES_INDEX, "k"));
    ((Diagonal *)call->state)->upper = attribute_int(call, "upper", 1) != 0;

    set_output(call, 0, x->type, &x->shape);
    call->task_count = shape_product(&x->shape, 0, x->shape.rank - 1);
    call->task_cost = copy_cost(bytes_from_axis(x, x->shape.rank - 1));
    return STATUS_OK;
}

/* A task is one row. */
static void triangle(const Call *call, Tasks tasks)
{
    const Tensor *x = call->in[0];
    bool upper = ((const Diagonal *)call->state)->upper;
    int64_t k = optional_input(call, 1) ? bounded(index_at(call->in[1], 0)) : 0;
    int64_t rows = x->shape.dims[x->shape.rank - 2], columns = x->shape.dims[x->shape.rank - 1];
    int64_t size = (int64_t)type_size(x->type);

    for (int64_t row = tasks.begin; row < tasks.end; row++) {
        int64_t diagonal = row % rows + k;
        int64_t begin = upper ? clamp_int(diagonal, 0, columns) : 0;
        int64_t end = upper ? columns : clamp_int(diagonal + 1, 0, columns);
        char *out = (char *)call->out[0].data + row * columns * size;
        memset(out, 0, (size_t)(columns * size));
        memcpy(out + begin * size, (const char *)x->data + (row * columns + begin) * size,
               (size_t)((end - begin) * size));
    }
}

static const Operator operators[] = {
    {.name = "EyeLike",
     .since = 9,
     .inputs = {1, 1},
     .outputs = {1, 1},
     .types = TYPES_TENSOR,
     .flags = OP_READS_SHAPE,
     .state_size = sizeof(Diagonal),
     .prepare = prepare_eye,
     .run = eye},
    {.name = "Trilu",
     .since = 14,
     .inputs = {1, 2},
     .outputs = {1, 1},
     .types = TYPES_TENSOR,
     .state_size = sizeof(Diagonal),
     .prepare = prepare_triangle,
     .kernel = triangle},
};
OPERATOR_FILE(diagonal, operators);
