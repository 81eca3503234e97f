/* Counted storage, allocated or mapped from a file: see memory.h. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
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

static Status map_descriptor(int descriptor, const char *path, Buffer **buffer)
{
    struct stat file;
    if (fstat(descriptor, &file) != 0)
        return fail(STATUS_IO, "cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(file.st_mode))
        return fail(STATUS_IO, "cannot read %s: it is %s", path,
                    S_ISDIR(file.st_mode) ? "a folder" : "not a regular file");

    TRY_ALLOCATE(*buffer, buffer_create(0));
    if (file.st_size == 0) /* which mmap refuses */
        return STATUS_OK;
    void *data = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED) {
        Status status = fail(errno == ENOMEM ? STATUS_NO_MEMORY : STATUS_IO, "cannot map %s: %s",
                             path, strerror(errno));
        buffer_release(*buffer);
        *buffer = NULL;
        return status;
    }
    (*buffer)->data = data;
    (*buffer)->bytes = (size_t)file.st_size;
    (*buffer)->mapped = true;
    return STATUS_OK;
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
