/* Memory that faults when it is overrun. */
#ifndef KARAT_TESTS_GUARDS_H
#define KARAT_TESTS_GUARDS_H

#include <stdbool.h>
#include <stddef.h>

/* Ends where a page that cannot be touched begins, and is filled with NaN. */
void *guarded_allocate(size_t bytes);
void guarded_free_all(void);

/* While set, plans get such memory for each of their regions, in place of the arena. */
extern bool guard_regions;

#endif
