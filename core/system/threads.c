#include "core/system/threads.h"

#include <fenv.h>
#include <omp.h>
#include <pthread.h>

#include "core/system/room.h"
#include "core/tensor.h"

enum {
    CYCLES_PER_THREAD = 15000, /* below this, waking a thread costs more than it saves */
    CYCLES_PER_CHUNK = 10000,  /* hides the atomic operation that hands a chunk out */
    MAX_SHARES = 64
};

static bool forked;

static void note_fork(void)
{
    forked = true;
}

__attribute__((constructor)) static void watch_for_fork(void)
{
    pthread_atfork(NULL, NULL, note_fork);
}

/* Each thread starts on its own share of the tasks, so that it meets again the data that it wrote
 * in the previous step, and then helps with what is left of the others. */
typedef struct {
    _Alignas(CACHE_LINE) atomic_int_fast64_t next;
    int64_t end;
} Share;

void parallel_for(int threads, int64_t count, int64_t task_cost, TaskRange *run, void *context)
{
    if (count <= 0)
        return;
    task_cost = max_int(task_cost, 1);
    /* A job uses the whole team or none of it: libgomp ends the threads that a region leaves out.
     */
    bool worthwhile =
        threads > 1 && count > 1 &&
        (double)count * (double)task_cost >= 2.0 * CYCLES_PER_THREAD + 1000.0 * threads;
    if (!worthwhile || forked || omp_in_parallel() || !room_for_team(threads)) {
        run(context, 0, count, 0);
        return;
    }

    Share shares[MAX_SHARES];
    int share_count = (int)min_int(threads, MAX_SHARES);
    for (int i = 0; i < share_count; i++) {
        atomic_init(&shares[i].next, count * i / share_count);
        shares[i].end = count * (i + 1) / share_count;
    }
    int64_t chunk =
        max_int(max_int(CYCLES_PER_CHUNK / task_cost, count / (64 * (int64_t)threads)), 1);

#pragma omp parallel num_threads(threads)
    {
        fenv_t saved;
        fegetenv(&saved);
        fesetenv(FE_DFL_ENV);
        int thread = omp_get_thread_num();
        for (int i = 0; i < share_count; i++) {
            Share *share = &shares[(thread + i) % share_count];
            while (atomic_load_explicit(&share->next, memory_order_relaxed) < share->end) {
                int64_t begin =
                    atomic_fetch_add_explicit(&share->next, chunk, memory_order_relaxed);
                if (begin < share->end)
                    run(context, begin, min_int(begin + chunk, share->end), thread);
            }
        }
        fesetenv(&saved);
    }
}
