/* Descriptions of types and shapes, for values and for what a model declares. */
#include "shim/shim.h"

struct OrtTensorTypeAndShapeInfo {
    ONNXTensorElementDataType type;
    bool has_shape;
    size_t rank;
    int64_t dims[KARAT_MAX_RANK];
    char *names[KARAT_MAX_RANK]; /* or NULL */
};

/* A tensor, perhaps in a sequence, perhaps in an optional. */
struct OrtTypeInfo {
    bool is_optional, is_sequence;
    OrtTensorTypeAndShapeInfo tensor;
};

static void drop_names(OrtTensorTypeAndShapeInfo *info)
{
    for (int i = 0; i < KARAT_MAX_RANK; i++) {
        free(info->names[i]);
        info->names[i] = NULL;
    }
}

OrtStatus *CreateTensorTypeAndShapeInfo(OrtTensorTypeAndShapeInfo **info)
{
    TRY_ALLOCATE(*info, calloc(1, sizeof **info));
    return NULL;
}

void ReleaseTensorTypeAndShapeInfo(OrtTensorTypeAndShapeInfo *info)
{
    if (info)
        drop_names(info);
    free(info);
}

OrtStatus *SetTensorElementType(OrtTensorTypeAndShapeInfo *info, ONNXTensorElementDataType type)
{
    info->type = type;
    return NULL;
}

OrtStatus *SetDimensions(OrtTensorTypeAndShapeInfo *info, const int64_t *dims, size_t rank)
{
    REQUIRE(rank <= KARAT_MAX_RANK, "a rank of %zu is over Karat's limit of %d", rank,
            KARAT_MAX_RANK);
    for (size_t i = 0; i < rank; i++)
        info->dims[i] = dims[i];
    info->rank = rank;
    info->has_shape = true;
    return NULL;
}

OrtStatus *SetSymbolicDimensions(OrtTensorTypeAndShapeInfo *info, const char **names, size_t rank)
{
    REQUIRE(rank <= KARAT_MAX_RANK, "a rank of %zu is over Karat's limit of %d", rank,
            KARAT_MAX_RANK);
    drop_names(info);
    for (size_t i = 0; i < rank; i++)
        if (names[i])
            TRY_ALLOCATE(info->names[i], strdup(names[i]));
    return NULL;
}

OrtStatus *GetTensorElementType(const OrtTensorTypeAndShapeInfo *info,
                                ONNXTensorElementDataType *type)
{
    *type = info->type;
    return NULL;
}

bool TensorTypeAndShape_HasShape(const OrtTensorTypeAndShapeInfo *info)
{
    return info->has_shape;
}

OrtStatus *GetDimensionsCount(const OrtTensorTypeAndShapeInfo *info, size_t *rank)
{
    *rank = info->rank;
    return NULL;
}

OrtStatus *GetDimensions(const OrtTensorTypeAndShapeInfo *info, int64_t *dims, size_t room)
{
    for (size_t i = 0; i < room && i < info->rank; i++)
        dims[i] = info->dims[i];
    return NULL;
}

OrtStatus *GetSymbolicDimensions(const OrtTensorTypeAndShapeInfo *info, const char **names,
                                 size_t room)
{
    for (size_t i = 0; i < room && i < info->rank; i++)
        names[i] = info->names[i] ? info->names[i] : "";
    return NULL;
}

/* With an open size the count is -1, as a size_t. */
OrtStatus *GetTensorShapeElementCount(const OrtTensorTypeAndShapeInfo *info, size_t *count)
{
    bool is_open = false;
    *count = 1;
    for (size_t i = 0; i < info->rank; i++) {
        is_open |= info->dims[i] < 0;
        *count *= (size_t)info->dims[i];
    }
    if (is_open)
        *count = SIZE_MAX;
    return NULL;
}

static OrtTensorTypeAndShapeInfo describe_array(const karat_array *array)
{
    OrtTensorTypeAndShapeInfo info = {.type = (ONNXTensorElementDataType)array->type,
                                      .has_shape = true,
                                      .rank = (size_t)array->rank};
    memcpy(info.dims, array->dims, sizeof info.dims);
    return info;
}

OrtStatus *GetTensorTypeAndShape(const OrtValue *value, OrtTensorTypeAndShapeInfo **info)
{
    REQUIRE(value && value_is_tensor(value), "the value is not a tensor");
    TRY_ALLOCATE(*info, malloc(sizeof **info));
    **info = describe_array(&value->array);
    return NULL;
}

void ReleaseTypeInfo(OrtTypeInfo *type)
{
    if (type)
        drop_names(&type->tensor);
    free(type);
}

/* The names in `given` are borrowed. */
static OrtStatus *copy_type(OrtTypeInfo given, OrtTypeInfo **type)
{
    TRY_ALLOCATE(*type, malloc(sizeof **type));
    **type = given;
    memset((*type)->tensor.names, 0, sizeof given.tensor.names);
    OrtStatus *status = SetSymbolicDimensions(&(*type)->tensor, (const char **)given.tensor.names,
                                              given.tensor.rank);
    if (status) {
        ReleaseTypeInfo(*type);
        *type = NULL;
    }
    return status;
}

/* ONNX Runtime numbers its last types in the order in which it gained them. */
static ONNXTensorElementDataType element_type(karat_type type)
{
    enum { ORT_UINT2 = 24, ORT_INT2 = 25, ORT_FLOAT8E8M0 = 26 };
    switch (type) {
    case KARAT_UINT2:
        return ORT_UINT2;
    case KARAT_INT2:
        return ORT_INT2;
    case KARAT_FLOAT8E8M0:
        return ORT_FLOAT8E8M0;
    default:
        return (ONNXTensorElementDataType)type;
    }
}

OrtStatus *type_from_declaration(const karat_value_info *declared, const OrtKeyValuePairs *sizes,
                                 const karat_array *inferred, OrtTypeInfo **type)
{
    int rank = inferred ? inferred->rank : declared->rank;
    const int64_t *dims = inferred ? inferred->dims : declared->dims;
    OrtTypeInfo given = {.is_optional = declared->is_optional,
                         .is_sequence = declared->is_sequence,
                         .tensor = {.type = element_type(declared->type), .has_shape = rank >= 0}};
    for (int i = 0; i < rank; i++) {
        const char *name = i < declared->rank ? declared->dim_names[i] : NULL;
        const char *size = GetKeyValue(sizes, name);
        given.tensor.dims[i] = size ? strtoll(size, NULL, 10) : dims[i];
        given.tensor.names[i] = given.tensor.dims[i] < 0 ? (char *)name : NULL;
        given.tensor.rank++;
    }
    return copy_type(given, type);
}

OrtStatus *GetTypeInfo(const OrtValue *value, OrtTypeInfo **type)
{
    *type = NULL;
    if (value->array.type == KARAT_NONE)
        return NULL;
    if (value_is_tensor(value))
        return copy_type((OrtTypeInfo){.tensor = describe_array(&value->array)}, type);
    const karat_tensor *first = karat_tensor_item(value->array.tensor, 0);
    karat_type element = first ? karat_tensor_type(first) : KARAT_UNDEFINED;
    return copy_type((OrtTypeInfo){.is_sequence = true, .tensor.type = element_type(element)},
                     type);
}

static ONNXType outermost(const OrtTypeInfo *type)
{
    if (type->is_optional)
        return ONNX_TYPE_OPTIONAL;
    return type->is_sequence ? ONNX_TYPE_SEQUENCE : ONNX_TYPE_TENSOR;
}

OrtStatus *GetOnnxTypeFromTypeInfo(const OrtTypeInfo *type, ONNXType *kind)
{
    *kind = outermost(type);
    return NULL;
}

OrtStatus *GetDenotationFromTypeInfo(const OrtTypeInfo *type, const char **text, size_t *length)
{
    (void)type;
    *text = "";
    *length = 0;
    return NULL;
}

OrtStatus *CastTypeInfoToTensorInfo(const OrtTypeInfo *type, const OrtTensorTypeAndShapeInfo **info)
{
    *info = outermost(type) == ONNX_TYPE_TENSOR ? &type->tensor : NULL;
    return NULL;
}

OrtStatus *CastTypeInfoToSequenceTypeInfo(const OrtTypeInfo *type, const OrtSequenceTypeInfo **info)
{
    *info = outermost(type) == ONNX_TYPE_SEQUENCE ? type : NULL;
    return NULL;
}

OrtStatus *CastTypeInfoToOptionalTypeInfo(const OrtTypeInfo *type, const OrtOptionalTypeInfo **info)
{
    *info = outermost(type) == ONNX_TYPE_OPTIONAL ? type : NULL;
    return NULL;
}

OrtStatus *CastTypeInfoToMapTypeInfo(const OrtTypeInfo *type, const OrtMapTypeInfo **info)
{
    (void)type;
    *info = NULL;
    return NULL;
}

OrtStatus *GetSequenceElementType(const OrtSequenceTypeInfo *sequence, OrtTypeInfo **type)
{
    return copy_type((OrtTypeInfo){.tensor = sequence->tensor}, type);
}

OrtStatus *GetOptionalContainedTypeInfo(const OrtOptionalTypeInfo *optional, OrtTypeInfo **type)
{
    return copy_type(
        (OrtTypeInfo){.is_sequence = optional->is_sequence, .tensor = optional->tensor}, type);
}
