/* A plan: a flat list of steps for one graph and one set of input shapes.
 *
 * What does not depend on sizes is done once, and serves all plans:
 *
 *     outline.c     a graph's edges and literal constants, and what each node computes
 *     memo.c        constants that were folded or packed, by identity
 *
 * Each new set of shapes goes through:
 *
 *     graph.c       the plan's own nodes and values
 *     infer.c       prepares each node: folded, planned, or deferred until data is known
 *     prepare.c     shares one prepared call among nodes that are alike
 *     parts.c       spells nodes out in simpler ones
 *     constants.c   folds and packs constants, unless that has been done
 *     readers.c     finds who reads each value, and what nobody does
 *     query.c       answers the backend's questions about the graph
 *     lower.c       turns the planned nodes into steps
 *     chain.c       joins steps that can go a band of rows at a time
 *     memory.c      views and the regions behind them
 *     arena.c       places the regions in one arena
 *
 * And each run through:
 *
 *     cache.c       a session's recent plans
 *     stages.c      a plan, the nodes whose shapes depend on data, and then another plan
 *     run.c         one plan's steps
 *     results.c     memory for results, which is used again once the caller lets go of it */
#ifndef KARAT_CORE_PLAN_INTERNAL_H
#define KARAT_CORE_PLAN_INTERNAL_H

#include "core/call.h"
#include "core/plan.h"
#include "core/planner.h"

enum { NOT_GIVEN = -1, NO_STEP = -1, NO_ALIAS = -1 };

/* A constant this small is folded at once, since a shape may depend on it. A larger one waits until
 * its data is needed, which for packed or quantised weights may be never. */
enum { SMALL_CONSTANT = 1024 };

/* ---- What all plans share */

/* A node, as far as a new shape needs it to skip the node or to find its result in the memo. */
typedef struct {
    const int *inputs;
    int reads, index; /* its number in the source */
    int output;       /* if it has just one, and folds when its inputs are constants; or NO_VALUE */
    bool reads_shape;
    uint64_t operation; /* the same for nodes that compute the same function */
} OutlineNode;

typedef struct Outline {
    const Graph *source;
    bool observed;      /* each node must then be seen to run, a Constant too */
    OutlineNode *nodes; /* without those that only state a constant */
    int node_count;
    int *producers;           /* for each value: its place in `nodes`, or NO_NODE */
    const Tensor **constants; /* for each value: an initializer, what a Constant states, or NULL */
    Tensor *held;
    int held_count;
    Pool pool;
} Outline;

typedef struct MemoEntry {
    uint64_t key;
    Tensor tensor;
    int holders;          /* plans; it goes with the last */
    uint64_t last_holder; /* a Plan.serial */
    struct MemoEntry *next;
} MemoEntry;

typedef struct {
    MemoEntry **buckets;
    size_t capacity, count;
} Memo;

/* ---- A plan */

typedef enum {
    NODE_UNUSED,
    NODE_FOLDED,
    NODE_PLANNED, /* and not lowered yet */
    NODE_POSTPONED,
    NODE_LOWERED,
    NODE_FRONTIER /* its shapes depend on data: the interpreter runs it after the plan */
} NodeState;

typedef struct {
    Call call; /* first, so that a backend's Call leads back here */
    const Node *node;
    uint64_t operation; /* for the identities of what is folded from it */
    uint64_t function;  /* the same for nodes and parts that compute the same function */
    NodeState state;
    int place;   /* among the plan's nodes */
    int origin;  /* the number in the source of the node, or of the one that it is a part of */
    int waiting; /* the longest chain of postponed or lazily folded nodes that ends here */
    bool forced; /* it was postponed, and its output is now asked for */
} PlanNode;

typedef struct ViewList {
    View view;
    struct ViewList *next;
} ViewList;

typedef struct {
    Tensor tensor; /* zeroed until its shape is known. It holds a reference only if transient */
    PlanNode *producer; /* NULL for a given value, and for a constant that needs no node */
    int given;          /* index among the given bindings, or NOT_GIVEN */
    int region;         /* of a returned value that is computed at run time */
    bool exposed, returned;
    bool transient; /* its data goes when the current node is planned */
    int reader_count;
    PlanNode **readers; /* last to first */
    ViewList *views;    /* the views of it; the first is the producer's */
    View *reservation;
} PlanValue;

typedef struct {
    enum { REGION_ARENA, REGION_FIXED, REGION_GIVEN, REGION_RESULT } kind;
    int first_step, last_step;
    int alias; /* the result whose memory it uses, in place of the arena; or NO_ALIAS */
    int given;
    int overwritten;    /* see plan_may_overwrite, */
    const void *writer; /* and the parameters of the step that said so; or NULL */
    size_t bytes, arena_offset;

    /* During a run. */
    char *address;
    Buffer *result;
} Region;

typedef struct {
    void *pointer; /* the address of a pointer */
    int region;
    int64_t offset; /* in bytes */
} Relocation;

typedef struct {
    StepFunction *run;
    void *parameters;
    const Node *node; /* of the source */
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
    PlanNode **nodes;   /* those that it reaches, each followed by its parts */
    PlanValue **values; /* numbered as in the source, then those of parts; NULL until reached */
    Region *regions;
    Relocation *relocations;
    Step *steps;
    MemoEntry **held;
    int node_count, value_count, value_capacity;
    int region_count, relocation_count, step_count, held_count;
    size_t arena_bytes;

    IndexList frontier; /* nodes of the source */
    IndexList carried;  /* values that those, and the deferred nodes, read */
    int frontier_outputs;

    /* While it is being made. */
    Pool draft; /* for what no run needs: the nodes, and most values */
    const Outline *outline;
    struct Prepared **prepared;
    const Tensor **constants; /* for each value of the source that is known without a PlanValue */
    const Node *current;
    bool keeps_pixels_apart;
    Status deferred_failure, expansion_failure;
    int expansion_depth, expansion_start; /* and the first part of the outermost */
    IndexList deferred; /* the outline's nodes that follow the frontier: they are a later plan's */
    IndexList transients;
    bool read_weights; /* since the transients were last released */
    Pool brief_pool;
    Buffer *workspace;

    /* In the cache. */
    struct Plan *older;
    uint64_t serial, last_run;
    size_t bytes; /* that freeing it would give back */
    int users;
};

typedef struct {
    Buffer *buffer;
    uint64_t last_run;
} Result;

typedef struct PlanCache {
    Plan *newest;
    uint64_t run;     /* counts the runs of main graphs */
    uint64_t serial;  /* counts the plans */
    Buffer *arena;    /* one for all plans, since no two have steps in progress at once */
    Pool spare_draft; /* empty, for the next plan */
    int doublings;    /* of the memory that older plans may take */
    Outline **outlines;
    size_t outline_capacity, outline_count;
    Memo memo;
    Result *results;
    int result_count, result_capacity, next_result;

    /* Of the run in progress. */
    const Binding *inputs;
    int input_count;
    Answer may_mix_pixels;
} PlanCache;

static inline PlanNode *node_of(const Call *call)
{
    return (PlanNode *)call;
}

static inline bool plan_is_given(const Plan *plan, int value)
{
    return value != NO_VALUE && plan->values[value] && plan->values[value]->given != NOT_GIVEN;
}

/* Whether the watcher sees the nodes of the graph that is about to run. */
static inline bool is_observed(const Runtime *runtime)
{
    return runtime->observer.value && runtime->depth == 0;
}

Status list_append(Plan *plan, IndexList *list, int item);

/* ---- outline.c */

Status outline_get(Runtime *runtime, const Graph *graph, const Outline **outline);
void outlines_free(PlanCache *cache);

/* Small integers are mostly sizes and axes, and thousands of nodes make the same few. So they are
 * named by their contents, and whatever is made from them is then found under one identity too. */
bool is_named_by_contents(const Tensor *tensor);
uint64_t identity_of_contents(const Tensor *tensor, bool lasts);
uint64_t identity_of_form(const Tensor *tensor); /* its type and shape */
uint64_t operation_of(const Node *node);

/* ---- memo.c. What a plan finds or adds stays for as long as that plan does. */

Status memo_find(Plan *plan, uint64_t key, const Tensor **tensor); /* NULL if there is none */

/* Takes over the reference of `tensor`, even if it fails. */
Status memo_add(Plan *plan, uint64_t key, Tensor *tensor, const Tensor **kept);
void memo_release(Plan *plan);

/* ---- Making a plan */

/* Makes a plan as far as its shapes: plan_lower does the rest. Free it even after a failure. */
Status plan_infer(Runtime *runtime, const Graph *graph, Bindings given, Bindings wanted,
                  Plan **plan);
Status plan_lower(Plan *plan);
Status plan_finish(Plan *plan); /* keeps what a run needs of the draft, and drops the rest */
void plan_free(Plan *plan);

/* The plan starts with no nodes, and takes them one at a time as they are inferred. */
Status plan_create_graph(Plan *plan);
void *plan_allocate_draft(Plan *plan, size_t count, size_t size);
Status plan_reach_value(Plan *plan, int value);
Status plan_append_value(Plan *plan, int *value);
Status plan_append_node(Plan *plan, const Node *node, int origin, uint64_t operation,
                        PlanNode **added);

/* Puts the file's node before the message of a failure. */
static inline Status plan_node_error(const Plan *plan, const PlanNode *node, Status status)
{
    return status == STATUS_OK
               ? status
               : node_error(plan->source, &plan->source->nodes[node->origin], status);
}

/* If prepare asks for data, it gets that of every constant input and a second try. */
Status plan_prepare(Plan *plan, PlanNode *node);
Status plan_infer_node(Plan *plan, PlanNode *node);
Status plan_expand(Plan *plan, PlanNode *node);
Status plan_find_readers(Plan *plan);

Status plan_fold(Plan *plan, PlanNode *node, bool transient);

/* Gives a constant its data, for as long as the plan lasts. */
Status plan_pin_constant(Plan *plan, int value, bool aligned);
Status plan_constant_view(Plan *plan, int value, Type type, View *view);
void plan_release_transients(Plan *plan);

bool plan_has_given_output(const Plan *plan, const Node *node);
Status plan_force(Plan *plan, PlanNode *node);
Status plan_add_region(Plan *plan, Region region, int *index);
Status plan_place_regions(Plan *plan);

extern bool chains_small_steps; /* for tests, so that their graphs have chains of several bands */

Status plan_chain_steps(Plan *plan);

/* ---- Running it */

Status plan_cache_create(Runtime *runtime); /* unless it has one */

/* Finds or makes the plan. The caller lowers plan->users when it is done with it. */
Status plan_cache_get(Runtime *runtime, const Graph *graph, Bindings given, Bindings wanted,
                      Plan **plan);

/* Runs the steps, and fills in those of `wanted` that the plan makes; the others are zeroed.
 * Whatever happens, plan_end_run follows. Until then, plan_result gives a reference to any returned
 * value, which may borrow from what was given or offered. */
Status plan_run(Plan *plan, const Binding *given, Bindings wanted);
Tensor plan_result(const Plan *plan, const Binding *given, int value);
void plan_end_run(Plan *plan);

/* A reference to at least `bytes` that nobody else uses. */
Status results_take(PlanCache *cache, size_t bytes, Buffer **buffer);
void results_start_run(PlanCache *cache);
void results_free(PlanCache *cache);

#endif
