/* The library inside other people's processes: their threads, their OpenMP regions, their forks.
 * CI runs this under ThreadSanitizer too. */
#include "tests/support/sessions.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CALLERS = 8, TURNS = 3 };

typedef struct {
    karat_model *model;
    karat_mode mode;
    int threads;
    int64_t size; /* of the open dimensions, at the first turn */
    uint64_t hashes[TURNS];
} Job;

/* It asserts nothing, since cmocka belongs to the main thread: a failure leaves a hash of 0. */
static void *do_job(void *argument)
{
    Job *job = argument;
    karat_session *session;
    if (karat_session_create(job->model, &session) != KARAT_OK)
        return NULL;
    karat_session_set_mode(session, job->mode);
    karat_session_set_threads(session, job->threads);
    for (int turn = 0; turn < TURNS; turn++)
        job->hashes[turn] = run_generated(session, job->size + turn % 2);
    karat_session_free(session);
    return NULL;
}

/* Jobs on a model that has packed nothing yet, so that they race to do it. */
static void make_jobs(const char *path, int64_t size, Job *jobs)
{
    karat_model *model;
    assert_ok(karat_model_open(path, &model));
    for (int i = 0; i < CALLERS; i++)
        jobs[i] = (Job){model, i == 3 ? KARAT_EXACT : KARAT_FAST, 1 + i % 2, size + i % 2, {0}};
}

static void check_against_serial_runs(const char *path, Job *jobs)
{
    karat_model_free(jobs[0].model);
    karat_model *model;
    assert_ok(karat_model_open(path, &model));
    for (int i = 0; i < CALLERS; i++) {
        Job serial = {model, jobs[i].mode, 1, jobs[i].size, {0}};
        do_job(&serial);
        for (int turn = 0; turn < TURNS; turn++) {
            assert_int_not_equal(serial.hashes[turn], 0);
            assert_int_equal(jobs[i].hashes[turn], serial.hashes[turn]);
        }
    }
    karat_model_free(model);
}

static void run_on_threads(const char *path, int64_t size)
{
    Job jobs[CALLERS];
    pthread_t threads[CALLERS];
    make_jobs(path, size, jobs);
    for (int i = 0; i < CALLERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, do_job, &jobs[i]), 0);
    for (int i = 0; i < CALLERS; i++)
        pthread_join(threads[i], NULL);
    check_against_serial_runs(path, jobs);
}

static void eight_threads_on_one_model_give_the_serial_results(void **state)
{
    (void)state;
    run_on_threads(API_MODEL("image"), 20);
    run_on_threads(API_MODEL("nested"), 5);
    run_on_threads(SYNTHETIC_MODEL("vitpose_s"), 1);
    run_on_threads(SYNTHETIC_MODEL("dcnv2_block"), 1);
    run_on_threads("tests/data/cases/qdq_conv_u8s8_extremes/model.onnx", 1);
}

static void runs_work_inside_a_callers_parallel_region(void **state)
{
    (void)state;
    Job jobs[CALLERS];
    make_jobs(API_MODEL("image"), 20, jobs);
#pragma omp parallel for num_threads(3)
    for (int i = 0; i < CALLERS; i++)
        do_job(&jobs[i]);
    check_against_serial_runs(API_MODEL("image"), jobs);
}

static void a_session_that_has_used_threads_works_after_fork(void **state)
{
    karat_session *session = open_session(API_MODEL("image"), mode_of(state));
    assert_ok(karat_session_set_threads(session, 2));
    uint64_t expected = run_generated(session, 64);
    assert_int_not_equal(expected, 0);

    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        alarm(120); /* what would go wrong is a hang */
        _exit(run_generated(session, 65) && run_generated(session, 64) == expected ? 0 : 1);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    karat_session_free(session);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_BOTH_MODES(a_session_that_has_used_threads_works_after_fork),
        cmocka_unit_test(eight_threads_on_one_model_give_the_serial_results),
        cmocka_unit_test(runs_work_inside_a_callers_parallel_region),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
