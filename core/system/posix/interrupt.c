#include "core/system/interrupt.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

static struct sigaction programs; /* the action that ours stands in for */
static void (*watcher)(void *context);
static void *watcher_context;
static atomic_bool watching;
static atomic_int noticing; /* handlers that may be using the watcher, on any thread */

static bool is_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void on_interrupt(int number, siginfo_t *info, void *machine)
{
    noticing++;
    if (watching)
        watcher(watcher_context);
    noticing--;
    if (programs.sa_flags & SA_SIGINFO)
        programs.sa_sigaction(number, info, machine);
    else
        programs.sa_handler(number);
}

static void stand_in(struct sigaction *replaced)
{
    struct sigaction ours = programs;
    ours.sa_sigaction = on_interrupt;
    ours.sa_flags |= SA_SIGINFO;
    sigaction(SIGINT, &ours, replaced);
}

/* Follows a change of the program's action, and says whether it is a handler. */
static bool adopt(const struct sigaction *action)
{
    if (is_handler(action) && action->sa_sigaction != on_interrupt) /* a fork may leave ours */
        programs = *action;
    return is_handler(action);
}

/* A run may take a microsecond, so this makes one system call: it expects the handler of the last
 * time, and learns of any other from the exchange. */
void interrupt_watch(void (*notice)(void *context), void *context)
{
    struct sigaction found;
    if (!is_handler(&programs) && (sigaction(SIGINT, NULL, &found) != 0 || !adopt(&found)))
        return;
    watcher = notice;
    watcher_context = context;
    stand_in(&found);
    if (adopt(&found))
        watching = true;
    else
        sigaction(SIGINT, &found, NULL);
}

void interrupt_unwatch(void)
{
    if (!atomic_exchange(&watching, false))
        return;
    sigaction(SIGINT, &programs, NULL);
    while (noticing > 0)
        continue;
}
