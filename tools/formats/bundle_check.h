/* Checks of a golden bundle's files against its manifest. Each fails with what is wrong. */
#ifndef KARAT_TOOLS_FORMATS_BUNDLE_CHECK_H
#define KARAT_TOOLS_FORMATS_BUNDLE_CHECK_H

#include "tools/formats/manifest.h"

bool expect_file(const char *path, const char *sha256);

/* The type, the shape and the hash. */
bool expect_tensor(const RecordedTensor *recorded, const karat_tensor *tensor);

/* That the tensor at `index` of a set's list has the files that the format gives it. */
bool expect_file_names(const Manifest *manifest, const RecordedSet *set, Role role, size_t index);

/* Reads the first of a tensor's files. `declared` is the model's input or output, or else NULL.
 * `*tensor` is NULL for a raw file, which only its hash can check. */
bool read_stored(const RecordedTensor *recorded, const karat_value_info *declared,
                 karat_tensor **tensor);

/* That each byte of a file, its header included, is what Karat writes for `tensor`. */
bool expect_stored(const RecordedTensor *recorded, const karat_value_info *declared,
                   const char *path, const karat_tensor *tensor);

/* Adds each file that is named as a tensor of a data set, and that the manifest does not list. */
bool find_unlisted(const char *folder, const Manifest *manifest, Strings *paths);

#endif
