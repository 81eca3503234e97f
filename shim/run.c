/* Running a session, from any number of threads, and stopping its runs. */
#include "shim/shim.h"

/* A karat_session forgets a cancellation that comes just before its run starts. So terminating
 * repeats it each millisecond, until the run has stopped or has surely started. */
enum { CANCEL_REPEATS = 200 };

/* The arguments of Run, in their order. */
typedef struct {
    OrtSession *session;
    const OrtRunOptions *options;
    const char *const *input_names;
    const OrtValue *const *inputs;
    size_t input_count;
    const char *const *output_names;
    size_t output_count;
    OrtValue **outputs; /* each is a tensor to write into, or NULL */
} Request;

static Worker *stoppable; /* those that run with options; guarded by system_lock */

static bool cancel_terminated(void)
{
    bool any = false;
    system_lock();
    for (Worker *worker = stoppable; worker; worker = worker->next) {
        if (worker->terminated)
            karat_session_cancel(worker->session);
        any |= worker->terminated;
    }
    system_unlock();
    return any;
}

OrtStatus *RunOptionsSetTerminate(OrtRunOptions *options)
{
    system_lock();
    options->terminate = true;
    for (Worker *worker = stoppable; worker; worker = worker->next)
        worker->terminated |= worker->options == options;
    system_unlock();
    for (int i = 0; i < CANCEL_REPEATS && cancel_terminated(); i++)
        system_sleep_a_millisecond();
    return NULL;
}

OrtStatus *RunOptionsUnsetTerminate(OrtRunOptions *options)
{
    options->terminate = false;
    return NULL;
}

static OrtStatus *exchange_stoppably(Worker *worker, const OrtRunOptions *options,
                                     const karat_exchange *exchange)
{
    if (!options)
        return from_karat(karat_session_exchange(worker->session, exchange));
    system_lock();
    *worker = (Worker){.session = worker->session, .next = stoppable, .options = options};
    stoppable = worker;
    system_unlock();

    OrtStatus *status = options->terminate
                            ? fail(ORT_FAIL, "the run was cancelled")
                            : from_karat(karat_session_exchange(worker->session, exchange));
    system_lock();
    Worker **link = &stoppable;
    while (*link != worker)
        link = &(*link)->next;
    *link = worker->next;
    system_unlock();
    return status;
}

static OrtStatus *bind_output(karat_session *session, const Request *request, size_t index)
{
    const char *name = request->output_names[index];
    const karat_array *array = &request->outputs[index]->array;
    REQUIRE(value_is_tensor(request->outputs[index]),
            "output \"%s\" is given a value that is no tensor", name);
    for (size_t i = 0; i < request->output_count; i++)
        REQUIRE(i == index || strcmp(name, request->output_names[i]) != 0,
                "output \"%s\" is given a tensor, and is named twice", name);
    karat_tensor *view;
    TRY(from_karat(karat_tensor_wrap(array->type, array->rank, array->dims, array->data, &view)));
    karat_status status = karat_session_bind_output(session, name, view);
    karat_tensor_free(view);
    return from_karat(status);
}

static karat_array as_feed(const char *name, const OrtValue *value)
{
    karat_array feed = value->array;
    feed.name = name;
    return feed;
}

/* Takes over the result's tensor. One that the program gave is bound, unless it has no memory. */
static OrtStatus *deliver_one(const karat_array *result, OrtValue **output)
{
    OrtStatus *status = NULL;
    if (*output && !same_layout(result, &(*output)->array))
        status = fail(ORT_INVALID_ARGUMENT,
                      "output \"%s\" does not have the type and shape of the "
                      "tensor given for it",
                      result->name);
    else if (result->type != KARAT_SEQUENCE && result->type != KARAT_NONE)
        status = expect_shared_type((ONNXTensorElementDataType)result->type);
    if (!status && !*output)
        return value_from_tensor(result->tensor, output);
    karat_tensor_free(result->tensor);
    return status;
}

/* Gives each new tensor to the program, or after a failure none of them. */
static OrtStatus *deliver(const Request *request, karat_array *results)
{
    OrtStatus *status = NULL;
    for (size_t i = 0; i < request->output_count; i++) {
        bool is_given = request->outputs[i];
        if (status)
            karat_tensor_free(results[i].tensor);
        else
            status = deliver_one(&results[i], &request->outputs[i]);
        if (is_given)
            results[i].tensor = NULL;
    }
    for (size_t i = 0; status && i < request->output_count; i++)
        if (results[i].tensor) {
            ReleaseValue(request->outputs[i]);
            request->outputs[i] = NULL;
        }
    return status;
}

/* `arrays` has room for the initializers, the inputs and the outputs. */
static OrtStatus *run_on(Worker *worker, const Request *request, karat_array *arrays)
{
    TRY(from_karat(karat_session_select_outputs(worker->session, request->output_names,
                                                request->output_count)));
    for (size_t i = 0; i < request->output_count; i++)
        if (request->outputs[i])
            TRY(bind_output(worker->session, request, i));

    const NamedValues *initializers = &request->session->initializers;
    size_t fed = 0;
    for (size_t i = 0; i < initializers->count; i++)
        arrays[fed++] = as_feed(initializers->names[i], initializers->values[i]);
    for (size_t i = 0; i < request->input_count; i++)
        arrays[fed++] = as_feed(request->input_names[i], request->inputs[i]);

    karat_exchange exchange = {.inputs = arrays,
                               .input_count = fed,
                               .outputs = arrays + fed,
                               .run_number = ++request->session->runs};
    TRY(exchange_stoppably(worker, request->options, &exchange));
    return deliver(request, exchange.outputs);
}

static OrtStatus *check(const Request *request)
{
    REQUIRE(request->session, "the session is NULL");
    REQUIRE(request->output_count > 0 && request->output_names && request->outputs,
            "no output is asked for");
    for (size_t i = 0; i < request->output_count; i++)
        REQUIRE(request->output_names[i], "the name of output %zu is NULL", i);
    for (size_t i = 0; i < request->input_count; i++)
        REQUIRE(request->input_names && request->input_names[i] && request->inputs &&
                    request->inputs[i],
                "input %zu, or its name, is NULL", i);
    return NULL;
}

static OrtStatus *run(const Request *request)
{
    OrtSession *session = request->session;
    Worker *worker;
    TRY(session_borrow_worker(session, &worker));
    size_t count = session->initializers.count + request->input_count + request->output_count;
    karat_array *arrays = calloc(count, sizeof *arrays);
    OrtStatus *status = arrays ? run_on(worker, request, arrays) : &no_memory;
    free(arrays);
    session_return_worker(session, worker);
    return status;
}

OrtStatus *Run(OrtSession *session, const OrtRunOptions *options, const char *const *input_names,
               const OrtValue *const *inputs, size_t input_count, const char *const *output_names,
               size_t output_count, OrtValue **outputs)
{
    Request request = {session,     options,      input_names,  inputs,
                       input_count, output_names, output_count, outputs};
    TRY(check(&request));
    return run(&request);
}

/* As with ONNX Runtime, the program keeps all that it passed until the callback. */
typedef struct {
    Request request;
    RunAsyncCallbackFn callback;
    void *user;
} Errand;

static void run_errand(void *allocated)
{
    Errand errand = *(Errand *)allocated;
    free(allocated);
    OrtStatus *status = run(&errand.request);
    ReleaseSession(errand.request.session);
    errand.callback(errand.user, errand.request.outputs, status ? 0 : errand.request.output_count,
                    status);
}

OrtStatus *RunAsync(OrtSession *session, const OrtRunOptions *options,
                    const char *const *input_names, const OrtValue *const *inputs,
                    size_t input_count, const char *const *output_names, size_t output_count,
                    OrtValue **outputs, RunAsyncCallbackFn callback, void *user)
{
    Request request = {session,     options,      input_names,  inputs,
                       input_count, output_names, output_count, outputs};
    TRY(check(&request));
    REQUIRE(callback, "the callback is NULL");
    Errand *errand;
    TRY_ALLOCATE(errand, malloc(sizeof *errand));
    *errand = (Errand){request, callback, user};
    session->references++;
    if (system_start_thread(run_errand, errand))
        return NULL;
    session->references--;
    free(errand);
    return fail(ORT_FAIL, "the system refused to start a thread");
}
