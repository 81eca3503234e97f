/* libgomp exits when it cannot start a thread, and OpenBLAS hangs when it cannot map a buffer.
 * These try first, and give back what they took. */
#ifndef KARAT_CORE_SYSTEM_ROOM_H
#define KARAT_CORE_SYSTEM_ROOM_H

#include <stdbool.h>
#include <stddef.h>

/* Whether this many more threads can be started. */
bool room_for_threads(int count);

/* Whether this much address space can be mapped. Cheap unless the process has a cap on it. */
bool room_for_mapping(size_t bytes);

#endif
