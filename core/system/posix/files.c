#include "core/system/files.h"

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

#include "core/system/posix/dialect.h"

static Status system_failure(void)
{
    return fail(STATUS_IO, "%s", strerror(errno));
}

bool path_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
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

char *path_follow_links(Pool *pool, const char *path)
{
    char real[PATH_MAX];
    if (realpath(path, real))
        path = real;
    return pool_string(pool, path, strlen(path));
}

/* `name` has room for PATH_MAX bytes, and starts with the `length` of them that lead here. */
static Status walk(int parent, const char *folder, char *name, size_t length, FolderVisitor *visit,
                   void *context)
{
    int descriptor = openat(parent, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = descriptor < 0 ? NULL : fdopendir(descriptor);
    Status status = listing ? STATUS_OK : system_failure();
    for (const struct dirent *entry; status == STATUS_OK && (entry = readdir(listing));) {
        const char *own = entry->d_name;
        if (strcmp(own, ".") == 0 || strcmp(own, "..") == 0)
            continue;
        size_t end =
            length + snprintf(name + length, PATH_MAX - length, length ? "/%s" : "%s", own);
        struct stat about;
        bool is_folder =
            fstatat(descriptor, own, &about, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(about.st_mode);
        status = end < PATH_MAX ? visit(context, name, is_folder)
                                : fail(STATUS_IO, "%s", strerror(ENAMETOOLONG));
        if (status == STATUS_OK && is_folder)
            status = walk(descriptor, own, name, end, visit, context);
    }
    if (descriptor >= 0)
        (void)(listing ? closedir(listing) : close(descriptor));
    return status;
}

Status folder_walk(const char *folder, FolderVisitor *visit, void *context)
{
    char name[PATH_MAX];
    return walk(AT_FDCWD, folder, name, 0, visit, context);
}

static bool make_parents(char *path)
{
    char *slash = strrchr(path, '/');
    if (!slash || slash == path)
        return true;
    *slash = '\0';
    bool made =
        path_is_folder(path) || (make_parents(path) && (mkdir(path, 0777) == 0 || errno == EEXIST));
    *slash = '/';
    return made;
}

Status folder_create_beside(Pool *pool, const char *path, const char *prefix, char **created)
{
    size_t parent = strlen(path);
    while (parent > 1 && path[parent - 1] == '/')
        parent--;
    while (parent > 0 && path[parent - 1] != '/')
        parent--;
    size_t size = parent + strlen(prefix) + sizeof "XXXXXX";
    char *name;
    TRY_ALLOCATE(name, pool_allocate(pool, size, 1));
    (void)snprintf(name, size, "%.*s%sXXXXXX", (int)parent, path, prefix);
    if (!make_parents(name) || !mkdtemp(name))
        return system_failure();
    *created = name;
    return STATUS_OK;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    (void)remove(path);
    return 0;
}

void folder_remove(const char *folder)
{
    enum { OPEN_FOLDERS = 16 }; /* the descriptors that the walk may hold */
    nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static bool write_all(int file, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(file, bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

Status file_create(char *path, const void *head, size_t head_size, const void *body, size_t size)
{
    int file = make_parents(path) ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;
    if (file < 0)
        return system_failure();
    bool written =
        write_all(file, head, head_size) && write_all(file, body, size) && fsync(file) == 0;
    Status status = written ? STATUS_OK : system_failure();
    return close(file) != 0 && written ? system_failure() : status;
}

/* ---- Replacing */

typedef struct {
    const char *made, *destination;
} Replacement;

/* Gives a new file or folder the owner and the permissions of the one that it replaces. Some file
 * systems keep neither, so nothing here is a failure. An empty name stands for the top. */
static Status inherit_access(void *context, const char *name, bool is_folder)
{
    const Replacement *replacement = context;
    const char *slash = *name ? "/" : "";
    char made[PATH_MAX], old[PATH_MAX];
    struct stat was, is;
    if (snprintf(made, PATH_MAX, "%s%s%s", replacement->made, slash, name) >= PATH_MAX ||
        snprintf(old, PATH_MAX, "%s%s%s", replacement->destination, slash, name) >= PATH_MAX ||
        lstat(old, &was) != 0 || lstat(made, &is) != 0 || S_ISLNK(is.st_mode) ||
        (was.st_mode & S_IFMT) != (is.st_mode & S_IFMT))
        return STATUS_OK;

    /* A folder that its owner cannot write could be neither moved nor removed. */
    mode_t mode = is_folder ? (was.st_mode & ~S_IFMT) | S_IRWXU : was.st_mode & 0777;
    if (chown(made, was.st_uid, was.st_gid) != 0 && is.st_gid != was.st_gid &&
        chown(made, (uid_t)-1, was.st_gid) != 0)
        mode &= ~(mode_t)S_IRWXG | (mode & S_IRWXO) << 3; /* another group gets what all get */
    (void)chmod(made, mode);
    return STATUS_OK;
}

/* For file systems, such as NFS, that cannot exchange two names. Between the steps the old folder
 * is at `aside`, which nothing tidies away, so that no failure or kill loses it. */
static Status replace_in_steps(const char *made, const char *destination, const char *aside)
{
    if (rename(destination, aside) != 0) {
        Status status = system_failure();
        rmdir(aside);
        return status;
    }
    if (rename(made, destination) == 0) {
        folder_remove(aside);
        return STATUS_OK;
    }
    Status status = system_failure();
    if (rename(aside, destination) != 0)
        error_set("%s; what was there is now in %s", error_message(), aside);
    return status;
}

Status path_replace(const char *made, const char *destination)
{
    Replacement replacement = {made, destination};
    bool is_folder = path_is_folder(made);
    if (is_folder && !folder_is_vacant(destination))
        TRY(folder_walk(made, inherit_access, &replacement));
    TRY(inherit_access(&replacement, "", is_folder));

    if (rename(made, destination) == 0)
        return STATUS_OK;
    if (!is_folder || (errno != ENOTEMPTY && errno != EEXIST))
        return system_failure();
    if (exchange_names(made, destination)) {
        folder_remove(made);
        return STATUS_OK;
    }
    Pool pool = {0};
    char *aside;
    Status status = folder_create_beside(&pool, destination, "karat-replaced-", &aside);
    if (status == STATUS_OK)
        status = replace_in_steps(made, destination, aside);
    pool_free(&pool);
    return status;
}
