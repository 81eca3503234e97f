/* The limits that Linux's control groups, version 1 or 2, put on this process: the tightest of its
 * own group and those above it, or infinity. `root` is "", or for tests a folder that stands in for
 * the root of the file system. */
#ifndef KARAT_CORE_SYSTEM_LINUX_CGROUP_H
#define KARAT_CORE_SYSTEM_LINUX_CGROUP_H

double cgroup_cpus(const char *root);
double cgroup_memory(const char *root); /* bytes */

#endif
