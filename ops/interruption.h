/* A cancel or a time limit acts between tasks. A task that may itself be long, such as a walk along
 * a sequence, also asks as it goes. */
#ifndef KARAT_OPS_INTERRUPTION_H
#define KARAT_OPS_INTERRUPTION_H

#include "core/operator.h"
#include "core/system/threads.h"

/* Any thread may ask. If so, leave the rest undone: the run fails, and nobody sees the outputs.
 * Under a time limit this reads the clock, so it is worth a few hundred cycles of work. */
static inline bool must_stop(const Call *call)
{
    return is_interrupted(&(Interruption){&call->runtime->cancelled, call->runtime->deadline});
}

#endif
