/* A file as a Buffer: see memory.h. */
#include "core/system/host.h"
#include "core/system/windows/wide.h"

/* Follows its Buffer in one allocation. While this handle is open, nobody can write to the file. */
typedef struct MappedFile {
    HANDLE handle;
} MappedFile;

static Status cannot(const char *verb, const char *path)
{
    Status status = GetLastError() == ERROR_NOT_ENOUGH_MEMORY ? STATUS_NO_MEMORY : STATUS_IO;
    return fail(status, "cannot %s %s: %s", verb, path, last_error_text());
}

static Status read_whole(HANDLE file, const char *path, Buffer *buffer)
{
    enum { MOST_AT_ONCE = 1 << 30 };
    for (size_t done = 0; done < buffer->bytes;) {
        size_t left = buffer->bytes - done;
        DWORD count;
        if (!ReadFile(file, (char *)buffer->data + done, left < MOST_AT_ONCE ? left : MOST_AT_ONCE,
                      &count, NULL))
            return cannot("read", path);
        if (count == 0)
            buffer->bytes = done;
        done += count;
    }
    return STATUS_OK;
}

static Status map_whole(HANDLE file, const char *path, size_t bytes, Buffer *buffer)
{
    HANDLE mapping = CreateFileMappingW(file, NULL, PAGE_READONLY, 0, 0, NULL);
    void *data = mapping ? MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, bytes) : NULL;
    Status status = data ? STATUS_OK : cannot("map", path);
    if (mapping)
        CloseHandle(mapping);
    if (data) {
        buffer->mapped = buffer->data;
        buffer->mapped->handle = file;
        buffer->data = data;
        buffer->bytes = bytes;
    }
    return status;
}

static Status take_contents(HANDLE file, const char *path, bool may_map, Buffer **buffer)
{
    BY_HANDLE_FILE_INFORMATION about;
    if (GetFileType(file) != FILE_TYPE_DISK)
        return fail(STATUS_IO, "cannot read %s: it is not a regular file", path);
    if (!GetFileInformationByHandle(file, &about))
        return cannot("read", path);
    if (about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY)
        return fail(STATUS_IO, "cannot read %s: it is a folder", path);

    size_t bytes = (size_t)about.nFileSizeHigh << 32 | about.nFileSizeLow;
    bool mapped = may_map && bytes >= MAP_FROM_BYTES;
    TRY_ALLOCATE(*buffer, buffer_create(mapped ? sizeof(MappedFile) : bytes));
    Status status =
        mapped ? map_whole(file, path, bytes, *buffer) : read_whole(file, path, *buffer);
    if (status != STATUS_OK) {
        buffer_release(*buffer);
        *buffer = NULL;
    }
    return status;
}

/* A file that somebody has open for writing could change under a mapping, so it is copied. */
Status buffer_map_file(const char *path, Buffer **buffer)
{
    *buffer = NULL;
    HANDLE file = path_open(path, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE);
    bool has_writer = file == INVALID_HANDLE_VALUE && GetLastError() == ERROR_SHARING_VIOLATION;
    if (has_writer)
        file = path_open(path, GENERIC_READ, SHARE_ALL);
    if (file == INVALID_HANDLE_VALUE)
        return cannot("open", path);
    Status status = take_contents(file, path, !has_writer, buffer);
    if (!*buffer || !(*buffer)->mapped)
        CloseHandle(file);
    return status;
}

Status buffer_check_file(const Buffer *buffer)
{
    (void)buffer; /* see MappedFile */
    return STATUS_OK;
}

void host_unmap(Buffer *mapped)
{
    UnmapViewOfFile(mapped->data);
    CloseHandle(mapped->mapped->handle);
}

void host_drop_pages(void *start, size_t bytes)
{
    VirtualUnlock(start, bytes); /* pages that are not locked leave the working set */
}
