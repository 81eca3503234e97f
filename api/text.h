/* Text that grows, for reports and manifests. */
#ifndef KARAT_API_TEXT_H
#define KARAT_API_TEXT_H

#include "core/memory.h"

/* Start with `Text text = {.pool = pool}`. A failed allocation shows in text_finish. */
typedef struct {
    Pool *pool;
    char *data;
    size_t length, capacity;
    size_t line_start;
    bool failed;
} Text;

void text_add(Text *text, const char *format, ...) PRINTF_LIKE(2);

/* Adds and ends a line, with '?' for whatever in that line a terminal would act on. */
void text_line(Text *text, const char *format, ...) PRINTF_LIKE(2);

/* Adds `string` as a JSON string, with U+FFFD for each byte that is not UTF-8. */
void text_add_json(Text *text, const char *string);

bool is_utf8(const char *string);

Status text_finish(const Text *text, const char **result);

/* A list of strings in a pool. `Lines lines = {0}` is an empty one. */
typedef struct {
    const char **items;
    size_t count;
} Lines;

Status lines_add(Lines *lines, Pool *pool, const char *format, ...) PRINTF_LIKE(3);

/* A formatted string in the pool, or NULL. */
char *pool_format(Pool *pool, const char *format, ...) PRINTF_LIKE(2);

#endif
