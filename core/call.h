/* Running one node on its reference kernel. Both executors do it through these functions. */
#ifndef KARAT_CORE_CALL_H
#define KARAT_CORE_CALL_H

#include "core/operator.h"

/* Sets `call` up. `inputs` has node_reads(node) entries, zeroed where one is left out; the call
 * keeps its own copy of them, without taking references. Release the call even after a failure. */
Status call_begin(Call *call, Runtime *runtime, const Node *node, const Tensor *inputs);

/* As call_begin, but the call's pool starts as `pool`, and `inputs`, which lie in it, are not
 * copied. */
Status call_begin_in(Call *call, Runtime *runtime, const Node *node, Tensor *inputs, Pool pool);

/* Begins and prepares `inner`, a call that the prepare of `call` makes. It lies in the pool of that
 * call, as `inputs` must, and is not released. */
Status call_prepare_inner(Call *call, Call *inner, const Node *node, Tensor *inputs,
                          Type float_type);

/* The call's copy of input `index`, so that an executor can point it at data. */
static inline Tensor *call_input(Call *call, int index)
{
    return (Tensor *)call->in[index];
}

static inline bool node_has_subgraph(const Node *node)
{
    for (int i = 0; i < node->attribute_count; i++)
        if (node->attributes[i].kind == ATTRIBUTE_GRAPH)
            return true;
    return false;
}

/* The length of call->out. An output that prepare did not set has TYPE_UNDEFINED. */
int call_output_slots(const Call *call);

/* Runs the operator's prepare, and checks what it made. Not for an operator that evaluates. */
Status call_prepare(Call *call);

/* Widens the inputs, runs the kernel and rounds the outputs, with no allocation. The inputs and
 * outputs point at their data, and `workspace` at call_workspace_bytes. */
size_t call_workspace_bytes(const Call *call);
Status call_execute(Call *call, void *workspace);

/* All of it, for any operator: creates call->out from inputs that have data. `*workspace` is NULL
 * or a buffer that an earlier call left there; the caller releases it in the end. */
Status call_compute(Call *call, Buffer **workspace);

/* Frees the call, and releases whatever is still in call->out. */
void call_release(Call *call);

#endif
