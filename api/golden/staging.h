/* A folder that appears whole or not at all: it is filled under a hidden name, then renamed. */
#ifndef KARAT_API_GOLDEN_STAGING_H
#define KARAT_API_GOLDEN_STAGING_H

#include "api/internal.h"

/* Zero it first, and release it whatever happens. */
typedef struct {
    char *destination;
    char *hidden; /* beside the destination; holds `folder` */
    char *folder;
    Pool pool;
} Staging;

Status staging_begin(Staging *staging, const char *destination);

/* Writes a new file, `head` and then `body`, and the folders that lead to it. `name` may be any
 * text: one that would lead out of the folder is refused. */
Status staging_write(Staging *staging, const char *name, Span head, Span body);

/* Writes a value as a .pb file of ONNX test data. `declared` may be NULL. */
Status staging_write_value(Staging *staging, const char *file, const Tensor *value,
                           const char *name, const Declaration *declared);

/* As karat_put_in_place. */
Status staging_commit(Staging *staging);
void staging_release(Staging *staging);

#endif
