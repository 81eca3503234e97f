/* Tensors as .pb files. */
#include <string.h>

#include "api/internal.h"
#include "onnx/foreign.h"
#include "onnx/value_file.h"

static ValueFile declared_kind(const karat_value_info *info)
{
    if (info && info->is_optional)
        return VALUE_FILE_OPTIONAL;
    return info && info->is_sequence ? VALUE_FILE_SEQUENCE : VALUE_FILE_TENSOR;
}

static Status copy_text(const char *text, char **copy)
{
    size_t size = strlen(text) + 1;
    TRY_ALLOCATE(*copy, memory_allocate(size, 1));
    memcpy(*copy, text, size);
    return STATUS_OK;
}

static Status decode(Span bytes, ValueFile kind, Pool *scratch, karat_tensor **tensor, char **name)
{
    Tensor value;
    const char *stored_name;
    Status status = value_file_decode(bytes, kind, scratch, &value, &stored_name);
    if (status == STATUS_INVALID && foreign_format(bytes))
        return fail(STATUS_BAD_INPUT, "not an ONNX tensor: it is %s", foreign_format(bytes));
    if (status == STATUS_INVALID)
        return error_context(STATUS_BAD_INPUT, "not a valid ONNX tensor");
    TRY(status);
    TRY(handle_create(&value, tensor));
    return name ? copy_text(stored_name, name) : STATUS_OK;
}

karat_status karat_tensor_decode(const void *bytes, size_t size, const karat_value_info *info,
                                 karat_tensor **tensor, char **name)
{
    *tensor = NULL;
    if (name)
        *name = NULL;
    Pool scratch = {0};
    Status status = decode((Span){bytes, size}, declared_kind(info), &scratch, tensor, name);
    pool_free(&scratch);
    if (status != STATUS_OK) {
        karat_tensor_free(*tensor);
        *tensor = NULL;
    }
    return (karat_status)status;
}

karat_status karat_tensor_encode(const karat_tensor *tensor, const char *name,
                                 const karat_value_info *info, void **bytes, size_t *size)
{
    Type type = tensor->tensor.type;
    ValueFile kind = type == TYPE_SEQUENCE ? VALUE_FILE_SEQUENCE : VALUE_FILE_TENSOR;
    if (type == TYPE_NONE || declared_kind(info) == VALUE_FILE_OPTIONAL)
        kind = VALUE_FILE_OPTIONAL;

    *bytes = NULL;
    Pool scratch = {0};
    Status status =
        value_file_encode(&tensor->tensor, name ? name : "", kind, &scratch, bytes, size);
    pool_free(&scratch);
    return (karat_status)status;
}
