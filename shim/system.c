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

char *system_path(const ORTCHAR_T *path)
{
    return strdup(path);
}

void *system_read_file(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rb");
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
    FILE *file = fopen(partial, "wbx");
    bool written = file && fwrite(bytes, 1, size, file) == size;
    written = file && fclose(file) == 0 && written && rename(partial, path) == 0;
    int reason = errno;
    if (file && !written)
        remove(partial);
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
    pthread_atfork(system_lock, system_unlock, system_unlock);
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

void *system_allocate_aligned(size_t size)
{
    void *memory;
    return posix_memalign(&memory, CACHE_LINE, size ? size : 1) == 0 ? memory : NULL;
}

void system_free_aligned(void *memory)
{
    free(memory);
}
