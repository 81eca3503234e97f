/* Writes compiled models. The sections are listed first, since the table comes before them. */
#include <stdlib.h>
#include <string.h>

#include "api/compiled/format.h"
#include "api/model_files.h"

typedef struct {
    SectionKind kind;
    Span bytes;
    uint64_t identity;
} Part;

typedef struct {
    Pool *pool;
    Part *items;
    size_t count;
} Parts;

static Status add_part(Parts *parts, Part part)
{
    TRY_ALLOCATE(parts->items, pool_grow(parts->pool, parts->items, parts->count, sizeof part));
    parts->items[parts->count++] = part;
    return STATUS_OK;
}

static Status add_if_inside(const Tensor *tensor, Span file, Parts *weights)
{
    if ((uintptr_t)tensor->data - (uintptr_t)file.data >= file.size)
        return STATUS_OK;
    return add_part(weights, (Part){SECTION_WEIGHTS, {tensor->data, tensor_bytes(tensor)}, 0});
}

/* Lists the constants that the importer left where `file` has them. */
static Status find_weights(const Graph *graph, Span file, Parts *weights)
{
    for (int v = 0; v < graph->value_count; v++)
        TRY(add_if_inside(&graph->values[v].constant, file, weights));
    for (int n = 0; n < graph->node_count; n++)
        for (int i = 0; i < graph->nodes[n].attribute_count; i++) {
            const Attribute *attribute = &graph->nodes[n].attributes[i];
            if (attribute->kind == ATTRIBUTE_TENSOR)
                TRY(add_if_inside(attribute->tensor, file, weights));
            if (attribute->kind == ATTRIBUTE_GRAPH)
                TRY(find_weights(attribute->graph, file, weights));
        }
    return STATUS_OK;
}

static int by_address(const void *left, const void *right)
{
    const uint8_t *a = ((const Part *)left)->bytes.data, *b = ((const Part *)right)->bytes.data;
    return (a > b) - (a < b);
}

/* The ONNX file is cut around its large tensors, so that opening can check all the rest. */
static Status list_onnx(const karat_model *model, Parts *parts)
{
    Span file = model->file.bytes;
    Parts weights = {.pool = parts->pool};
    TRY(find_weights(&model->onnx.graph, file, &weights));
    if (weights.count > 0)
        qsort(weights.items, weights.count, sizeof *weights.items, by_address);

    const uint8_t *at = file.data;
    for (size_t i = 0; i < weights.count; i++) {
        Span bytes = weights.items[i].bytes;
        if (bytes.data < at) /* in a function that is called twice */
            continue;
        TRY(add_part(parts, (Part){SECTION_GRAPH, {at, (size_t)(bytes.data - at)}, 0}));
        TRY(add_part(parts, weights.items[i]));
        at = bytes.data + bytes.size;
    }
    return add_part(parts, (Part){SECTION_GRAPH, {at, (size_t)(file.data + file.size - at)}, 0});
}

static Status list_parts(const karat_model *model, Parts *parts)
{
    TRY(list_onnx(model, parts));
    for (int i = 0; i < model->external.count; i++) {
        const ExternalFile *file = &model->external.files[i];
        Span name = {(const uint8_t *)file->location, strlen(file->location) + 1};
        TRY(add_part(parts, (Part){SECTION_LOCATION, name, 0}));
        TRY(add_part(parts, (Part){SECTION_EXTERNAL, file->contents.bytes, 0}));
    }
    PackedWeights *packed;
    size_t count;
    TRY(weight_cache_list(model->weights, parts->pool, &packed, &count));
    for (size_t i = 0; i < count; i++)
        TRY(add_part(
            parts, (Part){SECTION_PACKED, {packed[i].data, packed[i].bytes}, packed[i].identity}));
    return STATUS_OK;
}

static Status make_header(const Parts *parts, CompiledHeader **made)
{
    size_t end = compiled_table_end(parts->count);
    CompiledHeader *header;
    TRY_ALLOCATE(header, pool_allocate(parts->pool, end, 1));
    Section *sections = (Section *)compiled_sections(header);
    for (size_t i = 0; i < parts->count; i++) {
        const Part *part = &parts->items[i];
        bool continues_onnx =
            i > 0 && (part->kind == SECTION_GRAPH || part->kind == SECTION_WEIGHTS);
        size_t offset = continues_onnx ? end : (size_t)round_up((int64_t)end, COMPILED_ALIGNMENT);
        sections[i] = (Section){part->kind, offset, part->bytes.size,
                                compiled_checksum(part->bytes), part->identity};
        end = offset + part->bytes.size;
    }
    *header = (CompiledHeader){
        .version = COMPILED_VERSION, .section_count = (uint32_t)parts->count, .file_size = end};
    memcpy(header->build, compiled_build_name, sizeof header->build);
    memcpy(header->signature, COMPILED_SIGNATURE, sizeof header->signature);
    header->checksum = compiled_header_checksum(header);
    *made = header;
    return STATUS_OK;
}

static Status put(karat_writer *write, void *user, const void *bytes, size_t size)
{
    if (size > 0 && write(user, bytes, size) != 0)
        return fail(STATUS_IO, "cannot write the compiled model");
    return STATUS_OK;
}

static Status compile(const karat_model *model, Pool *pool, karat_writer *write, void *user)
{
    static const uint8_t padding[COMPILED_ALIGNMENT];
    TRY(model_check_files(model));
    if (model->info.compiled_by) /* or damaged weights would get good checksums */
        TRY((Status)karat_model_verify(model));
    Parts parts = {.pool = pool};
    CompiledHeader *header;
    TRY(list_parts(model, &parts));
    TRY(make_header(&parts, &header));

    size_t end = compiled_table_end(parts.count);
    TRY(put(write, user, header, end));
    for (size_t i = 0; i < parts.count; i++) {
        const Section *section = &compiled_sections(header)[i];
        TRY(put(write, user, padding, section->offset - end));
        TRY(put(write, user, parts.items[i].bytes.data, section->size));
        end = section->offset + section->size;
    }
    return model_check_files(model); /* `write` itself may have been writing over one */
}

karat_status karat_model_compile(const karat_model *model, karat_writer *write, void *user)
{
    Pool pool = {0};
    Status status = compile(model, &pool, write, user);
    pool_free(&pool);
    return (karat_status)status;
}
