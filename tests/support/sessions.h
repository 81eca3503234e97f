/* cmocka, and what the C tests of karat.h share. They run from the root of the repository. */
#ifndef KARAT_TESTS_SUPPORT_SESSIONS_H
#define KARAT_TESTS_SUPPORT_SESSIONS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "tests/support/exercise.h"

#undef fail /* cmocka's; core/error.h has another */

#define API_MODEL(name) "tests/data/api/" name ".onnx"
#define SYNTHETIC_MODEL(name) "tests/data/synthetic/" name "/model.onnx"

/* Both show the library's message when they fail. */
#define assert_ok(call) assert_string_equal((call) == KARAT_OK ? "" : karat_last_error(), "")
#define assert_refused(call, status, words)                                                 \
    do {                                                                                    \
        assert_int_equal(call, status);                                                     \
        assert_string_equal(strstr(karat_last_error(), words) ? words : karat_last_error(), \
                            words);                                                         \
    } while (0)

/* A session on one thread, which holds the only reference to its model. */
static inline karat_session *open_session(const char *path, karat_mode mode)
{
    karat_model *model;
    karat_session *session;
    assert_ok(karat_model_open(path, &model));
    assert_ok(karat_session_create(model, &session));
    karat_model_free(model);
    assert_ok(karat_session_set_mode(session, mode));
    assert_ok(karat_session_set_threads(session, 1));
    return session;
}

/* Runs on generated inputs, and gives the hash of the outputs; 0 if anything fails. */
static inline uint64_t run_generated(karat_session *session, int64_t open_size)
{
    if (feed_generated(session, open_size, 0) != KARAT_OK || karat_session_run(session) != KARAT_OK)
        return 0;
    return hash_outputs(session);
}

/* For cmocka's list: runs a test in each mode, which mode_of(state) gives. */
#define IN_BOTH_MODES(test)                                          \
    {#test "_in_fast", test, NULL, NULL, &(karat_mode){KARAT_FAST}}, \
    {                                                                \
#test "_in_exact", test, NULL, NULL, &(karat_mode)           \
        {                                                            \
            KARAT_EXACT                                              \
        }                                                            \
    }

static inline karat_mode mode_of(void **state)
{
    return *(karat_mode *)*state;
}

#endif
