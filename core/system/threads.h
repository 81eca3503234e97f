/* Threads. All of the library's parallelism is this one loop. */
#ifndef KARAT_CORE_SYSTEM_THREADS_H
#define KARAT_CORE_SYSTEM_THREADS_H

#include <stdint.h>

enum { MAX_THREADS = 1024 };

/* Does tasks `begin` to `end - 1`. `thread` is below the loop's thread count, and no two calls that
 * overlap in time share it. */
typedef void TaskRange(void *context, int64_t begin, int64_t end, int thread);

/* Runs `count` tasks on up to `threads` threads, each in the default floating-point mode.
 * `task_cost` is a rough count of machine cycles for one task: a small job stays serial, and cheap
 * tasks are handed out several at a time. So does any job in a forked child, where libgomp would
 * hang, or inside a caller's own parallel region. */
void parallel_for(int threads, int64_t count, int64_t task_cost, TaskRange *run, void *context);

#endif
