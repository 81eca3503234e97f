/* What a backend sees of a plan that is being made.
 *
 * By then every shape is known and constants are folded. The planner offers the remaining nodes to
 * Backend.lower in order. To take one, the backend gets views of its inputs, adds steps, and
 * defines a view of its output. To fuse, it defines the output of a later node instead, and absorbs
 * the nodes between. Values are indices into the graph's; a node is its Call. */
#ifndef KARAT_CORE_PLANNER_H
#define KARAT_CORE_PLANNER_H

#include "core/identity.h"
#include "core/operator.h"
#include "core/view.h"

/* ---- The graph */

const Runtime *plan_runtime(const Plan *plan);

/* The type, shape and identity of a value. Its data may not be there: see plan_constant. */
const Tensor *plan_tensor(const Plan *plan, int value);

static inline int input_value(const Call *call, int index)
{
    return index < call->input_count ? call->node->inputs[index] : NO_VALUE;
}

static inline int output_value(const Call *call)
{
    return call->node->outputs[0];
}

/* The node that makes a value, folded or not; NULL for an initializer, a given value, or a few
 * constant integers. */
Call *plan_producer(const Plan *plan, int value);

/* Whether the first comes earlier in the order of the nodes. */
bool plan_precedes(const Call *call, const Call *other);

/* The nodes that read a value at run time, each once and in order. */
int plan_reader_count(const Plan *plan, int value);
Call *plan_reader(const Plan *plan, int value, int index);

/* Whether the caller wants the value itself, so that it cannot be fused away. */
bool plan_is_exposed(const Plan *plan, int value);

/* The only reader of a value that is not exposed, or NULL. */
Call *plan_sole_reader(const Plan *plan, int value);

/* Whether a step added now could read the value. */
bool plan_is_ready(const Plan *plan, int value);

/* Whether a step may use an algorithm, such as Winograd's, whose rounding reaches outputs from
 * pixels that they do not read. It may not if the user has said so, or if the run's inputs have
 * outliers. Ask last: a plan that has asked serves only runs with the same answer, and each must
 * find it. */
bool plan_may_mix_pixels(Plan *plan);

/* From here on, the answer to that is no. */
void plan_keep_pixels_apart(Plan *plan);

/* The node needs no steps of its own: those of the current node do its work. */
void plan_absorb(Plan *plan, const Call *call);

/* Puts the current node off until something asks for a view of its output, when it is offered
 * again. Until then its readers may look through it, and if all do, it costs nothing.
 * Returns false if it cannot wait: lower it now. */
bool plan_postpone(Plan *plan, const Call *call);

/* The producer of a value if it is still postponed, or NULL. */
Call *plan_postponed(const Plan *plan, int value);

/* ---- Constants. Large ones are folded only when their data is asked for. */

static inline bool plan_is_constant(const Plan *plan, int value)
{
    return value != NO_VALUE && plan_tensor(plan, value)->identity != 0;
}

/* The tensor with its data, which may be unaligned, and lasts until the current node is planned. */
Status plan_constant(Plan *plan, int value, const Tensor **tensor);

/* As plan_constant, converted to `type`; unaligned only if it had that type already. */
Status plan_constant_as(Plan *plan, int value, Type type, const void **data);

/* Whether the value is a constant of one element. */
bool plan_scalar(const Plan *plan, int value, double *scalar);

/* Data derived from constants, such as packed weights: finds it by `identity`, or has `pack` write
 * it. The identity must cover all that the bytes depend on. */
typedef Status Packer(Plan *plan, const void *context, void *destination);
Status plan_packed(Plan *plan, uint64_t identity, size_t bytes, Packer *pack, const void *context,
                   const void **data);

/* Zeroed memory that lasts as long as the plan; and until the current node is planned. */
void *plan_allocate(Plan *plan, size_t count, size_t size);
void *plan_allocate_briefly(Plan *plan, size_t count, size_t size);
void *plan_copy(Plan *plan, const void *source, size_t count,
                size_t size); /* for as long as the plan */

/* ---- Expansion. Before any node is lowered, Backend.expand may spell one out in simpler nodes,
 * its parts, which then fuse like any others. After one of these calls fails, they all do nothing
 * but return NO_VALUE, and the node stays as it was. */

int plan_add_constant(Plan *plan, const Shape *shape, Type type, const double *elements);

/* `part` has its operator, opset, inputs, attributes and output count, which are copied; so are the
 * numbers of integer and float attributes. Returns its first output, which the others follow. */
int plan_add_part(Plan *plan, const Call *whole, const Node *part);

/* Each output of `whole` is now made by the part that made the result in the same position. */
void plan_replace(Plan *plan, const Call *whole, const int *results);

/* ---- Views. Getting one may add steps, so get them all before plan_step. */

/* The value as its producer left it. */
Status plan_view(Plan *plan, int value, View *view);

/* The value in this type and layout, copied if it is not so already. */
Status plan_view_as(Plan *plan, int value, Type type, Layout layout, View *view);

/* New gapless memory in the arena. It lives from the first step that binds it to the last. */
Status plan_new_view(Plan *plan, Type type, const Shape *shape, Layout layout, View *view);

/* A plain view of data that outlives the plan's runs. */
Status plan_fixed_view(Plan *plan, Type type, const Shape *shape, const void *data, View *view);

/* Says that the value is in `view` once the steps so far, and the current node's, have run. */
Status plan_define(Plan *plan, int value, const View *view);

/* A place to note where a value will be, before its node is reached. It starts as NULL. */
View **plan_reservation(Plan *plan, int value);

/* ---- Steps */

typedef Status StepFunction(void *parameters, int threads);

/* Adds a step and returns its zeroed parameters, or NULL. `kernel` is a literal, for the profile.
 */
void *plan_step(Plan *plan, const char *kernel, StepFunction *run, size_t size, double flops);

/* The calls that the backend is shown go when the plan is made, though their states stay. Nodes
 * that are alike share their inputs, outputs and state. A step that reads a call, or binds its
 * inputs, needs this one: it is the node's own, and is not for the other functions here. */
Status plan_keep_call(Plan *plan, const Call *call, Call **kept);

/* A step counts subnormal floats as zero, unless this follows it. */
void plan_keep_subnormals(Plan *plan);

/* Before each run, `*pointer`, which lies in the last step's parameters, is set to the start of
 * `view`; or to scratch memory of that step's own. A failure is reported when the plan is done. */
void plan_bind(Plan *plan, void *pointer, const View *view);
void plan_scratch(Plan *plan, void *pointer, uint64_t bytes);

/* Says that the last step reads each element of `input` only to write the same one of `output`. If
 * nothing reads the input later, the two may then be one piece of memory. */
void plan_may_overwrite(Plan *plan, const View *output, const View *input);

/* ---- Bands. A step that can make a few rows of its output at a time may be joined with its
 * neighbours: see plan/chain.c. Rows are numbered through the batch. */

typedef struct {
    const void *input; /* where row 0 would be; or NULL, for the memory that the step has bound */
    void *output;
    int64_t first, count; /* of the output's rows */
} Band;

typedef struct {
    void (*start)(void *parameters); /* once in each run; or NULL */
    void (*run)(const void *parameters, const Band *band, int thread);
    const void *input, *output;              /* the addresses of the bound pointers */
    int64_t images, input_rows, output_rows; /* the rows are those of one image */
    size_t input_row_bytes, output_row_bytes, weight_bytes;
    int64_t stride, offset, span; /* row y reads `span` rows from y * stride + offset on */
    int64_t row_cost;             /* in cycles */
    bool light;                   /* it moves more than it computes */
} Banding;

/* For the last step. */
void plan_offer_bands(Plan *plan, const Banding *banding);

#endif
