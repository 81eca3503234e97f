/* A cancel or a time limit acts between tasks. A task whose work grows faster than its tensors do,
 * such as a walk along a sequence or the elimination of a matrix, also asks as it goes. */
#ifndef KARAT_OPS_INTERRUPTION_H
#define KARAT_OPS_INTERRUPTION_H

#include "core/operator.h"
#include "core/system/threads.h"

/* Any thread may ask. If so, leave the rest undone: the run fails, and nobody sees the outputs. */
static inline bool must_stop(const Call *call)
{
    return is_interrupted(&(Interruption){&call->runtime->cancelled, call->runtime->deadline});
}

/* For a loop whose turns take about `cycles` each. Under a time limit the question reads the clock,
 * so short turns ask only now and then. */
static inline bool must_stop_at(const Call *call, int64_t turn, int64_t cycles)
{
    enum { LONG_TURN = 4096, SHORT_TURNS = 1024 };
    return (cycles >= LONG_TURN || turn % SHORT_TURNS == SHORT_TURNS - 1) && must_stop(call);
}

#endif
