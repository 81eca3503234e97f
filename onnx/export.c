/* The messages borrow the graph's names and data, which protobuf-c takes without const. */
#include "onnx/export.h"

#include <string.h>

#include "onnx/tensor.h"

typedef struct {
    Pool pool;
    Onnx__Model model;
} Exporter;

/* A new message with its defaults, or NULL. */
static void *create(Exporter *exporter, const ProtobufCMessageDescriptor *type)
{
    ProtobufCMessage *message = pool_allocate(&exporter->pool, 1, type->sizeof_message);
    if (message)
        protobuf_c_message_init(type, message);
    return message;
}

#define CREATE(place, type) TRY_ALLOCATE(place, create(exporter, &onnx__##type##__descriptor))
#define MAKE_LIST(place, count) \
    TRY_ALLOCATE(place, pool_allocate(&exporter->pool, (size_t)(count), sizeof(void *)))

static Status export_tensor_type(Exporter *exporter, const Declaration *declared,
                                 Onnx__TensorType *type)
{
    type->has_elem_type = true;
    type->elem_type = (int32_t)declared->type;
    if (!declared->has_shape)
        return STATUS_OK;
    CREATE(type->shape, shape);
    type->shape->n_dim = (size_t)declared->shape.rank;
    MAKE_LIST(type->shape->dim, declared->shape.rank);
    for (int axis = 0; axis < declared->shape.rank; axis++) {
        CREATE(type->shape->dim[axis], dimension);
        type->shape->dim[axis]->has_dim_value = declared->shape.dims[axis] >= 0;
        type->shape->dim[axis]->dim_value = declared->shape.dims[axis];
    }
    return STATUS_OK;
}

static Status export_type(Exporter *exporter, const Declaration *declared, Onnx__Type **place)
{
    CREATE(*place, type);
    if (declared->is_optional) {
        CREATE((*place)->optional_type, container_type);
        place = &(*place)->optional_type->elem_type;
        CREATE(*place, type);
    }
    if (declared->is_sequence) {
        CREATE((*place)->sequence_type, container_type);
        place = &(*place)->sequence_type->elem_type;
        CREATE(*place, type);
    }
    CREATE((*place)->tensor_type, tensor_type);
    return export_tensor_type(exporter, declared, (*place)->tensor_type);
}

static Status export_declaration(Exporter *exporter, const char *name, const Declaration *declared,
                                 Onnx__ValueInfo **info)
{
    CREATE(*info, value_info);
    (*info)->name = (char *)name;
    return declared && declared->type ? export_type(exporter, declared, &(*info)->type) : STATUS_OK;
}

static Status export_subgraph(Exporter *exporter, const Graph *graph, Onnx__Graph **proto);

static Status export_attribute(Exporter *exporter, const Attribute *attribute,
                               Onnx__Attribute *proto)
{
    static const int32_t kinds[] = {[ATTRIBUTE_INT] = ONNX__ATTRIBUTE__KIND__INT,
                                    [ATTRIBUTE_FLOAT] = ONNX__ATTRIBUTE__KIND__FLOAT,
                                    [ATTRIBUTE_STRING] = ONNX__ATTRIBUTE__KIND__STRING,
                                    [ATTRIBUTE_TENSOR] = ONNX__ATTRIBUTE__KIND__TENSOR,
                                    [ATTRIBUTE_GRAPH] = ONNX__ATTRIBUTE__KIND__GRAPH,
                                    [ATTRIBUTE_TYPE] = ONNX__ATTRIBUTE__KIND__TYPE,
                                    [ATTRIBUTE_INTS] = ONNX__ATTRIBUTE__KIND__INTS,
                                    [ATTRIBUTE_FLOATS] = ONNX__ATTRIBUTE__KIND__FLOATS,
                                    [ATTRIBUTE_STRINGS] = ONNX__ATTRIBUTE__KIND__STRINGS};
    proto->name = (char *)attribute->name;
    proto->has_type = true;
    proto->type = kinds[attribute->kind];
    switch (attribute->kind) {
    case ATTRIBUTE_INT:
        proto->has_i = true;
        proto->i = attribute->ints[0];
        break;
    case ATTRIBUTE_FLOAT:
        proto->has_f = true;
        proto->f = attribute->floats[0];
        break;
    case ATTRIBUTE_STRING:
        proto->s = (char *)attribute->strings[0];
        break;
    case ATTRIBUTE_INTS:
        proto->n_ints = (size_t)attribute->count;
        proto->ints = (int64_t *)attribute->ints;
        break;
    case ATTRIBUTE_FLOATS:
        proto->n_floats = (size_t)attribute->count;
        proto->floats = (float *)attribute->floats;
        break;
    case ATTRIBUTE_STRINGS:
        proto->n_strings = (size_t)attribute->count;
        proto->strings = (char **)attribute->strings;
        break;
    case ATTRIBUTE_TENSOR:
        return onnx_write_tensor(attribute->tensor, "", &exporter->pool, &proto->t);
    case ATTRIBUTE_GRAPH:
        return export_subgraph(exporter, attribute->graph, &proto->g);
    case ATTRIBUTE_TYPE:
        return export_type(exporter, attribute->declaration, &proto->tp);
    }
    return STATUS_OK;
}

static Status import_domain(Exporter *exporter, const Node *node)
{
    Onnx__Model *model = &exporter->model;
    for (size_t i = 0; i < model->n_opset_import; i++)
        if (strcmp(model->opset_import[i]->domain, node->domain) == 0)
            return STATUS_OK;
    TRY_ALLOCATE(model->opset_import, pool_grow(&exporter->pool, model->opset_import,
                                                model->n_opset_import, sizeof(void *)));
    Onnx__Opset *opset;
    CREATE(opset, opset);
    opset->domain = (char *)node->domain;
    opset->has_version = true;
    opset->version = node->opset;
    model->opset_import[model->n_opset_import++] = opset;
    return STATUS_OK;
}

static Status export_names(Exporter *exporter, const Graph *graph, const int *values, int count,
                           char ***names)
{
    MAKE_LIST(*names, count);
    for (int i = 0; i < count; i++)
        (*names)[i] = (char *)(values[i] == NO_VALUE ? "" : graph->values[values[i]].name);
    return STATUS_OK;
}

static Status export_node(Exporter *exporter, const Graph *graph, const Node *node,
                          Onnx__Graph *parent)
{
    Onnx__Node *proto;
    CREATE(proto, node);
    parent->node[parent->n_node++] = proto;
    proto->name = (char *)node->name;
    proto->op_type = (char *)node->op_type;
    proto->domain = (char *)node->domain;
    proto->n_input = (size_t)node->input_count;
    proto->n_output = (size_t)node->output_count;
    proto->n_attribute = (size_t)node->attribute_count;
    TRY(export_names(exporter, graph, node->inputs, node->input_count, &proto->input));
    TRY(export_names(exporter, graph, node->outputs, node->output_count, &proto->output));
    MAKE_LIST(proto->attribute, node->attribute_count);
    for (int i = 0; i < node->attribute_count; i++) {
        CREATE(proto->attribute[i], attribute);
        TRY(export_attribute(exporter, &node->attributes[i], proto->attribute[i]));
    }
    return import_domain(exporter, node);
}

/* An empty graph, with room for all of `graph`. */
static Status begin_graph(Exporter *exporter, const Graph *graph, Onnx__Graph **proto)
{
    CREATE(*proto, graph);
    (*proto)->name = (char *)(graph->name && *graph->name ? graph->name : "graph");
    MAKE_LIST((*proto)->node, graph->node_count);
    MAKE_LIST((*proto)->initializer, graph->value_count);
    MAKE_LIST((*proto)->input, graph->value_count + graph->input_count);
    MAKE_LIST((*proto)->output, graph->output_count + 1);
    return STATUS_OK;
}

static Status export_subgraph(Exporter *exporter, const Graph *graph, Onnx__Graph **place)
{
    TRY(begin_graph(exporter, graph, place));
    Onnx__Graph *proto = *place;
    for (int n = 0; n < graph->node_count; n++)
        TRY(export_node(exporter, graph, &graph->nodes[n], proto));
    for (const Value *value = graph->values; value < graph->values + graph->value_count; value++)
        if (value->constant.type)
            TRY(onnx_write_tensor(&value->constant, value->name, &exporter->pool,
                                  &proto->initializer[proto->n_initializer++]));
    for (int i = 0; i < graph->input_count; i++) {
        const Value *value = &graph->values[graph->inputs[i]];
        TRY(export_declaration(exporter, value->name, value->declaration,
                               &proto->input[proto->n_input++]));
    }
    for (int i = 0; i < graph->output_count; i++) {
        const Value *value = &graph->values[graph->outputs[i]];
        TRY(export_declaration(exporter, value->name, value->declaration,
                               &proto->output[proto->n_output++]));
    }
    return STATUS_OK;
}

static Status declare(Exporter *exporter, const Graph *graph, const Binding *binding,
                      Onnx__ValueInfo **info)
{
    const Value *value = &graph->values[binding->value];
    Declaration declared = {
        .type = binding->tensor.type, .has_shape = true, .shape = binding->tensor.shape};
    bool plain = type_in(declared.type, TYPES_TENSOR) &&
                 !(value->declaration && value->declaration->is_optional);
    return export_declaration(exporter, value->name, plain ? &declared : value->declaration, info);
}

static Status export_part(Exporter *exporter, const GraphPart *part)
{
    const Graph *graph = part->graph;
    TRY(begin_graph(exporter, graph, &exporter->model.graph));
    Onnx__Graph *proto = exporter->model.graph;
    for (int i = 0; i < part->node_count; i++)
        TRY(export_node(exporter, graph, &graph->nodes[part->nodes[i]], proto));
    for (const Binding *start = part->starts; start < part->starts + part->start_count; start++) {
        if (start->tensor.identity)
            TRY(onnx_write_tensor(&start->tensor, graph->values[start->value].name, &exporter->pool,
                                  &proto->initializer[proto->n_initializer++]));
        else
            TRY(declare(exporter, graph, start, &proto->input[proto->n_input++]));
    }
    return declare(exporter, graph, &part->output, &proto->output[proto->n_output++]);
}

Status export_model(const GraphPart *part, int64_t ir_version, const char *karat_version,
                    void **bytes, size_t *size)
{
    enum { INITIALIZERS_APART = 4 }; /* before this version, they must be inputs too */
    Exporter exporter = {.model = ONNX__MODEL__INIT};
    exporter.model.has_ir_version = true;
    exporter.model.ir_version = max_int(ir_version, INITIALIZERS_APART);
    exporter.model.producer_name = "karat";
    exporter.model.producer_version = (char *)karat_version;
    Status status = export_part(&exporter, part);
    if (status == STATUS_OK)
        status = wire_encode(&exporter.model.base, bytes, size);
    pool_free(&exporter.pool);
    return status;
}
