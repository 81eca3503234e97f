#include "core/system/paths.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool path_resolve(const char *path, Path *resolved)
{
    return realpath(path, resolved->text) != NULL;
}

bool path_resolve_in(const char *folder, const char *name, Path *resolved)
{
    Path joined;
    if (snprintf(joined.text, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    return path_resolve(joined.text, resolved);
}

Path path_parent(const char *path)
{
    Path parent = {"."};
    const char *slash = strrchr(path, '/');
    if (slash)
        snprintf(parent.text, PATH_MAX, "%.*s", slash == path ? 1 : (int)(slash - path), path);
    return parent;
}

bool path_is_regular_file(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode);
}
