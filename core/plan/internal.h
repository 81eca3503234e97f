/* A plan: a flat list of steps for one graph and one set of input shapes.
 *
 *     graph.c       the plan's own copy of the part of the graph that it reaches
 *     infer.c       prepares each node: folded, planned, or deferred until data is known
 *     parts.c       spells nodes out in simpler ones
 *     constants.c   folds constants, and keeps packed weights
 *     query.c       answers the backend's questions about the graph
 *     lower.c       turns the planned nodes into steps
 *     chain.c       joins steps that can go a band of rows at a time
 *     memory.c      views and the regions behind them
 *     arena.c       places the regions in one arena
 *     cache.c       a session's recent plans
 *     run.c         runs a plan, then the deferred nodes, then a plan for what follows them */
#ifndef KARAT_CORE_PLAN_INTERNAL_H
#define KARAT_CORE_PLAN_INTERNAL_H

#include "core/call.h"
#include "core/plan.h"
#include "core/planner.h"

enum { NOT_GIVEN = -1, NO_STEP = -1, NO_ALIAS = -1 };

typedef enum {
    NODE_UNUSED,
    NODE_FOLDED,
    NODE_PLANNED, /* and not lowered yet */
    NODE_POSTPONED,
    NODE_LOWERED,
    NODE_FRONTIER /* its shapes depend on data: the interpreter runs it after the plan */
} NodeState;

typedef struct {
    NodeState state;
    int origin;  /* its number in the source; NO_NODE for a part */
    bool forced; /* it was postponed, and its output is now asked for */
    int waiting; /* the longest chain of postponed or lazily folded nodes that ends here */
    Call call;
} PlanNode;

typedef struct ViewList {
    View view;
    struct ViewList *next;
} ViewList;

typedef struct {
    Tensor tensor; /* zeroed until its shape is known; a constant's holds a reference */
    int given;     /* index among the given bindings, or NOT_GIVEN */
    bool exposed, returned;
    bool transient;  /* its data goes when the current node is planned */
    ViewList *views; /* the views of it; the first is the producer's */
    View *reservation;
    int *readers, reader_count;
    int region; /* of a returned value that is computed at run time */
} PlanValue;

typedef struct {
    enum { REGION_ARENA, REGION_FIXED, REGION_GIVEN, REGION_RESULT } kind;
    size_t bytes;
    int first_step, last_step;
    size_t arena_offset;
    int alias; /* the result whose memory it uses, in place of the arena; or NO_ALIAS */
    int given;
    Buffer *result; /* reused by the next run if the caller has let go of it */
    char *address;  /* during a run */
} Region;

typedef struct {
    void *pointer; /* the address of a pointer */
    int region;
    int64_t offset; /* in bytes */
} Relocation;

typedef struct {
    StepFunction *run;
    void *parameters;
    const Node *node;
    const char *kernel;
    bool reference, flushes_subnormals;
    double flops;
    const Banding *banding; /* or NULL */
} Step;

typedef struct {
    int *items;
    int count;
} IndexList;

typedef enum { NOT_ASKED, ANSWER_NO, ANSWER_YES } Answer;

struct Plan {
    /* What it was made for. */
    Runtime *runtime;
    const Graph *source;
    Binding *given; /* without data, but for constants */
    int given_count;
    IndexList wanted;
    Isa isa;
    int threads;
    bool observed;
    Answer may_mix_pixels;

    Pool pool;
    Graph *graph;
    bool *reached; /* for each value; nothing is set of one that was not */
    int most_parts;
    PlanNode *nodes;
    PlanValue *values;
    Region *regions;
    Relocation *relocations;
    Step *steps;
    Buffer **kept; /* packed data that is not the model's */
    int region_count, relocation_count, step_count, kept_count;
    size_t arena_bytes;

    IndexList carried;  /* values that the frontier and the deferred nodes read */
    IndexList frontier; /* the outputs of the frontier nodes */

    /* While it is being made. */
    const Node *current;
    Status deferred_failure, expansion_failure;
    int spare_nodes, spare_values;
    IndexList deferred; /* the source's nodes that follow the frontier: they are a later plan's */
    IndexList transients;
    Pool brief_pool;
    Buffer *workspace;

    /* In the cache. */
    struct Plan *older;
    uint64_t last_run;
    int users;
};

typedef struct PlanCache {
    Plan *newest;
    uint64_t run;  /* counts the runs of main graphs */
    Buffer *arena; /* one for all plans, since no two have steps in progress at once */

    /* Of the run in progress. */
    const Binding *inputs;
    int input_count;
    Answer may_mix_pixels;
} PlanCache;

Status list_append(Plan *plan, IndexList *list, int item);

/* Makes a plan as far as its shapes: plan_lower does the rest. Free it even after a failure. */
Status plan_infer(Runtime *runtime, const Graph *graph, const Binding *given, int given_count,
                  const Binding *wanted, int wanted_count, Plan **plan);
Status plan_lower(Plan *plan);
void plan_free(Plan *plan);

/* The plan's graph starts with no nodes, and takes them one at a time as they are inferred. */
Status plan_create_graph(Plan *plan);
void plan_free_graph(Plan *plan);
void plan_reach_value(Plan *plan, int value);
int plan_append_value(Plan *plan, Value value);
int plan_append_node(Plan *plan, const Node *node, int origin);

Status plan_infer_node(Plan *plan, int node);
Status plan_expand(Plan *plan, int node);

Status plan_fold(Plan *plan, int node, bool transient);
Status plan_pin_constant(Plan *plan, int value); /* aligned data, for as long as the plan lasts */
Status plan_constant_view(Plan *plan, int value, Type type, View *view);
void plan_release_transients(Plan *plan);

bool plan_has_given_output(const Plan *plan, const Node *node);
Status plan_force(Plan *plan, int node);
Status plan_add_region(Plan *plan, Region region, int *index);
Status plan_place_regions(Plan *plan);

/* Tests change it, so that small graphs have chains too. */
typedef struct {
    size_t least_bytes; /* of a tensor that is worth keeping out of memory */
    size_t band_bytes,
        most_band_bytes;  /* of a thread's buffers: the aim, and for bands of one row */
    double most_repeated; /* the work of all the threads, over that of one */
} ChainPolicy;
extern ChainPolicy chain_policy;

Status plan_chain_steps(Plan *plan);

/* Finds or makes the plan. The caller lowers plan->users when it is done with it. */
Status plan_cache_get(Runtime *runtime, const Graph *graph, const Binding *given, int given_count,
                      const Binding *wanted, int wanted_count, Plan **plan);

#endif
