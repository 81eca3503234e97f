/* I/O binding: inputs and outputs that are named once, for many runs. */
#include "shim/shim.h"

struct OrtIoBinding {
    NamedValues inputs;
    NamedValues outputs; /* NULL where each run makes a new value */
    NamedValues results; /* of the last run, or else the outputs that are bound */
};

OrtStatus *CreateIoBinding(OrtSession *session, OrtIoBinding **binding)
{
    (void)session;
    TRY_ALLOCATE(*binding, calloc(1, sizeof **binding));
    return NULL;
}

void ClearBoundInputs(OrtIoBinding *binding)
{
    named_clear(&binding->inputs);
}

void ClearBoundOutputs(OrtIoBinding *binding)
{
    named_clear(&binding->outputs);
    named_clear(&binding->results);
}

void ReleaseIoBinding(OrtIoBinding *binding)
{
    if (!binding)
        return;
    ClearBoundInputs(binding);
    ClearBoundOutputs(binding);
    free(binding);
}

OrtStatus *BindInput(OrtIoBinding *binding, const char *name, const OrtValue *value)
{
    REQUIRE(value, "the value to bind is NULL");
    return named_set(&binding->inputs, name, value);
}

OrtStatus *BindOutput(OrtIoBinding *binding, const char *name, const OrtValue *value)
{
    TRY(named_set(&binding->outputs, name, value));
    return named_set(&binding->results, name, value);
}

OrtStatus *BindOutputToDevice(OrtIoBinding *binding, const char *name, const OrtMemoryInfo *memory)
{
    TRY(expect_host_memory(memory));
    return BindOutput(binding, name, NULL);
}

OrtStatus *RunWithBinding(OrtSession *session, const OrtRunOptions *options,
                          const OrtIoBinding *binding)
{
    const NamedValues *inputs = &binding->inputs, *outputs = &binding->outputs;
    if (binding->results.count != outputs->count) /* half of a BindOutput failed */
        return &no_memory;
    OrtValue **results = binding->results.values;
    for (size_t i = 0; i < outputs->count; i++) {
        ReleaseValue(results[i]);
        results[i] = value_retain(outputs->values[i]);
    }
    return Run(session, options, (const char *const *)inputs->names,
               (const OrtValue *const *)inputs->values, inputs->count,
               (const char *const *)outputs->names, outputs->count, results);
}

/* The names come end to end, with no terminators. */
OrtStatus *GetBoundOutputNames(const OrtIoBinding *binding, OrtAllocator *allocator, char **text,
                               size_t **lengths, size_t *count)
{
    const NamedValues *outputs = &binding->outputs;
    *text = NULL;
    *lengths = NULL;
    *count = outputs->count;
    if (*count == 0)
        return NULL;
    TRY_ALLOCATE(*lengths, allocator->Alloc(allocator, *count * sizeof **lengths));
    size_t total = 0;
    for (size_t i = 0; i < *count; i++)
        total += (*lengths)[i] = strlen(outputs->names[i]);

    char *end = *text = allocator->Alloc(allocator, total + 1);
    if (!end) {
        allocator->Free(allocator, *lengths);
        return &no_memory;
    }
    for (size_t i = 0; i < *count; end += (*lengths)[i++])
        memcpy(end, outputs->names[i], (*lengths)[i]);
    return NULL;
}

OrtStatus *GetBoundOutputValues(const OrtIoBinding *binding, OrtAllocator *allocator,
                                OrtValue ***values, size_t *count)
{
    const NamedValues *results = &binding->results;
    *values = NULL;
    *count = 0;
    for (size_t i = 0; i < results->count; i++)
        REQUIRE(results->values[i], "output \"%s\" has no value until a run succeeds",
                results->names[i]);
    if (results->count > 0)
        TRY_ALLOCATE(*values, allocator->Alloc(allocator, results->count * sizeof(OrtValue *)));
    for (size_t i = 0; i < results->count; i++)
        (*values)[(*count)++] = value_retain(results->values[i]);
    return NULL;
}
