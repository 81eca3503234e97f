/* Between Karat's UTF-8 and the UTF-16 of Windows' own calls. */
#ifndef KARAT_CORE_SYSTEM_WINDOWS_WIDE_H
#define KARAT_CORE_SYSTEM_WINDOWS_WIDE_H

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include "core/system/paths.h"

typedef struct {
    wchar_t text[PATH_BYTES];
} WidePath;

/* The absolute path, in the form that may be longer than 260 characters. Here and below,
 * GetLastError says why one fails. */
bool path_widen(const char *path, WidePath *wide);

/* Opens a file or a folder that exists, and leaves others free to do what `shared` allows. */
HANDLE path_open(const char *path, DWORD access, DWORD shared);
#define SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)

DWORD path_attributes(const char *path); /* or INVALID_FILE_ATTRIBUTES */

/* GetLastError in words, which last until this thread's next call. */
const char *last_error_text(void);

#endif
