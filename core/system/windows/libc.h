/* What MinGW's C library lacks, or gets wrong. The build includes this before every file. */
#ifndef KARAT_CORE_SYSTEM_WINDOWS_LIBC_H
#define KARAT_CORE_SYSTEM_WINDOWS_LIBC_H

char *strcasestr(const char *text, const char *part);

#endif
