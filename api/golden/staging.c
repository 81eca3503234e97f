#include "api/golden/staging.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/text.h"

enum { OPEN_FOLDERS = 16 }; /* the descriptors that a walk may hold */

static Status cannot_write(const Staging *staging)
{
    return fail(STATUS_IO, "cannot write %s: %s", staging->destination, strerror(errno));
}

bool folder_is_vacant(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return errno == ENOENT;
    int entries = 0;
    while (readdir(listing))
        entries++;
    closedir(listing);
    return entries <= 2; /* . and .. */
}

/* The folders that lead to `path`, after its first `known` characters. */
static bool make_parents(char *path, size_t known)
{
    for (char *slash = strchr(path + known, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        bool made = mkdir(path, 0777) == 0 || errno == EEXIST;
        *slash = '/';
        if (!made)
            return false;
    }
    return true;
}

Status staging_begin(Staging *staging, const char *destination)
{
    if (!*destination)
        return fail(STATUS_BAD_INPUT, "the name of the folder is empty");
    char resolved[PATH_MAX];
    if (realpath(destination, resolved))
        destination = resolved;
    size_t length = strlen(destination);
    while (length > 1 && destination[length - 1] == '/')
        length--;
    TRY_ALLOCATE(staging->destination, pool_string(&staging->pool, destination, length));

    const char *slash = strrchr(staging->destination, '/');
    char *hidden;
    TRY_ALLOCATE(hidden, pool_format(&staging->pool, "%.*s.karat-XXXXXX",
                                     slash ? (int)(slash + 1 - staging->destination) : 0,
                                     staging->destination));
    if (!make_parents(hidden, 1) || !mkdtemp(hidden))
        return cannot_write(staging);
    staging->hidden = hidden;
    TRY_ALLOCATE(staging->folder, pool_format(&staging->pool, "%s/new", hidden));
    return mkdir(staging->folder, 0777) == 0 ? STATUS_OK : cannot_write(staging);
}

static bool write_all(int file, Span bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written = write(file, bytes.data + done, bytes.size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

Status staging_write(Staging *staging, const char *name, Span head, Span body)
{
    char *path;
    TRY_ALLOCATE(path, pool_format(&staging->pool, "%s/%s", staging->folder, name));
    size_t known = strlen(staging->folder);
    if (*name == '/' || strstr(path + known, "/../"))
        return fail(STATUS_UNSUPPORTED, "the file \"%s\" would lie outside %s", name,
                    staging->destination);

    int file = make_parents(path, known + 1)
                   ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)
                   : -1;
    if (file < 0)
        return error_context(cannot_write(staging), "%s", name);
    Status status = write_all(file, head) && write_all(file, body) && fsync(file) == 0
                        ? STATUS_OK
                        : cannot_write(staging);
    if (close(file) != 0 && status == STATUS_OK)
        status = cannot_write(staging);
    return status;
}

Status staging_write_value(Staging *staging, const char *file, const Tensor *value,
                           const char *name, const Declaration *declared)
{
    ValueFile kind = value->type == TYPE_SEQUENCE ? VALUE_FILE_SEQUENCE : VALUE_FILE_TENSOR;
    if (value->type == TYPE_NONE || (declared && declared->is_optional))
        kind = VALUE_FILE_OPTIONAL;
    Pool scratch = {0};
    void *bytes = NULL;
    size_t size;
    Status status = value_file_encode(value, name, kind, &scratch, &bytes, &size);
    if (status == STATUS_OK)
        status = staging_write(staging, file, (Span){0}, (Span){bytes, size});
    memory_free(bytes);
    pool_free(&scratch);
    return status;
}

Status staging_commit(Staging *staging)
{
    if (rename(staging->folder, staging->destination) == 0)
        return STATUS_OK;
    if (errno != ENOTEMPTY && errno != EEXIST)
        return cannot_write(staging);
    if (renameat2(AT_FDCWD, staging->folder, AT_FDCWD, staging->destination, RENAME_EXCHANGE) == 0)
        return STATUS_OK;

    /* Not every file system can exchange two names in one step. */
    char *old;
    TRY_ALLOCATE(old, pool_format(&staging->pool, "%s/old", staging->hidden));
    if (rename(staging->destination, old) != 0)
        return cannot_write(staging);
    if (rename(staging->folder, staging->destination) == 0)
        return STATUS_OK;
    Status status = cannot_write(staging);
    if (rename(old, staging->destination) != 0)
        staging->hidden = NULL; /* it holds the only copy */
    return status;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    (void)remove(path);
    return 0;
}

void staging_release(Staging *staging)
{
    if (staging->hidden)
        nftw(staging->hidden, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    pool_free(&staging->pool);
    *staging = (Staging){0};
}
