/* Operators that the caller registers. The model is y = -acme::Repeat(x). */
#include "tests/support/sessions.h"

static const char *prepare_repeat(void *user, karat_call *call)
{
    (void)user;
    const karat_tensor *x = karat_call_input(call, 0);
    const int64_t *times = karat_call_ints(call, "times", NULL);
    size_t scale_count;
    karat_call_floats(call, "scales", &scale_count);
    assert_int_equal(scale_count, *times);
    assert_string_equal(karat_call_strings(call, "label", NULL)[0], "hi");
    assert_null(karat_call_floats(call, "times", NULL));
    assert_null(karat_call_input(call, 1));
    karat_call_set_output(call, 0, KARAT_FLOAT32, 1, (int64_t[]){karat_tensor_count(x) * *times});
    return NULL;
}

static const char *run_repeat(void *runs, karat_call *call)
{
    const float *x = karat_tensor_data(karat_call_input(call, 0));
    const float *scales = karat_call_floats(call, "scales", NULL);
    const float *shift = karat_tensor_data(karat_call_tensor(call, "shift"));
    const karat_tensor *output = karat_call_output(call, 0);
    float *y = karat_tensor_data(output);
    for (int64_t i = 0; i < karat_tensor_count(output); i++)
        y[i] = x[i / 2] * scales[i % 2] + *shift;
    ++*(int *)runs;
    return NULL;
}

/* The length of the result is the first element of the input. */
static const char *prepare_from_data(void *user, karat_call *call)
{
    (void)user;
    const float *x = karat_tensor_data(karat_call_input(call, 0));
    karat_call_set_output(call, 0, KARAT_FLOAT32, 1, (int64_t[]){(int64_t)x[0]});
    return NULL;
}

static const char *complain(void *user, karat_call *call)
{
    (void)user, (void)call;
    return "not today";
}

static const char *do_nothing(void *user, karat_call *call)
{
    (void)user, (void)call;
    return NULL;
}

static int runs;

static karat_session *open_with(void **state, unsigned flags, karat_call_function *prepare,
                                karat_call_function *run, float *two_values)
{
    karat_model *model;
    karat_session *session;
    assert_ok(karat_model_open(API_MODEL("custom"), &model));
    assert_ok(karat_model_register_operator(model, "other", "Repeat", 0, complain, complain, NULL));
    assert_refused(karat_session_create(model, &session), KARAT_UNSUPPORTED, "acme::Repeat");
    assert_ok(karat_model_register_operator(model, "acme", "Repeat", flags, prepare, run, &runs));
    assert_ok(karat_session_create(model, &session));
    assert_ok(karat_session_set_mode(session, mode_of(state)));
    karat_model_free(model);

    karat_tensor *x;
    assert_ok(karat_tensor_wrap(KARAT_FLOAT32, 1, (int64_t[]){2}, two_values, &x));
    assert_ok(karat_session_set_input(session, "x", x));
    karat_tensor_free(x);
    return session;
}

static void a_registered_operator_runs_among_the_others(void **state)
{
    karat_session *session = open_with(state, 0, prepare_repeat, run_repeat, (float[]){1, 2});
    runs = 0;
    assert_ok(karat_session_run(session));
    assert_ok(karat_session_run(session));
    assert_int_equal(runs, 2);
    const float expected[] = {-6, -15, -7, -25};
    assert_int_equal(karat_tensor_count(karat_session_output(session, 0)), 4);
    assert_memory_equal(karat_tensor_data(karat_session_output(session, 0)), expected,
                        sizeof expected);
    karat_session_free(session);
}

static void shapes_may_follow_from_data(void **state)
{
    float x[2] = {0};
    karat_session *session =
        open_with(state, KARAT_SHAPES_NEED_DATA, prepare_from_data, run_repeat, x);
    for (int length = 0; length <= 4; length++) {
        x[0] = (float)length;
        assert_ok(karat_session_run(session));
        assert_int_equal(karat_tensor_count(karat_session_output(session, 0)), length);
    }
    x[0] = -3;
    assert_refused(karat_session_run(session), KARAT_BAD_INPUT, "a dimension of -3");
    karat_session_free(session);
}

static void failures_name_the_node(void **state)
{
    float x[2] = {0};
    karat_session *session = open_with(state, 0, prepare_repeat, complain, x);
    assert_refused(karat_session_run(session), KARAT_BAD_INPUT, "(Repeat): not today");
    karat_session_free(session);

    session = open_with(state, 0, do_nothing, do_nothing, x);
    assert_refused(karat_session_run(session), KARAT_INVALID_MODEL, "no output 0");
    karat_session_free(session);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_BOTH_MODES(a_registered_operator_runs_among_the_others),
        IN_BOTH_MODES(shapes_may_follow_from_data),
        IN_BOTH_MODES(failures_name_the_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
