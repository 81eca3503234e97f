/* Opens and verifies compiled models. Opening is quick because it reads no large tensor. */
#include <inttypes.h>
#include <string.h>

#include "api/compiled/format.h"
#include "api/model_files.h"

static Status check_header(Span file)
{
    const CompiledHeader *header = (const CompiledHeader *)file.data;
    REQUIRE(file.size >= sizeof *header, "it is cut short, inside its header");
    REQUIRE(memcmp(header->signature, COMPILED_SIGNATURE, sizeof header->signature) == 0,
            "its signature has changed (was it copied as text?)");
    if (header->version > COMPILED_VERSION)
        return fail(STATUS_UNSUPPORTED,
                    "this compiled model has format version %" PRIu32
                    ", and this release reads up to %d",
                    header->version, COMPILED_VERSION);
    REQUIRE(file.size == header->file_size, "it %s: it has %zu bytes, and its header says %" PRIu64,
            file.size < header->file_size ? "is cut short" : "has grown", file.size,
            header->file_size);
    REQUIRE(compiled_table_end(header->section_count) <= file.size &&
                header->checksum == compiled_header_checksum(header) &&
                memchr(header->build, '\0', sizeof header->build),
            "its header does not match its checksum");

    size_t end = compiled_table_end(header->section_count);
    for (size_t i = 0; i < header->section_count; i++) {
        const Section *section = &compiled_sections(header)[i];
        REQUIRE(section->offset >= end && section->offset <= file.size &&
                    section->size <= file.size - section->offset,
                "section %zu is out of place", i);
        end = section->offset + section->size;
    }
    REQUIRE(end == file.size, "its sections stop at byte %zu of %zu", end, file.size);
    return STATUS_OK;
}

static Span contents(Span file, const Section *section)
{
    return (Span){file.data + section->offset, section->size};
}

static Status check_contents(Span file, const Section *section)
{
    bool is_graph = section->kind == SECTION_GRAPH || section->kind == SECTION_LOCATION;
    REQUIRE(compiled_checksum(contents(file, section)) == section->checksum,
            "the %s at bytes %" PRIu64 " to %" PRIu64 " changed after it was written",
            is_graph ? "part of the graph" : "block of weights", section->offset,
            section->offset + section->size);
    return STATUS_OK;
}

static Status extend_onnx(Span *onnx, Span part)
{
    if (!onnx->data)
        onnx->data = part.data;
    REQUIRE(part.data == onnx->data + onnx->size, "the parts of its ONNX file are not in a row");
    onnx->size += part.size;
    return STATUS_OK;
}

static Status add_external(karat_model *model, const Section *location, const Section *data)
{
    REQUIRE(location && location->kind == SECTION_LOCATION, "a file in it has no name");
    TRY(check_contents(model->compiled, location));
    Span name = contents(model->compiled, location);
    REQUIRE(name.size > 0 && name.data[name.size - 1] == '\0', "a file in it has no name");
    return external_add(&model->external, (const char *)name.data,
                        (Stored){contents(model->compiled, data), model->file.storage});
}

static Status add_packed(karat_model *model, const Section *section)
{
    REQUIRE(section->offset % COMPILED_ALIGNMENT == 0, "its packed weights are not aligned");

    /* Another build may mean other weights by the same identity. Those for another CPU need no
     * check: their identities differ, so nothing asks for them. */
    if (strcmp(model->info.compiled_by, compiled_build_name) != 0)
        return STATUS_OK;
    Span bytes = contents(model->compiled, section);
    return weight_cache_add(model->weights, &(PackedWeights){section->identity, bytes.data,
                                                             bytes.size, model->file.storage});
}

static Status open_sections(karat_model *model)
{
    Span file = model->compiled;
    TRY(check_header(file));
    const CompiledHeader *header = (const CompiledHeader *)file.data;
    model->info.compiled_by = header->build;

    model->file.bytes = (Span){0};
    for (size_t i = 0; i < header->section_count; i++) {
        const Section *section = &compiled_sections(header)[i];
        if (section->kind == SECTION_GRAPH)
            TRY(check_contents(file, section));
        if (section->kind == SECTION_GRAPH || section->kind == SECTION_WEIGHTS)
            TRY(extend_onnx(&model->file.bytes, contents(file, section)));
        else if (section->kind == SECTION_EXTERNAL)
            TRY(add_external(model, i > 0 ? section - 1 : NULL, section));
        else if (section->kind == SECTION_PACKED)
            TRY(add_packed(model, section));
    }
    REQUIRE(model->file.bytes.size > 0, "it holds no model");
    return STATUS_OK;
}

static Status as_damage(Status status)
{
    return status == STATUS_INVALID ? error_context(status, "the compiled model is damaged")
                                    : status;
}

Status compiled_open(karat_model *model)
{
    model->compiled = model->file.bytes;
    model->external = (ExternalFiles){0}; /* it stands alone, so the disk is out of bounds */
    return as_damage(open_sections(model));
}

static Status verify_sections(const karat_model *model)
{
    Span file = model->compiled;
    const CompiledHeader *header = (const CompiledHeader *)file.data;
    size_t at = compiled_table_end(header->section_count);
    for (size_t i = 0; i < header->section_count; i++) {
        const Section *section = &compiled_sections(header)[i];
        for (; at < section->offset; at++)
            REQUIRE(file.data[at] == 0, "the padding at byte %zu is not zero", at);
        TRY(check_contents(file, section));
        buffer_drop_pages(model->file.storage, file.data + at, section->size);
        at += section->size;
    }
    return STATUS_OK;
}

karat_status karat_model_verify(const karat_model *model)
{
    if (!model->info.compiled_by)
        return api_fail(KARAT_BAD_INPUT, "this is a plain ONNX file, which holds no checksums");
    API_TRY(model_check_files(model));
    return (karat_status)as_damage(verify_sections(model));
}
