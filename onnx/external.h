/* External data: tensors that a model keeps in other files.
 *
 * A model names those files itself, so it could ask for any file that the process may read. It gets
 * only regular files inside its own folder, after symbolic links are followed. The exception is a
 * cache such as Hugging Face's, where the folder holds only links into the cache's own stores. */
#ifndef KARAT_ONNX_EXTERNAL_H
#define KARAT_ONNX_EXTERNAL_H

#include "onnx/names.h"
#include "onnx/wire.h"

/* Bytes, and the buffer that holds them. */
typedef struct {
    Span bytes;
    Buffer *storage; /* NULL if they are borrowed, and so must be copied */
} Stored;

typedef struct {
    const char *location; /* as the model writes it */
    Stored contents;
} ExternalFile;

/* Zero it; then set one of the first two members, or add every file. */
typedef struct {
    const char *model_path;
    const char *folder;

    ExternalFile *files; /* all that were read so far, in that order */
    int count;
    Names locations;
    Pool pool;
} ExternalFiles;

/* Supplies a file, which is then not looked for on disk. Takes a reference to its storage. */
Status external_add(ExternalFiles *files, const char *location, Stored contents);

/* The `size` bytes that a tensor's external_data entries point at. They last as long as `files`. */
Status external_read(ExternalFiles *files, const Onnx__Tensor *tensor, size_t size, Stored *data);

void external_free(ExternalFiles *files);

#endif
