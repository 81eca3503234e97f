/* Copies the attributes of a node into the graph. */
#include "onnx/importer.h"

#define KIND(name) ONNX__ATTRIBUTE__KIND__##name

/* The kind that the fields show. Zero and "" may leave no trace, nor does an empty list. */
static int kind_by_contents(const Onnx__Attribute *proto)
{
    const bool present[] = {
        [KIND(FLOAT)] = proto->has_f,
        [KIND(INT)] = proto->has_i,
        [KIND(STRING)] = *proto->s != '\0',
        [KIND(TENSOR)] = proto->t != NULL,
        [KIND(GRAPH)] = proto->g != NULL,
        [KIND(FLOATS)] = proto->n_floats > 0,
        [KIND(INTS)] = proto->n_ints > 0,
        [KIND(STRINGS)] = proto->n_strings > 0,
        [KIND(SPARSE_TENSOR)] = proto->sparse_tensor != NULL,
        [KIND(TYPE)] = proto->tp != NULL,
    };
    int found = KIND(UNDEFINED);
    for (int kind = 0; kind <= KIND(TYPE); kind++)
        if (present[kind] && (found == KIND(UNDEFINED) || kind == proto->type))
            found = kind;
    return found;
}

static Status keep_numbers(Pool *pool, const void *numbers, size_t count, size_t size,
                           Attribute *attribute)
{
    void *copy;
    TRY_ALLOCATE(copy,
                 count ? pool_copy(pool, numbers, count, size) : pool_allocate(pool, 0, size));
    if (size == sizeof(float))
        attribute->floats = copy;
    else
        attribute->ints = copy;
    attribute->count = (int64_t)count;
    return STATUS_OK;
}

static Status keep_strings(Importer *importer, char *const *strings, size_t count,
                           Attribute *attribute)
{
    const char **kept;
    TRY_ALLOCATE(kept, pool_allocate(importer->pool, count, sizeof *kept));
    for (size_t i = 0; i < count; i++)
        TRY(keep_text(importer, strings[i], &kept[i]));
    attribute->strings = kept;
    attribute->count = (int64_t)count;
    return STATUS_OK;
}

static Status keep_tensor(const Scope *scope, const Onnx__Tensor *dense,
                          const Onnx__SparseTensor *sparse, Attribute *attribute)
{
    Importer *importer = scope->importer;
    REQUIRE(dense || sparse, "it holds no tensor");
    TRY_ALLOCATE(attribute->tensor, pool_allocate(importer->pool, 1, sizeof(Tensor)));
    attribute->kind = ATTRIBUTE_TENSOR;

    const Onnx__Tensor *typed = dense ? dense : sparse->values;
    if (typed && is_unsupported_type(typed->data_type)) {
        note_unsupported_type(importer, typed->data_type);
        return STATUS_OK;
    }
    Tensor stored;
    Status status = import_constant(scope, dense, sparse, &stored);
    if (status == STATUS_OK)
        status = tensor_keep(&stored, attribute->tensor); /* which aligns it */
    attribute->tensor->identity = stored.identity;
    tensor_release(&stored);
    return status;
}

/* `written` is the scope whose names the subgraph sees: that of the node, unless a function took
 * the subgraph as an attribute. */
static Status keep_graph(const Scope *scope, const Scope *written, const Onnx__Graph *proto,
                         Owner *owner, Attribute *attribute)
{
    Importer *importer = scope->importer;
    REQUIRE(proto, "it holds no graph");
    TRY_ALLOCATE(attribute->graph, pool_allocate(importer->pool, 1, sizeof(Graph)));
    attribute->kind = ATTRIBUTE_GRAPH;

    Builder builder = {.graph = attribute->graph, .outer = scope->builder, .owner = owner};
    TRY(nest(importer));
    Status status = import_graph(importer, proto, &builder, written);
    importer->nesting--;
    return status;
}

static Status keep_value(const Scope *scope, const Scope *written, const Onnx__Attribute *proto,
                         int kind, Owner *owner, Attribute *attribute)
{
    Importer *importer = scope->importer;
    Pool *pool = importer->pool;
    switch (kind) {
    case KIND(INT):
        attribute->kind = ATTRIBUTE_INT;
        return keep_numbers(pool, &proto->i, 1, sizeof proto->i, attribute);
    case KIND(INTS):
        attribute->kind = ATTRIBUTE_INTS;
        return keep_numbers(pool, proto->ints, proto->n_ints, sizeof proto->i, attribute);
    case KIND(FLOAT):
        attribute->kind = ATTRIBUTE_FLOAT;
        return keep_numbers(pool, &proto->f, 1, sizeof proto->f, attribute);
    case KIND(FLOATS):
        attribute->kind = ATTRIBUTE_FLOATS;
        return keep_numbers(pool, proto->floats, proto->n_floats, sizeof proto->f, attribute);
    case KIND(STRING):
        attribute->kind = ATTRIBUTE_STRING;
        return keep_strings(importer, &proto->s, 1, attribute);
    case KIND(STRINGS):
        attribute->kind = ATTRIBUTE_STRINGS;
        return keep_strings(importer, proto->strings, proto->n_strings, attribute);
    case KIND(TENSOR):
        return keep_tensor(scope, proto->t, NULL, attribute);
    case KIND(SPARSE_TENSOR):
        return keep_tensor(scope, NULL, proto->sparse_tensor, attribute);
    case KIND(GRAPH):
        return keep_graph(scope, written, proto->g, owner, attribute);
    case KIND(TYPE):
        attribute->kind = ATTRIBUTE_TYPE;
        return import_declaration(importer, proto->tp, &attribute->declaration);
    default:
        return fail(STATUS_INVALID, "its type, %d, is not one of ONNX's", kind);
    }
}

static Status import_attribute(const Scope *scope, const Onnx__Attribute *proto, Owner *owner)
{
    Node *node = owner->node;
    const char *name = proto->name;
    REQUIRE(!node_attribute(node, name), "it is given twice");
    const Scope *written = scope;
    TRY(follow_reference(&proto, &written));
    if (!proto)
        return STATUS_OK;

    /* The oldest files do not state the kind. */
    int contents = kind_by_contents(proto), kind = proto->type ? proto->type : contents;
    REQUIRE(kind != KIND(UNDEFINED), "it has neither a type nor a value");
    REQUIRE(contents == kind || contents == KIND(UNDEFINED),
            "its value is not of the type that it states");
    if (kind == KIND(TENSORS) || kind == KIND(GRAPHS) || kind == KIND(SPARSE_TENSORS) ||
        kind == KIND(TYPES)) {
        note_unsupported(scope->importer, "attributes that list tensors, graphs or types");
        return STATUS_OK;
    }

    Attribute *attribute = &node->attributes[node->attribute_count];
    TRY(keep_text(scope->importer, name, &attribute->name));
    attribute->count = 1;
    node->attribute_count++;
    return keep_value(scope, written, proto, kind, owner, attribute);
}

Status import_attributes(const Scope *scope, const Onnx__Node *proto, Owner *owner)
{
    if (proto->n_attribute > MAX_ATTRIBUTES)
        return fail(STATUS_LIMIT, "a %s node passes the limit of %d attributes", proto->op_type,
                    MAX_ATTRIBUTES);
    TRY_ALLOCATE(owner->node->attributes,
                 pool_allocate(scope->importer->pool, proto->n_attribute, sizeof(Attribute)));
    for (size_t i = 0; i < proto->n_attribute; i++) {
        Status status = import_attribute(scope, proto->attribute[i], owner);
        if (status != STATUS_LIMIT) /* see blame_node */
            status = error_context(status, "attribute \"%s\"", proto->attribute[i]->name);
        TRY(status);
    }
    return STATUS_OK;
}
