#include "core/system/lock.h"

#include <pthread.h>
#include <stdbool.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void library_lock(void)
{
    pthread_mutex_lock(&mutex);
}

void library_unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void hold_lock_across_fork(void)
{
    (void)pthread_atfork(library_lock, library_unlock, library_unlock);
}

void run_once(atomic_bool *done, void (*fill)(void))
{
    static _Thread_local int depth;
    if (*done)
        return;
    if (depth++ == 0)
        library_lock();
    if (!*done)
        fill();
    *done = true;
    if (--depth == 0)
        library_unlock();
}
