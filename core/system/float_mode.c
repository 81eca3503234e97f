#include "core/system/float_mode.h"

/* The control register is read and written directly: fegetenv and fesetenv know nothing of
 * flushing, and together take longer than a small step does. */
#if defined(__x86_64__)
#include <xmmintrin.h>

enum { STANDARD = 0x1F80, FLUSH = 0x8040 }; /* every trap masked; the FTZ and DAZ bits */

static uint64_t exchange_control(uint64_t control)
{
    uint64_t before = _mm_getcsr();
    _mm_setcsr((unsigned)control);
#ifdef __MINGW32__
    /* Its rint and ldexp run on the x87 unit, whose control word goes in the upper half. */
    uint16_t x87_before, x87 = control >> 32 ? (uint16_t)(control >> 32) : 0x37F;
    __asm__ volatile("fnstcw %0\n\tfldcw %1" : "=m"(x87_before) : "m"(x87));
    before |= (uint64_t)x87_before << 32;
#endif
    return before;
}
#elif defined(__aarch64__)
enum { STANDARD = 0, FLUSH = 1 << 24 }; /* the FZ bit */

static uint64_t exchange_control(uint64_t control)
{
    uint64_t before;
    __asm__ volatile("mrs %0, fpcr\n\tmsr fpcr, %1" : "=&r"(before) : "r"(control) : "memory");
    return before;
}
#elif defined(__wasm__)
enum { STANDARD = 0, FLUSH = 0 }; /* it has one mode, which keeps subnormals */

static uint64_t exchange_control(uint64_t control)
{
    return control;
}
#else
#include <fenv.h>

enum { STANDARD = FE_TONEAREST, FLUSH = 0 };

static uint64_t exchange_control(uint64_t control)
{
    int before = fegetround();
    fesetround((int)control);
    return (uint64_t)before;
}
#endif

static _Thread_local bool flushes;

FloatMode float_mode_enter(bool flush)
{
    FloatMode before = {exchange_control(flush ? STANDARD | FLUSH : STANDARD), flushes};
    flushes = flush;
    return before;
}

void float_mode_restore(FloatMode mode)
{
    exchange_control(mode.control);
    flushes = mode.flushes;
}

bool float_mode_flushes(void)
{
    return flushes;
}
