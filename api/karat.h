/* Karat: an ONNX inference engine for CPUs.
 *
 * A model may be shared between threads. A session belongs to one thread at a time.
 * A function that can fail returns a karat_status, and karat_last_error() then says why.
 * Each karat_*_free accepts NULL. Strings and arrays that a getter returns last as long as the
 * object they came from. Structures that Karat fills may gain members at the end. */
#ifndef KARAT_H
#define KARAT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef _WIN32
#define KARAT_API /* karat.def lists what karat.dll exports */
#else
#define KARAT_API __attribute__((visibility("default")))
#endif
#define KARAT_VERSION "0.2.0"

typedef enum {
    KARAT_OK,
    KARAT_INVALID_MODEL,
    KARAT_UNSUPPORTED,
    KARAT_BAD_INPUT,
    KARAT_LIMIT,
    KARAT_OUT_OF_MEMORY,
    KARAT_IO_ERROR,
    KARAT_CANCELLED
} karat_status;

KARAT_API const char *karat_version(void);

/* The message of this thread's last failure. It may quote names from the model, unescaped. */
KARAT_API const char *karat_last_error(void);

/* The most memory that Karat may hold in this process, mapped files aside. 0 restores the default:
 * what the machine or the cgroup has. */
KARAT_API void karat_set_memory_limit(size_t bytes);

/* What that limit leaves, in bytes. See that an image fits before decoding it. */
KARAT_API size_t karat_memory_left(void);

/* ---- Tensors */

/* Numbered as in ONNX. In memory, a type under 8 bits takes a byte for each element. */
typedef enum {
    KARAT_UNDEFINED = 0,
    KARAT_FLOAT32 = 1,
    KARAT_UINT8 = 2,
    KARAT_INT8 = 3,
    KARAT_UINT16 = 4,
    KARAT_INT16 = 5,
    KARAT_INT32 = 6,
    KARAT_INT64 = 7,
    KARAT_BOOL = 9,
    KARAT_FLOAT16 = 10,
    KARAT_FLOAT64 = 11,
    KARAT_UINT32 = 12,
    KARAT_UINT64 = 13,
    KARAT_BFLOAT16 = 16,
    KARAT_FLOAT8E4M3FN = 17,
    KARAT_FLOAT8E4M3FNUZ = 18,
    KARAT_FLOAT8E5M2 = 19,
    KARAT_FLOAT8E5M2FNUZ = 20,
    KARAT_UINT4 = 21,
    KARAT_INT4 = 22,
    KARAT_FLOAT4E2M1 = 23,
    KARAT_FLOAT8E8M0 = 24,
    KARAT_UINT2 = 25,
    KARAT_INT2 = 26,
    KARAT_SEQUENCE = 62, /* a list of tensors: see karat_tensor_item */
    KARAT_NONE = 63,     /* an empty optional; a full one is simply its content */
    KARAT_FLOAT6E2M3 = 27,
    KARAT_FLOAT6E3M2 = 28
} karat_type;

KARAT_API const char *karat_type_name(karat_type type); /* "float32" */
KARAT_API size_t karat_type_size(karat_type type);      /* 0 unless it is an element type */
KARAT_API int karat_type_is_float(karat_type type);

#define KARAT_MAX_RANK 12

/* Dense and row-major. */
typedef struct karat_tensor karat_tensor;

/* A tensor of zeros. KARAT_NONE with rank 0 makes an empty optional. */
KARAT_API karat_status karat_tensor_create(karat_type type, int rank, const int64_t *dims,
                                           karat_tensor **tensor);

/* A tensor over the caller's memory, which is aligned for the type and outlives every use. */
KARAT_API karat_status karat_tensor_wrap(karat_type type, int rank, const int64_t *dims, void *data,
                                         karat_tensor **tensor);

KARAT_API karat_status karat_tensor_create_sequence(const karat_tensor *const *items, size_t count,
                                                    karat_tensor **sequence);

/* A handle that stays valid and unchanged whatever becomes of the session, callback or memory that
 * `tensor` came from. It shares the data where it can, so treat it as read-only. */
KARAT_API karat_status karat_tensor_keep(const karat_tensor *tensor, karat_tensor **kept);

/* A copy in another type, converted as by Cast. */
KARAT_API karat_status karat_tensor_convert(const karat_tensor *tensor, karat_type type,
                                            karat_tensor **converted);
KARAT_API void karat_tensor_free(karat_tensor *tensor);

KARAT_API karat_type karat_tensor_type(const karat_tensor *tensor);
KARAT_API int karat_tensor_rank(const karat_tensor *tensor);
KARAT_API const int64_t *karat_tensor_dims(const karat_tensor *tensor);
KARAT_API int64_t karat_tensor_count(const karat_tensor *tensor); /* elements, or items */
KARAT_API size_t karat_tensor_bytes(const karat_tensor *tensor);
KARAT_API void *karat_tensor_data(const karat_tensor *tensor);
KARAT_API const karat_tensor *karat_tensor_item(const karat_tensor *sequence, int64_t index);

/* Converts elements `first` to `first + count - 1` to double. */
KARAT_API void karat_tensor_read(const karat_tensor *tensor, int64_t first, int64_t count,
                                 double *values);

/* ---- Models */

typedef struct karat_model karat_model;

/* What a model declares about an input or an output. */
typedef struct {
    const char *name;
    karat_type type; /* of the elements; KARAT_UNDEFINED if the file does not say */
    int is_sequence, is_optional;
    int rank;                     /* -1 if the file does not say */
    const int64_t *dims;          /* -1 where the size is open */
    const char *const *dim_names; /* "batch", or NULL, for each dimension */
} karat_value_info;

typedef struct {
    const char *name, *op_type, *domain; /* the domain of ai.onnx is "" */
    int opset;
    int supported;
    size_t input_count, output_count;
    const char *const *inputs, *const *outputs; /* "" for one that is left out */
} karat_node_info;

typedef struct {
    int64_t ir_version, model_version;
    int opset; /* of ai.onnx */
    const char *producer, *producer_version, *graph_name, *domain, *description;
    int64_t parameters;      /* elements of all initializers */
    const char *unsupported; /* names all that Karat cannot run, or NULL */
    const char *compiled_by; /* of a compiled model: the release that wrote it; otherwise NULL */
} karat_model_info;

/* Opens an ONNX file or a compiled model. One with unsupported operators opens, so that it can be
 * examined; karat_session_create refuses it. */
KARAT_API karat_status karat_model_open(const char *path, karat_model **model);

/* As karat_model_open, from a copy of `bytes`. External data is looked for in `folder`, and is
 * refused if that is NULL. */
KARAT_API karat_status karat_model_open_memory(const void *bytes, size_t size, const char *folder,
                                               karat_model **model);

/* The model lives on until its last session is freed. */
KARAT_API void karat_model_free(karat_model *model);

KARAT_API const karat_model_info *karat_model_describe(const karat_model *model);

/* The inputs that must be fed: those without an initializer. An index past the end gives NULL. */
KARAT_API size_t karat_model_input_count(const karat_model *model);
KARAT_API const karat_value_info *karat_model_input(const karat_model *model, size_t index);
KARAT_API size_t karat_model_output_count(const karat_model *model);
KARAT_API const karat_value_info *karat_model_output(const karat_model *model, size_t index);

/* The inputs that have an initializer, and so need not be fed. */
KARAT_API size_t karat_model_default_input_count(const karat_model *model);
KARAT_API const karat_value_info *karat_model_default_input(const karat_model *model, size_t index);

/* The nodes of the main graph, each after its producers. */
KARAT_API size_t karat_model_node_count(const karat_model *model);
KARAT_API const karat_node_info *karat_model_node(const karat_model *model, size_t index);

/* The initializer with this name; or NULL, also if the model's file has been written over. Its data
 * may be unaligned: use karat_tensor_read. */
KARAT_API const karat_tensor *karat_model_initializer(const karat_model *model, const char *name);

KARAT_API size_t karat_model_metadata_count(const karat_model *model);
KARAT_API const char *karat_model_metadata_key(const karat_model *model, size_t index);
KARAT_API const char *karat_model_metadata(const karat_model *model, const char *key); /* or NULL */

/* ---- Compiled models */

/* Takes the next bytes of a file. Anything but 0 stops the writing with KARAT_IO_ERROR. */
typedef int karat_writer(void *user, const void *bytes, size_t size);

/* Writes one file that karat_model_open reads: the model, its external data, and the weights that
 * its sessions have packed so far. So run it first, in KARAT_FAST, on inputs of the usual shapes.
 */
KARAT_API karat_status karat_model_compile(const karat_model *model, karat_writer *write,
                                           void *user);

/* Reads all the weights of a compiled model, which opening does not. KARAT_INVALID_MODEL means that
 * the file is damaged, and KARAT_BAD_INPUT that it is not a compiled model. */
KARAT_API karat_status karat_model_verify(const karat_model *model);

/* ---- Custom operators */

/* One node, applied to tensors. It lasts for a callback. */
typedef struct karat_call karat_call;

/* Returns NULL, or a message that fails the run. Sessions on several threads may call at once. */
typedef const char *karat_call_function(void *user, karat_call *call);

enum { KARAT_SHAPES_NEED_DATA = 1 }; /* `prepare` reads the elements of the inputs */

/* Teaches the model an operator that Karat lacks, before its first session. `prepare` checks the
 * inputs, whose data may be NULL, and sets each output. `run` writes every element of the outputs;
 * it is skipped when they have none. */
KARAT_API karat_status karat_model_register_operator(karat_model *model, const char *domain,
                                                     const char *name, unsigned flags,
                                                     karat_call_function *prepare,
                                                     karat_call_function *run, void *user);

KARAT_API size_t karat_call_input_count(const karat_call *call);
KARAT_API size_t karat_call_output_count(const karat_call *call);

/* NULL for an input that is left out, and for an index past the end. */
KARAT_API const karat_tensor *karat_call_input(const karat_call *call, size_t index);
KARAT_API const karat_tensor *karat_call_output(const karat_call *call, size_t index);

/* For `prepare`. A wrong index, type or shape fails the run. */
KARAT_API void karat_call_set_output(karat_call *call, size_t index, karat_type type, int rank,
                                     const int64_t *dims);

/* The node's attributes, or NULL if it has none of that name and type. A single value is a list of
 * one. `count` may be NULL. */
KARAT_API const int64_t *karat_call_ints(const karat_call *call, const char *name, size_t *count);
KARAT_API const float *karat_call_floats(const karat_call *call, const char *name, size_t *count);
KARAT_API const char *const *karat_call_strings(const karat_call *call, const char *name,
                                                size_t *count);
KARAT_API const karat_tensor *karat_call_tensor(const karat_call *call, const char *name);

/* ---- Tensors as ONNX protobuf (.pb) */

/* Reads a TensorProto; or, if `info` (which may be NULL) says so, a SequenceProto or an
 * OptionalProto. `name` may be NULL; otherwise it receives the stored name, to pass to karat_free.
 */
KARAT_API karat_status karat_tensor_decode(const void *bytes, size_t size,
                                           const karat_value_info *info, karat_tensor **tensor,
                                           char **name);

/* The reverse. Pass `*bytes` to karat_free. */
KARAT_API karat_status karat_tensor_encode(const karat_tensor *tensor, const char *name,
                                           const karat_value_info *info, void **bytes,
                                           size_t *size);
KARAT_API void karat_free(void *memory);

/* ---- Sessions */

typedef struct karat_session karat_session;

typedef enum {
    KARAT_FAST, /* fused float32 and int8 kernels */
    KARAT_EXACT /* float64 inside each node; the same bits on every machine */
} karat_mode;

/* The type in which KARAT_EXACT holds floats between nodes. */
typedef enum {
    KARAT_PRECISION_MODEL, /* the model's own types */
    KARAT_PRECISION_F64,
    KARAT_PRECISION_F32,
    KARAT_PRECISION_TF32,
    KARAT_PRECISION_F16,
    KARAT_PRECISION_BF16
} karat_precision;

/* A session starts in KARAT_FAST, on all the CPUs that it may use, with the best instruction set
 * that the environment variable KARAT_ISA allows. Settings may change between runs. */
KARAT_API karat_status karat_session_create(karat_model *model, karat_session **session);
KARAT_API void karat_session_free(karat_session *session);
KARAT_API karat_model *karat_session_model(const karat_session *session);

KARAT_API karat_status karat_session_set_mode(karat_session *session, karat_mode mode);

/* Any precision but KARAT_PRECISION_MODEL also selects KARAT_EXACT. */
KARAT_API karat_status karat_session_set_precision(karat_session *session,
                                                   karat_precision precision);
KARAT_API karat_status karat_session_set_threads(karat_session *session, int threads); /* 0: all */

/* Caps the instruction set: "auto", "avx512", "avx2", "neon" or "portable". With "avx512-bf16", a
 * CPU that has bfloat16 products rounds the operands of float layers to that type. */
KARAT_API karat_status karat_session_set_isa(karat_session *session, const char *isa);

/* Whether KARAT_FAST may use Winograd convolution. It starts as 1. */
KARAT_API void karat_session_set_winograd(karat_session *session, int allowed);

/* Each run draws new random numbers. Setting the seed starts the sequence again. */
KARAT_API void karat_session_set_seed(karat_session *session, uint64_t seed);

/* A run that lasts longer fails with KARAT_LIMIT. 0: no limit. */
KARAT_API void karat_session_set_time_limit(karat_session *session, double seconds);

KARAT_API int karat_session_threads(const karat_session *session);
KARAT_API const char *karat_session_isa(const karat_session *session); /* the one in use */

/* Feeds an input, after checking its type and shape. The data is not copied: each run reads what
 * is there then. The handle may be freed at once; wrapped memory must stay. Any other value of the
 * graph may be fed too, in place of its initializer or its node. NULL takes a feed back. */
KARAT_API karat_status karat_session_set_input(karat_session *session, const char *name,
                                               const karat_tensor *tensor);

/* Chooses the values that a run returns: any outputs or intermediates, in this order. Only the
 * nodes that they need are run. A count of 0 restores the model's outputs. */
KARAT_API karat_status karat_session_select_outputs(karat_session *session,
                                                    const char *const *names, size_t count);

/* Has each run write the selected value `name` into `tensor`, whose type and shape must be the
 * result's. NULL unbinds, and so does karat_session_select_outputs. */
KARAT_API karat_status karat_session_bind_output(karat_session *session, const char *name,
                                                 karat_tensor *tensor);

KARAT_API karat_status karat_session_run(karat_session *session);

/* The results of the last run. They last until the next one: see karat_tensor_keep. */
KARAT_API size_t karat_session_output_count(const karat_session *session);
KARAT_API const char *karat_session_output_name(const karat_session *session, size_t index);
KARAT_API const karat_tensor *karat_session_output(const karat_session *session, size_t index);

/* Stops the run in progress with KARAT_CANCELLED. Safe from any thread and from a signal handler.
 */
KARAT_API void karat_session_cancel(karat_session *session);

/* Until karat_interrupt_end, Ctrl-C (SIGINT) cancels the session's run and then goes on to the
 * program's own handler. Without such a handler, nothing changes. It is for interpreters, whose
 * handlers only take note of a signal. Only one thread of a process may use the pair. */
KARAT_API void karat_interrupt_begin(karat_session *session);
KARAT_API void karat_interrupt_end(void);

/* Sees each output of each node as it is made, which keeps KARAT_FAST from fusing nodes. `tensor`
 * lasts for the call. Returning anything but 0 cancels the run. NULL removes the watcher. */
typedef int karat_watcher(void *user, const karat_node_info *node, const char *name,
                          const karat_tensor *tensor);
KARAT_API void karat_session_watch(karat_session *session, karat_watcher *watcher, void *user);

typedef struct {
    const char *node_name, *op_type;
    const char *kernel; /* "winograd 4x4" */
    int reference;      /* it ran on the reference kernel */
    double flops, seconds;
    int depth; /* 0 in the main graph. A node's seconds leave out the steps of its subgraphs */
} karat_step_info;

/* Is told of each step once it has run, with no change to the plan. NULL removes the profiler. */
typedef void karat_profiler(void *user, const karat_step_info *step);
KARAT_API void karat_session_profile(karat_session *session, karat_profiler *profiler, void *user);

/* The multiply-adds of one run on the inputs fed, found from their shapes with no run. Nodes whose
 * shapes depend on data are left out. */
KARAT_API karat_status karat_session_count_macs(karat_session *session, double *macs);

/* ---- A whole run in one call, for bindings to languages in which each call is costly */

/* A tensor as plain data. This structure never gains members. */
typedef struct {
    const char *name;
    karat_tensor *tensor; /* of an input: NULL, or what to feed in place of the members below */
    void *data;
    karat_type type;
    int rank;
    int64_t dims[KARAT_MAX_RANK];
} karat_array;

typedef struct {
    const karat_array *inputs;
    size_t input_count;
    karat_array *outputs; /* room for karat_session_output_count of them */
    size_t lend_below;    /* in bytes */
    int interruptible;    /* run between karat_interrupt_begin and karat_interrupt_end */

    /* Unless it is 0, the run draws the random numbers of the Nth run after the seed was set.
     * Sessions that take turns at one job count their runs together with it. */
    uint64_t run_number;
} karat_exchange;

/* Feeds the inputs in place of all earlier feeds, runs, takes the feeds back, and fills in the
 * outputs. An output that is bound, or smaller than `lend_below`, is lent until the next run, and
 * its `tensor` is NULL; a sequence counts as 0 bytes. Any other comes with a `tensor` to free, and
 * the caller may write to its `data`, which is a copy only if the model or another output needs the
 * original. After a failure there is nothing to free. */
KARAT_API karat_status karat_session_exchange(karat_session *session,
                                              const karat_exchange *exchange);

/* Gives each output's name, type and shape, with the sizes that the file leaves open filled in if
 * they follow from the inputs. That takes inputs with no open size but the first. `count` of the
 * inputs' named sizes may be fixed for the purpose. A rank or a size that stays open is -1. */
KARAT_API void karat_model_infer_outputs(karat_model *model, const char *const *dim_names,
                                         const int64_t *sizes, size_t count, karat_array *outputs);

/* ---- The operator table */

typedef struct {
    const char *name, *domain;
    int first_opset, last_opset;
    uint64_t types;        /* bit N: the first input may have karat_type N */
    const char *source;    /* the file of the reference kernel */
    const char *fast_path; /* what KARAT_FAST does with it, or NULL */
} karat_operator_info;

/* Sorted by domain, then name. */
KARAT_API size_t karat_operator_count(void);
KARAT_API const karat_operator_info *karat_operator(size_t index);

#ifdef __cplusplus
}
#endif

#include "karat/diff.h"
#include "karat/vision.h"

#endif
