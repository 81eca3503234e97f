/* For fuzzing readers that take a path. */
#ifndef KARAT_TESTS_FUZZ_SCRATCH_FILE_H
#define KARAT_TESTS_FUZZ_SCRATCH_FILE_H

#include <stdio.h>
#include <stdlib.h>

#include "tools/cli/text.h"
#include "tools/formats/scratch.h"

/* It goes when the process does. */
static inline const char *scratch_folder(void)
{
    static char *folder;
    if (!folder)
        folder = scratch_create(P_tmpdir);
    if (!folder)
        abort();
    return folder;
}

/* Returns the path, for free(). */
static inline char *write_scratch_file(const char *name, const void *bytes, size_t size)
{
    char *path = format_text("%s/%s", scratch_folder(), name);
    remove(path); /* file systems flush a file that is written over */
    FILE *stream = fopen(path, "wb");
    if (!stream || fwrite(bytes, 1, size, stream) != size || fclose(stream) != 0)
        abort();
    return path;
}

#endif
