/* What the files of the importer share:
 *
 *   import.c        the model as a whole
 *   graph.c         graphs and their nodes
 *   scope.c         names to values, and the outer values that a subgraph captures
 *   function.c      inlining the model's own functions
 *   attribute.c     attributes
 *   declaration.c   the types of inputs and outputs */
#ifndef KARAT_ONNX_IMPORTER_H
#define KARAT_ONNX_IMPORTER_H

#include "onnx/import.h"
#include "onnx/limits.h"
#include "onnx/tensor.h"

typedef struct {
    OnnxModel *model;
    Pool *pool;   /* the model's */
    Pool scratch; /* the decoded messages, and all else that ends with the import */
    TensorSource source;
    const Onnx__Model *proto;
    Names opsets;    /* domain -> version */
    Names functions; /* see function_key */

    uint64_t constant_count, node_count, value_count;
    size_t inlining_allowance; /* bytes */
    int nesting;
} Importer;

/* What the importer knows of a value beyond the Value itself. */
typedef struct {
    int32_t unsupported_type; /* of an initializer that was left out; otherwise 0 */
    const Graph *captured_by; /* the latest subgraph to read it, where it is `captured_as` */
    int captured_as;
} ValueNote;

/* A node under construction, with the outer values that its subgraphs have read so far. */
typedef struct {
    Node *node;
    int *captured;
} Owner;

/* A graph under construction. */
typedef struct Builder {
    Graph *graph;
    ValueNote *notes;
    struct Builder *outer; /* of a subgraph: the graph around it, and the node that owns it */
    Owner *owner;
} Builder;

/* One call of a function. */
typedef struct {
    const Onnx__Function *function;
    const Onnx__Node *call;
    const struct Scope *caller;
    Names opsets;
    Names results;      /* the function's name for an output -> the caller's value */
    const char *prefix; /* for the names of its nodes and values */
} Frame;

/* Where names mean something: a graph, or a function's body. The latter adds its nodes to the
 * caller's graph, and sees none of the caller's names. */
typedef struct Scope {
    Importer *importer;
    Builder *builder;
    Names values;
    const struct Scope *outer; /* the scope around a subgraph; otherwise NULL */
    const Frame *frame;        /* the innermost call that this text is in, or NULL */
} Scope;

/* ---- import.c */

const char *canonical_domain(const char *domain); /* "" for ai.onnx */
Status read_opsets(Onnx__Opset *const *imports, size_t count, Names *opsets);

/* A copy of `text` that lasts as long as the model. */
Status keep_text(Importer *importer, const char *text, const char **kept);

/* `what` is a string literal, for OnnxModel.unsupported. */
void note_unsupported(Importer *importer, const char *what);
void note_unsupported_type(Importer *importer, int32_t type);
bool is_unsupported_type(int32_t type);

/* Reads whichever of the two is not NULL, and gives it the next identity. */
Status import_constant(const Scope *scope, const Onnx__Tensor *dense,
                       const Onnx__SparseTensor *sparse, Tensor *tensor);

/* ---- graph.c */

/* Fills the builder's graph. `outer` is the scope in which a subgraph is written; NULL for the main
 * graph. */
Status import_graph(Importer *importer, const Onnx__Graph *proto, Builder *builder,
                    const Scope *outer);
Status import_nodes(Scope *scope, Onnx__Node *const *nodes, size_t count);
Status add_identity(const Scope *scope, int from, int to);

/* Goes one level into a subgraph or a call. The caller steps back with `nesting--`. */
Status nest(Importer *importer);

/* ---- scope.c */

/* A name as the graph shows it: inside a function, after the prefix of the call. */
Status scope_keep_name(const Scope *scope, const char *name, const char **kept);

/* Makes a value for a name that this scope must not have yet. */
Status scope_define(Scope *scope, const char *name, int *value);

/* The value of a name in the scope's graph, captured if it is an outer one. NO_VALUE for "", and
 * for an input that the call of a function leaves out. */
Status scope_resolve(const Scope *scope, const char *name, int *value);

/* ---- function.c */

Status index_functions(Importer *importer);

/* The function that the node calls, or NULL if it is a plain operator. */
Status find_function(Importer *importer, const Onnx__Node *node, const Onnx__Function **function);
Status inline_call(const Scope *caller, const Onnx__Node *call, const Onnx__Function *function);

/* Follows an attribute that refers to one of the enclosing function's, to where its value is
 * written.
 * `*attribute` becomes NULL if neither the call nor the function gives one. */
Status follow_reference(const Onnx__Attribute **attribute, const Scope **scope);

/* Counts memory that exists only because a function was inlined. Outside functions it is free. */
Status charge_inlining(const Scope *scope, size_t bytes);

/* ---- attribute.c and declaration.c */

Status import_attributes(const Scope *scope, const Onnx__Node *proto, Owner *owner);
Status import_declaration(Importer *importer, const Onnx__Type *type, const Declaration **result);

#endif
