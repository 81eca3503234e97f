/* What Linux and macOS each say in their own way. */
#ifndef KARAT_CORE_SYSTEM_POSIX_DIALECT_H
#define KARAT_CORE_SYSTEM_POSIX_DIALECT_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>
#include <time.h>

struct timespec time_written(const struct stat *about);

/* File times advance in ticks. A second write within the tick of the first would not show. */
void wait_for_next_tick(struct timespec written);

bool exchange_names(const char *one, const char *other); /* in one step */

void prefer_huge_pages(void *start, size_t bytes);

#endif
