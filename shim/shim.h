/* What lies behind ONNX Runtime's handles, for the files of this folder. */
#ifndef KARAT_SHIM_SHIM_H
#define KARAT_SHIM_SHIM_H

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <karat.h>

#include "shim/abi.h"

#define SERVED(result, name, ...) result name(__VA_ARGS__);
#define UNSERVED(name)
#include "shim/slots.def"

/* ---- Statuses */

struct OrtStatus {
    OrtErrorCode code;
    const char *message;
    bool allocated; /* with its message; otherwise it is static */
};

extern OrtStatus no_memory;

OrtStatus *format_status(OrtErrorCode code, const char *format, ...) /* NULL if memory ran out */
    __attribute__((format(SHIM_PRINTF, 2, 3)));

static inline OrtStatus *or_no_memory(OrtStatus *status)
{
    return status ? status : &no_memory;
}

#define fail(code, ...) or_no_memory(format_status(code, __VA_ARGS__))
#define no_device(name) fail(ORT_FAIL, "%s is not available: Karat runs on the CPU only", name)

/* NULL for KARAT_OK; otherwise a status with the message of this thread's last failure. */
OrtStatus *from_karat(karat_status status);

/* Each returns from the enclosing function on a failure. */
#define TRY(expression)                       \
    do {                                      \
        OrtStatus *try_status = (expression); \
        if (try_status)                       \
            return try_status;                \
    } while (0)
#define TRY_ALLOCATE(pointer, allocation) \
    do {                                  \
        (pointer) = (allocation);         \
        if (!(pointer))                   \
            return &no_memory;            \
    } while (0)
#define REQUIRE(condition, ...)                             \
    do {                                                    \
        if (!(condition))                                   \
            return fail(ORT_INVALID_ARGUMENT, __VA_ARGS__); \
    } while (0)

/* ---- Memory */

const OrtMemoryInfo *cpu_memory(void);
OrtStatus *expect_host_memory(const OrtMemoryInfo *memory);

/* A copy of `text`, with NULL as "", that the caller gives back to `allocator`. */
OrtStatus *allocate_string(OrtAllocator *allocator, const char *text, char **copy);

/* ---- Strings by key. A zeroed one is empty. */

struct OrtKeyValuePairs {
    char **keys, **values;
    size_t count;
};

OrtStatus *pairs_set(OrtKeyValuePairs *pairs, const char *key, const char *value);
OrtStatus *pairs_add_all(OrtKeyValuePairs *pairs, const OrtKeyValuePairs *others);
void pairs_clear(OrtKeyValuePairs *pairs);

/* ---- Values */

struct OrtValue {
    atomic_long references; /* the program's handles, and the bindings and options that hold it */
    karat_array array;      /* its `tensor`, if there is one, owns the elements */
    OrtAllocator *deleter;  /* or this does; if neither, the program does */
};

OrtValue *value_retain(const OrtValue *value); /* NULL is allowed */
bool value_is_tensor(const OrtValue *value);

karat_array array_of_tensor(const karat_tensor *tensor); /* which it borrows */
bool same_layout(const karat_array *a, const karat_array *b);

/* Takes over `tensor`, and frees it after a failure. */
OrtStatus *value_from_tensor(karat_tensor *tensor, OrtValue **value);

/* ONNX Runtime packs the types under 8 bits, and has strings and complex numbers. */
OrtStatus *expect_shared_type(ONNXTensorElementDataType type);

/* Values by name, in the order in which the names first came. A zeroed one is empty. */
typedef struct {
    char **names;
    OrtValue **values; /* each holds a reference, or is NULL */
    size_t count;
} NamedValues;

OrtStatus *named_set(NamedValues *list, const char *name, const OrtValue *value);
void named_clear(NamedValues *list);

/* ---- Types */

/* `sizes` gives numbers, in decimal, for the names of open dimensions. `inferred`, which may be
 * NULL, has a shape that is known better than it is declared. */
OrtStatus *type_from_declaration(const karat_value_info *declared, const OrtKeyValuePairs *sizes,
                                 const karat_array *inferred, OrtTypeInfo **type);

/* ---- Options and sessions */

struct OrtEnv {
    int threads; /* for the sessions that have none of their own */
};

struct OrtSessionOptions {
    int threads;
    bool takes_threads_from_env;
    char *saved_path; /* of the "optimized model", or NULL */
    OrtKeyValuePairs entries, sizes;
    NamedValues initializers;
};

struct OrtRunOptions {
    atomic_bool terminate;
    int log_severity, log_verbosity;
    char *tag;
    OrtKeyValuePairs entries;
};

/* An OrtSession runs on many threads at once, and a karat_session on one: each run borrows this. */
typedef struct Worker {
    karat_session *session;
    struct Worker *next;          /* among the idle ones of a session, or among all that run */
    const OrtRunOptions *options; /* of its run */
    bool terminated;
} Worker;

struct OrtSession {
    atomic_long references; /* the program's, and one for each RunAsync in progress */
    karat_model *model;
    int threads;
    OrtKeyValuePairs sizes;
    NamedValues initializers; /* fed to each run */
    karat_array *outputs;     /* their shapes; NULL if an initializer may change those */
    Worker *idle;
    atomic_ullong runs; /* so far, on all workers */
};

OrtStatus *session_borrow_worker(OrtSession *session, Worker **worker);
void session_return_worker(OrtSession *session, Worker *worker);

#endif
