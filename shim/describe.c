/* What a session tells about its model: inputs, outputs and metadata. */
#include "shim/shim.h"

/* Before version 4 of the file format, every initializer had to be listed as an input. */
static size_t count_overridable(const karat_model *model)
{
    return karat_model_describe(model)->ir_version < 4 ? 0 : karat_model_default_input_count(model);
}

static const karat_value_info *overridable(const karat_model *model, size_t index)
{
    return index < count_overridable(model) ? karat_model_default_input(model, index) : NULL;
}

#define DESCRIBE(Kind, count_of, declaration_of, inferred)                         \
    OrtStatus *SessionGet##Kind##Count(const OrtSession *session, size_t *count)   \
    {                                                                              \
        *count = count_of(session->model);                                         \
        return NULL;                                                               \
    }                                                                              \
    OrtStatus *SessionGet##Kind##Name(const OrtSession *session, size_t index,     \
                                      OrtAllocator *allocator, char **name)        \
    {                                                                              \
        const karat_value_info *declared = declaration_of(session->model, index);  \
        REQUIRE(declared, "index %zu is past the model's " #Kind "s", index);      \
        return allocate_string(allocator, declared->name, name);                   \
    }                                                                              \
    OrtStatus *SessionGet##Kind##TypeInfo(const OrtSession *session, size_t index, \
                                          OrtTypeInfo **type)                      \
    {                                                                              \
        const karat_value_info *declared = declaration_of(session->model, index);  \
        REQUIRE(declared, "index %zu is past the model's " #Kind "s", index);      \
        return type_from_declaration(declared, &session->sizes, inferred, type);   \
    }

DESCRIBE(Input, karat_model_input_count, karat_model_input, NULL)
DESCRIBE(Output, karat_model_output_count, karat_model_output,
         session->outputs ? &session->outputs[index] : NULL)
DESCRIBE(OverridableInitializer, count_overridable, overridable, NULL)

OrtStatus *SessionGetMemoryInfoForInputs(const OrtSession *session, const OrtMemoryInfo **memories,
                                         size_t count)
{
    (void)session;
    for (size_t i = 0; i < count; i++)
        memories[i] = cpu_memory();
    return NULL;
}

OrtStatus *SessionGetMemoryInfoForOutputs(const OrtSession *session, const OrtMemoryInfo **memories,
                                          size_t count)
{
    return SessionGetMemoryInfoForInputs(session, memories, count);
}

/* It may outlive its session, so it holds copies. */
struct OrtModelMetadata {
    OrtKeyValuePairs texts; /* by the name of the function that gives each */
    OrtKeyValuePairs custom;
    int64_t version;
};

void ReleaseModelMetadata(OrtModelMetadata *metadata)
{
    if (!metadata)
        return;
    pairs_clear(&metadata->texts);
    pairs_clear(&metadata->custom);
    free(metadata);
}

static OrtStatus *copy_metadata(const karat_model *model, OrtModelMetadata *metadata)
{
    const karat_model_info *info = karat_model_describe(model);
    const char *const texts[][2] = {{"ProducerName", info->producer},
                                    {"GraphName", info->graph_name},
                                    {"Domain", info->domain},
                                    {"Description", info->description}};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        if (texts[i][1])
            TRY(pairs_set(&metadata->texts, texts[i][0], texts[i][1]));
    for (size_t i = 0; i < karat_model_metadata_count(model); i++) {
        const char *key = karat_model_metadata_key(model, i);
        TRY(pairs_set(&metadata->custom, key, karat_model_metadata(model, key)));
    }
    metadata->version = info->model_version;
    return NULL;
}

OrtStatus *SessionGetModelMetadata(const OrtSession *session, OrtModelMetadata **metadata)
{
    TRY_ALLOCATE(*metadata, calloc(1, sizeof **metadata));
    OrtStatus *status = copy_metadata(session->model, *metadata);
    if (status) {
        ReleaseModelMetadata(*metadata);
        *metadata = NULL;
    }
    return status;
}

#define GET_TEXT(Name)                                                                           \
    OrtStatus *ModelMetadataGet##Name(const OrtModelMetadata *metadata, OrtAllocator *allocator, \
                                      char **text)                                               \
    {                                                                                            \
        return allocate_string(allocator, GetKeyValue(&metadata->texts, #Name), text);           \
    }

GET_TEXT(ProducerName)
GET_TEXT(GraphName)
GET_TEXT(Domain)
GET_TEXT(Description)
GET_TEXT(GraphDescription) /* Karat does not read it, so it is "" */

OrtStatus *ModelMetadataGetVersion(const OrtModelMetadata *metadata, int64_t *version)
{
    *version = metadata->version;
    return NULL;
}

OrtStatus *ModelMetadataLookupCustomMetadataMap(const OrtModelMetadata *metadata,
                                                OrtAllocator *allocator, const char *key,
                                                char **value)
{
    const char *found = GetKeyValue(&metadata->custom, key);
    *value = NULL;
    return found ? allocate_string(allocator, found, value) : NULL;
}

OrtStatus *ModelMetadataGetCustomMetadataMapKeys(const OrtModelMetadata *metadata,
                                                 OrtAllocator *allocator, char ***keys,
                                                 int64_t *count)
{
    const OrtKeyValuePairs *custom = &metadata->custom;
    *keys = NULL;
    *count = 0;
    if (custom->count == 0)
        return NULL;
    char **copies;
    TRY_ALLOCATE(copies, allocator->Alloc(allocator, custom->count * sizeof *copies));
    for (size_t i = 0; i < custom->count; i++) {
        OrtStatus *status = allocate_string(allocator, custom->keys[i], &copies[i]);
        if (!status)
            continue;
        while (i > 0)
            allocator->Free(allocator, copies[--i]);
        allocator->Free(allocator, copies);
        return status;
    }
    *keys = copies;
    *count = (int64_t)custom->count;
    return NULL;
}
