#include "core/system/paths.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

_Static_assert(PATH_MAX <= PATH_BYTES, "realpath may write that much");

bool path_resolve(const char *path, Path *resolved)
{
    return realpath(path, resolved->text) != NULL;
}

bool path_is_regular_file(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode);
}
