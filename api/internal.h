/* What lies behind the handles of karat.h, for the files of api/. */
#ifndef KARAT_API_INTERNAL_H
#define KARAT_API_INTERNAL_H

#include "api/karat.h"
#include "core/operator.h"
#include "onnx/import.h"

/* As TRY, in a function that returns a karat_status. It takes either kind of status. */
#define API_TRY(expression)                                   \
    do {                                                      \
        karat_status api_status = (karat_status)(expression); \
        if (api_status != KARAT_OK)                           \
            return api_status;                                \
    } while (0)

/* As fail, in a function that returns a karat_status. */
#define api_fail(status, ...) (error_set(__VA_ARGS__), (karat_status)(status))

/* Any Tensor may be lent out as a handle: see as_handle. */
struct karat_tensor {
    Tensor tensor;
};

static inline const karat_tensor *as_handle(const Tensor *tensor)
{
    return (const karat_tensor *)tensor;
}

/* Moves `tensor` into a new handle, for karat_tensor_free. A failure releases it. */
Status handle_create(Tensor *tensor, karat_tensor **handle);

/* Checks a caller's type and shape, and puts them in `layout`, with no data. */
Status layout_from_caller(karat_type type, int rank, const int64_t *dims, Tensor *layout);

struct karat_model {
    atomic_long references; /* the caller's, and one for each session */
    OnnxModel onnx;         /* onnx.graph is the graph */
    WeightCache *weights;
    Stored file;            /* the ONNX file, on its own or inside a compiled model */
    ExternalFiles external; /* the files of its external data */
    Span compiled;          /* the whole of a compiled model; otherwise empty */
    Names values;           /* of the main graph, by name */

    karat_model_info info;
    karat_value_info *inputs, *outputs; /* the inputs without an initializer come first */
    size_t input_count;                 /* of those without */
    karat_node_info *nodes;             /* one for each node of the graph */
    Pool pool;
};

/* The value of the main graph with this name; STATUS_BAD_INPUT if there is none. */
Status model_find_value(const karat_model *model, const char *name, int *value);

/* Fills `info`, `inputs`, `outputs`, `nodes` and `values` from the graph. */
Status model_describe(karat_model *model);

/* Gives each node that has none its operator, from the table or else `custom` (which may be NULL),
 * and sets what `info` and `nodes` say of support. */
Status model_bind(karat_model *model, const Operator *custom);

struct karat_session {
    karat_model *model;
    Runtime runtime;
    double time_limit;
    uint64_t runs; /* since the seed was set */

    Binding *feeds; /* for run_graph: tensors are borrowed from `held` */
    Tensor *held;
    int feed_count, feed_capacity;
    int *feed_of; /* for each value: 1 + its place in `feeds`, or 0 */
    Pool pool;

    Binding *results; /* the selected values, with the tensors of the last run */
    Tensor *bound;    /* for each: the caller's memory, or a zeroed tensor */
    int result_count;

    karat_watcher *watcher;
    karat_profiler *profiler;
    void *watcher_user, *profiler_user;
};

/* Fails, with a message for the user, unless `tensor` suits `value` of the main graph. */
Status check_feed(const karat_model *model, int value, const Tensor *tensor);

/* Feeds `value` with no check. */
Status session_feed(karat_session *session, int value, const Tensor *tensor);

/* As karat_session_set_input, for a tensor that is no handle. */
Status session_feed_by_name(karat_session *session, const char *name, const Tensor *tensor);

void session_drop_feeds(karat_session *session);

/* An optional input that nobody fed is empty. */
Status session_feed_empty_optionals(karat_session *session);

/* Clears a cancellation and starts the time limit. It precedes run_graph or interpret. */
void session_start_clock(karat_session *session);

/* Drops the selection, with its results and bound tensors. */
void session_drop_outputs(karat_session *session);

#endif
