/* Sessions as a C program uses them: its own buffers, callbacks and limits. */
#include "tests/support/sessions.h"

#include <pthread.h>
#include <sched.h>

#include "core/memory.h"
#include "ops/table.h"

#define assert_floats(actual, ...) \
    assert_memory_equal(actual, ((float[]){__VA_ARGS__}), sizeof((float[]){__VA_ARGS__}))

static karat_tensor *wrap(float *values)
{
    karat_tensor *tensor;
    assert_ok(karat_tensor_wrap(KARAT_FLOAT32, 2, (int64_t[]){2, 2}, values, &tensor));
    return tensor;
}

static void feed(karat_session *session, const char *name, float *values)
{
    karat_tensor *tensor = wrap(values);
    assert_ok(karat_session_set_input(session, name, tensor));
    karat_tensor_free(tensor);
}

static void bind(karat_session *session, const char *name, float *values)
{
    karat_tensor *tensor = wrap(values);
    assert_ok(karat_session_bind_output(session, name, tensor));
    karat_tensor_free(tensor);
}

static const float *output(const karat_session *session, size_t index)
{
    return karat_tensor_data(karat_session_output(session, index));
}

/* y = (x + state) * gain, next = the transpose of state, same = x */
static karat_session *open_state(void **state, float *x, float *memory)
{
    karat_session *session = open_session(API_MODEL("state"), mode_of(state));
    feed(session, "x", x);
    feed(session, "state", memory);
    return session;
}

static void each_run_reads_and_writes_the_callers_memory(void **state)
{
    float x[] = {1, 2, 3, 4}, memory[4] = {0}, y[4], same[4];
    karat_session *session = open_state(state, x, memory);
    bind(session, "y", y);
    bind(session, "same", same);
    assert_ok(karat_session_run(session));
    assert_floats(y, 2, 4, 6, 8);
    x[0] = 10;
    assert_ok(karat_session_run(session));
    assert_floats(y, 20, 4, 6, 8);
    assert_floats(same, 10, 2, 3, 4);
    assert_ptr_equal(output(session, 0), y);

    assert_ok(karat_session_bind_output(session, "y", NULL));
    x[0] = 0;
    assert_ok(karat_session_run(session));
    assert_floats(y, 20, 4, 6, 8);
    assert_floats(output(session, 0), 0, 4, 6, 8);
    karat_session_free(session);
}

static void a_state_may_be_fed_and_bound_at_once(void **state)
{
    float x[4] = {0}, memory[] = {1, 2, 3, 4};
    karat_session *session = open_state(state, x, memory);
    bind(session, "next", memory);
    assert_ok(karat_session_run(session));
    assert_floats(memory, 1, 3, 2, 4);
    assert_floats(output(session, 0), 2, 4, 6, 8);
    karat_session_free(session);
}

static void an_output_may_be_fed_back(void **state)
{
    float x[4] = {0}, memory[] = {1, 2, 3, 4};
    karat_session *session = open_state(state, x, memory);
    for (int turn = 0; turn < 3; turn++) {
        assert_ok(karat_session_run(session));
        assert_ok(karat_session_set_input(session, "state", karat_session_output(session, 1)));
    }
    assert_floats(output(session, 1), 1, 3, 2, 4);
    karat_session_free(session);
}

static void kept_results_outlive_later_runs_and_their_inputs(void **state)
{
    float x[] = {1, 2, 3, 4}, memory[4] = {0};
    karat_session *session = open_state(state, x, memory);
    karat_tensor *y, *same;
    assert_ok(karat_session_run(session));
    assert_ok(karat_tensor_keep(karat_session_output(session, 0), &y));
    assert_ok(karat_tensor_keep(karat_session_output(session, 2), &same));
    x[0] = 10;
    assert_ok(karat_session_run(session));
    karat_session_free(session);
    assert_floats(karat_tensor_data(y), 2, 4, 6, 8);
    assert_floats(karat_tensor_data(same), 1, 2, 3, 4);
    karat_tensor_free(y);
    karat_tensor_free(same);
}

static void any_value_may_be_fed_or_selected(void **state)
{
    float x[] = {1, 2, 3, 4}, gains[] = {1, 0, 0, -1};
    karat_session *session = open_session(API_MODEL("state"), mode_of(state));
    feed(session, "sum", x);
    assert_refused(karat_session_run(session), KARAT_BAD_INPUT, "\"state\"");
    assert_null(karat_session_output(session, 0));

    assert_ok(karat_session_select_outputs(session, (const char *[]){"y"}, 1));
    feed(session, "gain", gains);
    assert_ok(karat_session_run(session));
    assert_floats(output(session, 0), 1, 0, 0, -4);
    assert_ok(karat_session_set_input(session, "gain", NULL));
    assert_ok(karat_session_run(session));
    assert_floats(output(session, 0), 2, 4, 6, 8);
    karat_session_free(session);
}

static void mistakes_are_named_and_leave_the_session_usable(void **state)
{
    float x[4] = {0};
    karat_session *session = open_state(state, x, x);
    karat_tensor *wrong;
    assert_ok(karat_tensor_create(KARAT_INT64, 1, (int64_t[]){4}, &wrong));
    assert_refused(karat_session_set_input(session, "x", wrong), KARAT_BAD_INPUT,
                   "input \"x\" has type int64, but the model takes float32");
    assert_refused(karat_session_set_input(session, "z", wrong), KARAT_BAD_INPUT,
                   "no input named \"z\"; it takes \"x\", \"state\"");
    assert_refused(karat_session_select_outputs(session, (const char *[]){"z"}, 1), KARAT_BAD_INPUT,
                   "no tensor named \"z\"");
    assert_refused(karat_session_bind_output(session, "sum", wrong), KARAT_BAD_INPUT, "selected");
    assert_refused(karat_session_set_threads(session, -1), KARAT_BAD_INPUT, "threads");
    assert_refused(karat_session_set_isa(session, "mmx"), KARAT_BAD_INPUT, "mmx");

    assert_ok(karat_session_bind_output(session, "y", wrong));
    assert_refused(karat_session_run(session), KARAT_BAD_INPUT, "bound to it is int64 4");
    assert_ok(karat_session_bind_output(session, "y", NULL));
    assert_ok(karat_session_run(session));
    karat_tensor_free(wrong);
    karat_session_free(session);
}

static int stop_at_y(void *user, const karat_node_info *node, const char *name,
                     const karat_tensor *tensor)
{
    if (strcmp(node->op_type, "Add") == 0)
        karat_tensor_read(tensor, 3, 1, user);
    return strcmp(name, "y") == 0;
}

static void a_watcher_sees_intermediates_and_may_stop_the_run(void **state)
{
    float x[] = {1, 2, 3, 4};
    double last_sum = 0;
    karat_session *session = open_state(state, x, x);
    assert_ok(karat_session_run(session));
    karat_session_watch(session, stop_at_y, &last_sum);
    assert_refused(karat_session_run(session), KARAT_CANCELLED, "watcher");
    assert_true(last_sum == 8);
    karat_session_watch(session, NULL, NULL);
    assert_ok(karat_session_run(session));
    karat_session_free(session);
}

static atomic_bool run_has_ended;

static void *keep_cancelling(void *session)
{
    while (!run_has_ended) {
        karat_session_cancel(session);
        sched_yield();
    }
    return NULL;
}

static void an_endless_loop_is_cancelled_or_timed_out(void **state)
{
    karat_session *session = open_session(API_MODEL("endless"), mode_of(state));
    assert_ok(feed_generated(session, 1, 0));
    pthread_t thread;
    run_has_ended = false;
    assert_int_equal(pthread_create(&thread, NULL, keep_cancelling, session), 0);
    karat_status status = karat_session_run(session);
    run_has_ended = true;
    pthread_join(thread, NULL);
    assert_int_equal(status, KARAT_CANCELLED);

    karat_session_set_time_limit(session, 0.01);
    assert_refused(karat_session_run(session), KARAT_LIMIT, "time limit");
    karat_session_free(session);
}

static void the_memory_limit_fails_a_run_and_no_more(void **state)
{
    karat_session *session = open_session(API_MODEL("image"), mode_of(state));
    assert_ok(feed_generated(session, 200, 0));
    karat_set_memory_limit(memory_in_use() + (1 << 20));
    assert_refused(karat_session_run(session), KARAT_OUT_OF_MEMORY, "memory limit");
    assert_true(run_generated(session, 8));
    karat_set_memory_limit(0);
    karat_session_free(session);
}

static void a_repeat_run_allocates_nothing(void **state)
{
    (void)state;
    const char *paths[] = {SYNTHETIC_MODEL("yolov5s_decode"), SYNTHETIC_MODEL("vitpose_s"),
                           SYNTHETIC_MODEL("depthnet_qdq"), SYNTHETIC_MODEL("dcnv2_block"),
                           API_MODEL("state")};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        karat_session *session = open_session(paths[i], KARAT_FAST);
        assert_true(run_generated(session, 1));
        int64_t before = memory_allocation_count();
        assert_ok(karat_session_run(session));
        assert_int_equal(memory_allocation_count(), before);
        karat_session_free(session);
    }
}

static void every_operator_is_listed(void **state)
{
    (void)state;
    for (const OperatorFile *const *file = operator_files; *file; file++)
        for (const Operator *op = (*file)->operators; op < (*file)->operators + (*file)->count;
             op++) {
            int entries = 0;
            for (size_t i = 0; i < karat_operator_count(); i++)
                entries += strcmp(karat_operator(i)->name, op->name) == 0 &&
                           strcmp(karat_operator(i)->domain, op->domain ? op->domain : "") == 0;
            assert_int_equal(entries, 1);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_BOTH_MODES(each_run_reads_and_writes_the_callers_memory),
        IN_BOTH_MODES(a_state_may_be_fed_and_bound_at_once),
        IN_BOTH_MODES(an_output_may_be_fed_back),
        IN_BOTH_MODES(kept_results_outlive_later_runs_and_their_inputs),
        IN_BOTH_MODES(any_value_may_be_fed_or_selected),
        IN_BOTH_MODES(mistakes_are_named_and_leave_the_session_usable),
        IN_BOTH_MODES(a_watcher_sees_intermediates_and_may_stop_the_run),
        IN_BOTH_MODES(an_endless_loop_is_cancelled_or_timed_out),
        IN_BOTH_MODES(the_memory_limit_fails_a_run_and_no_more),
        cmocka_unit_test(a_repeat_run_allocates_nothing),
        cmocka_unit_test(every_operator_is_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
