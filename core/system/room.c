#include "core/system/room.h"

#include <pthread.h>

#include "core/system/threads.h"

static void *wait_for_gate(void *gate)
{
    pthread_mutex_lock(gate);
    pthread_mutex_unlock(gate);
    return NULL;
}

/* Real threads, all alive at once, meet the limits on both stacks and processes. */
static bool can_start(int count)
{
    /* libgomp allocates before it starts its threads, and exits if that fails. It does so on a new
     * thread, for which glibc reserves a heap of 64 MB. */
    enum { BOOKKEEPING_BYTES = (64 + 2) << 20 };
    pthread_t threads[MAX_THREADS + 1];
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    int started = 0;
    pthread_mutex_lock(&gate);
    while (started < count && pthread_create(&threads[started], NULL, wait_for_gate, &gate) == 0)
        started++;
    bool found = started == count && room_for_mapping(BOOKKEEPING_BYTES);
    pthread_mutex_unlock(&gate);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    pthread_mutex_destroy(&gate);
    return found;
}

bool room_for_threads(int count)
{
    enum { CALLS_BETWEEN_TRIES = 1000 }; /* a try costs more than a small step does */
    static _Thread_local int calls_to_next_try;
    if (calls_to_next_try > 0) {
        calls_to_next_try--;
        return false;
    }
    bool found = can_start(count + 1); /* with one to spare */
    calls_to_next_try = found ? 0 : CALLS_BETWEEN_TRIES;
    return found;
}
