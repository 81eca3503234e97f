/* Reads the manifest of a golden bundle. docs/golden.md has the format. */
#ifndef KARAT_TOOLS_FORMATS_MANIFEST_H
#define KARAT_TOOLS_FORMATS_MANIFEST_H

#include <jansson.h>
#include <karat.h>

#include "tools/formats/tensors.h"
#include "tools/model/shapes.h"

typedef struct {
    char *path;
    const char *name, *sha256;
} RecordedFile;

typedef struct {
    const char *name, *sha256;
    karat_type type;
    Shape shape;
    Strings paths; /* one or more */
} RecordedTensor;

typedef struct {
    RecordedTensor *items;
    size_t count;
} RecordedTensors;

typedef enum { ROLE_INPUT, ROLE_OUTPUT, ROLE_INTERMEDIATE, ROLE_COUNT } Role;

typedef struct {
    const char *folder;
    char *path;
    RecordedTensors tensors[ROLE_COUNT];
} RecordedSet;

/* Paths start with the bundle's folder, and no name in the manifest leads out of it. */
typedef struct {
    json_t *document;    /* holds the strings */
    RecordedFile *files; /* the model, then its external data */
    size_t file_count;
    karat_precision precision;
    uint64_t seed;
    TensorFormat format;
    RecordedSet *sets; /* one or more */
    size_t set_count;
} Manifest;

/* Call release_manifest whether or not this succeeds. */
bool read_manifest(const char *folder, Manifest *manifest);
void release_manifest(Manifest *manifest);

#endif
