/* Threads. All of the library's parallelism is this one loop. */
#ifndef KARAT_CORE_SYSTEM_THREADS_H
#define KARAT_CORE_SYSTEM_THREADS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { MAX_THREADS = 1024 };

/* Does tasks `begin` to `end - 1`. `thread` is below the loop's thread count, and no two calls that
 * overlap in time share it. */
typedef void TaskRange(void *context, int64_t begin, int64_t end, int thread);

/* Runs `count` tasks on up to `threads` threads, which flush subnormals if the caller does.
 * `task_cost` is a rough count of machine cycles for one task: a small job stays serial, and cheap
 * tasks are handed out several at a time. So does a loop inside another, or inside the program's
 * own parallel region. */
void parallel_for(int threads, int64_t count, int64_t task_cost, TaskRange *run, void *context);

/* Inside a task, the thread count of its loop; otherwise 1. */
int threads_at_work(void);

/* What may end a run early. */
typedef struct {
    const atomic_bool *cancelled;
    double deadline; /* as clock_seconds counts; 0 for none */
} Interruption;

bool is_interrupted(const Interruption *interruption); /* NULL never is */

/* Once it has happened, this thread's loops leave their remaining tasks undone. Whoever sets one
 * must therefore look at it again before trusting a loop's results. Returns the one to restore. */
const Interruption *interrupt_loops_by(const Interruption *interruption);

#endif
