#include "api/golden/bundle_files.h"

#include <stdio.h>

enum { DIGEST_BYTES = 32, HEX_BYTES = 2 * DIGEST_BYTES + 1 };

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

Status bundle_add_file(BundleFiles *files, const char *file, Span bytes, Text *manifest)
{
    char hex[HEX_BYTES];
    hash_bytes(files->sha256, bytes.data, bytes.size, hex);
    text_add(manifest, "{\"file\": ");
    text_add_json(manifest, file);
    text_add(manifest, ", \"sha256\": \"%s\"", hex);
    return staging_write(&files->staging, file, (Span){0}, bytes);
}

static Span elements_of(const Tensor *tensor)
{
    return (Span){tensor->data, tensor_bytes(tensor)};
}

/* Version 1 of NumPy's format: a signature, the length of the header, and a Python dictionary. */
static Status write_npy(BundleFiles *files, const char *file, const Tensor *tensor)
{
    enum { PREAMBLE = 10, ALIGNMENT = 64 };
    Type type = tensor->type;
    int kind = type == TYPE_BOOL             ? 'b'
               : type_is_float(type)         ? 'f'
               : type_in(type, TYPES_SIGNED) ? 'i'
                                             : 'u';
    Text head = {.pool = &files->staging.pool};
    text_add(&head, "\x93NUMPY\x01...{'descr': '<%c%zu', 'fortran_order': False, 'shape': (", kind,
             type_size(type));
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        text_add(&head, "%lld, ", (long long)tensor->shape.dims[axis]);
    text_add(&head, ")}");
    text_add(&head, "%*s\n", (int)(ALIGNMENT - 1 - head.length % ALIGNMENT), "");
    if (head.failed)
        return STATUS_NO_MEMORY;

    uint8_t *bytes = (uint8_t *)head.data;
    bytes[PREAMBLE - 3] = 0; /* the minor version */
    bytes[PREAMBLE - 2] = (uint8_t)(head.length - PREAMBLE);
    bytes[PREAMBLE - 1] = (uint8_t)((head.length - PREAMBLE) >> 8);
    return staging_write(&files->staging, file, (Span){bytes, head.length}, elements_of(tensor));
}

static Status write_elements(BundleFiles *files, const char *file, const Tensor *tensor)
{
    if (files->format == FILES_RAW)
        return staging_write(&files->staging, file, (Span){0}, elements_of(tensor));
    if (!type_in(tensor->type, TYPES_SMALL_FLOAT | TYPE_BIT(TYPE_BFLOAT16)))
        return write_npy(files, file, tensor);

    Tensor widened; /* NumPy lacks the type */
    TRY(tensor_convert(tensor, TYPE_FLOAT32, &widened));
    Status status = write_npy(files, file, &widened);
    tensor_release(&widened);
    return status;
}

Status bundle_add_value(BundleFiles *files, const char *stem, bool with_pb, const Value *value,
                        const Tensor *tensor, Text *list)
{
    char hex[HEX_BYTES];
    TRY(hash_value(files->sha256, tensor, hex));
    text_add(list, "%s\n        {\"name\": ", list->length ? "," : "");
    text_add_json(list, value->name);
    text_add(list, ", \"type\": \"%s\", \"shape\": [", type_name(tensor->type));
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        text_add(list, "%s%lld", axis ? ", " : "", (long long)tensor->shape.dims[axis]);
    text_add(list, "], \"sha256\": \"%s\", \"files\": [", hex);

    bool as_elements = files->format != FILES_PB && type_in(tensor->type, TYPES_TENSOR);
    const char *file;
    if (with_pb || !as_elements) {
        TRY_ALLOCATE(file, pool_format(list->pool, "%s.pb", stem));
        TRY(staging_write_value(&files->staging, file, tensor, value->name,
                                with_pb ? value->declaration : NULL));
        text_add(list, "\"%s\"%s", file, as_elements ? ", " : "");
    }
    if (as_elements) {
        TRY_ALLOCATE(file, pool_format(list->pool, "%s.%s", stem,
                                       files->format == FILES_NPY ? "npy" : "bin"));
        TRY(write_elements(files, file, tensor));
        text_add(list, "\"%s\"", file);
    }
    text_add(list, "]}");
    return STATUS_OK;
}
