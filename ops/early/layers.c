/* Layers that later became Gemm, Gather and GRU.
 *
 *     FC          Y = X W^T + b, with X and W flattened into matrices at `axis` and `axis_w`
 *     Embedding   y[i] = column x[i] of the attribute `weights`
 *     GRUUnit     the last step of a GRU cell. The gates come as (reset, update, candidate):
 *                 h = u * previous + (1 - u) * tanh(candidate), where u = sigmoid(update) */
#include "ops/math/elementary.h"
#include "ops/math/matmul.h"
#include "ops/nn/cost.h"
#include "ops/shape/indexing.h"

static Status as_matrix(Call *call, int index, const char *attribute, Shape *matrix)
{
    const Shape *shape = &call->in[index]->shape;
    int axis;
    TRY(resolve_axis(attribute_int(call, attribute, 1), shape->rank, &axis));
    *matrix = (Shape){2, {shape_product(shape, 0, axis), shape_product(shape, axis, shape->rank)}};
    return STATUS_OK;
}

static Status prepare_fully_connected(Call *call)
{
    Shape x, w;
    TRY(as_matrix(call, 0, "axis", &x));
    TRY(as_matrix(call, 1, "axis_w", &w));
    Strides x_strides = strides_dense(&x);
    MatMul *product = call->state;
    TRY(matmul_geometry_of_views(&x, &x_strides, &(Shape){2, {w.dims[1], w.dims[0]}},
                                 &(Strides){{1, w.dims[1]}}, product));
    TRY(expect_operand(call, 2, &(Shape){1, {product->columns}}, "the bias"));
    product->c = (MatrixSteps){.row = 0, .column = 1};
    product->beta = 1;
    return matmul_prepare_tasks(call);
}

typedef struct {
    const Tensor *weights; /* (features, words) */
} Embedding;

static Status prepare_embedding(Call *call)
{
    const Tensor *weights = attribute_tensor(call, "weights");
    REQUIRE(weights, "the attribute \"weights\" is missing");
    TRY(expect_type(weights, TYPES_FLOAT, "the weights"));
    TRY(expect_rank(weights, 2, 2, "the weights"));
    Shape table = {2,
                   {attribute_int(call, "output_dim", weights->shape.dims[0]),
                    attribute_int(call, "input_dim", weights->shape.dims[1])}};
    TRY(expect_shape(weights, &table, "the weights"));
    ((Embedding *)call->state)->weights = weights;

    Shape shape = call->in[0]->shape;
    TRY(shape_append(&shape, table.dims[0]));
    set_output(call, 0, weights->type, &shape);
    call->raw_inputs = 1U << 0;
    call->task_cost = CYCLES_CONVERT;
    return STATUS_OK;
}

static Status check_words(const Call *call)
{
    const Tensor *weights = ((const Embedding *)call->state)->weights;
    return check_range(call->in[0], 0, weights->shape.dims[1] - 1, "the index");
}

static void embed(const Call *call, Tasks tasks)
{
    const Tensor *weights = ((const Embedding *)call->state)->weights;
    int64_t features = weights->shape.dims[0], words = weights->shape.dims[1];
    for (int64_t i = tasks.begin; i < tasks.end; i++)
        output_reals(call, 0)[i] =
            tensor_real(weights, i % features * words + index_at(call->in[0], i / features));
}

enum { PREVIOUS, GATES, LENGTHS, TIME }; /* the inputs of GRUUnit */

typedef struct {
    int64_t size;     /* of one hidden state */
    bool drop_states; /* a sequence that has ended gives zeros, and not its last state */
} GruUnit;

static Status prepare_gru_unit(Call *call)
{
    const Tensor *previous = call->in[PREVIOUS];
    TRY(expect_rank(previous, 2, 3, "the hidden state"));
    int last = previous->shape.rank - 1;
    GruUnit *unit = call->state;
    unit->size = previous->shape.dims[last];
    unit->drop_states = attribute_int(call, "drop_states", 0);

    int64_t batch = shape_product(&previous->shape, 0, last);
    TRY(expect_same_type(call->in[GATES], previous, "the gates"));
    TRY(expect_count(call->in[GATES], batch * 3 * unit->size, "the gates"));
    TRY(expect_count(call->in[LENGTHS], batch, "the sequence lengths"));
    TRY(expect_count(call->in[TIME], 1, "the time step"));
    set_output(call, 0, previous->type, &previous->shape);
    call->task_cost = task_cost_of(2, CYCLES_EXP);
    return STATUS_OK;
}

static void gru_unit(const Call *call, Tasks tasks)
{
    const GruUnit *unit = call->state;
    const double *previous = input_reals(call, PREVIOUS);
    double *hidden = output_reals(call, 0);
    for (int64_t i = tasks.begin; i < tasks.end; i++) {
        int64_t sequence = i / unit->size;
        const double *gates = input_reals(call, GATES) + sequence * 3 * unit->size + i % unit->size;
        double update = exact_sigmoid(gates[unit->size]);
        if (*input_reals(call, TIME) < input_reals(call, LENGTHS)[sequence])
            hidden[i] = update * previous[i] + (1 - update) * exact_tanh(gates[2 * unit->size]);
        else
            hidden[i] = unit->drop_states ? 0 : previous[i];
    }
}

static const Operator operators[] = {
    {.name = "FC",
     .since = 1,
     .inputs = {3, 3},
     .outputs = {1, 1},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .flags = OP_PRODUCT,
     .state_size = sizeof(MatMul),
     .prepare = prepare_fully_connected,
     .kernel = matmul_kernel},
    {.name = "Embedding",
     .since = 1,
     .inputs = {1, 1},
     .outputs = {1, 1},
     .types = TYPES_INDEX,
     .elements = ELEMENTS_REAL,
     .state_size = sizeof(Embedding),
     .prepare = prepare_embedding,
     .run = check_words,
     .kernel = embed},
    {.name = "GRUUnit",
     .since = 1,
     .inputs = {4, 4},
     .outputs = {1, 1},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .state_size = sizeof(GruUnit),
     .prepare = prepare_gru_unit,
     .kernel = gru_unit},
};
OPERATOR_FILE(early_layers, operators);
