/* All that the shim needs of the operating system: paths, files, threads and aligned memory. */
#ifndef KARAT_SHIM_SYSTEM_H
#define KARAT_SHIM_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>

#ifdef _WIN32
#define SHIM_EXPORT __declspec(dllexport)
#define SHIM_PRINTF gnu_printf /* to MinGW, "printf" is Microsoft's, with no %zu */
typedef wchar_t ORTCHAR_T;     /* of a path */
#else
#define SHIM_EXPORT __attribute__((visibility("default")))
#define SHIM_PRINTF printf
typedef char ORTCHAR_T;
#endif

/* A path as karat.h takes it, to pass to free. NULL if memory ran out. */
char *system_path(const ORTCHAR_T *path);

/* Both take a result of system_path, and set errno when they fail. */
void *system_read_file(const char *path, size_t *size);                   /* to pass to free */
bool system_write_file(const char *path, const void *bytes, size_t size); /* whole, or not at all */

/* The shim's one lock, which is only ever held for a moment. */
void system_lock(void);
void system_unlock(void);

/* Calls `work` on a new thread, which nobody waits for. */
bool system_start_thread(void (*work)(void *context), void *context);
void system_sleep_a_millisecond(void);

void *system_allocate_aligned(size_t size); /* to a cache line */
void system_free_aligned(void *memory);

#endif
