/* A file as a Buffer: see memory.h. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/system/host.h"
#include "core/system/posix/dialect.h"

/* Follows its Buffer in one allocation. */
typedef struct MappedFile {
    struct stat about;
    char path[PATH_MAX];
} MappedFile;

static Status read_whole(int descriptor, const char *path, Buffer *buffer)
{
    for (size_t done = 0; done < buffer->bytes;) {
        ssize_t count = read(descriptor, (char *)buffer->data + done, buffer->bytes - done);
        if (count < 0 && errno != EINTR)
            return fail(STATUS_IO, "cannot read %s: %s", path, strerror(errno));
        if (count == 0)
            buffer->bytes = done;
        done += count > 0 ? (size_t)count : 0;
    }
    return STATUS_OK;
}

static Status map_whole(int descriptor, const char *path, const struct stat *about, Buffer *buffer)
{
    void *data = mmap(NULL, (size_t)about->st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED)
        return fail(errno == ENOMEM ? STATUS_NO_MEMORY : STATUS_IO, "cannot map %s: %s", path,
                    strerror(errno));
    buffer->mapped = buffer->data;
    buffer->data = data;
    buffer->bytes = (size_t)about->st_size;
    buffer->mapped->about = *about;
    if (!realpath(path, buffer->mapped->path))
        buffer->mapped->path[0] = '\0';
    wait_for_next_tick(time_written(about));
    return STATUS_OK;
}

static Status map_descriptor(int descriptor, const char *path, Buffer **buffer)
{
    struct stat file;
    if (fstat(descriptor, &file) != 0)
        return fail(STATUS_IO, "cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(file.st_mode))
        return fail(STATUS_IO, "cannot read %s: it is %s", path,
                    S_ISDIR(file.st_mode) ? "a folder" : "not a regular file");

    bool small = file.st_size < MAP_FROM_BYTES;
    TRY_ALLOCATE(*buffer, buffer_create(small ? (size_t)file.st_size : sizeof(MappedFile)));
    Status status =
        small ? read_whole(descriptor, path, *buffer) : map_whole(descriptor, path, &file, *buffer);
    if (status != STATUS_OK) {
        buffer_release(*buffer);
        *buffer = NULL;
    }
    return status;
}

Status buffer_map_file(const char *path, Buffer **buffer)
{
    *buffer = NULL;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a FIFO must not block */
    if (descriptor < 0)
        return fail(STATUS_IO, "cannot open %s: %s", path, strerror(errno));
    Status status = map_descriptor(descriptor, path, buffer);
    close(descriptor);
    return status;
}

Status buffer_check_file(const Buffer *buffer)
{
    struct stat now;
    if (!buffer || !buffer->mapped || stat(buffer->mapped->path, &now) != 0)
        return STATUS_OK;
    const struct stat *then = &buffer->mapped->about;
    struct timespec is = time_written(&now), was = time_written(then);
    if (now.st_dev != then->st_dev || now.st_ino != then->st_ino ||
        (now.st_size == then->st_size && is.tv_sec == was.tv_sec && is.tv_nsec == was.tv_nsec))
        return STATUS_OK;
    return fail(STATUS_IO, "%s was written over while the model was open: open the model again",
                buffer->mapped->path);
}

void host_unmap(Buffer *mapped)
{
    munmap(mapped->data, mapped->bytes);
}

void host_drop_pages(void *start, size_t bytes)
{
    madvise(start, bytes, MADV_DONTNEED);
}
