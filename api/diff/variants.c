/* Runs the faulty segment again with the mistakes that runtimes are known to make. One that gives
 * their tensor names the cause, and often the node. */
#include <string.h>

#include "api/diff/diff.h"
#include "api/diff/layout.h"
#include "ops/table.h"

enum {
    NODE_BUDGET = 1000, /* runs of single nodes; a long segment still gets FEWEST_TRIALS */
    FEWEST_TRIALS = 8,
    CONVINCING_GAIN = 50 /* by which a variant must shrink the error, unless it passes outright */
};

typedef struct {
    karat_diff *diff;
    Subject subject;
    Graph graph; /* the model's, with nodes of its own to change */
    Segment segment;
    int trials_left;
    bool found;
    Pool pool;
} Search;

static Status compare(Search *search, const Tensor *result)
{
    const Fault *fault = &search->diff->fault;
    if (!type_in(result->type, TYPES_TENSOR) || !shape_equal(&result->shape, &fault->theirs.shape))
        return STATUS_OK;
    Standard standard = fault->standard;
    TRY(tensor_convert(result, TYPE_FLOAT64, &standard.expected));
    Distance distance = distance_between(&fault->theirs, &standard.expected);
    if (fault->dumped->misshapen)
        search->found = !distance.spoiled && distance.relative < 0.01;
    else
        search->found =
            !score_against(&standard, &fault->theirs, search->diff->report.limit).over_limit ||
            (!distance.spoiled &&
             distance.relative * CONVINCING_GAIN < fault->dumped->info.local_error);
    tensor_release(&standard.expected);
    return STATUS_OK;
}

/* A variant that cannot run is simply not the one. */
static Status run_trial(Search *search)
{
    search->trials_left--;
    Tensor result;
    Status status =
        compute_value(&search->subject, search->diff->fault.dumped->value, PRECISION_F64, &result);
    if (status != STATUS_OK)
        return is_refusal(status) ? STATUS_OK : status;
    status = compare(search, &result);
    tensor_release(&result);
    return status;
}

static bool goes_on(const Search *search)
{
    return !search->found && search->trials_left > 0;
}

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

static const struct {
    Status (*change)(const Tensor *input, Tensor *changed);
    const char *description;
} input_variants[] = {
    {swap_colours, "its colours in the other order (BGR for RGB)"},
    {feed_channels_last, "its values laid out channels-last (NHWC)"},
    {read_channels_last, "its values read as if channels-last (NHWC)"},
};

static Status vary_input(Search *search, Binding *feed)
{
    karat_diff *diff = search->diff;
    for (size_t i = 0; goes_on(search) && i < sizeof input_variants / sizeof *input_variants; i++) {
        Tensor original = feed->tensor, changed = {0};
        TRY(input_variants[i].change(&original, &changed));
        if (!changed.type)
            continue;
        feed->tensor = changed;
        Status status = run_trial(search);
        feed->tensor = original;
        tensor_release(&changed);
        TRY(status);
        if (search->found)
            return lines_add(&diff->hints, &diff->pool, "their result is what \"%s\" gives with %s",
                             search->graph.values[feed->value].name, input_variants[i].description);
    }
    return STATUS_OK;
}

static const Node *first_reader(const Search *search, int value)
{
    for (int i = 0; i < search->segment.count; i++) {
        const Node *node = &search->diff->subject.graph->nodes[search->segment.nodes[i]];
        for (int slot = 0; slot < node_reads(node); slot++)
            if (node->inputs[slot] == value)
                return node;
    }
    return NULL;
}

static Status vary_inputs(Search *search, const Node **blamed)
{
    for (int i = 0; i < search->segment.input_count && !search->found; i++) {
        Binding *feed = subject_find_feed(&search->subject, search->segment.inputs[i]);
        if (feed && type_in(feed->tensor.type, TYPES_TENSOR))
            TRY(vary_input(search, feed));
        if (search->found)
            *blamed = first_reader(search, search->segment.inputs[i]);
    }
    return STATUS_OK;
}

/* ---- Mistakes in a node. Each changes a copy of it, and sets `*applies` if it did. */

typedef struct NodeVariant {
    const char *operators; /* between spaces */
    const char *description;
    Status (*change)(const struct NodeVariant *variant, Node *node, Pool *pool, bool *applies);
    Attribute attribute;
    int number;
} NodeVariant;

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

static Status set_attribute(const NodeVariant *variant, Node *node, Pool *pool, bool *applies)
{
    *applies = true;
    return put_attribute(node, &variant->attribute, pool);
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

#define TEXT(ops, key, value)                                                      \
    {                                                                              \
        ops, key " = " value, set_attribute,                                       \
            {key, ATTRIBUTE_STRING, 1, .strings = (const char *const[]){value}}, 0 \
    }
#define REAL(ops, key, value)                                                       \
    {                                                                               \
        ops, key " = " #value, set_attribute,                                       \
            {key, ATTRIBUTE_FLOAT, 1, .floats = (const float[]){(float)(value)}}, 0 \
    }
#define WHOLE(ops, key, value)                                           \
    {                                                                    \
        ops, key " = " #value, set_attribute,                            \
            {key, ATTRIBUTE_INT, 1, .ints = (const int64_t[]){value}}, 0 \
    }
#define WINDOWS " Conv ConvTranspose DeformConv MaxPool AveragePool QLinearConv "
#define NORMS                                                                          \
    " BatchNormalization LayerNormalization InstanceNormalization GroupNormalization " \
    "RMSNormalization "

static const NodeVariant node_variants[] = {
    {WINDOWS, "all the padding at the bottom and the right", move_pads, .number = PADS_LAST},
    {WINDOWS, "all the padding at the top and the left", move_pads, .number = PADS_FIRST},
    {WINDOWS, "the padding on the opposite sides", move_pads, .number = PADS_SWAPPED},
    TEXT(" Resize Upsample ", "mode", "linear"),
    TEXT(" Resize Upsample ", "mode", "nearest"),
    TEXT(" Resize ", "coordinate_transformation_mode", "half_pixel"),
    TEXT(" Resize ", "coordinate_transformation_mode", "asymmetric"),
    TEXT(" Resize ", "coordinate_transformation_mode", "align_corners"),
    TEXT(" Resize ", "nearest_mode", "floor"),
    TEXT(" Resize ", "nearest_mode", "round_prefer_ceil"),
    TEXT(" Gelu ", "approximate", "tanh"),
    TEXT(" Gelu ", "approximate", "none"),
    REAL(NORMS, "epsilon", 1e-3),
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
};

/* Tries a variant in the segment's nodes `begin` to `end - 1`, and counts those that it changed. */
static Status vary_nodes(Search *search, const NodeVariant *variant, int begin, int end,
                         int *changed, const Node **last)
{
    const Node *originals = search->diff->subject.graph->nodes;
    *changed = 0;
    for (int i = begin; i < end; i++) {
        int n = search->segment.nodes[i];
        bool applies = false;
        Node node = originals[n];
        if (is_listed(variant->operators, node.op->name))
            TRY(variant->change(variant, &node, &search->pool, &applies));
        if (applies) {
            search->graph.nodes[n] = node;
            *last = &originals[n];
            ++*changed;
        }
    }
    Status status = *changed ? run_trial(search) : STATUS_OK;
    for (int i = begin; i < end; i++)
        search->graph.nodes[search->segment.nodes[i]] = originals[search->segment.nodes[i]];
    return status;
}

/* A runtime's mistake is usually in every node of a kind, so that comes first. */
static Status search_nodes(Search *search, const Node **blamed)
{
    enum { COUNT = sizeof node_variants / sizeof *node_variants };
    karat_diff *diff = search->diff;
    int changed[COUNT] = {0}, one;
    const NodeVariant *variant = NULL;
    const Node *node = NULL;
    for (int v = 0; v < COUNT && goes_on(search); v++) {
        variant = &node_variants[v];
        TRY(vary_nodes(search, variant, 0, search->segment.count, &changed[v], &node));
        if (search->found && changed[v] > 1)
            return lines_add(&diff->hints, &diff->pool,
                             "their result is what the segment gives with %s, in every %s",
                             variant->description, node->op_type);
    }
    for (int v = 0; v < COUNT; v++) {
        for (int i = 0; changed[v] > 1 && i < search->segment.count && goes_on(search); i++) {
            variant = &node_variants[v];
            TRY(vary_nodes(search, variant, i, i + 1, &one, &node));
        }
    }
    if (!search->found || !node)
        return STATUS_OK;
    *blamed = node;
    return lines_add(&diff->hints, &diff->pool, "their result is what \"%s\" (%s) gives with %s",
                     node_label(&search->graph, node), node->op_type, variant->description);
}

static Status search_all(Search *search, const Node **blamed)
{
    karat_diff *diff = search->diff;
    Graph *graph = &search->graph;
    TRY(subject_before_fault(diff, &search->subject));
    TRY_ALLOCATE(graph->nodes,
                 pool_copy(&search->pool, graph->nodes, (size_t)graph->node_count, sizeof(Node)));
    search->subject.graph = graph;
    TRY(segment_create(&search->segment, graph, &search->pool));
    segment_find(&search->segment, diff, diff->fault.dumped->value, false);
    search->trials_left = (int)max_int(FEWEST_TRIALS, NODE_BUDGET / (search->segment.count + 1));

    /* With a plain threshold the error may come from further back, and then nothing is wrong here.
     */
    if (diff->has_tolerance)
        TRY(run_trial(search));
    if (search->found)
        return lines_add(&diff->hints, &diff->pool,
                         "the segment itself is right: this error has built up in earlier layers");
    TRY(vary_inputs(search, blamed));
    return search->found ? STATUS_OK : search_nodes(search, blamed);
}

Status try_variants(karat_diff *diff, const Node **blamed)
{
    Search search = {.diff = diff, .graph = *diff->subject.graph};
    Status status = search_all(&search, blamed);
    subject_release(&search.subject);
    pool_free(&search.pool);
    return status;
}
