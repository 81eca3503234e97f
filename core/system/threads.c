#include "core/system/threads.h"

#include "core/system/clock.h"
#include "core/system/float_mode.h"
#include "core/system/team.h"
#include "core/tensor.h"

enum {
    CYCLES_PER_THREAD = 15000,   /* below this, waking a thread costs more than it saves */
    CYCLES_TO_RING = 1000,       /* what each thread of a job costs the caller */
    CYCLES_PER_CHUNK = 10000,    /* hides the atomic operation that hands a chunk out */
    CHUNKS_PER_THREAD = 64,      /* threads finish within about one chunk of each other */
    MOST_CHUNK_CYCLES = 1 << 23, /* a few milliseconds pass between two looks at an interruption */
    MAX_SHARES = 64
};

static _Thread_local const Interruption *current_interruption;
static _Thread_local int current_threads; /* of the loop that this thread works in; or 0 */

bool is_interrupted(const Interruption *interruption)
{
    return interruption && (*interruption->cancelled || (interruption->deadline > 0 &&
                                                         clock_seconds() > interruption->deadline));
}

const Interruption *interrupt_loops_by(const Interruption *interruption)
{
    const Interruption *before = current_interruption;
    current_interruption = interruption;
    return before;
}

int threads_at_work(void)
{
    return current_threads > 0 ? current_threads : 1;
}

/* Each thread starts on its own share of the tasks, so that it meets again the data that it wrote
 * in the previous step, and then helps with what is left of the others. */
typedef struct {
    _Alignas(CACHE_LINE) atomic_int_fast64_t next;
    int64_t end;
} Share;

typedef struct {
    TaskRange *run;
    void *context;
    const Interruption *interruption;
    int64_t chunk;
    int threads, share_count;
    bool flush;
    Share shares[MAX_SHARES];
} SharedLoop;

static void take_chunks(void *context, int thread)
{
    SharedLoop *loop = context;
    FloatMode before = float_mode_enter(loop->flush);
    current_threads = loop->threads;
    for (int i = 0; i < loop->share_count; i++) {
        Share *share = &loop->shares[(thread + i) % loop->share_count];
        while (atomic_load_explicit(&share->next, memory_order_relaxed) < share->end &&
               !is_interrupted(loop->interruption)) {
            int64_t begin =
                atomic_fetch_add_explicit(&share->next, loop->chunk, memory_order_relaxed);
            if (begin < share->end)
                loop->run(loop->context, begin, min_int(begin + loop->chunk, share->end), thread);
        }
    }
    current_threads = 0;
    float_mode_restore(before);
}

static void run_in_team(int threads, int64_t count, int64_t chunk, TaskRange *run, void *context)
{
    SharedLoop loop; /* most of its shares are never set */
    loop.run = run;
    loop.context = context;
    loop.interruption = current_interruption;
    loop.chunk = chunk;
    loop.threads = threads;
    loop.share_count = (int)min_int(threads, MAX_SHARES);
    loop.flush = float_mode_flushes();
    for (int i = 0; i < loop.share_count; i++) {
        atomic_init(&loop.shares[i].next, count * i / loop.share_count);
        loop.shares[i].end = count * (i + 1) / loop.share_count;
    }
    team_run(threads, take_chunks, &loop);
}

void parallel_for(int threads, int64_t count, int64_t task_cost, TaskRange *run, void *context)
{
    task_cost = max_int(task_cost, 1);
    double cycles = (double)count * (double)task_cost;
    int64_t most = cycles > MOST_CHUNK_CYCLES ? max_int(MOST_CHUNK_CYCLES / task_cost, 1) : count;
    if (threads > 1 && count > 1 && current_threads == 0 &&
        cycles >= 2 * CYCLES_PER_THREAD + CYCLES_TO_RING * threads) {
        int64_t chunk = max_int(CYCLES_PER_CHUNK / task_cost, count / CHUNKS_PER_THREAD / threads);
        run_in_team(threads, count, min_int(max_int(chunk, 1), most), run, context);
        return;
    }
    for (int64_t begin = 0; begin < count && !is_interrupted(current_interruption); begin += most)
        run(context, begin, min_int(begin + most, count), 0);
}
