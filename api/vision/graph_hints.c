#include "api/vision/graph_hints.h"

#include <string.h>

/* Far more values than any head has open at once. The bound keeps the search linear. */
enum { MOST_OPEN_VALUES = 256 };

static bool is_a(const karat_node_info *node, const char *op_type)
{
    const char *prefix = "QLinear";
    size_t skipped = strncmp(node->op_type, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0;
    return strcmp(node->op_type + skipped, op_type) == 0;
}

bool graph_has(const karat_model *model, const char *op_type)
{
    for (size_t i = 0; i < karat_model_node_count(model); i++)
        if (is_a(karat_model_node(model, i), op_type))
            return true;
    return false;
}

bool has_input(const karat_model *model, const char *name)
{
    for (size_t i = 0; i < karat_model_input_count(model); i++)
        if (strcmp(karat_model_input(model, i)->name, name) == 0)
            return true;
    return false;
}

bool stem_has(const karat_model *model, const char *op_type)
{
    const karat_node_info *node;
    for (size_t i = 0; (node = karat_model_node(model, i)) && !strstr(node->op_type, "Conv"); i++)
        if (is_a(node, op_type))
            return true;
    return false;
}

bool is_read_by(const karat_model *model, const char *value, const char *op_type)
{
    for (size_t i = 0; i < karat_model_node_count(model); i++) {
        const karat_node_info *node = karat_model_node(model, i);
        if (is_a(node, op_type) && node->input_count && strcmp(node->inputs[0], value) == 0)
            return true;
    }
    return false;
}

/* A layer with weights; or Shape, whose result does not depend on its input's values. */
static bool ends_tail(const karat_node_info *node)
{
    return strstr(node->op_type, "Conv") || strstr(node->op_type, "Gemm") ||
           strstr(node->op_type, "MatMul") || is_a(node, "Shape");
}

/* The values whose producers the walk has yet to meet. */
typedef struct {
    const char *names[MOST_OPEN_VALUES];
    size_t count;
} OpenValues;

static bool close_value(OpenValues *open, const char *name)
{
    for (size_t i = 0; i < open->count; i++)
        if (strcmp(open->names[i], name) == 0) {
            open->names[i] = open->names[--open->count];
            return true;
        }
    return false;
}

static void open_value(OpenValues *open, const char *name)
{
    close_value(open, name);
    if (*name && open->count < MOST_OPEN_VALUES)
        open->names[open->count++] = name;
}

typedef bool NodeTest(const karat_model *model, const karat_node_info *node, const void *wanted);

/* Whether a node passes the test, from `value` back to the nodes that end the tail. */
static bool search_tail(const karat_model *model, const char *value, NodeTest *test,
                        const void *wanted)
{
    OpenValues open = {{value}, 1};
    for (size_t index = karat_model_node_count(model); index-- > 0;) {
        const karat_node_info *node = karat_model_node(model, index);
        bool in_tail = false;
        for (size_t i = 0; i < node->output_count; i++)
            in_tail |= close_value(&open, node->outputs[i]);
        if (in_tail && test(model, node, wanted))
            return true;
        for (size_t i = 0; in_tail && !ends_tail(node) && i < node->input_count; i++)
            if (!karat_model_initializer(model, node->inputs[i]))
                open_value(&open, node->inputs[i]);
    }
    return false;
}

static bool has_type(const karat_model *model, const karat_node_info *node, const void *op_type)
{
    (void)model;
    return is_a(node, op_type);
}

bool tail_has(const karat_model *model, const char *value, const char *op_type)
{
    return search_tail(model, value, has_type, op_type);
}

static bool has_channels(const karat_model *model, const karat_node_info *node,
                         const void *channels)
{
    bool is_conv = strcmp(node->op_type, "Conv") == 0, is_gemm = strcmp(node->op_type, "Gemm") == 0;
    /* A Gemm's weights may be transposed, so its bias is the surer sign. */
    size_t input = is_gemm ? 2 : 1;
    if (!(is_conv || is_gemm || strcmp(node->op_type, "MatMul") == 0) || node->input_count <= input)
        return false;
    const karat_tensor *weights = karat_model_initializer(model, node->inputs[input]);
    int rank = weights ? karat_tensor_rank(weights) : 0;
    return rank > 0 && karat_tensor_dims(weights)[is_conv ? 0 : rank - 1] == *(const int *)channels;
}

bool tail_starts_with_channels(const karat_model *model, const char *value, int channels)
{
    return search_tail(model, value, has_channels, &channels);
}
