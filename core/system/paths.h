/* What the file system says about a path. */
#ifndef KARAT_CORE_SYSTEM_PATHS_H
#define KARAT_CORE_SYSTEM_PATHS_H

#include <stdbool.h>

enum { PATH_BYTES = 4096 };

typedef struct {
    char text[PATH_BYTES];
} Path;

/* The absolute path of a file that exists, with every link followed, and with "/" between its parts
 * on every system. On failure errno says why. */
bool path_resolve(const char *path, Path *resolved);
bool path_resolve_in(const char *folder, const char *name, Path *resolved);

/* The text before the last separator, or "." if there is none. */
Path path_parent(const char *path);

/* Whether the path is absolute, or its ".." steps lead above where it starts. On Windows, also
 * whether it names a drive or a file's hidden stream. */
bool path_climbs_out(const char *path);

bool path_is_regular_file(const char *path);

#endif
