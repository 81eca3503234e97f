/* Tensor handles. */
#include <inttypes.h>
#include <string.h>

#include "api/internal.h"

Status handle_create(Tensor *tensor, karat_tensor **handle)
{
    *handle = memory_allocate(1, sizeof **handle);
    if (!*handle) {
        tensor_release(tensor);
        return STATUS_NO_MEMORY;
    }
    (*handle)->tensor = *tensor;
    *tensor = (Tensor){0};
    return STATUS_OK;
}

static Status expect_element_type(Type type)
{
    if (!type_in(type, TYPES_TENSOR))
        return fail(STATUS_BAD_INPUT, "%s (%d) is not an element type", type_name(type), (int)type);
    return STATUS_OK;
}

Status layout_from_caller(karat_type type, int rank, const int64_t *dims, Tensor *layout)
{
    TRY(expect_element_type((Type)type));
    if (rank < 0 || (rank > 0 && !dims))
        return fail(STATUS_BAD_INPUT, "a tensor of rank %d needs that many dimensions", rank);
    *layout = (Tensor){.type = (Type)type};
    for (int i = 0; i < rank; i++) {
        if (dims[i] < 0)
            return fail(STATUS_BAD_INPUT, "a tensor cannot have a dimension of %" PRId64, dims[i]);
        TRY(shape_append(&layout->shape, dims[i]));
    }
    return shape_check(&layout->shape);
}

karat_status karat_tensor_create(karat_type type, int rank, const int64_t *dims,
                                 karat_tensor **tensor)
{
    *tensor = NULL;
    Tensor layout, zeros = {.type = TYPE_NONE};
    if (type != KARAT_NONE || rank != 0) {
        API_TRY(layout_from_caller(type, rank, dims, &layout));
        API_TRY(tensor_create(&zeros, layout.type, &layout.shape));
        memset(zeros.data, 0, tensor_bytes(&zeros));
    }
    return (karat_status)handle_create(&zeros, tensor);
}

karat_status karat_tensor_wrap(karat_type type, int rank, const int64_t *dims, void *data,
                               karat_tensor **tensor)
{
    *tensor = NULL;
    Tensor view;
    API_TRY(layout_from_caller(type, rank, dims, &view));
    if (tensor_count(&view) == 0) /* callers may have no address for nothing */
        return karat_tensor_create(type, rank, dims, tensor);
    view.data = data;
    if (!data || !tensor_is_aligned(&view))
        return api_fail(KARAT_BAD_INPUT, "the memory to wrap is NULL or not aligned for %s",
                        type_name(view.type));
    return (karat_status)handle_create(&view, tensor);
}

static Status keep_item(const Tensor *item, const Tensor *first, Tensor *kept)
{
    if (!type_in(item->type, TYPES_TENSOR) || item->type != first->type)
        return fail(STATUS_BAD_INPUT,
                    "a sequence holds tensors of one type, and this has %s and %s",
                    type_name(first->type), type_name(item->type));
    return tensor_keep(item, kept);
}

karat_status karat_tensor_create_sequence(const karat_tensor *const *items, size_t count,
                                          karat_tensor **sequence)
{
    *sequence = NULL;
    Tensor made;
    API_TRY(sequence_create(&made, (int64_t)count));
    for (size_t i = 0; i < count; i++) {
        Status status = keep_item(&items[i]->tensor, &items[0]->tensor, &sequence_items(&made)[i]);
        if (status != STATUS_OK) {
            tensor_release(&made);
            return (karat_status)status;
        }
    }
    return (karat_status)handle_create(&made, sequence);
}

karat_status karat_tensor_keep(const karat_tensor *tensor, karat_tensor **kept)
{
    *kept = NULL;
    Tensor reference;
    API_TRY(tensor_keep(&tensor->tensor, &reference));
    return (karat_status)handle_create(&reference, kept);
}

karat_status karat_tensor_convert(const karat_tensor *tensor, karat_type type,
                                  karat_tensor **converted)
{
    *converted = NULL;
    API_TRY(expect_element_type(tensor->tensor.type));
    API_TRY(expect_element_type((Type)type));
    Tensor copy;
    API_TRY(tensor_convert(&tensor->tensor, (Type)type, &copy));
    return (karat_status)handle_create(&copy, converted);
}

void karat_tensor_free(karat_tensor *tensor)
{
    if (tensor)
        tensor_release(&tensor->tensor);
    memory_free(tensor);
}

karat_type karat_tensor_type(const karat_tensor *tensor)
{
    return (karat_type)tensor->tensor.type;
}

int karat_tensor_rank(const karat_tensor *tensor)
{
    return tensor->tensor.shape.rank;
}

const int64_t *karat_tensor_dims(const karat_tensor *tensor)
{
    return tensor->tensor.shape.dims;
}

int64_t karat_tensor_count(const karat_tensor *tensor)
{
    return tensor->tensor.type == TYPE_NONE ? 0 : tensor_count(&tensor->tensor);
}

size_t karat_tensor_bytes(const karat_tensor *tensor)
{
    return tensor_bytes(&tensor->tensor);
}

void *karat_tensor_data(const karat_tensor *tensor)
{
    return type_in(tensor->tensor.type, TYPES_TENSOR) ? tensor->tensor.data : NULL;
}

const karat_tensor *karat_tensor_item(const karat_tensor *sequence, int64_t index)
{
    if (sequence->tensor.type != TYPE_SEQUENCE || index < 0 ||
        index >= tensor_count(&sequence->tensor))
        return NULL;
    return as_handle(&sequence_items(&sequence->tensor)[index]);
}

void karat_tensor_read(const karat_tensor *tensor, int64_t first, int64_t count, double *values)
{
    Type type = tensor->tensor.type;
    if (count > 0 && type_in(type, TYPES_TENSOR))
        convert_elements(TYPE_FLOAT64, values, type,
                         (const char *)tensor->tensor.data + (size_t)first * type_size(type),
                         count);
}
