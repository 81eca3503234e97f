/* A session that lives for days must not grow. */
#include "tests/support/sessions.h"

#include "core/memory.h"

enum { RUNS = 10000, WARM_UP = 1000 };

/* More sizes than a session keeps plans for, so that old plans must go. */
static void check_flat(const char *path, int sizes, karat_mode mode)
{
    karat_session *session = open_session(path, mode);
    size_t early_peak = 0;
    for (int run = 0; run < RUNS; run++) {
        assert_true(run_generated(session, 1 + run * 7 % sizes));
        if (run < WARM_UP && memory_in_use() > early_peak)
            early_peak = memory_in_use();
        assert_true(memory_in_use() <= early_peak);
    }
    karat_session_free(session);
}

static void changing_shapes_keep_memory_flat(void **state)
{
    check_flat(API_MODEL("nested"), 100, mode_of(state));
    if (mode_of(state) == KARAT_FAST) /* where weights are packed */
        check_flat(API_MODEL("image"), 12, KARAT_FAST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {IN_BOTH_MODES(changing_shapes_keep_memory_flat)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
