/* What the files of this folder need from each system's own folder, beyond what the other headers
 * here declare. mk/systems/ says which folders a build takes. */
#ifndef KARAT_CORE_SYSTEM_HOST_H
#define KARAT_CORE_SYSTEM_HOST_H

#include "core/memory.h"

/* Sleeps if `*word` is `value`, until host_wake. It may return sooner. */
void host_sleep_on(atomic_int *word, int value);
void host_wake(atomic_int *word);

bool host_has_neon_dot(void); /* on 64-bit ARM, where only the system may ask the CPU */

enum { MAP_FROM_BYTES = 1 << 20 }; /* under this, a copy costs less than minding the file does */

void host_unmap(Buffer *mapped);
void host_drop_pages(void *start, size_t bytes); /* of a mapped file */

#endif
