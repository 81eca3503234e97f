#include "api/diff/overflow.h"

#include <math.h>

#include "api/diff/rounding.h"
#include "core/operator.h"

#define CENTRED \
    " LayerNormalization SkipLayerNormalization InstanceNormalization GroupNormalization "
#define UNCENTRED                                                                               \
    " RMSNormalization SimplifiedLayerNormalization SkipSimplifiedLayerNormalization ReduceL2 " \
    "LpNormalization ReduceSumSquare "

bool is_norm(const Node *node)
{
    return is_listed(CENTRED UNCENTRED, node->op->name);
}

static int64_t whole_attribute(const Node *node, const char *name, int64_t fallback)
{
    const Attribute *attribute = node_attribute(node, name);
    return attribute && attribute->kind == ATTRIBUTE_INT ? attribute->ints[0] : fallback;
}

/* How many neighbouring elements share a mean. */
static int64_t row_length(const Node *node, const Shape *shape)
{
    if (node_is(node, "GroupNormalization"))
        return shape_product(shape, 1, shape->rank) / whole_attribute(node, "num_groups", 1);
    int64_t axis = node_is(node, "InstanceNormalization") ? 2 : whole_attribute(node, "axis", -1);
    return shape_product(shape, (int)(axis < 0 ? axis + shape->rank : axis), shape->rank);
}

static double largest_square(const Node *node, const Tensor *input)
{
    int64_t count = tensor_count(input);
    bool centred = count > 0 && input->shape.rank > 0 && is_listed(CENTRED, node->op->name);
    int64_t length = centred ? row_length(node, &input->shape) : count;
    double largest = 0;
    for (int64_t first = 0; first < count; first += length) {
        double mean = 0;
        for (int64_t i = first; centred && i < first + length; i++)
            mean += tensor_real(input, i) / (double)length;
        for (int64_t i = first; i < first + length; i++) {
            double deviation = tensor_real(input, i) - mean;
            largest = isfinite(deviation) ? fmax(largest, deviation * deviation) : largest;
        }
    }
    return largest;
}

static double largest_finite(const Tensor *tensor)
{
    enum { PIECE = 256 };
    double piece[PIECE], largest = 0;
    for (int64_t first = 0, count = tensor_count(tensor); first < count; first += PIECE) {
        int64_t length = min_int(PIECE, count - first);
        convert_elements(TYPE_FLOAT64, piece, tensor->type,
                         (const char *)tensor->data + (size_t)first * type_size(tensor->type),
                         length);
        for (int64_t i = 0; i < length; i++)
            largest = fabs(piece[i]) > largest && isfinite(piece[i]) ? fabs(piece[i]) : largest;
    }
    return largest;
}

/* A bound of a Clip, or a mask that Where selects, does its job as an infinity too. */
Overflow find_hidden_overflow(const Node *node, const Tensor *inputs)
{
    const double rounds_to_infinity = 65520;
    Role role = role_of(node);
    bool varies = false;
    for (int i = 0; i < node->input_count; i++)
        varies = varies || (type_in(inputs[i].type, TYPES_FLOAT) && !inputs[i].identity);
    if (!varies || role == ROLE_COPY || role == ROLE_DECISION)
        return (Overflow){0};

    for (int i = 0; i < (node->op->flags & OP_SETTINGS ? 1 : node->input_count); i++) {
        if (!inputs[i].identity || !type_in(inputs[i].type, TYPES_FLOAT))
            continue;
        double largest = largest_finite(&inputs[i]);
        bool is_mask = node_is(node, "Add") && largest > 1e8;
        if (largest >= rounds_to_infinity && !is_mask)
            return (Overflow){"a weight", largest};
    }
    double square = is_norm(node) ? largest_square(node, &inputs[0]) : 0;
    return square >= rounds_to_infinity ? (Overflow){"a square inside the norm", square}
                                        : (Overflow){0};
}
