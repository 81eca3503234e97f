/* What follows from the text of a path. */
#include "core/system/paths.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#ifdef _WIN32
static const char SEPARATORS[] = "/\\";
static const bool HAS_DRIVES = true;
#else
static const char SEPARATORS[] = "/";
static const bool HAS_DRIVES = false;
#endif

bool path_resolve_in(const char *folder, const char *name, Path *resolved)
{
    Path joined;
    if (snprintf(joined.text, PATH_BYTES, "%s/%s", folder, name) >= PATH_BYTES) {
        errno = ENAMETOOLONG;
        return false;
    }
    return path_resolve(joined.text, resolved);
}

Path path_parent(const char *path)
{
    Path parent = {"."};
    const char *slash = NULL;
    for (const char *rest = path; (rest = strpbrk(rest, SEPARATORS)); rest++)
        slash = rest;
    if (slash)
        snprintf(parent.text, PATH_BYTES, "%.*s", slash == path ? 1 : (int)(slash - path), path);
    else if (HAS_DRIVES && path[0] && path[1] == ':') /* in that drive's current folder */
        snprintf(parent.text, PATH_BYTES, "%c:.", path[0]);
    return parent;
}

bool path_climbs_out(const char *path)
{
    if (strspn(path, SEPARATORS) > 0 || (HAS_DRIVES && strchr(path, ':')))
        return true;
    for (int depth = 0; *path; path += strspn(path, SEPARATORS)) {
        size_t length = strcspn(path, SEPARATORS);
        if (length == 2 && strncmp(path, "..", 2) == 0)
            depth--;
        else if (length != 1 || *path != '.')
            depth++;
        if (depth < 0)
            return true;
        path += length;
    }
    return false;
}
