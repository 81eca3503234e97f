/* libgomp exits when it cannot start a thread, and OpenBLAS hangs when it cannot map a buffer.
 * These try first, and give back what they took. */
#ifndef KARAT_CORE_SYSTEM_ROOM_H
#define KARAT_CORE_SYSTEM_ROOM_H

#include <stdbool.h>
#include <stddef.h>

/* Whether the calling thread can have an OpenMP team of this size, which it then starts. */
bool room_for_team(int threads);

/* Whether this much address space can be mapped. Cheap unless the process has a cap on it. */
bool room_for_mapping(size_t bytes);

#endif
