/* The graph, as the file has it, with names turned into indices. It never changes after import, so
 * any number of threads may run it. Its memory is the model's pool; its tensors hold references,
 * which graph_release drops. */
#ifndef KARAT_CORE_GRAPH_H
#define KARAT_CORE_GRAPH_H

#include "core/tensor.h"

typedef struct Graph Graph;
typedef struct Operator Operator;

enum { NO_VALUE = -1, NO_NODE = -1 };

/* What the file says about an input or an output. A dimension of -1 is open. */
typedef struct {
    Type type; /* of the elements; TYPE_UNDEFINED if the file does not say */
    bool is_sequence, is_optional;
    bool has_shape;
    Shape shape;
    const char *dim_names[MAX_RANK]; /* "batch", or NULL */
} Declaration;

typedef enum {
    ATTRIBUTE_INT,
    ATTRIBUTE_FLOAT,
    ATTRIBUTE_STRING,
    ATTRIBUTE_TENSOR, /* a sparse tensor arrives dense; the data is aligned */
    ATTRIBUTE_GRAPH,
    ATTRIBUTE_TYPE,
    ATTRIBUTE_INTS,
    ATTRIBUTE_FLOATS,
    ATTRIBUTE_STRINGS
} AttributeKind;

typedef struct {
    const char *name;
    AttributeKind kind;
    int64_t count; /* of a list; 1 otherwise */
    union {
        const int64_t *ints;
        const float *floats;
        const char *const *strings;
        Tensor *tensor;
        Graph *graph;
        const Declaration *declaration;
    };
} Attribute;

typedef struct {
    const char *name; /* "" if the file gives none */
    const char *op_type;
    const char *domain; /* "" for ai.onnx */
    int opset;          /* of that domain */
    const Operator *op; /* NULL if Karat has none */
    uint64_t ordinal;   /* unique in the model, subgraphs included; the same at every import */

    /* Indices into Graph.values; NO_VALUE for one that is left out. After the `input_count` inputs
     * of the file come `capture_count` more: the outer values that the node's subgraphs read. */
    int *inputs, *outputs;
    int input_count, capture_count, output_count;

    Attribute *attributes;
    int attribute_count;
} Node;

typedef struct {
    const char *name;
    int producer;                   /* a node, or NO_NODE; set by graph_sort */
    Tensor constant;                /* an initializer; otherwise zeroed */
    const Declaration *declaration; /* for the graph's inputs and outputs; otherwise NULL */
} Value;

/* A subgraph's `value` is input number `slot` of the node that owns the subgraph. */
typedef struct {
    int value, slot;
} Capture;

struct Graph {
    const char *name;
    Value *values;
    Node *nodes;
    int *inputs; /* all that the file lists, with or without an initializer */
    int *outputs;
    Capture *captures;
    int value_count, node_count, input_count, output_count, capture_count;
};

static inline int node_reads(const Node *node)
{
    return node->input_count + node->capture_count;
}

/* Orders the nodes so that each follows its producers, keeping an order that is already good, and
 * sets each value's producer. Fails on a cycle, and on a value with two producers. */
Status graph_sort(Graph *graph);

/* Marks the nodes that must run to get the `wanted` values when the `known` ones are at hand.
 * `known` and `wanted` have an entry for each value, `needed` for each node. */
void graph_mark_needed(const Graph *graph, const bool *known, const bool *wanted, bool *needed);

/* Drops the tensors of the graph and its subgraphs. Safe on a partly built, zero-filled graph. */
void graph_release(Graph *graph);

const Attribute *node_attribute(const Node *node, const char *name); /* or NULL */
bool node_is(const Node *node, const char *op_type); /* bound to this ai.onnx operator */

/* Puts `node "name" (Conv): ` before the message of a failure. Returns `status`. */
Status node_error(const Graph *graph, const Node *node, Status status);

#endif
