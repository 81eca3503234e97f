/* The mistakes that runtimes are known to make. */
#include "api/diff/mistakes.h"

#include <math.h>
#include <string.h>

#include "api/diff/layout.h"
#include "api/diff/rounding.h"
#include "api/diff/score.h"
#include "ops/table.h"

/* ---- Mistakes in an input. Each leaves `changed` zeroed where it does not apply. */

static Status swap_colours(const Tensor *input, Tensor *changed)
{
    const Shape *shape = &input->shape;
    if (shape->rank < 3 || (shape->dims[shape->rank - 3] != 3 && shape->dims[shape->rank - 1] != 3))
        return STATUS_OK;
    return reverse_axis(input, shape->rank - (shape->dims[shape->rank - 3] == 3 ? 3 : 1), changed);
}

static Status read_channels_last(const Tensor *input, Tensor *changed)
{
    return input->shape.rank == 4 ? move_channels(input, &input->shape, CHANNELS_TO_FRONT, changed)
                                  : STATUS_OK;
}

static Status feed_channels_last(const Tensor *input, Tensor *changed)
{
    return input->shape.rank == 4 ? move_channels(input, &input->shape, CHANNELS_TO_BACK, changed)
                                  : STATUS_OK;
}

const InputVariant input_variants[] = {
    {swap_colours, "its colours in the other order (BGR for RGB)"},
    {feed_channels_last, "its values laid out channels-last (NHWC)"},
    {read_channels_last, "its values read as if channels-last (NHWC)"},
    {0},
};

/* ---- Mistakes in a node. Each changes a copy of it, and sets `*applies` if it did. */

static Status put_attribute(Node *node, const Attribute *attribute, Pool *pool)
{
    Attribute *attributes;
    TRY_ALLOCATE(attributes,
                 pool_allocate(pool, (size_t)node->attribute_count + 1, sizeof *attributes));
    int count = 0;
    attributes[count++] = *attribute;
    for (int i = 0; i < node->attribute_count; i++)
        if (strcmp(node->attributes[i].name, attribute->name) != 0)
            attributes[count++] = node->attributes[i];
    node->attributes = attributes;
    node->attribute_count = count;
    return STATUS_OK;
}

static bool same_value(const Attribute *a, const Attribute *b)
{
    return a->kind == b->kind && (a->kind == ATTRIBUTE_INT     ? a->ints[0] == b->ints[0]
                                  : a->kind == ATTRIBUTE_FLOAT ? a->floats[0] == b->floats[0]
                                                               : !strcmp(*a->strings, *b->strings));
}

static Status set_attribute(const NodeVariant *variant, Node *node, Pool *pool, bool *applies)
{
    const Attribute *old = node_attribute(node, variant->attribute.name);
    *applies = !old || !same_value(old, &variant->attribute);
    return put_attribute(node, &variant->attribute, pool);
}

/* As PyTorch's "nearest" picks its pixels. */
static Status pick_nearest(const NodeVariant *variant, Node *node, Pool *pool, bool *applies)
{
    static const char *const values[] = {"nearest", "asymmetric", "floor"};
    static const char *const names[] = {"mode", "coordinate_transformation_mode", "nearest_mode"};
    *applies = role_of(node) == ROLE_BLEND;
    for (int i = 0; i < variant->number; i++)
        TRY(put_attribute(node, &(Attribute){names[i], ATTRIBUTE_STRING, 1, .strings = values + i},
                          pool));
    return STATUS_OK;
}

enum { PADS_FIRST, PADS_LAST, PADS_SWAPPED };

static Status move_pads(const NodeVariant *variant, Node *node, Pool *pool, bool *applies)
{
    const Attribute *pads = node_attribute(node, "pads");
    if (!pads || pads->kind != ATTRIBUTE_INTS)
        return STATUS_OK;
    int64_t *moved, axes = pads->count / 2;
    TRY_ALLOCATE(moved, pool_allocate(pool, (size_t)pads->count, sizeof *moved));
    for (int64_t axis = 0; axis < axes; axis++) {
        int64_t before = pads->ints[axis], after = pads->ints[axes + axis];
        if (before < 0 || after < 0 || before > MAX_ELEMENTS || after > MAX_ELEMENTS)
            return STATUS_OK;
        moved[axis] = variant->number == PADS_SWAPPED ? after
                      : variant->number == PADS_FIRST ? before + after
                                                      : 0;
        moved[axes + axis] = before + after - moved[axis];
        *applies = *applies || moved[axis] != before;
    }
    return put_attribute(node, &(Attribute){"pads", ATTRIBUTE_INTS, pads->count, .ints = moved},
                         pool);
}

static Status drop_input(const NodeVariant *variant, Node *node, Pool *pool, bool *applies)
{
    *applies = variant->number < node->input_count && node->inputs[variant->number] != NO_VALUE;
    if (!*applies)
        return STATUS_OK;
    TRY_ALLOCATE(node->inputs,
                 pool_copy(pool, node->inputs, (size_t)node_reads(node), sizeof(int)));
    node->inputs[variant->number] = NO_VALUE;
    return STATUS_OK;
}

static Status reverse_inputs(const NodeVariant *variant, Node *node, Pool *pool, bool *applies)
{
    (void)variant;
    const int *inputs = node->inputs;
    TRY_ALLOCATE(node->inputs, pool_allocate(pool, (size_t)node->input_count, sizeof(int)));
    for (int i = 0; i < node->input_count; i++)
        node->inputs[i] = inputs[node->input_count - 1 - i];
    *applies = node->input_count > 1;
    return STATUS_OK;
}

static Status skip_node(const NodeVariant *variant, Node *node, Pool *pool, bool *applies)
{
    (void)variant;
    (void)pool;
    node->op = operator_find("", "Identity", node->opset);
    node->input_count = 1;
    *applies = node->output_count == 1;
    return STATUS_OK;
}

/* ---- Mistakes in what a node reads. Each changes a float64 copy of one input. */

/* The offsets' channels are (y, x) pairs, and GridSample's last axis is one. */
static void swap_coordinates(const NodeVariant *variant, const Tensor *input, const Tensor *changed)
{
    const Shape *shape = &input->shape;
    int64_t inner = variant->slot == OFFSETS ? shape_product(shape, 2, shape->rank) : 1;
    for (int64_t i = 0, count = tensor_count(input); i < count; i++) {
        int64_t other = i + (i / inner % 2 ? -inner : inner);
        reals(changed)[i] = reals(input)[other < count ? other : i];
    }
}

static void round_offsets(const NodeVariant *variant, const Tensor *input, const Tensor *changed)
{
    (void)variant;
    for (int64_t i = 0, count = tensor_count(input); i < count; i++)
        reals(changed)[i] = rint(reals(input)[i]);
}

static void transpose_kernel(const NodeVariant *variant, const Tensor *input, const Tensor *changed)
{
    (void)variant;
    int64_t side = input->shape.dims[input->shape.rank - 1];
    bool is_square = input->shape.rank == 4 && input->shape.dims[2] == side;
    for (int64_t i = 0, count = tensor_count(input); is_square && i < count; i++)
        reals(changed)[i] = reals(input)[i - i % (side * side) + i % side * side + i / side % side];
}

enum { SCALE_LARGEST, SCALE_FIRST, SCALE_TWICE, SCALE_HALF };

static void change_scales(const NodeVariant *variant, const Tensor *input, const Tensor *changed)
{
    double largest = distance_between(input, input).largest;
    for (int64_t i = 0, count = tensor_count(input); i < count; i++) {
        double choices[] = {largest, reals(input)[0], 2 * reals(input)[i], reals(input)[i] / 2};
        reals(changed)[i] = choices[variant->number];
    }
}

#define READS(ops, what, function, which, fewest, choice)                             \
    {                                                                                 \
        ops, what, .alter = (function), .slot = (which), .fewest_elements = (fewest), \
                   .number = (choice)                                                 \
    }
#define TEXT(ops, key, value)                               \
    {                                                       \
        ops, key " = " value, set_attribute, .attribute = { \
            key,                                            \
            ATTRIBUTE_STRING,                               \
            1,                                              \
            .strings = (const char *const[]){value}         \
        }                                                   \
    }
#define REAL(ops, key, value)                                \
    {                                                        \
        ops, key " = " #value, set_attribute, .attribute = { \
            key,                                             \
            ATTRIBUTE_FLOAT,                                 \
            1,                                               \
            .floats = (const float[]){(float)(value)}        \
        }                                                    \
    }
#define WHOLE(ops, key, value)                               \
    {                                                        \
        ops, key " = " #value, set_attribute, .attribute = { \
            key,                                             \
            ATTRIBUTE_INT,                                   \
            1,                                               \
            .ints = (const int64_t[]){value}                 \
        }                                                    \
    }
#define WINDOWS " Conv ConvTranspose DeformConv MaxPool AveragePool QLinearConv "
#define NORMS                                                                          \
    " BatchNormalization LayerNormalization InstanceNormalization GroupNormalization " \
    "RMSNormalization "
#define QDQ " QuantizeLinear DequantizeLinear "

const NodeVariant node_variants[] = {
    READS(NULL, "its x and y offsets swapped", swap_coordinates, OFFSETS, 2, 0),
    READS(NULL, "nearest sampling for bilinear", round_offsets, OFFSETS, 1, 0),
    READS(" GridSample ", "its x and y coordinates swapped", swap_coordinates, 1, 2, 0),
    READS(QDQ, "one int8 scale for the whole tensor (per-tensor), and not one for each channel",
          change_scales, 1, 2, SCALE_LARGEST),
    {WINDOWS, "all the padding at the bottom and the right", move_pads, .number = PADS_LAST},
    {WINDOWS, "all the padding at the top and the left", move_pads, .number = PADS_FIRST},
    {WINDOWS, "the padding on the opposite sides", move_pads, .number = PADS_SWAPPED},
    TEXT(" Resize Upsample ", "mode", "linear"),
    {" Resize Upsample GridSample ", "nearest for bilinear (mode = nearest)", pick_nearest,
     .number = 1},
    {" Resize ", "nearest for bilinear (mode = nearest, rounding down)", pick_nearest, .number = 3},
    TEXT(" Resize ", "coordinate_transformation_mode", "half_pixel"),
    TEXT(" Resize ", "coordinate_transformation_mode", "asymmetric"),
    TEXT(" Resize ", "coordinate_transformation_mode", "align_corners"),
    TEXT(" Resize ", "nearest_mode", "floor"),
    TEXT(" Resize ", "nearest_mode", "round_prefer_ceil"),
    TEXT(" Gelu ", "approximate", "tanh"),
    TEXT(" Gelu ", "approximate", "none"),
    REAL(NORMS, "epsilon", 1e-3),
    REAL(NORMS, "epsilon", 1e-4),
    REAL(NORMS, "epsilon", 1e-5),
    REAL(NORMS, "epsilon", 1e-6),
    REAL(NORMS, "epsilon", 0),
    REAL(" LeakyRelu ", "alpha", 0),
    REAL(" LeakyRelu ", "alpha", 0.01),
    REAL(" LeakyRelu ", "alpha", 0.1),
    REAL(" HardSigmoid ", "alpha", 0.2),
    REAL(" HardSigmoid ", "alpha", 1.0 / 6),
    WHOLE(" AveragePool ", "count_include_pad", 0),
    WHOLE(" AveragePool ", "count_include_pad", 1),
    WHOLE(" MaxPool AveragePool ", "ceil_mode", 0),
    WHOLE(" GridSample ", "align_corners", 0),
    WHOLE(" GridSample ", "align_corners", 1),
    WHOLE(" Softmax LogSoftmax ", "axis", -1),
    WHOLE(" Softmax LogSoftmax ", "axis", -2),
    WHOLE(" Softmax LogSoftmax ", "axis", 1),
    TEXT(" DepthToSpace ", "mode", "DCR"),
    TEXT(" DepthToSpace ", "mode", "CRD"),
    {" Concat Sub Div ", "its inputs in reverse order", reverse_inputs, .number = 0},
    {" Conv ConvTranspose Gemm LayerNormalization ", "no bias", drop_input, .number = 2},
    {" DeformConv ", "no bias", drop_input, .number = 3},
    {" DeformConv ", "no mask", drop_input, .number = 4},
    {" DequantizeLinear ", "a zero point of 0", drop_input, .number = 2},
    {" Relu LeakyRelu Clip Sigmoid Softmax BatchNormalization Add Mul ", "no effect at all",
     skip_node, .number = 0},
    READS(QDQ, "the first channel's int8 scale for all (per-tensor)", change_scales, 1, 2,
          SCALE_FIRST),
    READS(QDQ, "a wrong int8 scale, twice the model's", change_scales, 1, 1, SCALE_TWICE),
    READS(QDQ, "a wrong int8 scale, half the model's", change_scales, 1, 1, SCALE_HALF),
    READS(" Conv ", "its kernel transposed", transpose_kernel, 1, 4, 0),
    {0},
};
