#include "shim/system.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { CACHE_LINE = 64 };

#ifdef _WIN32
#include <windows.h>

char *system_path(const ORTCHAR_T *path)
{
    int size = WideCharToMultiByte(CP_UTF8, 0, path, -1, NULL, 0, NULL, NULL);
    char *text = calloc((size_t)size + 1, 1);
    if (text)
        WideCharToMultiByte(CP_UTF8, 0, path, -1, text, size, NULL, NULL);
    return text;
}

enum { MOST_UNITS = 4096 };

/* One that is too long becomes empty, and so names no file. */
static const wchar_t *widen(const char *path, wchar_t wide[MOST_UNITS])
{
    return MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, MOST_UNITS) ? wide : L"";
}
#define WIDE(path) widen(path, (wchar_t[MOST_UNITS]){0})

static FILE *open_file(const char *path, bool is_new)
{
    return _wfopen(WIDE(path), is_new ? L"wb" : L"rb");
}

static bool move_file(const char *from, const char *to)
{
    errno = EACCES;
    return MoveFileExW(WIDE(from), WIDE(to), MOVEFILE_REPLACE_EXISTING);
}

static void remove_file(const char *path)
{
    DeleteFileW(WIDE(path));
}

void *system_allocate_aligned(size_t size)
{
    return _aligned_malloc(size ? size : 1, CACHE_LINE);
}

void system_free_aligned(void *memory)
{
    _aligned_free(memory);
}
#else
char *system_path(const ORTCHAR_T *path)
{
    return strdup(path);
}

static FILE *open_file(const char *path, bool is_new)
{
    return fopen(path, is_new ? "wbx" : "rb");
}

static bool move_file(const char *from, const char *to)
{
    return rename(from, to) == 0;
}

static void remove_file(const char *path)
{
    remove(path);
}

void *system_allocate_aligned(size_t size)
{
    void *memory;
    return posix_memalign(&memory, CACHE_LINE, size ? size : 1) == 0 ? memory : NULL;
}

void system_free_aligned(void *memory)
{
    free(memory);
}
#endif

void *system_read_file(const char *path, size_t *size)
{
    FILE *file = open_file(path, false);
    if (!file)
        return NULL;
    off_t length = fseeko(file, 0, SEEK_END) == 0 ? ftello(file) : -1;
    void *bytes = length < 0 ? NULL : malloc((size_t)length + 1);
    *size = (size_t)length;
    rewind(file);
    if (bytes && fread(bytes, 1, *size, file) != *size) {
        free(bytes);
        bytes = NULL;
        errno = EIO;
    }
    fclose(file);
    return bytes;
}

bool system_write_file(const char *path, const void *bytes, size_t size)
{
    static atomic_uint written_files;
    char *partial;
    if (asprintf(&partial, "%s.%ld.%u", path, (long)getpid(), written_files++) < 0)
        return false;
    FILE *file = open_file(partial, true);
    bool written = file && fwrite(bytes, 1, size, file) == size;
    written = file && fclose(file) == 0 && written && move_file(partial, path);
    int reason = errno;
    if (file && !written)
        remove_file(partial);
    free(partial);
    errno = reason;
    return written;
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void system_lock(void)
{
    pthread_mutex_lock(&mutex);
}

void system_unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void hold_lock_across_fork(void)
{
    (void)pthread_atfork(system_lock, system_unlock, system_unlock);
}

typedef struct {
    void (*work)(void *context);
    void *context;
} Job;

static void *do_job(void *allocated)
{
    Job job = *(Job *)allocated;
    free(allocated);
    job.work(job.context);
    return NULL;
}

bool system_start_thread(void (*work)(void *context), void *context)
{
    Job *job = malloc(sizeof *job);
    if (!job)
        return false;
    *job = (Job){work, context};
    pthread_t thread;
    if (pthread_create(&thread, NULL, do_job, job) != 0) {
        free(job);
        return false;
    }
    pthread_detach(thread);
    return true;
}

void system_sleep_a_millisecond(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}
