#include "core/system/files.h"

#include <stdio.h>
#include <string.h>
#include <wchar.h>

#include "core/system/windows/wide.h"

static Status system_failure(void)
{
    return fail(STATUS_IO, "%s", last_error_text());
}

bool path_is_folder(const char *path)
{
    DWORD attributes = path_attributes(path);
    return attributes != INVALID_FILE_ATTRIBUTES && attributes & FILE_ATTRIBUTE_DIRECTORY;
}

char *path_follow_links(Pool *pool, const char *path)
{
    Path real;
    if (path_resolve(path, &real))
        path = real.text;
    return pool_string(pool, path, strlen(path));
}

/* ---- Listing */

/* `entry` is the whole path. A link to a folder has FILE_ATTRIBUTE_DIRECTORY too. */
typedef Status EntryVisitor(void *context, const char *entry, const WIN32_FIND_DATAW *about);

static bool is_real_folder(const WIN32_FIND_DATAW *about)
{
    /* Other reparse points, such as the folders of OneDrive, lead nowhere else. */
    bool is_link = about->dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT &&
                   IsReparseTagNameSurrogate(about->dwReserved0);
    return about->dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY && !is_link;
}

static Status list(const char *folder, EntryVisitor *visit, void *context)
{
    Path entry;
    WidePath pattern;
    WIN32_FIND_DATAW about;
    int length = snprintf(entry.text, PATH_BYTES, "%s/*", folder) - 1;
    SetLastError(ERROR_FILENAME_EXCED_RANGE);
    HANDLE listing = length < PATH_BYTES - 1 && path_widen(entry.text, &pattern)
                         ? FindFirstFileW(pattern.text, &about)
                         : INVALID_HANDLE_VALUE;
    if (listing == INVALID_HANDLE_VALUE)
        return system_failure();
    Status status = STATUS_OK;
    do {
        if (wcscmp(about.cFileName, L".") == 0 || wcscmp(about.cFileName, L"..") == 0)
            continue;
        bool fits = WideCharToMultiByte(CP_UTF8, 0, about.cFileName, -1, entry.text + length,
                                        PATH_BYTES - length, NULL, NULL);
        status = fits ? visit(context, entry.text, &about) : system_failure();
    } while (status == STATUS_OK && FindNextFileW(listing, &about));
    if (status == STATUS_OK && GetLastError() != ERROR_NO_MORE_FILES)
        status = system_failure();
    FindClose(listing);
    return status;
}

static Status stop_at_once(void *context, const char *entry, const WIN32_FIND_DATAW *about)
{
    (void)context, (void)entry, (void)about;
    return STATUS_IO;
}

bool folder_is_vacant(const char *folder)
{
    if (path_attributes(folder) == INVALID_FILE_ATTRIBUTES)
        return GetLastError() == ERROR_FILE_NOT_FOUND || GetLastError() == ERROR_PATH_NOT_FOUND;
    return list(folder, stop_at_once, NULL) == STATUS_OK;
}

typedef struct {
    FolderVisitor *visit;
    void *context;
    size_t top_length;
} Walk;

static Status walk_entry(void *context, const char *entry, const WIN32_FIND_DATAW *about)
{
    const Walk *walk = context;
    TRY(walk->visit(walk->context, entry + walk->top_length + 1, is_real_folder(about)));
    return is_real_folder(about) ? list(entry, walk_entry, context) : STATUS_OK;
}

Status folder_walk(const char *folder, FolderVisitor *visit, void *context)
{
    return list(folder, walk_entry, &(Walk){visit, context, strlen(folder)});
}

static Status remove_entry(void *context, const char *entry, const WIN32_FIND_DATAW *about)
{
    WidePath wide;
    if (is_real_folder(about))
        (void)list(entry, remove_entry, context);
    if (!path_widen(entry, &wide))
        return STATUS_OK;
    if (about->dwFileAttributes & FILE_ATTRIBUTE_READONLY)
        SetFileAttributesW(wide.text, FILE_ATTRIBUTE_NORMAL);
    if (about->dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY)
        RemoveDirectoryW(wide.text);
    else
        DeleteFileW(wide.text);
    return STATUS_OK;
}

void folder_remove(const char *folder)
{
    WidePath wide;
    WIN32_FIND_DATAW about;
    HANDLE found =
        path_widen(folder, &wide) ? FindFirstFileW(wide.text, &about) : INVALID_HANDLE_VALUE;
    if (found == INVALID_HANDLE_VALUE)
        return;
    FindClose(found);
    (void)remove_entry(NULL, folder, &about);
}

/* ---- Writing */

/* `path` is absolute. What cannot be made shows when the caller goes on. */
static void make_parents(wchar_t *path)
{
    wchar_t *slash = wcsrchr(path, L'\\');
    if (!slash)
        return;
    *slash = L'\0';
    if (!CreateDirectoryW(path, NULL) && GetLastError() == ERROR_PATH_NOT_FOUND) {
        make_parents(path);
        CreateDirectoryW(path, NULL);
    }
    *slash = L'\\';
}

/* Unlike on other systems, it has the permissions of the folder around it: what is moved out of it
 * keeps those that it got there. */
Status folder_create_beside(Pool *pool, const char *path, const char *prefix, char **created)
{
    size_t parent = strlen(path);
    while (parent > 1 && strchr("/\\", path[parent - 1]))
        parent--;
    while (parent > 0 && !strchr("/\\:", path[parent - 1]))
        parent--;
    size_t size = parent + strlen(prefix) + sizeof "XXXXXX";
    char *name;
    TRY_ALLOCATE(name, pool_allocate(pool, size, 1));

    LARGE_INTEGER now;
    QueryPerformanceCounter(&now);
    for (unsigned draw = now.LowPart, tries = 0; tries < 1000; draw++, tries++) {
        WidePath wide;
        (void)snprintf(name, size, "%.*s%s%06x", (int)parent, path, prefix, draw & 0xffffff);
        if (!path_widen(name, &wide))
            break;
        make_parents(wide.text);
        if (CreateDirectoryW(wide.text, NULL)) {
            *created = name;
            return STATUS_OK;
        }
        if (GetLastError() != ERROR_ALREADY_EXISTS)
            break;
    }
    return system_failure();
}

static bool write_all(HANDLE file, const char *bytes, size_t size)
{
    enum { MOST_AT_ONCE = 1 << 30 };
    for (DWORD written; size > 0; bytes += written, size -= written)
        if (!WriteFile(file, bytes, size < MOST_AT_ONCE ? size : MOST_AT_ONCE, &written, NULL))
            return false;
    return true;
}

Status file_create(char *path, const void *head, size_t head_size, const void *body, size_t size)
{
    WidePath wide;
    if (!path_widen(path, &wide))
        return system_failure();
    make_parents(wide.text);
    HANDLE file =
        CreateFileW(wide.text, GENERIC_WRITE, 0, NULL, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, NULL);
    if (file == INVALID_HANDLE_VALUE)
        return system_failure();
    if (GetFileType(file) != FILE_TYPE_DISK) {
        CloseHandle(file);
        return fail(STATUS_IO, "Windows keeps that name for a device");
    }
    bool written =
        write_all(file, head, head_size) && write_all(file, body, size) && FlushFileBuffers(file);
    Status status = written ? STATUS_OK : system_failure();
    return !CloseHandle(file) && written ? system_failure() : status;
}

/* ---- Replacing */

static bool move(const char *from, const char *to, DWORD flags)
{
    WidePath source, target;
    return path_widen(from, &source) && path_widen(to, &target) &&
           MoveFileExW(source.text, target.text, flags);
}

/* Windows cannot exchange two names. Between the steps the old folder is at `aside`, which nothing
 * tidies away, so that no failure or kill loses it. */
static Status replace_in_steps(const char *made, const char *destination, const char *aside)
{
    folder_remove(aside); /* only its name is wanted */
    if (!move(destination, aside, 0))
        return system_failure();
    if (move(made, destination, 0)) {
        folder_remove(aside);
        return STATUS_OK;
    }
    Status status = system_failure();
    if (!move(aside, destination, 0))
        error_set("%s; what was there is now in %s", error_message(), aside);
    return status;
}

/* The new one has the permissions that the folder around it hands down. */
Status path_replace(const char *made, const char *destination)
{
    bool is_folder = path_is_folder(made);
    if (!is_folder || !path_is_folder(destination))
        return move(made, destination, is_folder ? 0 : MOVEFILE_REPLACE_EXISTING)
                   ? STATUS_OK
                   : system_failure();
    Pool pool = {0};
    char *aside;
    Status status = folder_create_beside(&pool, destination, "karat-replaced-", &aside);
    if (status == STATUS_OK)
        status = replace_in_steps(made, destination, aside);
    pool_free(&pool);
    return status;
}
