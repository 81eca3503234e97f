/* Tensors in files: .npy, .npz, ONNX's .pb and raw bytes. */
#ifndef KARAT_TOOLS_FORMATS_TENSORS_H
#define KARAT_TOOLS_FORMATS_TENSORS_H

#include <karat.h>

#include "tools/formats/file.h"
#include "tools/formats/pending.h"

typedef struct {
    char *name; /* "" if it has none */
    karat_tensor *tensor;
} NamedTensor;

/* Owns its names and tensors. Zeros are an empty list. */
typedef struct {
    NamedTensor *items;
    size_t count;
} Tensors;

void tensors_add(Tensors *tensors, const char *name, karat_tensor *tensor); /* takes the tensor */
const karat_tensor *tensors_find(const Tensors *tensors, const char *name); /* or NULL */
void tensors_release(Tensors *tensors);

/* In the order of the option `--format npy|pb|raw`. */
typedef enum { FORMAT_UNKNOWN, FORMAT_NPY, FORMAT_PB, FORMAT_RAW, FORMAT_NPZ } TensorFormat;

TensorFormat format_of_path(const char *path);     /* by its extension; raw is .bin or .raw */
const char *format_extension(TensorFormat format); /* ".npy" */

/* Adds the tensors of a file: all those of an .npz under their keys, that of a .pb under its stored
 * name, or that of an .npy or a raw file with no name. `info` may be NULL. It tells a sequence or
 * an optional from a tensor in a .pb, and gives the type and shape of raw bytes, where one size may
 * be open. */
bool read_tensors(const char *path, const karat_value_info *info, Tensors *tensors);

/* Writes one tensor as .npy, .pb or raw bytes; `name` and `info` (which may be NULL) are for .pb.
 * Errors of the stream are left for whoever closes it. */
bool write_tensor(FILE *stream, TensorFormat format, const char *name, const karat_value_info *info,
                  const karat_tensor *tensor);

#endif
