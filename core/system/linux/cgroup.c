#include "core/system/linux/cgroup.h"

#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *controller; /* "" in version 2, which has one tree for all */
    const char *file;
    const char *period_file; /* of a quota that has it in a file of its own */
} Limit;

/* Reads "N", or "N M" as N / M. Anything else ("max", -1, no file) is no limit. */
static double read_amount(const char *folder, const char *name)
{
    char path[3 * PATH_MAX], line[64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return INFINITY;
    char *rest = fgets(line, sizeof line, file);
    fclose(file);
    double amount = rest ? (double)strtoll(line, &rest, 10) : 0;
    double period = rest ? (double)strtoll(rest, NULL, 10) : 0;
    return amount <= 0 ? INFINITY : period > 0 ? amount / period : amount;
}

static bool is_listed(const char *name, char *list)
{
    for (const char *item; (item = strsep(&list, ","));)
        if (strcmp(item, name) == 0)
            return true;
    return false;
}

/* The process's group, from a line such as "4:cpu,cpuacct:/jobs/7". It stays "" if there is none.
 */
static void find_group(const char *root, const char *controller, char group[PATH_MAX])
{
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");
    if (!file)
        return;
    while (fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        if (is_listed(controller, strsep(&rest, ":")) && rest)
            snprintf(group, PATH_MAX, "%s", strsep(&rest, "\n"));
    }
    fclose(file);
}

/* A container may see its own group as the top of the tree, so folders that are absent are fine. */
static double tightest(const char *root, Limit limit)
{
    char group[PATH_MAX] = "", folder[2 * PATH_MAX];
    find_group(root, limit.controller, group);
    double least = INFINITY;
    for (;;) {
        snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, limit.controller, group);
        double amount = read_amount(folder, limit.file);
        if (limit.period_file && isfinite(amount))
            amount /= read_amount(folder, limit.period_file);
        least = fmin(least, amount);

        char *slash = strrchr(group, '/');
        if (!slash)
            return least;
        *slash = '\0';
    }
}

double cgroup_cpus(const char *root)
{
    return fmin(tightest(root, (Limit){"", "cpu.max", NULL}),
                tightest(root, (Limit){"cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"}));
}

double cgroup_memory(const char *root)
{
    return fmin(tightest(root, (Limit){"", "memory.max", NULL}),
                tightest(root, (Limit){"memory", "memory.limit_in_bytes", NULL}));
}
