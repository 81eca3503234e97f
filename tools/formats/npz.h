/* NumPy's .npz format: a zip archive with a file KEY.npy for each array. */
#ifndef KARAT_TOOLS_FORMATS_NPZ_H
#define KARAT_TOOLS_FORMATS_NPZ_H

#include <zip.h>

#include "tools/formats/tensors.h"

bool npz_read(const char *path, Tensors *tensors);

/* libzip writes an archive only when it is closed. Until then the arrays wait in a file on the
 * disk, so an archive may be larger than memory. */
typedef struct {
    Pending pending;
    zip_t *archive;
    FILE *spool;
    char *spool_path;
} NpzWriter;

/* Call npz_end whether or not npz_begin succeeds. It keeps the archive only if `ok`. */
bool npz_begin(NpzWriter *writer, const char *path);
bool npz_add(NpzWriter *writer, const char *key, const karat_tensor *tensor);
bool npz_end(NpzWriter *writer, bool ok);

#endif
