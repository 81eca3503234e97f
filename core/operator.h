/* What an operator is, and all that its source file needs from the core.
 *
 *   prepare   checks the inputs and attributes, and sets the type and shape of each output
 *   run       optional: the serial part of the work, which may fail on bad data
 *   kernel    optional: tasks `begin` to `end - 1` of the work; the core spreads them over threads
 *
 * A plan prepares once and runs many times, so `run` and `kernel` allocate nothing, and change
 * nothing but the outputs and the scratch. Neither is called when every output is empty. */
#ifndef KARAT_CORE_OPERATOR_H
#define KARAT_CORE_OPERATOR_H

#include "core/runtime.h"
#include "core/strided.h"

/* How a kernel sees its tensors. Wide outputs are rounded once, to their own type, afterwards. */
typedef enum {
    ELEMENTS_RAW,  /* as stored, in tensor->data: for operators that only move data */
    ELEMENTS_WIDE, /* floats as double; integers and bool as int64_t (uint64 by its bits) */
    ELEMENTS_REAL  /* every type as double */
} Elements;

typedef struct {
    int64_t begin, end;
    void *scratch; /* Call.task_scratch_bytes that no other running task uses; not zeroed */
} Tasks;

typedef void Kernel(const Call *call, Tasks tasks);

enum {
    OP_RESHAPES = 1,    /* the only output is input 0 under another shape; needs no kernel */
    OP_READS_SHAPE = 2, /* looks at its inputs' shapes alone; their data may be NULL */
    OP_RANDOM = 4,      /* draws from the seed, so is never folded into a constant */
    OP_PRODUCT = 8,     /* sums products of two inputs (Conv, MatMul): what tf32 rounds */
    OP_SETTINGS = 16,   /* its later inputs are settings (scales), which no precision rounds */
    OP_CONVERTS = 32    /* though raw, its kernel can write floats of any type */
};

enum { MANY = 1 << 20 }; /* as Arity.most */
typedef struct {
    int least, most; /* the first `least` inputs cannot be left out */
} Arity;

struct Operator {
    const char *name;
    const char *domain; /* NULL for ai.onnx */
    int since; /* the first opset; of two entries with one name, the latest that fits wins */
    Arity inputs, outputs;
    TypeSet types; /* that input 0 may have */
    Elements elements;
    unsigned flags;
    size_t state_size;
    const void *details; /* lets relatives share their functions, e.g. the formula of Relu */

    Status (*prepare)(Call *call);
    Status (*run)(const Call *call);
    Kernel *kernel;

    /* In place of a kernel, where each output is a strided view of input 0 (Transpose, Slice):
     * turns the input's strides into those of `output`, and returns the offset of its start. */
    int64_t (*restride)(const Call *call, int output, const Strides *from, Strides *to);

    /* In place of all the above, where the result's shape is known only once it is computed
     * (control flow, sequences): creates each call->out[i]. Inputs have data and may be sequences.
     */
    Status (*evaluate)(Call *call);
};

/* The operators of one source file. */
typedef struct {
    const char *source;
    const Operator *operators;
    size_t count;
} OperatorFile;

/* Ends an operator's file. `name` is also entered in the operators.def of the folder. */
#define OPERATOR_FILE(name, table) \
    const OperatorFile name##_operators = {__FILE__, table, sizeof(table) / sizeof((table)[0])}

/* One node, applied to tensors of known shapes. */
struct Call {
    const Node *node;
    Runtime *runtime;
    int opset;
    int input_count, output_count;
    const Tensor **in; /* NULL where left out. Read optional ones with optional_input */
    Tensor *out;       /* one for each output that the operator can have, wanted or not */

    void *state; /* Operator.state_size zeroed bytes, for prepare to fill */
    Pool pool;   /* for tables that prepare makes; lasts as long as the call */

    /* Prepare may set these. */
    Elements elements;          /* starts as the operator's */
    uint32_t raw_inputs;        /* bit i: do not widen input i, the kernel reads it as stored */
    Kernel *kernel;             /* starts as the operator's */
    int64_t task_count;         /* by default, a task for each element of output 0 */
    int64_t task_cost;          /* rough cycles for one task; 1 by default */
    int64_t scratch_bytes;      /* for `scratch` */
    int64_t task_scratch_bytes; /* for Tasks.scratch */
    double multiply_adds;       /* for `karat info` and the profile */

    /* The core sets these for `run` and `kernel`. */
    void *scratch; /* shared by `run` and all tasks; not zeroed */
    void **wide_in, **wide_out;
    void *task_scratch;
    Type float_type; /* if set, what computed floats are rounded to: see precision.h */

    const char *mistyped_attribute;
};

/* ---- Inputs and outputs */

static inline const Tensor *optional_input(const Call *call, int index)
{
    return index < call->input_count ? call->in[index] : NULL;
}

/* Whether the node lists output `index`. Prepare need not set, nor a kernel write, any other; the
 * data of one that prepare did set is there all the same. */
static inline bool has_output(const Call *call, int index)
{
    return index < call->output_count && call->node->outputs[index] != NO_VALUE;
}

static inline void set_output(Call *call, int index, Type type, const Shape *shape)
{
    call->out[index] = (Tensor){.type = type, .shape = *shape};
}

/* The widened elements, for `run` and `kernel`. NULL for an input that is left out, or an output
 * that prepare did not set. */
static inline const double *input_reals(const Call *call, int index)
{
    return index < call->input_count ? call->wide_in[index] : NULL;
}

static inline const int64_t *input_integers(const Call *call, int index)
{
    return index < call->input_count ? call->wide_in[index] : NULL;
}

static inline double *output_reals(const Call *call, int index)
{
    return call->wide_out[index];
}

static inline int64_t *output_integers(const Call *call, int index)
{
    return call->wide_out[index];
}

/* Prepare sees the data of constants only. Where a shape depends on the elements of an input, it
 * first does TRY(needs_data(call, index)), and is called again once they are known. An input that
 * is left out passes. */
Status needs_data(const Call *call, int index);

/* ---- Checks, each with a message that names the input as `role` ("the weights") */

Status expect_type(const Tensor *tensor, TypeSet types, const char *role);
Status expect_same_type(const Tensor *tensor, const Tensor *other, const char *role);
Status expect_rank(const Tensor *tensor, int least, int most, const char *role);
Status expect_shape(const Tensor *tensor, const Shape *shape, const char *role);
Status expect_count(const Tensor *tensor, int64_t count, const char *role);

/* Input `index`, unless it is left out, has the type of input 0 and this shape. */
Status expect_operand(const Call *call, int index, const Shape *shape, const char *role);

/* Checks -rank <= axis < rank, and counts a negative axis from the end. */
Status resolve_axis(int64_t axis, int rank, int *resolved);

/* a * b and a + b for sizes that come from the model; they fail beyond MAX_ELEMENTS. */
Status checked_multiply(int64_t a, int64_t b, int64_t *product);
Status checked_add(int64_t a, int64_t b, int64_t *sum);

/* ---- Attributes, for prepare and evaluate. One of the wrong kind reads as absent, and then fails
 * the call. */

typedef struct {
    const int64_t *values;
    int64_t count;
    bool present;
} IntList;

typedef struct {
    const float *values;
    int64_t count;
} FloatList;

typedef struct {
    const char *const *values;
    int64_t count;
} StringList;

bool has_attribute(const Call *call, const char *name);
int64_t attribute_int(Call *call, const char *name, int64_t fallback);
double attribute_float(Call *call, const char *name, float fallback);
const char *attribute_string(Call *call, const char *name, const char *fallback);
IntList attribute_ints(Call *call, const char *name);
FloatList attribute_floats(Call *call, const char *name);
StringList attribute_strings(Call *call, const char *name);
const Tensor *attribute_tensor(Call *call, const char *name); /* or NULL */
const Graph *attribute_graph(Call *call, const char *name);   /* or NULL */

/* The position of a string attribute in `choices`, which ends with NULL. The first is the default.
 */
Status attribute_choice(Call *call, const char *name, const char *const *choices, int *choice);

/* The elements of an integer input, through needs_data. Not `present` if it is left out. */
Status input_ints(Call *call, int index, IntList *list);

/* A list that was the attribute `name` until opset `since` made it input `index`. */
Status ints_from_attribute_or_input(Call *call, const char *name, int since, int index,
                                    IntList *list);

/* ---- For `run` and `evaluate` */

/* Spreads `count` tasks over threads, for work that has several parallel phases. */
void run_tasks(const Call *call, Kernel *kernel, int64_t count, int64_t task_cost);

/* Runs a subgraph of the node in the session's mode. `inputs` and `outputs` have as many entries as
 * the subgraph has; the caller releases the outputs, which own their data. */
Status run_subgraph(const Call *call, const Graph *graph, const Tensor *inputs, Tensor *outputs);

#endif
