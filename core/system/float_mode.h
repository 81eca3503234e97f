/* The calling thread's floating-point mode. A program may round another way than to the nearest, or
 * flush subnormals, so each run sets the mode that it needs and then restores the caller's. */
#ifndef KARAT_CORE_SYSTEM_FLOAT_MODE_H
#define KARAT_CORE_SYSTEM_FLOAT_MODE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t control;
    bool flushes;
} FloatMode;

/* Rounds to the nearest, with no traps. With `flush`, subnormal operands and results count as zero,
 * where most CPUs would spend over a hundred cycles on each. Returns the mode to restore. */
FloatMode float_mode_enter(bool flush);
void float_mode_restore(FloatMode mode);

/* The `flush` of the mode that this thread has entered; false if it has entered none. */
bool float_mode_flushes(void);

#endif
