/* Writes named tensors, each as it comes, to an .npz archive, to a folder with a file for each, or
 * to a file for one. The result appears whole or not at all. */
#ifndef KARAT_TOOLS_FORMATS_DUMP_H
#define KARAT_TOOLS_FORMATS_DUMP_H

#include "tools/formats/npz.h"

typedef struct {
    TensorFormat format;
    bool to_folder;
    size_t count; /* of the arrays or files written */
    NpzWriter archive;
    Pending pending;
    FileNames file_names;
} Dump;

/* The extension of `path` tells a file from a folder. `format` is that of a folder's files, or
 * FORMAT_UNKNOWN. Call dump_end whether or not this succeeds. */
bool dump_begin(Dump *dump, const char *path, TensorFormat format);

bool dump_holds_one_tensor(const Dump *dump);

/* Sets aside a file of the folder, named after `stem`. NULL if the dump is no folder. */
const char *dump_reserve_file(Dump *dump, const char *stem);

/* `file` comes from dump_reserve_file, and `info` may be NULL. Only .pb can hold a sequence: in
 * other formats its items become NAME.0, NAME.1 and so on. */
bool dump_add(Dump *dump, const char *name, const char *file, const karat_value_info *info,
              const karat_tensor *tensor);

/* Keeps what was written only if `ok`. */
bool dump_end(Dump *dump, bool ok);

#endif
