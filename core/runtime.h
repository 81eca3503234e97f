/* Running a graph: the settings of a session, and the two executors. */
#ifndef KARAT_CORE_RUNTIME_H
#define KARAT_CORE_RUNTIME_H

#include "core/graph.h"
#include "core/system/clock.h"
#include "core/system/machine.h"
#include "core/weight_cache.h"

typedef struct Call Call;
typedef struct Plan Plan;
struct Runtime;
typedef struct View View;

typedef enum { MODE_FAST, MODE_EXACT } Mode;

/* The type in which `exact` holds floats between nodes. The values are those of karat_precision. */
typedef enum {
    PRECISION_MODEL, /* the model's own types */
    PRECISION_F64,
    PRECISION_F32,
    PRECISION_TF32,
    PRECISION_F16,
    PRECISION_BF16
} Precision;

/* The tuned code. The core knows it only through this. */
typedef struct {
    /* May spell the node out in simpler ones: see planner.h. */
    void (*expand)(Plan *plan, Call *call);

    /* Plans a node with tuned steps, and with it any later nodes that it can fuse (see planner.h).
     * A node whose outputs it neither defines nor postpones goes to the reference. */
    Status (*lower)(Plan *plan, Call *call);

    /* Adds a step that copies between two views of a value of `type`, however each stores it. */
    Status (*copy)(Plan *plan, Type type, const View *to, const View *from);

    /* Whether an input has NaN, or values far larger than the rest: see plan_may_mix_pixels. */
    bool (*has_outliers)(const struct Runtime *runtime, const Tensor *tensor);

    /* Called after a reference operator's prepare. May put a kernel that gives the same bits
     * faster in the place of the call's own. */
    Status (*choose_twin)(Call *call);
} Backend;

/* One step of a plan, as `karat bench --profile` shows it. The strings last for the callback. */
typedef struct {
    const char *node_name, *op_type, *kernel;
    bool reference;
    double flops, seconds;
    int depth; /* of subgraphs */
} StepReport;

/* Optional callbacks. A failure from one stops the run. */
typedef struct {
    /* Sees each output of each node of the main graph, which `fast` then cannot fuse away.
     * The data lasts for the callback. */
    Status (*value)(void *context, int node, int value, const Tensor *tensor);
    void (*step)(void *context, const StepReport *report);
    void *context;
} Observer;

/* Belongs to one thread at a time, except `cancelled`. Zero it, then fill in the settings. */
typedef struct Runtime {
    Mode mode;
    Precision precision;
    Isa isa;
    int threads;
    uint64_t seed;           /* for random operators that have none of their own */
    bool keeps_pixels_apart; /* see plan_may_mix_pixels */
    const Backend *backend;  /* NULL: reference kernels only */
    WeightCache *weights;    /* the model's */
    Observer observer;
    double deadline; /* as clock_seconds counts; 0 for none */
    atomic_bool cancelled;

    uint64_t turn; /* tells runs, and turns of loops, apart: each draws other random numbers */
    int depth;     /* of subgraphs, during a run */
    double reported_seconds; /* of all the steps that the observer has been told of */
    struct PlanCache *plans; /* recent plans and their arena */
} Runtime;

typedef struct {
    int value;
    Tensor tensor;
} Binding;

/* Computes the `wanted` values from the `given` ones, running only the nodes between them. Any
 * value may be given: it takes the place of its initializer or its producer. Given data is aligned,
 * unless it is a constant.
 *
 * On success each wanted tensor holds a reference that the caller releases; after a failure they
 * are zeroed. A wanted tensor that arrives with borrowed `data`, a type and a shape offers that
 * memory: a plan may write the result there, and then returns it as it came. */
Status run_graph(Runtime *runtime, const Graph *graph, const Binding *given, int given_count,
                 Binding *wanted, int wanted_count);

/* The `exact` executor behind run_graph: reference kernels, node by node, with no plan. */
Status interpret(Runtime *runtime, const Graph *graph, const Binding *given, int given_count,
                 Binding *wanted, int wanted_count);

/* Runs node number `index` as the interpreter does, and tells the observer. `inputs` are as for
 * call_begin, and `workspace` as for call_compute. Release the call even after a failure. */
Status interpret_node(Runtime *runtime, const Graph *graph, int index, const Tensor *inputs,
                      Call *call, Buffer **workspace);

/* Tells the observer, if it asks for steps. The report's depth is filled in. */
void runtime_report_step(Runtime *runtime, StepReport report);

/* Fails if the run was cancelled or has passed its deadline. Parallel loops then stop short, so
 * this also tells whether what they made is whole. */
Status runtime_poll(Runtime *runtime);

void runtime_release(Runtime *runtime);

#endif
