/* Ctrl-C. Only one thread of a process may use these. */
#ifndef KARAT_CORE_SYSTEM_INTERRUPT_H
#define KARAT_CORE_SYSTEM_INTERRUPT_H

/* Until interrupt_unwatch, an interrupt calls `notice` and then the program's own handler. An
 * interrupt that the program ignores, or that ends it, still does. */
void interrupt_watch(void (*notice)(void *context), void *context);

/* Puts the program's handler back. `notice` is not running when this returns. */
void interrupt_unwatch(void);

#endif
