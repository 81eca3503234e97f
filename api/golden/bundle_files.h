/* Writes the files of a golden bundle, and enters each in its manifest. */
#ifndef KARAT_API_GOLDEN_BUNDLE_FILES_H
#define KARAT_API_GOLDEN_BUNDLE_FILES_H

#include "api/golden/manifest.h"
#include "api/golden/staging.h"

typedef struct {
    Staging staging; /* its pool holds the manifest's lists too */
    Manifest manifest;
    karat_sha256 *sha256;
} BundleFiles;

/* The model's file, and those of its external data. */
Status bundle_add_model(BundleFiles *files, const karat_model *model);

/* Writes a value to `stem` plus an extension, in the bundle's format and, if `with_pb`, as .pb too.
 */
Status bundle_add_value(BundleFiles *files, const char *stem, bool with_pb, const Value *value,
                        const Tensor *tensor, TensorEntries *list);

#endif
