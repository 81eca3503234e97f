/* There is no file system. The embedder offers files by name, for reading, and they have no links.
 */
#include "core/system/files.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "core/system/host.h"
#include "core/system/paths.h"
#include "core/system/wasm/imports.h"

bool path_is_regular_file(const char *path)
{
    return embedder_file_size(path) >= 0;
}

/* A path that ends in "." is a folder, and every folder exists. */
bool path_resolve(const char *path, Path *resolved)
{
    char *text = resolved->text;
    size_t end = 0, length = 0;
    bool is_folder = false;
    for (; *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        is_folder = length <= 2 && strncmp(path, "..", length) == 0;
        if (is_folder && length == 2)
            while (end > 0 && text[--end] != '/')
                continue;
        else if (!is_folder)
            end += (size_t)snprintf(text + end, PATH_BYTES - end, "/%.*s", (int)length, path);
        if (end >= PATH_BYTES) {
            errno = ENAMETOOLONG;
            return false;
        }
    }
    text[0] = '/';
    text[end > 0 ? end : 1] = '\0';
    errno = ENOENT;
    return is_folder || path_is_regular_file(text);
}

Status buffer_map_file(const char *path, Buffer **buffer)
{
    *buffer = NULL;
    double size = embedder_file_size(path);
    if (size < 0)
        return fail(STATUS_IO, "cannot open %s: %s", path, strerror(ENOENT));
    TRY_ALLOCATE(*buffer, buffer_create(size < SIZE_MAX ? (size_t)size : SIZE_MAX));
    embedder_read_file(path, (*buffer)->data);
    return STATUS_OK;
}

/* ---- No buffer is ever mapped */

Status buffer_check_file(const Buffer *buffer)
{
    (void)buffer;
    return STATUS_OK;
}

void host_unmap(Buffer *mapped)
{
    (void)mapped;
}

void host_drop_pages(void *start, size_t bytes)
{
    (void)start, (void)bytes;
}

/* ---- Nothing can be written */

static Status refuse(void)
{
    return fail(STATUS_UNSUPPORTED, "there is no file system in WebAssembly");
}

bool path_is_folder(const char *path)
{
    (void)path;
    return false;
}

bool folder_is_vacant(const char *folder)
{
    (void)folder;
    return true;
}

char *path_follow_links(Pool *pool, const char *path)
{
    return pool_string(pool, path, strlen(path));
}

Status folder_walk(const char *folder, FolderVisitor *visit, void *context)
{
    (void)folder, (void)visit, (void)context;
    return refuse();
}

Status folder_create_beside(Pool *pool, const char *path, const char *prefix, char **created)
{
    (void)pool, (void)path, (void)prefix, (void)created;
    return refuse();
}

void folder_remove(const char *folder)
{
    (void)folder;
}

Status file_create(char *path, const void *head, size_t head_size, const void *body, size_t size)
{
    (void)path, (void)head, (void)head_size, (void)body, (void)size;
    return refuse();
}

Status path_replace(const char *made, const char *destination)
{
    (void)made, (void)destination;
    return refuse();
}
