/* libonnxruntime.so, through its table as a program uses it. tests/switch holds it against ONNX
 * Runtime's own header and library. */
#include "tests/support/sessions.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "shim/abi.h"

static const OrtApi *ort;
static OrtEnv *env;
static OrtAllocator *allocator;
static OrtMemoryInfo *cpu;

#define assert_done(call) assert_string_equal(ort->GetErrorMessage(call), "")
#define assert_floats(actual, ...) \
    assert_memory_equal(actual, ((float[]){__VA_ARGS__}), sizeof((float[]){__VA_ARGS__}))
#define NAMES(...) ((const char *const[]){__VA_ARGS__})
#define VALUES(...) ((const OrtValue *const[]){__VA_ARGS__})

static void assert_fails(OrtStatus *status, OrtErrorCode code, const char *words)
{
    const char *message = ort->GetErrorMessage(status);
    assert_string_equal(strstr(message, words) ? words : message, words);
    assert_int_equal(ort->GetErrorCode(status), code);
    ort->ReleaseStatus(status);
}

static OrtSession *open_with(const char *path, const OrtSessionOptions *options)
{
    OrtSession *session;
    assert_done(ort->CreateSession(env, path, options, &session));
    return session;
}

static OrtValue *wrap(float *values, size_t rank, const int64_t *dims)
{
    OrtValue *value;
    assert_done(ort->CreateTensorWithDataAsOrtValue(cpu, values, 4 * sizeof *values, dims, rank,
                                                    KARAT_FLOAT32, &value));
    return value;
}

static OrtValue *square(float *values)
{
    return wrap(values, 2, (int64_t[]){2, 2});
}

static void *data_of(OrtValue *value)
{
    void *data = NULL;
    ort->ReleaseStatus(ort->GetTensorMutableData(value, &data));
    return data;
}

static void release_all(OrtValue **values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ort->ReleaseValue(values[i]);
}

/* The model "state": y = (x + state) * gain, next = the transpose of state, same = x */
static OrtStatus *run_state(OrtSession *session, OrtValue *x, const char *output, OrtValue **result)
{
    return ort->Run(session, NULL, NAMES("x", "state"), VALUES(x, x), 2, &output, 1, result);
}

static void every_version_is_served_and_every_other_slot_answers(void **state)
{
    (void)state;
    for (uint32_t version = 1; version <= ORT_API_VERSION; version++)
        assert_ptr_equal(OrtGetApiBase()->GetApi(version), ort);
    assert_null(OrtGetApiBase()->GetApi(ORT_API_VERSION + 1));

#define SERVED(result, name, ...) assert_non_null(ort->name);
#define ACCEPTED(name) assert_null(ort->name());
#define INERT(name) assert_null(ort->name());
#define NO_DEVICE(name) assert_fails(ort->name(), ORT_FAIL, #name " is not available");
#define MISSING(name) assert_fails(ort->name(), ORT_NOT_IMPLEMENTED, #name " is not implemented");
#include "shim/slots.def"
    for (int i = 0; i < SPARE_SLOTS; i++) {
        assert_fails(ort->spare[i](), ORT_NOT_IMPLEMENTED, "not implemented");
        assert_fails(((Stub *const *)ort->GetCompileApi())[i](), ORT_NOT_IMPLEMENTED, "by Karat");
    }
}

static void a_program_falls_back_from_a_gpu(void **state)
{
    (void)state;
    OrtSessionOptions *options;
    OrtMemoryInfo *gpu;
    OrtValue *value;
    assert_done(ort->CreateSessionOptions(&options));
    assert_fails(ort->SessionOptionsAppendExecutionProvider(options, "QNN", NULL, NULL, 0),
                 ORT_FAIL, "QNN is not available");
    assert_done(ort->CreateMemoryInfo("Cuda", 0, 0, 0, &gpu));
    assert_fails(ort->CreateTensorWithDataAsOrtValue(gpu, &value, 4, NULL, 0, 1, &value), ORT_FAIL,
                 "Cuda memory");
    ort->ReleaseSession(open_with(API_MODEL("state"), options));
    ort->ReleaseMemoryInfo(gpu);
    ort->ReleaseSessionOptions(options);
}

static void a_model_that_cannot_run_is_refused_by_name(void **state)
{
    (void)state;
    OrtSession *session;
    assert_fails(ort->CreateSession(env, "absent.onnx", NULL, &session), ORT_NO_SUCHFILE, "absent");
    assert_fails(ort->CreateSessionFromArray(env, "no model", 8, NULL, &session),
                 ORT_INVALID_PROTOBUF, "");
    assert_fails(ort->CreateSession(env, API_MODEL("custom"), NULL, &session), ORT_NOT_IMPLEMENTED,
                 "Repeat");
    assert_null(session);
}

static void a_bad_tensor_is_refused(void **state)
{
    (void)state;
    enum { STRING = 8 };
    float x[4];
    OrtValue *value;
    int64_t huge[KARAT_MAX_RANK + 1] = {INT64_MAX, INT64_MAX};
    assert_fails(ort->CreateTensorWithDataAsOrtValue(cpu, x, 15, (int64_t[]){4}, 1, 1, &value),
                 ORT_INVALID_ARGUMENT, "needs 16 bytes");
    assert_fails(ort->CreateTensorWithDataAsOrtValue(cpu, x, 16, (int64_t[]){-1}, 1, 1, &value),
                 ORT_INVALID_ARGUMENT, "dimension of -1");
    assert_fails(ort->CreateTensorWithDataAsOrtValue(cpu, x, 16, huge, 2, 1, &value),
                 ORT_INVALID_ARGUMENT, "dimension");
    assert_fails(ort->CreateTensorAsOrtValue(allocator, huge, KARAT_MAX_RANK + 1, 1, &value),
                 ORT_INVALID_ARGUMENT, "rank");
    assert_fails(ort->CreateTensorAsOrtValue(allocator, NULL, 0, STRING, &value),
                 ORT_NOT_IMPLEMENTED, "strings");
    assert_fails(ort->CreateTensorAsOrtValue(allocator, NULL, 0, KARAT_INT4, &value),
                 ORT_NOT_IMPLEMENTED, "type 22");
}

static void results_are_the_programs_own_and_outlive_the_session(void **state)
{
    (void)state;
    OrtSession *session = open_with(API_MODEL("state"), NULL);
    float x[] = {1, 2, 3, 4};
    OrtValue *values[5] = {square(x)};
    assert_done(run_state(session, values[0], "y", &values[1]));
    assert_done(run_state(session, values[1], "y", &values[2]));
    assert_done(run_state(session, values[2], "same", &values[3]));
    assert_done(run_state(session, values[0], "same", &values[4]));
    ort->ReleaseSession(session);
    x[0] = *(float *)data_of(values[3]) = 0;
    assert_floats(data_of(values[1]), 4, 8, 12, 16);
    assert_floats(data_of(values[2]), 16, 32, 48, 64);
    assert_floats(data_of(values[4]), 1, 2, 3, 4);
    release_all(values, 5);
}

static void a_given_output_is_written_if_it_fits(void **state)
{
    (void)state;
    OrtSession *session = open_with(API_MODEL("state"), NULL);
    float x[] = {1, 2, 3, 4}, y[4];
    OrtValue *input = square(x), *output = square(y);
    assert_done(run_state(session, input, "y", &output));
    assert_floats(y, 4, 8, 12, 16);

    OrtValue *misfits[] = {wrap(y, 1, (int64_t[]){4}), wrap(NULL, 1, (int64_t[]){0})};
    for (int i = 0; i < 2; i++) {
        OrtValue *outputs[] = {NULL, misfits[i], NULL};
        assert_fails(ort->Run(session, NULL, NAMES("x", "state"), VALUES(input, input), 2,
                              NAMES("same", "y", "next"), 3, outputs),
                     ORT_INVALID_ARGUMENT, "output \"y\"");
        assert_true(!outputs[0] && outputs[1] == misfits[i] && !outputs[2]);
    }
    assert_fails(run_state(session, misfits[0], "y", &output), ORT_INVALID_ARGUMENT, "input \"x\"");
    assert_fails(run_state(session, input, "z", &output), ORT_INVALID_ARGUMENT, "\"z\"");
    assert_fails(run_state(session, NULL, "y", &output), ORT_INVALID_ARGUMENT, "NULL");
    release_all((OrtValue *[]){input, output, misfits[0], misfits[1]}, 4);
    ort->ReleaseSession(session);
}

static void a_binding_holds_its_values_and_may_update_a_state_in_place(void **state)
{
    (void)state;
    OrtSession *session = open_with(API_MODEL("state"), NULL);
    float x[] = {1, 1, 1, 1}, memory[] = {1, 2, 3, 4};
    OrtValue *values[] = {square(x), square(memory)}, **results;
    OrtIoBinding *binding;
    size_t count;
    assert_done(ort->CreateIoBinding(session, &binding));
    assert_done(ort->BindInput(binding, "x", values[0]));
    assert_done(ort->BindInput(binding, "state", values[1]));
    assert_done(ort->BindOutputToDevice(binding, "y", cpu));
    assert_done(ort->BindOutput(binding, "next", values[1]));
    release_all(values, 2);
    assert_fails(ort->GetBoundOutputValues(binding, allocator, &results, &count),
                 ORT_INVALID_ARGUMENT, "no value");

    for (int turn = 0; turn < 2; turn++)
        assert_done(ort->RunWithBinding(session, NULL, binding));
    assert_done(ort->GetBoundOutputValues(binding, allocator, &results, &count));
    ort->ReleaseIoBinding(binding);
    ort->ReleaseSession(session);
    assert_int_equal(count, 2);
    assert_floats(data_of(results[0]), 4, 8, 6, 10);
    assert_floats(memory, 1, 2, 3, 4);
    release_all(results, count);
    assert_done(ort->AllocatorFree(allocator, results));
}

static void a_sequence_and_its_items_are_copies(void **state)
{
    (void)state;
    OrtSession *session = open_with(API_MODEL("nested"), NULL);
    float x[] = {1, 2};
    OrtValue *values[4] = {wrap(x, 1, (int64_t[]){2})};
    assert_done(ort->CreateValue(VALUES(values[0]), 1, ONNX_TYPE_SEQUENCE, &values[1]));
    x[0] = 3;
    assert_done(ort->Run(session, NULL, NAMES("x", "list"), VALUES(values[0], values[1]), 2,
                         NAMES("longer"), 1, &values[2]));
    assert_fails(ort->GetValue(values[2], 2, allocator, &values[3]), ORT_INVALID_ARGUMENT, "item");
    assert_done(ort->GetValue(values[2], 0, allocator, &values[3]));
    release_all(values, 3);
    assert_floats(data_of(values[3]), 1, 2);
    ort->ReleaseValue(values[3]);
    ort->ReleaseSession(session);
}

static void descriptions_outlive_the_session(void **state)
{
    (void)state;
    OrtSession *session = open_with(API_MODEL("nested"), NULL);
    OrtTypeInfo *type, *item;
    OrtModelMetadata *metadata;
    char *text;
    assert_fails(ort->SessionGetInputName(session, 2, allocator, &text), ORT_INVALID_ARGUMENT, "2");
    assert_done(ort->SessionGetInputTypeInfo(session, 0, &type));
    assert_done(ort->SessionGetInputTypeInfo(session, 1, &item));
    assert_done(ort->SessionGetModelMetadata(session, &metadata));
    ort->ReleaseSession(session);

    const OrtTensorTypeAndShapeInfo *info;
    const char *name;
    assert_done(ort->CastTypeInfoToTensorInfo(item, &info));
    assert_null(info);
    assert_done(ort->CastTypeInfoToTensorInfo(type, &info));
    assert_done(ort->GetSymbolicDimensions(info, &name, 1));
    assert_string_equal(name, "n");
    assert_done(ort->ModelMetadataGetGraphName(metadata, allocator, &text));
    assert_string_equal(text, "g");
    allocator->Free(allocator, text);
    ort->ReleaseModelMetadata(metadata);
    ort->ReleaseTypeInfo(type);
    ort->ReleaseTypeInfo(item);
}

static void cloned_options_replace_an_initializer_and_save_the_model(void **state)
{
    (void)state;
    char folder[] = "/tmp/karat-XXXXXX", saved[64];
    assert_non_null(mkdtemp(folder));
    snprintf(saved, sizeof saved, "%s/saved.onnx", folder);
    float x[] = {1, 2, 3, 4}, gain[4] = {10};
    OrtValue *values[4] = {square(x), wrap(gain, 0, NULL)};
    OrtSessionOptions *options, *clone;
    assert_done(ort->CreateSessionOptions(&options));
    assert_done(ort->AddInitializer(options, "gain", values[1]));
    assert_done(ort->SetOptimizedModelFilePath(options, saved));
    assert_done(ort->CloneSessionOptions(options, &clone));
    ort->ReleaseSessionOptions(options);

    OrtSession *sessions[] = {open_with(API_MODEL("state"), clone), NULL};
    sessions[1] = open_with(saved, NULL);
    for (int i = 0; i < 2; i++) {
        assert_done(run_state(sessions[i], values[0], "y", &values[2 + i]));
        ort->ReleaseSession(sessions[i]);
    }
    assert_floats(data_of(values[2]), 20, 40, 60, 80);
    assert_floats(data_of(values[3]), 4, 8, 12, 16);
    assert_true(remove(saved) == 0 && rmdir(folder) == 0);
    assert_fails(ort->CreateSession(env, API_MODEL("state"), clone, sessions), ORT_FAIL, saved);
    release_all(values, 4);
    ort->ReleaseSessionOptions(clone);
}

/* Returns NULL if every result was right. */
static void *run_many(void *session)
{
    float x[4];
    OrtValue *input = square(x);
    bool right = true;
    for (int turn = 0; right && turn < 300; turn++) {
        x[0] = x[1] = x[2] = x[3] = (float)((uintptr_t)x / 4096 % 1000 + (unsigned)turn);
        OrtValue *y = NULL;
        right = !run_state(session, input, "y", &y) && ((float *)data_of(y))[3] == 4 * x[3];
        ort->ReleaseValue(y);
    }
    ort->ReleaseValue(input);
    return right ? NULL : session;
}

static void threads_run_one_session_at_once(void **state)
{
    (void)state;
    OrtSession *session = open_with(API_MODEL("state"), NULL);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_many, session), 0);
    for (int i = 0; i < 4; i++) {
        void *wrong;
        pthread_join(threads[i], &wrong);
        assert_null(wrong);
    }
    ort->ReleaseSession(session);
}

typedef struct {
    sem_t done;
    OrtStatus *status;
} Outcome;

static void note_outcome(void *user, OrtValue **outputs, size_t count, OrtStatus *status)
{
    (void)outputs, (void)count;
    Outcome *outcome = user;
    outcome->status = status;
    sem_post(&outcome->done);
}

static void terminating_stops_a_run_whenever_it_comes(void **state)
{
    (void)state;
    OrtSession *session = open_with(API_MODEL("endless"), NULL);
    float x[4] = {1};
    OrtValue *input = wrap(x, 1, (int64_t[]){1}), *y = NULL;
    OrtRunOptions *options;
    Outcome outcome;
    sem_init(&outcome.done, 0, 0);
    assert_done(ort->CreateRunOptions(&options));
    const char *const *inputs = NAMES("x"), *const *outputs = NAMES("y");
    for (unsigned delay = 0; delay < 20000; delay = 2 * delay + 1) {
        assert_done(ort->RunOptionsUnsetTerminate(options));
        assert_done(ort->RunAsync(session, options, inputs, (const OrtValue **)&input, 1, outputs,
                                  1, &y, note_outcome, &outcome));
        usleep(delay);
        assert_done(ort->RunOptionsSetTerminate(options));
        sem_wait(&outcome.done);
        assert_fails(outcome.status, ORT_FAIL, "cancelled");
        assert_null(y);
    }
    ort->ReleaseRunOptions(options);
    ort->ReleaseValue(input);
    ort->ReleaseSession(session);
}

int main(void)
{
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    if (ort->CreateEnv(0, "test", &env) || ort->GetAllocatorWithDefaultOptions(&allocator) ||
        ort->CreateCpuMemoryInfo(0, 0, &cpu))
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_version_is_served_and_every_other_slot_answers),
        cmocka_unit_test(a_program_falls_back_from_a_gpu),
        cmocka_unit_test(a_model_that_cannot_run_is_refused_by_name),
        cmocka_unit_test(a_bad_tensor_is_refused),
        cmocka_unit_test(results_are_the_programs_own_and_outlive_the_session),
        cmocka_unit_test(a_given_output_is_written_if_it_fits),
        cmocka_unit_test(a_binding_holds_its_values_and_may_update_a_state_in_place),
        cmocka_unit_test(a_sequence_and_its_items_are_copies),
        cmocka_unit_test(descriptions_outlive_the_session),
        cmocka_unit_test(cloned_options_replace_an_initializer_and_save_the_model),
        cmocka_unit_test(threads_run_one_session_at_once),
        cmocka_unit_test(terminating_stops_a_run_whenever_it_comes),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    ort->ReleaseMemoryInfo(cpu);
    ort->ReleaseEnv(env);
    return failed;
}
