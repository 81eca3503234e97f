/* Opening and closing models. */
#include <string.h>

#include "api/compiled/format.h"

static Status load(karat_model *model)
{
    TRY_ALLOCATE(model->weights, weight_cache_create());
    if (compiled_has_signature(model->file.bytes))
        TRY(compiled_open(model));
    TRY(onnx_import(model->file, &model->external, &model->onnx));
    TRY(model_describe(model));
    return model_bind(model, NULL);
}

/* Takes over the reference to `file`. `place` says where external data lies. */
static Status open_buffer(Buffer *file, ExternalFiles place, karat_model **opened)
{
    karat_model *model = memory_allocate_zeroed(1, sizeof *model);
    if (!model) {
        buffer_release(file);
        return STATUS_NO_MEMORY;
    }
    atomic_init(&model->references, 1);
    model->file = (Stored){{file->data, file->bytes}, file};
    model->external = place;

    Status status = load(model);
    model->external.model_path = model->external.folder = NULL; /* they are the caller's */
    if (status == STATUS_OK)
        *opened = model;
    else
        karat_model_free(model);
    return status;
}

karat_status karat_model_open(const char *path, karat_model **model)
{
    *model = NULL;
    Buffer *file;
    API_TRY(buffer_map_file(path, &file));
    Status status = open_buffer(file, (ExternalFiles){.model_path = path}, model);
    return (karat_status)error_context(status, "%s", path);
}

karat_status karat_model_open_memory(const void *bytes, size_t size, const char *folder,
                                     karat_model **model)
{
    *model = NULL;
    Buffer *file = buffer_create(size);
    if (!file)
        return KARAT_OUT_OF_MEMORY;
    if (size > 0)
        memcpy(file->data, bytes, size);
    if (folder && !*folder)
        folder = ".";
    return (karat_status)open_buffer(file, (ExternalFiles){.folder = folder}, model);
}

void karat_model_free(karat_model *model)
{
    if (!model || atomic_fetch_sub(&model->references, 1) > 1)
        return;
    if (model->weights)
        weight_cache_free(model->weights);
    onnx_release(&model->onnx);
    external_free(&model->external);
    buffer_release(model->file.storage);
    names_free(&model->values);
    pool_free(&model->pool);
    memory_free(model);
}
