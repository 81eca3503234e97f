/* Counted storage, allocated or mapped from a file: see memory.h. */
#include "core/memory.h"
#include "core/system/host.h"

Buffer *buffer_create(size_t bytes)
{
    size_t header = align_to_line(sizeof(Buffer));
    Buffer *buffer = memory_allocate(1, bytes > SIZE_MAX - header ? SIZE_MAX : header + bytes);
    if (buffer)
        *buffer = (Buffer){.references = 1, .data = (char *)buffer + header, .bytes = bytes};
    return buffer;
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
        host_unmap(buffer);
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
    host_drop_pages((char *)buffer->data + begin,
                    (end < buffer->bytes ? end : buffer->bytes) - begin);
}
