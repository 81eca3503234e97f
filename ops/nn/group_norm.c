/* GroupNormalization: cuts the channels of each image into groups, and brings each group to mean 0
 * and variance 1. In InstanceNormalization every channel is a group.
 *
 *     y = (x - mean(group)) / sqrt(variance(group) + epsilon) * scale[c] + bias[c]
 *
 * At opset 18 GroupNormalization had a scale and a bias for each group, and not for each channel.
 */
#include <inttypes.h>

#include "core/operator.h"
#include "ops/nn/cost.h"
#include "ops/nn/layer_norm.h"

enum { SCALE = 1, BIAS }; /* inputs */

/* The input seen as (batch, groups, parts, part_size), with a scale and a bias for each part. */
typedef struct {
    int64_t groups, parts, part_size;
    double epsilon;
} GroupNorm;

/* A task is one group of one image. */
static void kernel(const Call *call, Tasks tasks)
{
    const GroupNorm *norm = call->state;
    int64_t size = norm->parts * norm->part_size;
    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        const double *scale = input_reals(call, SCALE) + task % norm->groups * norm->parts;
        const double *bias = input_reals(call, BIAS) + task % norm->groups * norm->parts;
        double *y = output_reals(call, 0) + task * size;

        standardize_row(input_reals(call, 0) + task * size, y, size, norm->epsilon, true);
        for (int64_t part = 0; part < norm->parts; part++)
            for (int64_t i = part * norm->part_size; i < (part + 1) * norm->part_size; i++)
                y[i] = y[i] * scale[part] + bias[part];
    }
}

static Status prepare(Call *call)
{
    const Tensor *x = call->in[0];
    TRY(expect_rank(x, 2, MAX_RANK, "the input"));
    bool grouped = node_is(call->node, "GroupNormalization");
    int64_t channels = x->shape.dims[1];
    int64_t groups = grouped ? attribute_int(call, "num_groups", 0) : channels;
    REQUIRE(groups >= 1 && groups <= channels && channels % groups == 0,
            "the input's %" PRId64 " channels do not divide into %" PRId64 " groups", channels,
            groups);

    /* Some exporters wrote the later form under opset 18, and the size tells which it is. */
    int64_t parameters =
        call->opset < 21 && tensor_count(call->in[SCALE]) == groups ? groups : channels;
    TRY(expect_same_type(call->in[SCALE], x, "the scale"));
    TRY(expect_same_type(call->in[BIAS], x, "the bias"));
    TRY(expect_count(call->in[SCALE], parameters, "the scale"));
    TRY(expect_count(call->in[BIAS], parameters, "the bias"));

    GroupNorm *norm = call->state;
    *norm = (GroupNorm){.groups = groups,
                        .parts = parameters / groups,
                        .part_size = shape_product(&x->shape, 1, x->shape.rank) / parameters,
                        .epsilon = attribute_float(call, "epsilon", 1e-5F)};
    set_output(call, 0, x->type, &x->shape);
    call->task_count = x->shape.dims[0] * groups;
    call->task_cost = 3 * CYCLES_CHAINED * norm->parts * norm->part_size;
    return STATUS_OK;
}

#define GROUP_OPERATOR(op_name, opset)                                                    \
    {                                                                                     \
        .name = (op_name), .since = (opset), .inputs = {3, 3}, .outputs = {1, 1},         \
        .types = TYPES_FLOAT, .elements = ELEMENTS_REAL, .state_size = sizeof(GroupNorm), \
        .prepare = prepare, .kernel = kernel                                              \
    }

static const Operator operators[] = {
    GROUP_OPERATOR("InstanceNormalization", 1),
    GROUP_OPERATOR("GroupNormalization", 18),
};
OPERATOR_FILE(group_norm, operators);
