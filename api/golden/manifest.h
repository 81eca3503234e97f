/* What a golden bundle's manifest.json says. docs/golden.md has the format. The library only writes
 * it: the reader is the command's, in tools/formats/manifest.c. */
#ifndef KARAT_API_GOLDEN_MANIFEST_H
#define KARAT_API_GOLDEN_MANIFEST_H

#include "api/internal.h"
#include "api/text.h"

#define MANIFEST "manifest.json"
#define SIGNATURE "\"karat-golden\""
#define MODEL_FILE "model.onnx"
#define SET_FOLDER "test_data_set_" /* and its number */

/* All that the names of the files in a data set are made of. */
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

enum { DIGEST_BYTES = 32, HEX_BYTES = 2 * DIGEST_BYTES + 1 };

typedef struct {
    const char *file;
    char sha256[HEX_BYTES];
} FileEntry;

typedef struct {
    const char *name;
    Type type;
    Shape shape;
    char sha256[HEX_BYTES];
    const char *files[2]; /* .pb, .npy or .bin, or .pb and one of the others */
    int file_count;
} TensorEntry;

typedef struct {
    TensorEntry *items;
    int count;
} TensorEntries;

typedef struct {
    const char *label;
    TensorEntries inputs, outputs, intermediates;
} SetEntry;

typedef struct {
    FileEntry *files; /* the model, then its external data */
    int file_count;
    Precision precision;
    uint64_t seed;
    const char *format; /* "pb", "npy" or "raw" */
    SetEntry *sets;
    int set_count;
} Manifest;

void manifest_print(const Manifest *manifest, Text *text);

/* The words with which a manifest names one of the model's files. */
void manifest_print_file_name(const char *file, Text *text);

#endif
