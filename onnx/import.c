#include <limits.h>
#include <string.h>

#include "core/identity.h"
#include "onnx/foreign.h"
#include "onnx/importer.h"

enum { FIRST_IR_WITH_OPSETS = 3 };

const char *canonical_domain(const char *domain)
{
    return strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

Status read_opsets(Onnx__Opset *const *imports, size_t count, Names *opsets)
{
    /* Merged models often import a domain twice. The last one counts, as in ONNX's own checker. */
    for (size_t i = 0; i < count; i++) {
        int version = (int)max_int(0, min_int(imports[i]->version, INT_MAX));
        TRY(names_set(opsets, canonical_domain(imports[i]->domain), version));
    }
    return STATUS_OK;
}

Status keep_text(Importer *importer, const char *text, const char **kept)
{
    TRY_ALLOCATE(*kept, *text ? pool_string(importer->pool, text, strlen(text)) : "");
    return STATUS_OK;
}

void note_unsupported(Importer *importer, const char *what)
{
    OnnxModel *model = importer->model;
    for (int i = 0; i < model->unsupported_count; i++)
        if (strcmp(model->unsupported[i], what) == 0)
            return;
    if ((size_t)model->unsupported_count < sizeof model->unsupported / sizeof *model->unsupported)
        model->unsupported[model->unsupported_count++] = what;
}

bool is_unsupported_type(int32_t type)
{
    return type > TYPE_UNDEFINED && !type_in(type, TYPES_TENSOR);
}

void note_unsupported_type(Importer *importer, int32_t type)
{
    note_unsupported(importer, type == TYPE_STRING ? "string tensors"
                               : type < TYPE_COUNT ? "complex tensors"
                                                   : "an element type newer than this release");
}

Status import_constant(const Scope *scope, const Onnx__Tensor *dense,
                       const Onnx__SparseTensor *sparse, Tensor *tensor)
{
    Importer *importer = scope->importer;
    TRY(dense ? onnx_read_tensor(dense, importer->source, tensor)
              : onnx_read_sparse_tensor(sparse, importer->source, tensor));
    tensor->identity = identity_of_initializer(importer->constant_count++);
    return charge_inlining(scope, tensor_bytes(tensor));
}

static Status import_description(Importer *importer)
{
    const Onnx__Model *proto = importer->proto;
    OnnxModel *model = importer->model;
    model->ir_version = proto->ir_version;
    model->model_version = proto->model_version;
    TRY(keep_text(importer, proto->producer_name, &model->producer));
    TRY(keep_text(importer, proto->producer_version, &model->producer_version));
    TRY(keep_text(importer, proto->domain, &model->domain));
    TRY(keep_text(importer, proto->doc_string, &model->description));

    model->metadata_count = proto->n_metadata_props;
    TRY_ALLOCATE(model->metadata,
                 pool_allocate(importer->pool, model->metadata_count, sizeof *model->metadata));
    for (size_t i = 0; i < model->metadata_count; i++) {
        TRY(keep_text(importer, proto->metadata_props[i]->key, &model->metadata[i].key));
        TRY(keep_text(importer, proto->metadata_props[i]->value, &model->metadata[i].value));
    }
    return STATUS_OK;
}

static Status decode(Importer *importer, Span bytes)
{
    ProtobufCMessage *message = NULL;
    Status status = wire_decode(&onnx__model__descriptor, bytes, &importer->scratch, &message);
    importer->proto = (Onnx__Model *)message;
    if (status == STATUS_OK && !importer->proto->graph)
        status = fail(STATUS_INVALID, "it has no graph");
    if (status != STATUS_INVALID)
        return status;

    const char *format = foreign_format(bytes);
    if (format)
        return fail(STATUS_INVALID, "not an ONNX model: it is %s", format);
    return error_context(status, "not a valid ONNX model");
}

static Status import_model(Importer *importer, Span bytes)
{
    TRY(decode(importer, bytes));
    const Onnx__Model *proto = importer->proto;
    TRY(read_opsets(proto->opset_import, proto->n_opset_import, &importer->opsets));
    if (proto->n_opset_import == 0) {
        /* The imports follow the graph, so a file that stops between the two still decodes. */
        REQUIRE(proto->ir_version > 0 && proto->ir_version < FIRST_IR_WITH_OPSETS,
                "the model imports no opset (is the file cut short?)");
        TRY(names_set(&importer->opsets, "", 1));
    }
    names_find(&importer->opsets, "", &importer->model->opset);

    TRY(import_description(importer));
    TRY(index_functions(importer));
    return import_graph(importer, proto->graph, &(Builder){.graph = &importer->model->graph}, NULL);
}

Status onnx_import(Stored file, ExternalFiles *external, OnnxModel *model)
{
    Importer importer = {
        .model = model,
        .pool = &model->pool,
        .source = {file.storage, external},
        .inlining_allowance = file.bytes.size + ((size_t)MAX_INLINED_MIB << 20),
    };
    Status status = import_model(&importer, file.bytes);
    names_free(&importer.opsets);
    names_free(&importer.functions);
    pool_free(&importer.scratch);
    if (status == STATUS_OK && file.storage)
        buffer_drop_pages(file.storage, file.bytes.data, file.bytes.size);
    return status;
}

void onnx_release(OnnxModel *model)
{
    graph_release(&model->graph);
    pool_free(&model->pool);
    *model = (OnnxModel){0};
}
