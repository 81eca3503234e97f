/* Teams of OpenMP threads that help a caller with its work, if and when they get a core. */
#ifndef KARAT_CORE_SYSTEM_TEAM_H
#define KARAT_CORE_SYSTEM_TEAM_H

/* Takes tasks until none is left. */
typedef void TeamWork(void *context, int thread);

/* Calls `work` as thread 0, and offers it to threads 1 to `threads - 1`. Any of those may miss it.
 * Returns when all that took it up have finished. */
void team_run(int threads, TeamWork *work, void *context);

#endif
