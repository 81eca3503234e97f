/* The options of sessions and of runs. Those that have no effect are ACCEPTED in slots.def. */
#include <inttypes.h>
#include <stdio.h>

#include "shim/shim.h"

OrtStatus *CreateSessionOptions(OrtSessionOptions **options)
{
    TRY_ALLOCATE(*options, calloc(1, sizeof **options));
    return NULL;
}

void ReleaseSessionOptions(OrtSessionOptions *options)
{
    if (!options)
        return;
    free(options->saved_path);
    pairs_clear(&options->entries);
    pairs_clear(&options->sizes);
    named_clear(&options->initializers);
    free(options);
}

static OrtStatus *copy_options(const OrtSessionOptions *options, OrtSessionOptions *copy)
{
    copy->threads = options->threads;
    copy->takes_threads_from_env = options->takes_threads_from_env;
    if (options->saved_path)
        TRY_ALLOCATE(copy->saved_path, strdup(options->saved_path));
    TRY(pairs_add_all(&copy->entries, &options->entries));
    TRY(pairs_add_all(&copy->sizes, &options->sizes));
    const NamedValues *initializers = &options->initializers;
    return AddExternalInitializers(copy, (const char *const *)initializers->names,
                                   (const OrtValue *const *)initializers->values,
                                   initializers->count);
}

OrtStatus *CloneSessionOptions(const OrtSessionOptions *options, OrtSessionOptions **copy)
{
    TRY(CreateSessionOptions(copy));
    OrtStatus *status = copy_options(options, *copy);
    if (status) {
        ReleaseSessionOptions(*copy);
        *copy = NULL;
    }
    return status;
}

OrtStatus *SetOptimizedModelFilePath(OrtSessionOptions *options, const ORTCHAR_T *path)
{
    free(options->saved_path);
    options->saved_path = NULL;
    if (path && *path)
        TRY_ALLOCATE(options->saved_path, system_path(path));
    return NULL;
}

OrtStatus *SetIntraOpNumThreads(OrtSessionOptions *options, int threads)
{
    options->threads = threads;
    return NULL;
}

OrtStatus *DisablePerSessionThreads(OrtSessionOptions *options)
{
    options->takes_threads_from_env = true;
    return NULL;
}

OrtStatus *AddFreeDimensionOverrideByName(OrtSessionOptions *options, const char *name,
                                          int64_t size)
{
    char decimal[24];
    snprintf(decimal, sizeof decimal, "%" PRId64, size);
    return pairs_set(&options->sizes, name, decimal);
}

OrtStatus *AddInitializer(OrtSessionOptions *options, const char *name, const OrtValue *value)
{
    REQUIRE(value && value_is_tensor(value), "an initializer must be a tensor");
    return named_set(&options->initializers, name, value);
}

OrtStatus *AddExternalInitializers(OrtSessionOptions *options, const char *const *names,
                                   const OrtValue *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        TRY(AddInitializer(options, names[i], values[i]));
    return NULL;
}

/* The library is not loaded. Making a session names any operator that Karat then lacks. */
OrtStatus *RegisterCustomOpsLibrary(OrtSessionOptions *options, const char *path, void **library)
{
    (void)options, (void)path;
    if (library)
        *library = NULL;
    return NULL;
}

OrtStatus *AddSessionConfigEntry(OrtSessionOptions *options, const char *key, const char *value)
{
    return pairs_set(&options->entries, key, value);
}

OrtStatus *HasSessionConfigEntry(const OrtSessionOptions *options, const char *key, int *answer)
{
    *answer = GetKeyValue(&options->entries, key) != NULL;
    return NULL;
}

/* Without `buffer`, it only gives the size. */
OrtStatus *GetSessionConfigEntry(const OrtSessionOptions *options, const char *key, char *buffer,
                                 size_t *size)
{
    const char *value = GetKeyValue(&options->entries, key);
    REQUIRE(value, "the options have no entry \"%s\"", key ? key : "");
    size_t needed = strlen(value) + 1, room = buffer ? *size : needed;
    *size = needed;
    REQUIRE(room >= needed, "the entry needs %zu bytes, and the buffer has %zu", needed, room);
    if (buffer)
        memcpy(buffer, value, needed);
    return NULL;
}

OrtStatus *GetSessionOptionsConfigEntries(const OrtSessionOptions *options,
                                          OrtKeyValuePairs **pairs)
{
    TRY_ALLOCATE(*pairs, calloc(1, sizeof **pairs));
    OrtStatus *status = pairs_add_all(*pairs, &options->entries);
    if (status) {
        ReleaseKeyValuePairs(*pairs);
        *pairs = NULL;
    }
    return status;
}

OrtStatus *CreateRunOptions(OrtRunOptions **options)
{
    TRY_ALLOCATE(*options, calloc(1, sizeof **options));
    (*options)->log_severity = -1;
    return NULL;
}

void ReleaseRunOptions(OrtRunOptions *options)
{
    if (!options)
        return;
    free(options->tag);
    pairs_clear(&options->entries);
    free(options);
}

OrtStatus *RunOptionsSetRunLogVerbosityLevel(OrtRunOptions *options, int level)
{
    options->log_verbosity = level;
    return NULL;
}

OrtStatus *RunOptionsGetRunLogVerbosityLevel(const OrtRunOptions *options, int *level)
{
    *level = options->log_verbosity;
    return NULL;
}

OrtStatus *RunOptionsSetRunLogSeverityLevel(OrtRunOptions *options, int level)
{
    options->log_severity = level;
    return NULL;
}

OrtStatus *RunOptionsGetRunLogSeverityLevel(const OrtRunOptions *options, int *level)
{
    *level = options->log_severity;
    return NULL;
}

OrtStatus *RunOptionsSetRunTag(OrtRunOptions *options, const char *tag)
{
    char *copy;
    TRY_ALLOCATE(copy, strdup(tag ? tag : ""));
    free(options->tag);
    options->tag = copy;
    return NULL;
}

OrtStatus *RunOptionsGetRunTag(const OrtRunOptions *options, const char **tag)
{
    *tag = options->tag ? options->tag : "";
    return NULL;
}

OrtStatus *AddRunConfigEntry(OrtRunOptions *options, const char *key, const char *value)
{
    return pairs_set(&options->entries, key, value);
}

const char *GetRunConfigEntry(const OrtRunOptions *options, const char *key)
{
    return GetKeyValue(&options->entries, key);
}
