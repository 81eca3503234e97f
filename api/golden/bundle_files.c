#include "api/golden/bundle_files.h"

#include <stdio.h>
#include <string.h>

#include "api/golden/npy.h"

static void hash_bytes(karat_sha256 *sha256, const void *bytes, size_t size, char *hex)
{
    unsigned char digest[DIGEST_BYTES];
    sha256(size ? bytes : "", size, digest);
    for (size_t i = 0; i < DIGEST_BYTES; i++)
        (void)snprintf(hex + 2 * i, 3, "%02x", digest[i]);
}

/* A tensor's hash is that of its elements. A sequence's is that of its items' digests. */
static Status hash_value(karat_sha256 *sha256, const Tensor *value, char *hex)
{
    if (value->type != TYPE_SEQUENCE) {
        hash_bytes(sha256, value->data, tensor_bytes(value), hex);
        return STATUS_OK;
    }
    size_t count = (size_t)tensor_count(value);
    unsigned char *digests;
    TRY_ALLOCATE(digests, memory_allocate(count, DIGEST_BYTES));
    for (size_t i = 0; i < count; i++) {
        const Tensor *item = &sequence_items(value)[i];
        sha256(tensor_bytes(item) ? item->data : "", tensor_bytes(item),
               digests + i * DIGEST_BYTES);
    }
    hash_bytes(sha256, digests, count * DIGEST_BYTES, hex);
    memory_free(digests);
    return STATUS_OK;
}

karat_status karat_golden_hash(const karat_tensor *tensor, karat_sha256 *sha256, char *hex)
{
    return (karat_status)hash_value(sha256, &tensor->tensor, hex);
}

const char *karat_golden_model_file(const karat_model *model, size_t index)
{
    if (index > (size_t)model->external.count)
        return NULL;
    return index == 0 ? MODEL_FILE : model->external.files[index - 1].location;
}

Status bundle_add_model(BundleFiles *files, const karat_model *model)
{
    Manifest *manifest = &files->manifest;
    manifest->file_count = 1 + model->external.count;
    TRY_ALLOCATE(manifest->files, pool_allocate(&files->staging.pool, (size_t)manifest->file_count,
                                                sizeof(FileEntry)));
    for (int i = 0; i < manifest->file_count; i++) {
        FileEntry *entry = &manifest->files[i];
        Span bytes = i == 0 ? model->file.bytes : model->external.files[i - 1].contents.bytes;
        entry->file = karat_golden_model_file(model, (size_t)i);
        hash_bytes(files->sha256, bytes.data, bytes.size, entry->sha256);
        TRY(staging_write(&files->staging, entry->file, (Span){0}, bytes));
    }
    return STATUS_OK;
}

static Span elements_of(const Tensor *tensor)
{
    return (Span){tensor->data, tensor_bytes(tensor)};
}

static Status write_npy(Staging *staging, const char *name, const Tensor *tensor)
{
    NpyFile file;
    TRY(npy_encode(tensor, KARAT_NPY_OF_BUNDLE, &file));
    Span header = {(const uint8_t *)file.header, file.header_size};
    Status status = staging_write(staging, name, header, elements_of(&file.elements));
    tensor_release(&file.elements);
    return status;
}

Status bundle_add_value(BundleFiles *files, const char *stem, bool with_pb, const Value *value,
                        const Tensor *tensor, TensorEntries *list)
{
    Staging *staging = &files->staging;
    TensorEntry *entry;
    TRY_ALLOCATE(entry, pool_grow(&staging->pool, list->items, (size_t)list->count, sizeof *entry));
    list->items = entry;
    entry += list->count++;
    *entry = (TensorEntry){.name = value->name, .type = tensor->type, .shape = tensor->shape};
    TRY(hash_value(files->sha256, tensor, entry->sha256));

    const char *format = type_in(tensor->type, TYPES_TENSOR) ? files->manifest.format : "pb", *file;
    bool only_pb = strcmp(format, "pb") == 0, raw = strcmp(format, "raw") == 0;
    if (with_pb || only_pb) {
        TRY_ALLOCATE(file, pool_format(&staging->pool, "%s.pb", stem));
        entry->files[entry->file_count++] = file;
        TRY(staging_write_value(staging, file, tensor, value->name,
                                with_pb ? value->declaration : NULL));
    }
    if (only_pb)
        return STATUS_OK;
    TRY_ALLOCATE(file, pool_format(&staging->pool, "%s.%s", stem, raw ? "bin" : "npy"));
    entry->files[entry->file_count++] = file;
    return raw ? staging_write(staging, file, (Span){0}, elements_of(tensor))
               : write_npy(staging, file, tensor);
}
