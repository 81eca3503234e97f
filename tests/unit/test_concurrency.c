/* The library inside other people's processes: their threads, their OpenMP regions, their forks.
 * CI runs this under ThreadSanitizer too. */
#include "tests/support/sessions.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/system/threads.h"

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

static void *do_nothing(void *argument)
{
    return argument;
}

/* As after a library such as LightGBM: libgomp has threads, which the child will lack. */
static void a_child_works_after_its_parent_has_used_openmp(void **state)
{
    (void)state;
#pragma omp parallel num_threads(2)
    do_nothing(NULL);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        alarm(120);
        Job job = {.mode = KARAT_FAST, .threads = 2, .size = 64};
        if (karat_model_open(API_MODEL("image"), &job.model) == KARAT_OK)
            do_job(&job);
        _exit(job.hashes[0] == 0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

enum { TASKS = 64, LOOPS = 500, HEAVY = 1 << 20 };

static void count_tasks(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    for (int64_t i = begin; i < end; i++)
        ((int *)context)[i]++;
}

/* The pauses let the team fall asleep, and the sizes differ so that some members sit a loop out. */
static void *run_many_loops(void *counts)
{
    for (int i = 0; i < LOOPS; i++) {
        parallel_for(2 + i % 3, TASKS, HEAVY, count_tasks, counts);
        if (i % 50 == 0)
            usleep(500);
    }
    return NULL;
}

static void callers_that_share_teams_get_each_task_done_once(void **state)
{
    (void)state;
    int counts[CALLERS][TASKS] = {{0}};
    pthread_t threads[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_many_loops, counts[i]), 0);
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(threads[i], NULL);
        for (int task = 0; task < TASKS; task++)
            assert_int_equal(counts[i][task], LOOPS);
    }
}

typedef struct {
    atomic_bool cancelled;
    atomic_int done;
} Cancelling;

static void cancel_at_once(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    Cancelling *loop = context;
    loop->done += (int)(end - begin);
    loop->cancelled = true;
}

static void a_cancel_stops_a_loop_before_its_end(void **state)
{
    (void)state;
    for (int threads = 1; threads <= 3; threads++) {
        Cancelling loop = {false, 0};
        const Interruption interruption = {.cancelled = &loop.cancelled};
        interrupt_loops_by(&interruption);
        parallel_for(threads, TASKS, HEAVY, cancel_at_once, &loop);
        interrupt_loops_by(NULL);
        assert_in_range(loop.done, 1, TASKS / 2);
    }
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the sanitizer's name
__attribute__((visibility("default"))) const char *__tsan_default_options(void)
{
    return "die_after_fork=0"; /* a child starts threads of its own */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_BOTH_MODES(a_session_that_has_used_threads_works_after_fork),
        cmocka_unit_test(a_child_works_after_its_parent_has_used_openmp),
        cmocka_unit_test(callers_that_share_teams_get_each_task_done_once),
        cmocka_unit_test(a_cancel_stops_a_loop_before_its_end),
        cmocka_unit_test(eight_threads_on_one_model_give_the_serial_results),
        cmocka_unit_test(runs_work_inside_a_callers_parallel_region),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
