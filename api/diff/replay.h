/* Runs parts of a graph again, on demand and in several manners.
 *
 * A *stage* says which values are given, and so stand in for what their nodes make, and which are
 * wanted. A *replay* computes wanted values on it in one manner. They are asked for in graph order,
 * so a replay runs no node twice, and holds only what a later request may read. */
#ifndef KARAT_API_DIFF_REPLAY_H
#define KARAT_API_DIFF_REPLAY_H

#include "api/diff/rounding.h"
#include "api/subject.h"

typedef enum {
    MANNER_EXACT,   /* in float64 */
    MANNER_ROUNDED, /* with the arithmetic's own rounding around each node */
    MANNER_NOISY    /* with random noise of that size */
} MannerKind;

/* May change a copy of a node, and the inputs that it is about to read. */
typedef Status Tamper(void *context, int index, Node *node, Tensor *inputs);

typedef struct {
    MannerKind kind;
    int arithmetic;
    int sample;         /* which noise, or which RoundMode for tf32 */
    bool habits;        /* flushes subnormal values, and computes coordinates in its own type */
    const bool *spared; /* for each node: it stays in float32. May be NULL */
    Tamper *tamper;     /* may be NULL */
    void *context;
} Manner;

typedef struct {
    Tensor tensor; /* borrowed; zeroed if the value is not given */
    Noise stored;  /* what writing it down has added */
    bool on_grid;  /* an NPU has quantised it already */
    bool wanted;
    Tensor wide; /* `tensor` in float64, while it may be read */
} Mark;

typedef struct Replay Replay;

typedef struct {
    Runtime *runtime;
    const Graph *graph;
    Mark *marks;                 /* for each value */
    int *first_reader, *readers; /* the nodes that read a value, up to the next value's first */
    int *horizon;                /* for each node: the last wanted value's node that needs it */
    int now;                     /* no value of an earlier node will be asked for */
    Replay *replays;
    Tensor *inputs; /* of the running node */
    int *pending;
    Dice *dice;
    Buffer *workspace;
    Pool pool;
} Stage;

/* With the initializers and the feeds given. Call stage_release whatever the result. */
Status stage_create(Stage *stage, const Subject *subject);
void stage_release(Stage *stage);

/* Starts from the first node again, after the marks have been set or changed. */
void stage_rewind(Stage *stage);

/* Promises that nothing made before node number `node` will be asked for. */
void stage_advance(Stage *stage, int node);

/* A new reference to a wanted value, as its node makes it in `manner`. A QuantizeLinear that is
 * both given and wanted yields its value before rounding, in float64, unless `manner` tampers.
 * The work is kept for later requests, unless the manner spares or tampers. */
Status replay(Stage *stage, const Manner *manner, int value, Tensor *result);

/* As replay, for all the graph's outputs, which must be wanted. After a failure all are zeroed. */
Status replay_outputs(Stage *stage, const Manner *manner, Tensor *results);

/* ---- disturb.c: what a manner does to a node's tensors, which it replaces */

Status disturb_inputs(const Stage *stage, const Manner *manner, const Node *node, Tensor *inputs);
Status disturb_output(const Stage *stage, const Manner *manner, const Node *node, int value,
                      Tensor *output);

#endif
