/* The files of a golden bundle, and their entries in its manifest. docs/golden.md has the format.
 */
#ifndef KARAT_API_GOLDEN_BUNDLE_FILES_H
#define KARAT_API_GOLDEN_BUNDLE_FILES_H

#include "api/golden/staging.h"
#include "api/internal.h"
#include "api/text.h"

#define MANIFEST "manifest.json"
#define SIGNATURE "karat-golden"

typedef enum { FILES_PB, FILES_NPY, FILES_RAW } FileFormat;

typedef struct {
    Staging staging;
    FileFormat format;
    karat_sha256 *sha256;
} BundleFiles;

/* Writes `bytes` as `file`, and adds {"file": ..., "sha256": ...} without the closing brace. */
Status bundle_add_file(BundleFiles *files, const char *file, Span bytes, Text *manifest);

/* Writes a value to `stem` plus an extension, in the bundle's format and, if `with_pb`, as .pb too.
 * Adds its entry to `list`, after a comma unless it is the first. */
Status bundle_add_value(BundleFiles *files, const char *stem, bool with_pb, const Value *value,
                        const Tensor *tensor, Text *list);

#endif
