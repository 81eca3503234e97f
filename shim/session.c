/* Sessions: opening a model, and lending a karat_session to each run. */
#include <errno.h>

#include "shim/shim.h"

#define EXTERNAL_FOLDER "session.model_external_initializers_file_folder_path"

static const OrtSessionOptions default_options;

static void free_worker(Worker *worker)
{
    karat_session_free(worker->session);
    free(worker);
}

OrtStatus *session_borrow_worker(OrtSession *session, Worker **worker)
{
    system_lock();
    *worker = session->idle;
    if (*worker)
        session->idle = (*worker)->next;
    system_unlock();
    if (*worker)
        return NULL;

    Worker *made;
    TRY_ALLOCATE(made, calloc(1, sizeof *made));
    karat_status status = karat_session_create(session->model, &made->session);
    if (status == KARAT_OK)
        status = karat_session_set_threads(made->session, session->threads);
    if (status != KARAT_OK) {
        free_worker(made);
        return from_karat(status);
    }
    *worker = made;
    return NULL;
}

void session_return_worker(OrtSession *session, Worker *worker)
{
    system_lock();
    worker->next = session->idle;
    session->idle = worker;
    system_unlock();
}

void ReleaseSession(OrtSession *session)
{
    if (!session || --session->references > 0)
        return;
    for (Worker *worker = session->idle, *next; worker; worker = next) {
        next = worker->next;
        free_worker(worker);
    }
    free(session->outputs);
    named_clear(&session->initializers);
    pairs_clear(&session->sizes);
    karat_model_free(session->model);
    free(session);
}

static bool has_same_contents(const karat_tensor *tensor, const karat_array *array)
{
    karat_array own = array_of_tensor(tensor);
    size_t bytes = karat_tensor_bytes(tensor);
    return same_layout(&own, array) && (bytes == 0 || memcmp(own.data, array->data, bytes) == 0);
}

/* One that only shares the model's own values is left out: a constant runs faster than a feed. */
static OrtStatus *take_initializers(OrtSession *session, const NamedValues *given)
{
    for (size_t i = 0; i < given->count; i++) {
        const karat_tensor *own = karat_model_initializer(session->model, given->names[i]);
        REQUIRE(own, "the model's main graph has no initializer \"%s\"", given->names[i]);
        if (!has_same_contents(own, &given->values[i]->array))
            TRY(named_set(&session->initializers, given->names[i], given->values[i]));
    }
    return NULL;
}

static OrtStatus *infer_outputs(OrtSession *session)
{
    const OrtKeyValuePairs *named = &session->sizes;
    int64_t *sizes;
    TRY_ALLOCATE(session->outputs,
                 calloc(karat_model_output_count(session->model) + 1, sizeof(karat_array)));
    TRY_ALLOCATE(sizes, calloc(named->count + 1, sizeof *sizes));
    for (size_t i = 0; i < named->count; i++)
        sizes[i] = strtoll(named->values[i], NULL, 10);
    karat_model_infer_outputs(session->model, (const char *const *)named->keys, sizes, named->count,
                              session->outputs);
    free(sizes);
    return NULL;
}

/* A model's file: by its path, or else in memory. */
typedef struct {
    const char *path;
    const void *bytes;
    size_t size;
} Source;

static OrtStatus *open_model(Source source, const char *folder, karat_model **model)
{
    karat_status status = source.path
                              ? karat_model_open(source.path, model)
                              : karat_model_open_memory(source.bytes, source.size, folder, model);
    return status == KARAT_INVALID_MODEL ? CreateStatus(ORT_INVALID_PROTOBUF, karat_last_error())
                                         : from_karat(status);
}

static OrtStatus *save_bytes(const void *bytes, size_t size, const char *path)
{
    karat_model *alone;
    if (karat_model_open_memory(bytes, size, NULL, &alone) != KARAT_OK)
        return fail(ORT_NOT_IMPLEMENTED, "cannot save the model without its external data: %s",
                    karat_last_error());
    karat_model_free(alone);
    if (!system_write_file(path, bytes, size))
        return fail(ORT_FAIL, "cannot write %s: %s", path, strerror(errno));
    return NULL;
}

/* Karat optimises a model as it plans, so the "optimized model" is the file as it came. */
static OrtStatus *save_copy(Source source, const char *path)
{
    if (!source.path)
        return save_bytes(source.bytes, source.size, path);
    void *bytes = system_read_file(source.path, &source.size);
    if (!bytes)
        return fail(ORT_FAIL, "cannot read %s: %s", source.path, strerror(errno));
    OrtStatus *status = save_bytes(bytes, source.size, path);
    free(bytes);
    return status;
}

static OrtStatus *set_up(OrtSession *session, const OrtEnv *env, Source source,
                         const OrtSessionOptions *options)
{
    TRY(open_model(source, GetKeyValue(&options->entries, EXTERNAL_FOLDER), &session->model));
    int threads = options->takes_threads_from_env && env ? env->threads : options->threads;
    session->threads = threads > 0 ? threads : 0;
    TRY(pairs_add_all(&session->sizes, &options->sizes));
    TRY(take_initializers(session, &options->initializers));

    Worker *first; /* making it names the operators that Karat lacks */
    TRY(session_borrow_worker(session, &first));
    session_return_worker(session, first);
    if (session->initializers.count == 0)
        TRY(infer_outputs(session));
    return options->saved_path ? save_copy(source, options->saved_path) : NULL;
}

static OrtStatus *create(const OrtEnv *env, Source source, const OrtSessionOptions *options,
                         OrtSession **session)
{
    TRY_ALLOCATE(*session, malloc(sizeof **session));
    **session = (OrtSession){.references = 1};
    OrtStatus *status = set_up(*session, env, source, options ? options : &default_options);
    if (status) {
        ReleaseSession(*session);
        *session = NULL;
    }
    return status;
}

OrtStatus *CreateSession(const OrtEnv *env, const ORTCHAR_T *path, const OrtSessionOptions *options,
                         OrtSession **session)
{
    REQUIRE(path, "the model's path is NULL");
    char *converted;
    TRY_ALLOCATE(converted, system_path(path));
    OrtStatus *status = create(env, (Source){.path = converted}, options, session);
    free(converted);
    return status;
}

OrtStatus *CreateSessionFromArray(const OrtEnv *env, const void *bytes, size_t size,
                                  const OrtSessionOptions *options, OrtSession **session)
{
    REQUIRE(bytes || size == 0, "the model's bytes are NULL");
    return create(env, (Source){.bytes = bytes, .size = size}, options, session);
}

OrtStatus *CreateSessionWithPrepackedWeightsContainer(const OrtEnv *env, const ORTCHAR_T *path,
                                                      const OrtSessionOptions *options,
                                                      OrtPrepackedWeightsContainer *container,
                                                      OrtSession **session)
{
    (void)container;
    return CreateSession(env, path, options, session);
}

OrtStatus *CreateSessionFromArrayWithPrepackedWeightsContainer(
    const OrtEnv *env, const void *bytes, size_t size, const OrtSessionOptions *options,
    OrtPrepackedWeightsContainer *container, OrtSession **session)
{
    (void)container;
    return CreateSessionFromArray(env, bytes, size, options, session);
}

/* No profile is written, so there is no file to name. */
OrtStatus *SessionEndProfiling(OrtSession *session, OrtAllocator *allocator, char **path)
{
    (void)session;
    return allocate_string(allocator, "", path);
}

OrtStatus *SessionGetProfilingStartTimeNs(const OrtSession *session, uint64_t *nanoseconds)
{
    (void)session;
    *nanoseconds = 0;
    return NULL;
}
