/* What the file system says about a path. */
#ifndef KARAT_CORE_SYSTEM_PATHS_H
#define KARAT_CORE_SYSTEM_PATHS_H

#include <limits.h>
#include <stdbool.h>

typedef struct {
    char text[PATH_MAX];
} Path;

/* The absolute path of a file that exists, with every link followed. On failure errno says why. */
bool path_resolve(const char *path, Path *resolved);
bool path_resolve_in(const char *folder, const char *name, Path *resolved);

/* The text before the last separator, or "." if there is none. */
Path path_parent(const char *path);

bool path_is_regular_file(const char *path);

#endif
