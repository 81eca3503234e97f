/* The other names of DeformConv. Deformable convolution was in use for years before ONNX had it, so
 * each toolkit exports an operator of its own. They differ in the order of their inputs and the
 * names of their attributes, and all run as the one operator of deform_conv.c. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ops/math/elementary.h"
#include "ops/nn/deform_conv.h"

/* What every spelling comes down to. Each pair is (height, width). */
typedef struct {
    int64_t stride[2], dilation[2];
    int64_t pads[4]; /* top, left, bottom, right */
    int64_t groups, offset_groups;
} Settings;

static WindowSettings window_of(const Settings *settings)
{
    return (WindowSettings){.strides = {settings->stride, 2, true},
                            .dilations = {settings->dilation, 2, true},
                            .pads = {settings->pads, 4, true}};
}

static void pad_both_ends(Settings *settings)
{
    settings->pads[2] = settings->pads[0];
    settings->pads[3] = settings->pads[1];
}

/* ---- mmcv, mmdeploy, OpenVINO and the TensorRT plugins: settings in attributes */

/* The attribute with one of these names, as a list even if it is a single number. */
static IntList find_ints(Call *call, const char *const *names)
{
    for (; *names; names++) {
        const Attribute *attribute = node_attribute(call->node, *names);
        if (attribute && attribute->kind == ATTRIBUTE_INT)
            return (IntList){attribute->ints, 1, true};
        if (attribute)
            return attribute_ints(call, *names);
    }
    return (IntList){.present = false};
}
#define FIND_INTS(call, ...) find_ints(call, (const char *const[]){__VA_ARGS__, NULL})

/* One number serves both axes. */
static Status take_pair(IntList list, const char *name, int64_t fallback, int64_t *pair)
{
    REQUIRE(list.count <= 2, "the %s has %" PRId64 " values, and an image needs 2", name,
            list.count);
    pair[0] = list.count ? list.values[0] : fallback;
    pair[1] = list.count ? list.values[list.count - 1] : fallback;
    return STATUS_OK;
}

/* Four pads are taken in the order of mmdeploy: top, bottom, left, right. */
static Status take_pads(IntList list, Settings *settings)
{
    if (list.count == 4) {
        const int64_t pads[] = {list.values[0], list.values[2], list.values[1], list.values[3]};
        memcpy(settings->pads, pads, sizeof pads);
        return STATUS_OK;
    }
    TRY(take_pair(list, "padding", 0, settings->pads));
    pad_both_ends(settings);
    return STATUS_OK;
}

static Status read_settings(Call *call, Settings *settings)
{
    TRY(take_pair(FIND_INTS(call, "stride", "strides"), "stride", 1, settings->stride));
    TRY(take_pair(FIND_INTS(call, "dilation", "dilations"), "dilation", 1, settings->dilation));
    TRY(take_pads(FIND_INTS(call, "padding", "pads"), settings));
    IntList groups = FIND_INTS(call, "groups", "group");
    IntList offset_groups =
        FIND_INTS(call, "deform_groups", "deformable_groups", "deformable_group");
    settings->groups = groups.count ? groups.values[0] : 1;
    settings->offset_groups = offset_groups.count ? offset_groups.values[0] : 1;
    return STATUS_OK;
}

static Status prepare_from_attributes(Call *call)
{
    Settings settings;
    TRY(read_settings(call, &settings));
    const DeformInputs *inputs = call->node->op->details;
    return deform_conv_prepare(call, window_of(&settings), settings.groups, settings.offset_groups,
                               *inputs);
}

/* OpenVINO reads `pads` in ONNX's order, and mmdeploy writes them for it in its own. The offsets
 * have the height and width of the output, so they show which is meant. Where a stride lets both
 * fit, mmdeploy is known by its habits: equal pads at the two ends of each axis, and no `group`. */
static Status prepare_openvino(Call *call)
{
    Settings mmdeploy;
    AutoPad auto_pad;
    TRY(read_settings(call, &mmdeploy));
    TRY(window_read_auto_pad(call, &auto_pad));
    Settings onnx = mmdeploy;
    IntList pads = FIND_INTS(call, "padding", "pads");
    if (pads.count == 4)
        memcpy(onnx.pads, pads.values, sizeof onnx.pads);

    bool equal_ends = mmdeploy.pads[0] == mmdeploy.pads[2] && mmdeploy.pads[1] == mmdeploy.pads[3];
    bool by_mmdeploy = equal_ends && !has_attribute(call, "group");
    const Settings *orders[] = {by_mmdeploy ? &mmdeploy : &onnx, by_mmdeploy ? &onnx : &mmdeploy};
    const DeformInputs inputs = {.offset = 1, .weights = 2, .mask = 3, .bias = NO_INPUT};
    Status status = STATUS_INVALID;
    for (int i = 0; i < 2 && status != STATUS_OK; i++) {
        WindowSettings window = window_of(orders[i]);
        window.auto_pad = auto_pad;
        status = deform_conv_prepare(call, window, onnx.groups, onnx.offset_groups, inputs);
    }
    return status;
}

/* ---- torchvision: all the arguments of its C++ function, as inputs */

static Status prepare_torchvision(Call *call)
{
    enum { FIRST_NUMBER = 5 };
    Settings settings;
    int64_t use_mask;
    int64_t *const numbers[] = {&settings.stride[0], &settings.stride[1],     &settings.pads[0],
                                &settings.pads[1],   &settings.dilation[0],   &settings.dilation[1],
                                &settings.groups,    &settings.offset_groups, &use_mask};
    for (int i = 0; i < (int)(sizeof numbers / sizeof *numbers); i++) {
        const Tensor *number = call->in[FIRST_NUMBER + i];
        TRY(expect_type(number, TYPES_INTEGER | TYPES_BOOL, "each setting"));
        TRY(expect_count(number, 1, "each setting"));
        TRY(needs_data(call, FIRST_NUMBER + i));
        *numbers[i] = tensor_integer(number, 0);
    }
    pad_both_ends(&settings);

    /* Without use_mask, the mask is a placeholder of any shape. */
    DeformInputs inputs = {.weights = 1, .offset = 2, .mask = use_mask ? 3 : NO_INPUT, .bias = 4};
    return deform_conv_prepare(call, window_of(&settings), settings.groups, settings.offset_groups,
                               inputs);
}

/* ---- "Plugin" with the name "DCNv2": one input holds the offsets, then the mask before its
 * sigmoid */

/* `info` is empty or a JSON object. Finds the number, or the list of two, under a quoted key. */
static void pair_in_info(const char *info, const char *key, int64_t *pair)
{
    const char *text = strstr(info, key);
    if (!text)
        return;
    text += strlen(key);
    text += strspn(text, ": ");
    bool list = *text == '[';
    char *end;
    pair[0] = pair[1] = strtoll(text + list, &end, 10);
    if (list && *end == ',')
        pair[1] = strtoll(end + 1, NULL, 10);
}

static Status prepare_plugin(Call *call)
{
    const char *name = attribute_string(call, "name", ""),
               *info = attribute_string(call, "info", "");
    if (strcmp(name, "DCNv2") != 0)
        return fail(STATUS_UNSUPPORTED,
                    "this is the TensorRT plugin \"%s\", and Karat runs only DCNv2", name);
    REQUIRE(call->input_count >= 3 && call->in[1] && call->in[2],
            "DCNv2 needs the offsets and the weights");

    Settings settings = {
        .stride = {1, 1}, .dilation = {1, 1}, .pads = {1, 1}}; /* the plugin's own */
    int64_t offset_groups[2] = {1, 1};
    pair_in_info(info, "\"stride\"", settings.stride);
    pair_in_info(info, "\"dilation\"", settings.dilation);
    pair_in_info(info, "\"padding\"", settings.pads);
    pair_in_info(info, "\"deformable_groups\"", offset_groups);
    pad_both_ends(&settings);

    call->scratch_bytes = tensor_count(call->in[1]) * (int64_t)sizeof(double);
    DeformInputs inputs = {.offset = 1, .mask = 1, .weights = 2, .bias = 3};
    return deform_conv_prepare(call, window_of(&settings), 1, offset_groups[0], inputs);
}

/* The scratch gets the offsets of all images, which are two thirds of the input, then their masks.
 */
static double *unpacked_mask(const Call *call)
{
    return (double *)call->scratch + tensor_count(call->in[1]) / 3 * 2;
}

static Status unpack_offsets_and_mask(const Call *call)
{
    const Shape *shape = &call->in[1]->shape;
    int64_t third = shape_product(shape, 1, shape->rank) / 3;
    const double *packed = input_reals(call, 1);
    double *offset = call->scratch, *mask = unpacked_mask(call);
    for (int64_t image = 0; image < shape->dims[0]; image++) {
        for (int64_t i = 0; i < 2 * third; i++)
            *offset++ = *packed++;
        for (int64_t i = 0; i < third; i++)
            *mask++ = exact_sigmoid(*packed++);
    }
    return STATUS_OK;
}

static void plugin_kernel(const Call *call, Tasks tasks)
{
    deform_conv_tasks(call, call->scratch, unpacked_mask(call), tasks);
}

/* ---- The one that nothing can run */

static Status refuse_tutorial_export(Call *call)
{
    (void)call;
    return fail(STATUS_UNSUPPORTED,
                "the export kept only the input and the offsets of this deformable convolution, so "
                "its weights are not in the file; export the model again with DeformConv");
}

static const DeformInputs version_1 = {
    .offset = 1, .weights = 2, .mask = NO_INPUT, .bias = NO_INPUT};
static const DeformInputs version_2 = {.offset = 1, .mask = 2, .weights = 3, .bias = 4};

#define SPELLING(op_domain, op_name, least, most, ...)                                           \
    {                                                                                            \
        .domain = (op_domain), .name = (op_name), .since = 1, .inputs = {(least), (most)},       \
        .outputs = {1, 1}, .types = TYPES_FLOAT, .elements = ELEMENTS_REAL, .flags = OP_PRODUCT, \
        .state_size = sizeof(DeformConv), __VA_ARGS__                                            \
    }
#define FROM_ATTRIBUTES(order) \
    .details = &(order), .prepare = prepare_from_attributes, .kernel = deform_conv_kernel

static const Operator operators[] = {
    SPELLING("mmcv", "MMCVDeformConv2d", 3, 3, FROM_ATTRIBUTES(version_1)),
    SPELLING("mmdeploy", "MMCVDeformConv2d", 3, 3, FROM_ATTRIBUTES(version_1)),
    SPELLING("org.openvinotoolkit", "DeformableConv2D", 3, 4, .prepare = prepare_openvino,
             .kernel = deform_conv_kernel),
    SPELLING(NULL, "DeformableConv2D", 3, 4, .prepare = prepare_openvino,
             .kernel = deform_conv_kernel),
    SPELLING("mmcv", "MMCVModulatedDeformConv2d", 4, 5, FROM_ATTRIBUTES(version_2)),
    SPELLING("mmdeploy", "MMCVModulatedDeformConv2d", 4, 5, FROM_ATTRIBUTES(version_2)),
    SPELLING("trt.plugins", "ModulatedDeformConv2d", 4, 5, FROM_ATTRIBUTES(version_2)),
    SPELLING(NULL, "ModulatedDeformConv2d", 4, 5, FROM_ATTRIBUTES(version_2)),
    SPELLING(NULL, "DCNv2", 4, 5, FROM_ATTRIBUTES(version_2)),
    SPELLING(NULL, "DCNv2Plugin", 4, 5, FROM_ATTRIBUTES(version_2)),
    SPELLING("torchvision", "deform_conv2d", 14, 14, .prepare = prepare_torchvision,
             .kernel = deform_conv_kernel),
    SPELLING(NULL, "Plugin", 1, 4, .prepare = prepare_plugin, .run = unpack_offsets_and_mask,
             .kernel = plugin_kernel),
    SPELLING("custom", "deform_conv2d", 1, MANY, .prepare = refuse_tutorial_export),
};
OPERATOR_FILE(deform_conv_spellings, operators);
