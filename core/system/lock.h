/* The library's one lock. It is only ever held for a moment, so one is enough, and fork can take it
 * to leave the child a consistent state. */
#ifndef KARAT_CORE_SYSTEM_LOCK_H
#define KARAT_CORE_SYSTEM_LOCK_H

#include <stdatomic.h>

void library_lock(void);
void library_unlock(void);

/* Calls `fill`, unless `*done`, which starts as false, says that it has run. Other threads wait for
 * it. `fill` may itself call run_once. */
void run_once(atomic_bool *done, void (*fill)(void));

#endif
