/* DepthToSpace ("pixel shuffle") turns b * b channels into a b by b block of pixels in one channel.
 * SpaceToDepth is its inverse. For position (i, j) in the block,
 *
 *     wide[n][c][y * b + i][x * b + j] = deep[n][(i * b + j) * C + c][y][x]     mode DCR
 *                                        deep[n][(c * b + i) * b + j][y][x]     mode CRD */
#include <inttypes.h>

#include "ops/nn/cost.h"
#include "ops/shape/indexing.h"

typedef struct {
    Shape view; /* (n, c, i, j, y, x) */
    Strides from, to;
} Shuffle;

enum { PLANE_AXIS = 4 }; /* where (y, x) begins in the view */

static Status read_block_size(Call *call, int64_t *block, int64_t *area)
{
    TRY(expect_rank(call->in[0], 4, 4, "the input"));
    *block = attribute_int(call, "blocksize", 0);
    REQUIRE(*block > 0, "blocksize must be given, and positive");
    return checked_multiply(*block, *block, area);
}

static Status prepare_view(Call *call, const Shape *deep, int64_t b, Strides *in_deep,
                           Strides *in_wide)
{
    static const char *const modes[] = {"DCR", "CRD", NULL};
    int channel_first;
    TRY(attribute_choice(call, "mode", modes, &channel_first));
    TRY(shape_check(&call->out[0].shape));
    if (shape_count(deep) == 0)
        return STATUS_OK;

    int64_t channels = deep->dims[1] / (b * b), height = deep->dims[2], width = deep->dims[3];
    int64_t plane = height * width, image = deep->dims[1] * plane;
    ((Shuffle *)call->state)->view = (Shape){6, {deep->dims[0], channels, b, b, height, width}};
    *in_wide = (Strides){{image, b * b * plane, b * width, 1, b * b * width, b}};
    *in_deep = channel_first
                   ? (Strides){{image, b * b * plane, b * plane, plane, width, 1}}
                   : (Strides){{image, plane, b * channels * plane, channels * plane, width, 1}};
    call->task_count = deep->dims[0] * deep->dims[1];
    call->task_cost = CYCLES_LOCATE + plane;
    return STATUS_OK;
}

static Status prepare_depth_to_space(Call *call)
{
    int64_t block, area;
    TRY(read_block_size(call, &block, &area));
    const Shape *deep = &call->in[0]->shape;
    REQUIRE(deep->dims[1] % area == 0,
            "%" PRId64 " channels do not fill blocks of %" PRId64 " pixels", deep->dims[1], area);

    Shape wide = {
        4, {deep->dims[0], deep->dims[1] / area, deep->dims[2] * block, deep->dims[3] * block}};
    set_output(call, 0, call->in[0]->type, &wide);
    Shuffle *shuffle = call->state;
    return prepare_view(call, deep, block, &shuffle->from, &shuffle->to);
}

static Status prepare_space_to_depth(Call *call)
{
    int64_t block, area;
    TRY(read_block_size(call, &block, &area));
    const Shape *wide = &call->in[0]->shape;
    REQUIRE(wide->dims[2] % block == 0 && wide->dims[3] % block == 0,
            "the height and width of %s are not multiples of %" PRId64, shape_text(wide).text,
            block);

    Shape deep = {4, {wide->dims[0], 0, wide->dims[2] / block, wide->dims[3] / block}};
    TRY(checked_multiply(wide->dims[1], area, &deep.dims[1]));
    set_output(call, 0, call->in[0]->type, &deep);
    Shuffle *shuffle = call->state;
    return prepare_view(call, &deep, block, &shuffle->to, &shuffle->from);
}

/* A task is one channel of the deep tensor. */
static void kernel(const Call *call, Tasks tasks)
{
    const Shuffle *shuffle = call->state;
    const int64_t *from = shuffle->from.step + PLANE_AXIS, *to = shuffle->to.step + PLANE_AXIS;
    Shape plane = {2, {shuffle->view.dims[PLANE_AXIS], shuffle->view.dims[PLANE_AXIS + 1]}};
    int64_t size = (int64_t)type_size(call->in[0]->type);

    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        int64_t first = task * shape_count(&plane);
        int64_t source = strided_offset(&shuffle->view, &shuffle->from, first);
        int64_t target = strided_offset(&shuffle->view, &shuffle->to, first);
        strided_copy(&plane, (size_t)size, (char *)call->out[0].data + target * size,
                     &(Strides){{to[0], to[1]}}, (const char *)call->in[0]->data + source * size,
                     &(Strides){{from[0], from[1]}});
    }
}

#define SHUFFLE(op_name, prepare_function)                                                         \
    {                                                                                              \
        .name = (op_name), .since = 1, .inputs = {1, 1}, .outputs = {1, 1}, .types = TYPES_TENSOR, \
        .state_size = sizeof(Shuffle), .prepare = (prepare_function), .kernel = kernel             \
    }

static const Operator operators[] = {
    SHUFFLE("DepthToSpace", prepare_depth_to_space),
    SHUFFLE("SpaceToDepth", prepare_space_to_depth),
};
OPERATOR_FILE(depth_to_space, operators);
