/* Replays the models that once made a fuzzer fail. The sanitizers of CI judge them too. */
#include "tests/support/sessions.h"

#include <glob.h>
#include <unistd.h>

#include "core/memory.h"

static void no_finding_crashes_hangs_or_leaks(void **state)
{
    (void)state;
    glob_t paths;
    assert_int_equal(glob("tests/fuzz/findings/{model,compiled}/*", GLOB_BRACE, NULL, &paths), 0);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        print_message("# %s\n", paths.gl_pathv[i]);
        Buffer *file;
        assert_int_equal(buffer_map_file(paths.gl_pathv[i], &file), STATUS_OK);
        alarm(120);
        exercise_untrusted(file->data, file->bytes);
        buffer_release(file);
        assert_int_equal(memory_in_use(), 0);
    }
    globfree(&paths);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_finding_crashes_hangs_or_leaks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
