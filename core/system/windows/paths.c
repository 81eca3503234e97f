#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#include "core/system/windows/wide.h"

/* C:\a is \\?\C:\a in the long form, and \\server\a is \\?\UNC\server\a. */
static const wchar_t LONG_FORM[] = L"\\\\?\\", LONG_SERVER_FORM[] = L"\\\\?\\UNC\\";

static bool starts_with(const wchar_t *text, const wchar_t *start)
{
    return wcsncmp(text, start, wcslen(start)) == 0;
}

bool path_widen(const char *path, WidePath *wide)
{
    enum { ROOM = PATH_BYTES - sizeof LONG_SERVER_FORM / sizeof(wchar_t) };
    wchar_t full[ROOM];
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide->text, ROOM))
        return false;
    DWORD length = GetFullPathNameW(wide->text, ROOM, full, NULL);
    if (length == 0 || length >= ROOM) {
        SetLastError(length ? ERROR_FILENAME_EXCED_RANGE : ERROR_PATH_NOT_FOUND);
        return false;
    }
    bool is_ready = starts_with(full, LONG_FORM) || starts_with(full, L"\\\\.\\");
    bool on_server = !is_ready && starts_with(full, L"\\\\");
    wcscpy(wide->text, is_ready ? L"" : on_server ? LONG_SERVER_FORM : LONG_FORM);
    wcscat(wide->text, on_server ? full + 2 : full);
    return true;
}

HANDLE path_open(const char *path, DWORD access, DWORD shared)
{
    WidePath wide;
    if (!path_widen(path, &wide))
        return INVALID_HANDLE_VALUE;
    return CreateFileW(wide.text, access, shared, NULL, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS,
                       NULL);
}

DWORD path_attributes(const char *path)
{
    WidePath wide;
    return path_widen(path, &wide) ? GetFileAttributesW(wide.text) : INVALID_FILE_ATTRIBUTES;
}

const char *last_error_text(void)
{
    enum { MOST = 200 };
    static _Thread_local char text[3 * MOST];
    wchar_t wide[MOST];
    DWORD code = GetLastError();
    if (code == ERROR_FILE_NOT_FOUND || code == ERROR_PATH_NOT_FOUND)
        return strerror(ENOENT);
    if (code == ERROR_NO_UNICODE_TRANSLATION)
        return "the path is not in UTF-8";
    DWORD flags =
        FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    if (!FormatMessageW(flags, NULL, code, 0, wide, MOST, NULL) ||
        !WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, sizeof text, NULL, NULL))
        snprintf(text, sizeof text, "Windows error %lu", code);
    for (size_t end = strlen(text); end > 0 && strchr(". \r\n", text[end - 1]);)
        text[--end] = '\0';
    return text;
}

static bool fail_with_errno(void)
{
    switch (GetLastError()) {
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION:
        errno = EACCES;
        break;
    case ERROR_FILENAME_EXCED_RANGE:
    case ERROR_INSUFFICIENT_BUFFER:
        errno = ENAMETOOLONG;
        break;
    default:
        errno = ENOENT;
    }
    return false;
}

/* Asking the open file follows links and junctions, and settles the case and short names. */
bool path_resolve(const char *path, Path *resolved)
{
    HANDLE file = path_open(path, 0, SHARE_ALL);
    if (file == INVALID_HANDLE_VALUE)
        return fail_with_errno();
    WidePath final;
    DWORD length = GetFinalPathNameByHandleW(file, final.text, PATH_BYTES, VOLUME_NAME_DOS);
    CloseHandle(file);
    if (length == 0 || length >= PATH_BYTES) {
        errno = length ? ENAMETOOLONG : EINVAL;
        return false;
    }
    wchar_t *plain = final.text;
    if (starts_with(plain, LONG_SERVER_FORM))
        *(plain += wcslen(LONG_SERVER_FORM) - 2) = L'\\';
    else if (starts_with(plain, LONG_FORM))
        plain += wcslen(LONG_FORM);
    for (wchar_t *slash = plain; (slash = wcschr(slash, L'\\'));)
        *slash = L'/';
    return WideCharToMultiByte(CP_UTF8, 0, plain, -1, resolved->text, PATH_BYTES, NULL, NULL) ||
           fail_with_errno();
}

bool path_is_regular_file(const char *path)
{
    HANDLE file = path_open(path, 0, SHARE_ALL);
    if (file == INVALID_HANDLE_VALUE)
        return false;
    BY_HANDLE_FILE_INFORMATION about;
    bool regular = GetFileType(file) == FILE_TYPE_DISK &&
                   GetFileInformationByHandle(file, &about) &&
                   !(about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY);
    CloseHandle(file);
    return regular;
}
