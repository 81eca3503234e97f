/* The default threads and memory follow the control group. tests/data/cgroups holds mock trees. */
#include "tests/support/sessions.h"

#include <math.h>

#include "core/system/linux/cgroup.h"

static void version_2_gives_the_tightest_limit_on_the_way_up(void **state)
{
    (void)state;
    assert_true(cgroup_cpus("tests/data/cgroups/version_2") == 1);
    assert_true(cgroup_memory("tests/data/cgroups/version_2") == 2000000);
}

static void version_1_is_read_in_a_container_and_in_a_nested_group(void **state)
{
    (void)state;
    assert_true(cgroup_cpus("tests/data/cgroups/version_1") == 1.5);
    assert_true(cgroup_memory("tests/data/cgroups/version_1") == 3000000);
}

static void without_control_groups_there_is_no_limit(void **state)
{
    (void)state;
    assert_true(isinf(cgroup_cpus("tests/data/cgroups")));
    assert_true(isinf(cgroup_memory("tests/data/cgroups")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_2_gives_the_tightest_limit_on_the_way_up),
        cmocka_unit_test(version_1_is_read_in_a_container_and_in_a_nested_group),
        cmocka_unit_test(without_control_groups_there_is_no_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
