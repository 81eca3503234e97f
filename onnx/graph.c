/* Builds a graph: first its initializers and inputs, then its nodes, then its outputs. */
#include <string.h>

#include "onnx/importer.h"

Status nest(Importer *importer)
{
    if (importer->nesting == MAX_NESTING)
        return fail(STATUS_LIMIT,
                    "subgraphs and function calls are nested too deeply: the limit is %d levels",
                    MAX_NESTING);
    importer->nesting++;
    return STATUS_OK;
}

static bool same_contents(const Tensor *a, const Tensor *b)
{
    return a->type == b->type && shape_equal(&a->shape, &b->shape) &&
           memcmp(a->data, b->data, tensor_bytes(a)) == 0;
}

/* Some tools write a shared weight once for each reader. That is harmless if the copies agree. */
static Status check_repeat(const Scope *scope, const Onnx__Tensor *dense,
                           const Onnx__SparseTensor *sparse, const Tensor *first)
{
    Tensor again;
    Status status = import_constant(scope, dense, sparse, &again);
    if (status == STATUS_OK && !same_contents(first, &again))
        status = fail(STATUS_INVALID, "it is given twice, with different contents");
    tensor_release(&again);
    return status;
}

/* `proto` is the tensor itself, or the values of `sparse`. */
static Status read_initializer(Scope *scope, const Onnx__Tensor *proto,
                               const Onnx__SparseTensor *sparse)
{
    const Onnx__Tensor *dense = sparse ? NULL : proto;
    Graph *graph = scope->builder->graph;
    int value;
    if (names_find(&scope->values, proto->name, &value))
        return check_repeat(scope, dense, sparse, &graph->values[value].constant);

    TRY(scope_define(scope, proto->name, &value));
    if (is_unsupported_type(proto->data_type)) {
        scope->builder->notes[value].unsupported_type = proto->data_type;
        return STATUS_OK;
    }
    TRY(import_constant(scope, dense, sparse, &graph->values[value].constant));
    scope->importer->model->parameters += tensor_count(&graph->values[value].constant);
    return STATUS_OK;
}

static Status import_initializers(Scope *scope, const Onnx__Graph *proto)
{
    for (size_t i = 0; i < proto->n_initializer; i++) {
        const Onnx__Tensor *tensor = proto->initializer[i];
        TRY(error_context(read_initializer(scope, tensor, NULL), "initializer \"%s\"",
                          tensor->name));
    }
    for (size_t i = 0; i < proto->n_sparse_initializer; i++) {
        const Onnx__SparseTensor *sparse = proto->sparse_initializer[i];
        REQUIRE(sparse->values, "a sparse initializer has no values");
        TRY(error_context(read_initializer(scope, sparse->values, sparse), "initializer \"%s\"",
                          sparse->values->name));
    }
    return STATUS_OK;
}

static Status import_input(Scope *scope, const Onnx__ValueInfo *proto, int *value)
{
    REQUIRE(*proto->name, "it has no name");
    if (!names_find(&scope->values, proto->name, value))
        TRY(scope_define(scope, proto->name, value));
    Value *input = &scope->builder->graph->values[*value];
    REQUIRE(!input->declaration, "it is listed twice");
    return import_declaration(scope->importer, proto->type, &input->declaration);
}

static Status import_output(const Scope *scope, const Onnx__ValueInfo *proto, int *value)
{
    TRY(scope_resolve(scope, proto->name, value));
    REQUIRE(*value != NO_VALUE, "it is left out");
    Value *output = &scope->builder->graph->values[*value];
    if (output->declaration)
        return STATUS_OK; /* it is an input too */
    return import_declaration(scope->importer, proto->type, &output->declaration);
}

static Status count_node(Importer *importer)
{
    if (++importer->node_count > MAX_NODES)
        return fail(STATUS_LIMIT, "the model passes the limit of %d nodes", MAX_NODES);
    return STATUS_OK;
}

/* The node is part of the graph from the start, so that a failure later releases what it holds. It
 * does not move before the next one is added. */
static Status add_node(const Scope *scope, size_t input_count, size_t output_count, Node **added)
{
    Importer *importer = scope->importer;
    Graph *graph = scope->builder->graph;
    Node *nodes;
    TRY(count_node(importer));
    TRY_ALLOCATE(nodes,
                 pool_grow(importer->pool, graph->nodes, (size_t)graph->node_count, sizeof *nodes));
    graph->nodes = nodes;
    Node *node = *added = &nodes[graph->node_count++];
    *node = (Node){.name = "", .domain = "", .ordinal = importer->node_count - 1};
    TRY_ALLOCATE(node->inputs, pool_allocate(importer->pool, input_count, sizeof(int)));
    TRY_ALLOCATE(node->outputs, pool_allocate(importer->pool, output_count, sizeof(int)));
    node->input_count = (int)input_count;
    node->output_count = (int)output_count;
    return STATUS_OK;
}

static bool find_opset(const Scope *scope, const char *domain, int *opset)
{
    return (scope->frame && names_find(&scope->frame->opsets, domain, opset)) ||
           names_find(&scope->importer->opsets, domain, opset);
}

Status add_identity(const Scope *scope, int from, int to)
{
    enum { OPSET_WITH_EVERY_KIND_OF_VALUE = 16 };
    Node *node;
    TRY(add_node(scope, 1, 1, &node));
    node->op_type = "Identity";
    node->opset = OPSET_WITH_EVERY_KIND_OF_VALUE;
    node->inputs[0] = from;
    node->outputs[0] = to;
    return STATUS_OK;
}

static Status append_captures(Pool *pool, const Owner *owner)
{
    Node *node = owner->node;
    int *reads;
    TRY_ALLOCATE(reads, pool_allocate(pool, (size_t)node_reads(node), sizeof *reads));
    memcpy(reads, node->inputs, (size_t)node->input_count * sizeof *reads);
    memcpy(reads + node->input_count, owner->captured, (size_t)node->capture_count * sizeof *reads);
    node->inputs = reads;
    return STATUS_OK;
}

static Status import_operator(const Scope *scope, const Onnx__Node *proto)
{
    Importer *importer = scope->importer;
    REQUIRE(*proto->op_type, "it names no operator");
    Node *node;
    TRY(add_node(scope, proto->n_input, proto->n_output, &node));
    TRY(scope_keep_name(scope, proto->name, &node->name));
    TRY(keep_text(importer, proto->op_type, &node->op_type));
    TRY(keep_text(importer, canonical_domain(proto->domain), &node->domain));

    /* Exporters often forget to import a vendor's domain, and those have one version. */
    if (!find_opset(scope, node->domain, &node->opset) || node->opset < 1) {
        REQUIRE(*node->domain, "the model imports no opset of ai.onnx");
        node->opset = 1;
    }
    for (size_t i = 0; i < proto->n_input; i++)
        TRY(scope_resolve(scope, proto->input[i], &node->inputs[i]));
    for (size_t i = 0; i < proto->n_output; i++)
        TRY(scope_resolve(scope, proto->output[i], &node->outputs[i]));

    Owner owner = {.node = node};
    TRY(import_attributes(scope, proto, &owner));
    return owner.captured ? append_captures(importer->pool, &owner) : STATUS_OK;
}

static Status import_node(const Scope *scope, const Onnx__Node *proto)
{
    const Onnx__Function *function;
    TRY(find_function(scope->importer, proto, &function));
    if (!function)
        return import_operator(scope, proto);
    TRY(count_node(scope->importer));
    return inline_call(scope, proto, function);
}

/* A limit belongs to the model as a whole, and the path of nodes to it could fill the message. */
static Status blame_node(const Onnx__Node *proto, Status status)
{
    if (status == STATUS_OK || status == STATUS_LIMIT)
        return status;
    if (!*proto->name && proto->n_output > 0)
        return error_context(status, "the node that makes \"%s\" (%s)", proto->output[0],
                             proto->op_type);
    return error_context(status, "node \"%s\" (%s)", proto->name, proto->op_type);
}

Status import_nodes(Scope *scope, Onnx__Node *const *nodes, size_t count)
{
    /* All outputs come first, because some files list a node before its producers. */
    for (size_t n = 0; n < count; n++)
        for (size_t i = 0; i < nodes[n]->n_output; i++) {
            int value;
            if (*nodes[n]->output[i])
                TRY(blame_node(nodes[n], scope_define(scope, nodes[n]->output[i], &value)));
        }
    for (size_t n = 0; n < count; n++)
        TRY(blame_node(nodes[n], import_node(scope, nodes[n])));
    return STATUS_OK;
}

static Status fill_graph(Scope *scope, const Onnx__Graph *proto)
{
    Graph *graph = scope->builder->graph;
    Pool *pool = scope->importer->pool;
    TRY(keep_text(scope->importer, proto->name, &graph->name));
    TRY_ALLOCATE(graph->inputs, pool_allocate(pool, proto->n_input, sizeof(int)));
    TRY_ALLOCATE(graph->outputs, pool_allocate(pool, proto->n_output, sizeof(int)));
    graph->input_count = (int)proto->n_input;
    graph->output_count = (int)proto->n_output;

    TRY(import_initializers(scope, proto));
    for (size_t i = 0; i < proto->n_input; i++)
        TRY(error_context(import_input(scope, proto->input[i], &graph->inputs[i]), "input \"%s\"",
                          proto->input[i]->name));
    TRY(import_nodes(scope, proto->node, proto->n_node));
    for (size_t i = 0; i < proto->n_output; i++)
        TRY(error_context(import_output(scope, proto->output[i], &graph->outputs[i]),
                          "output \"%s\"", proto->output[i]->name));
    return graph_sort(graph);
}

Status import_graph(Importer *importer, const Onnx__Graph *proto, Builder *builder,
                    const Scope *outer)
{
    Scope scope = {importer, builder, .outer = outer, .frame = outer ? outer->frame : NULL};
    Status status = fill_graph(&scope, proto);
    names_free(&scope.values);
    return status;
}
