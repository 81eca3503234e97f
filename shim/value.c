/* Values: tensors, sequences of tensors, and empty optionals. */
#include <inttypes.h>

#include "shim/shim.h"

enum { ONNX_STRING = 8 };

OrtStatus *expect_shared_type(ONNXTensorElementDataType type)
{
    if (type == ONNX_STRING)
        return fail(ORT_NOT_IMPLEMENTED, "tensors of strings are not implemented by Karat");
    if (type >= KARAT_UINT4 || karat_type_size((karat_type)type) == 0)
        return fail(ORT_NOT_IMPLEMENTED,
                    "inputs and outputs of element type %d are not implemented by Karat", type);
    return NULL;
}

OrtValue *value_retain(const OrtValue *value)
{
    OrtValue *retained = (OrtValue *)value;
    if (retained)
        retained->references++;
    return retained;
}

void ReleaseValue(OrtValue *value)
{
    if (!value || --value->references > 0)
        return;
    karat_tensor_free(value->array.tensor);
    if (value->deleter)
        value->deleter->Free(value->deleter, value->array.data);
    free(value);
}

static OrtStatus *value_from_array(const karat_array *array, OrtValue **value)
{
    TRY_ALLOCATE(*value, malloc(sizeof **value));
    **value = (OrtValue){.references = 1, .array = *array};
    return NULL;
}

karat_array array_of_tensor(const karat_tensor *tensor)
{
    karat_array array = {.data = karat_tensor_data(tensor),
                         .type = karat_tensor_type(tensor),
                         .rank = karat_tensor_rank(tensor)};
    memcpy(array.dims, karat_tensor_dims(tensor), (size_t)array.rank * sizeof *array.dims);
    return array;
}

OrtStatus *value_from_tensor(karat_tensor *tensor, OrtValue **value)
{
    karat_array array = array_of_tensor(tensor);
    array.tensor = tensor;
    OrtStatus *status = value_from_array(&array, value);
    if (status)
        karat_tensor_free(tensor);
    return status;
}

bool value_is_tensor(const OrtValue *value)
{
    return value->array.type != KARAT_SEQUENCE && value->array.type != KARAT_NONE;
}

static OrtStatus *expect_tensor(const OrtValue *value)
{
    REQUIRE(value && value_is_tensor(value), "the value is not a tensor");
    return NULL;
}

static OrtStatus *count_bytes(const karat_array *array, size_t *bytes)
{
    *bytes = karat_type_size(array->type);
    for (int i = 0; i < array->rank; i++)
        REQUIRE(array->dims[i] >= 0 && !__builtin_mul_overflow(*bytes, array->dims[i], bytes),
                "a tensor cannot have a dimension of %" PRId64, array->dims[i]);
    return NULL;
}

static OrtStatus *lay_out(const int64_t *dims, size_t rank, ONNXTensorElementDataType type,
                          karat_array *array)
{
    TRY(expect_shared_type(type));
    REQUIRE(rank <= KARAT_MAX_RANK, "a rank of %zu is over Karat's limit of %d", rank,
            KARAT_MAX_RANK);
    REQUIRE(dims || rank == 0, "the shape is NULL");
    *array = (karat_array){.type = (karat_type)type, .rank = (int)rank};
    for (size_t i = 0; i < rank; i++)
        array->dims[i] = dims[i];
    return NULL;
}

OrtStatus *CreateTensorAsOrtValue(OrtAllocator *allocator, const int64_t *dims, size_t rank,
                                  ONNXTensorElementDataType type, OrtValue **value)
{
    (void)allocator; /* Karat's own memory needs no allocator to outlive it */
    karat_array layout;
    karat_tensor *tensor;
    TRY(lay_out(dims, rank, type, &layout));
    TRY(from_karat(karat_tensor_create(layout.type, layout.rank, layout.dims, &tensor)));
    return value_from_tensor(tensor, value);
}

OrtStatus *CreateTensorWithDataAsOrtValue(const OrtMemoryInfo *memory, void *data, size_t size,
                                          const int64_t *dims, size_t rank,
                                          ONNXTensorElementDataType type, OrtValue **value)
{
    karat_array array;
    size_t needed;
    TRY(expect_host_memory(memory));
    TRY(lay_out(dims, rank, type, &array));
    TRY(count_bytes(&array, &needed));
    REQUIRE(size >= needed, "the tensor needs %zu bytes, and its memory has %zu", needed, size);
    REQUIRE(data || needed == 0, "the tensor's memory is NULL");
    array.data = data;
    return value_from_array(&array, value);
}

OrtStatus *CreateTensorWithDataAndDeleterAsOrtValue(OrtAllocator *deleter, void *data, size_t size,
                                                    const int64_t *dims, size_t rank,
                                                    ONNXTensorElementDataType type,
                                                    OrtValue **value)
{
    TRY(CreateTensorWithDataAsOrtValue(deleter->Info(deleter), data, size, dims, rank, type,
                                       value));
    (*value)->deleter = deleter;
    return NULL;
}

OrtStatus *IsTensor(const OrtValue *value, int *answer)
{
    *answer = value_is_tensor(value);
    return NULL;
}

OrtStatus *IsSparseTensor(const OrtValue *value, int *answer)
{
    (void)value;
    *answer = 0;
    return NULL;
}

OrtStatus *HasValue(const OrtValue *value, int *answer)
{
    *answer = value->array.type != KARAT_NONE;
    return NULL;
}

OrtStatus *GetValueType(const OrtValue *value, ONNXType *type)
{
    bool is_sequence = value->array.type == KARAT_SEQUENCE;
    *type = is_sequence              ? ONNX_TYPE_SEQUENCE
            : value_is_tensor(value) ? ONNX_TYPE_TENSOR
                                     : ONNX_TYPE_UNKNOWN;
    return NULL;
}

OrtStatus *GetTensorMutableData(OrtValue *value, void **data)
{
    TRY(expect_tensor(value));
    *data = value->array.data;
    return NULL;
}

OrtStatus *GetTensorData(const OrtValue *value, const void **data)
{
    TRY(expect_tensor(value));
    *data = value->array.data;
    return NULL;
}

OrtStatus *GetTensorSizeInBytes(const OrtValue *value, size_t *bytes)
{
    TRY(expect_tensor(value));
    return count_bytes(&value->array, bytes);
}

OrtStatus *GetTensorMemoryInfo(const OrtValue *value, const OrtMemoryInfo **memory)
{
    TRY(expect_tensor(value));
    *memory = cpu_memory();
    return NULL;
}

OrtStatus *GetTensorElementTypeAndShapeDataReference(const OrtValue *value,
                                                     ONNXTensorElementDataType *type,
                                                     const int64_t **dims, size_t *rank)
{
    TRY(expect_tensor(value));
    *type = (ONNXTensorElementDataType)value->array.type;
    *dims = value->array.rank ? value->array.dims : NULL;
    *rank = (size_t)value->array.rank;
    return NULL;
}

OrtStatus *TensorAt(OrtValue *value, const int64_t *location, size_t rank, void **element)
{
    TRY(expect_tensor(value));
    const karat_array *array = &value->array;
    REQUIRE(rank == (size_t)array->rank, "the tensor has %d axes, not %zu", array->rank, rank);
    int64_t index = 0;
    for (size_t i = 0; i < rank; i++) {
        REQUIRE(location[i] >= 0 && location[i] < array->dims[i],
                "index %" PRId64 " is outside axis %zu, of size %" PRId64, location[i], i,
                array->dims[i]);
        index = index * array->dims[i] + location[i];
    }
    *element = (char *)array->data + (size_t)index * karat_type_size(array->type);
    return NULL;
}

bool same_layout(const karat_array *a, const karat_array *b)
{
    return a->type == b->type && a->rank == b->rank &&
           memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

OrtStatus *CopyTensors(const OrtEnv *env, const OrtValue *const *sources, OrtValue *const *targets,
                       OrtSyncStream *stream, size_t count)
{
    (void)env, (void)stream;
    for (size_t i = 0; i < count; i++) {
        size_t bytes;
        TRY(GetTensorSizeInBytes(sources[i], &bytes));
        TRY(expect_tensor(targets[i]));
        REQUIRE(same_layout(&sources[i]->array, &targets[i]->array),
                "source and target %zu differ in type or shape", i);
        if (bytes > 0)
            memmove(targets[i]->array.data, sources[i]->array.data, bytes);
    }
    return NULL;
}

/* A sequence holds copies, since the program may write to a tensor or free its memory. */
static OrtStatus *copy_tensor(const OrtValue *value, karat_tensor **copy)
{
    TRY(expect_tensor(value));
    const karat_array *array = &value->array;
    TRY(from_karat(karat_tensor_create(array->type, array->rank, array->dims, copy)));
    if (array->data)
        memcpy(karat_tensor_data(*copy), array->data, karat_tensor_bytes(*copy));
    return NULL;
}

OrtStatus *CreateValue(const OrtValue *const *items, size_t count, ONNXType type, OrtValue **value)
{
    if (type != ONNX_TYPE_SEQUENCE)
        return fail(ORT_NOT_IMPLEMENTED, "values other than tensors and their sequences are not "
                                         "implemented by Karat");
    karat_tensor **copies, *sequence = NULL;
    TRY_ALLOCATE(copies, calloc(count + 1, sizeof(karat_tensor *)));
    OrtStatus *status = NULL;
    for (size_t i = 0; i < count && !status; i++)
        status = copy_tensor(items[i], &copies[i]);
    if (!status)
        status = from_karat(
            karat_tensor_create_sequence((const karat_tensor *const *)copies, count, &sequence));
    for (size_t i = 0; i < count; i++)
        karat_tensor_free(copies[i]);
    free(copies);
    return status ? status : value_from_tensor(sequence, value);
}

OrtStatus *GetValueCount(const OrtValue *value, size_t *count)
{
    REQUIRE(value->array.type == KARAT_SEQUENCE, "the value is not a sequence");
    *count = (size_t)karat_tensor_count(value->array.tensor);
    return NULL;
}

OrtStatus *GetValue(const OrtValue *sequence, int index, OrtAllocator *allocator, OrtValue **value)
{
    (void)allocator;
    REQUIRE(sequence->array.type == KARAT_SEQUENCE, "the value is not a sequence");
    const karat_tensor *item = karat_tensor_item(sequence->array.tensor, index);
    REQUIRE(item, "the sequence has no item %d", index);
    TRY(expect_shared_type((ONNXTensorElementDataType)karat_tensor_type(item)));
    karat_tensor *copy;
    TRY(from_karat(karat_tensor_convert(item, karat_tensor_type(item), &copy)));
    return value_from_tensor(copy, value);
}
