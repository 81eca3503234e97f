/* Counted storage, allocated or mapped from a file: see memory.h. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "core/memory.h"

Buffer *buffer_create(size_t bytes)
{
    size_t header = align_to_line(sizeof(Buffer));
    Buffer *buffer = memory_allocate(1, bytes > SIZE_MAX - header ? SIZE_MAX : header + bytes);
    if (buffer)
        *buffer = (Buffer){.references = 1, .data = (char *)buffer + header, .bytes = bytes};
    return buffer;
}

enum { MAP_FROM_BYTES = 1 << 20 }; /* under this, a copy costs less than minding the file does */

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

/* File times advance in ticks. A second write within the tick of the first would not show. */
static void wait_for_next_tick(struct timespec written)
{
    struct timespec now, tick;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    if (now.tv_sec == written.tv_sec && now.tv_nsec == written.tv_nsec)
        nanosleep(&tick, NULL);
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
    wait_for_next_tick(about->st_mtim);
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
    if (now.st_dev != then->st_dev || now.st_ino != then->st_ino ||
        (now.st_size == then->st_size && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
         now.st_mtim.tv_nsec == then->st_mtim.tv_nsec))
        return STATUS_OK;
    return fail(STATUS_IO, "%s was written over while the model was open: open the model again",
                buffer->mapped->path);
}

Buffer *buffer_retain(Buffer *buffer)
{
    if (buffer)
        buffer->references++;
    return buffer;
}

void buffer_release(Buffer *buffer)
{
    if (!buffer || --buffer->references > 0)
        return;
    if (buffer->finalize)
        buffer->finalize(buffer);
    if (buffer->mapped)
        munmap(buffer->data, buffer->bytes);
    memory_free(buffer);
}

void buffer_drop_pages(const Buffer *buffer, const void *start, size_t bytes)
{
    if (!buffer || !buffer->mapped)
        return;
    /* A page fault maps the pages around it too, so take those back as well. They may be a
     * whole huge page, which is worth a look only after a large tensor. */
    const size_t fault_around = bytes < (1 << 16) ? 1 << 16 : 2 << 20;
    size_t offset = (size_t)((const char *)start - (const char *)buffer->data);
    size_t begin = offset < fault_around ? 0 : (offset / fault_around - 1) * fault_around;
    size_t end = offset + bytes + fault_around;
    madvise((char *)buffer->data + begin, (end < buffer->bytes ? end : buffer->bytes) - begin,
            MADV_DONTNEED);
}
