/* Memory and strings for the command. Whatever is allocated here goes to free(). The command ends
 * with status 2 if the memory is not there, so tensors, which can be huge, come from the library.
 */
#ifndef KARAT_TOOLS_CLI_TEXT_H
#define KARAT_TOOLS_CLI_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define FORMAT_AT(index) __attribute__((format(printf, index, (index) + 1)))

void *allocate(size_t count, size_t size); /* zeroed */

/* Makes room in a list of `count` items, built by this function alone, for one more, zeroed. */
void *grow_list(void *items, size_t count, size_t size);

/* Adds an item to the array `items` of `count` items, and yields its address. */
#define APPEND(items, count) \
    ((items) = grow_list(items, count, sizeof(*(items))), &(items)[(count)++])

char *format_text(const char *format, ...) FORMAT_AT(1);
char *vformat_text(const char *format, va_list arguments);

/* Adds to the end of `*text`, which may be NULL. */
void append_text(char **text, const char *format, ...) FORMAT_AT(2);

/* A copy that is valid UTF-8 and harmless on a terminal: other bytes are spelled as \x1b is. */
char *printable(const char *text);

const char *plural(size_t count); /* "s", or "" for 1 */

/* `extension` includes its dot. Case is ignored. */
bool has_extension(const char *path, const char *extension);

/* "1x3x224x224", with ? for an open size; "scalar" for rank 0. A value, for use as an argument. */
typedef struct {
    char text[256];
} ShapeText;
ShapeText shape_text(int rank, const int64_t *dims);

/* A list that owns its strings. Zeros are an empty list. */
typedef struct {
    char **items;
    size_t count;
} Strings;

void strings_add(Strings *strings, const char *text);
bool strings_contain(Strings strings, const char *text);
void strings_release(Strings *strings);

/* Finds what a mistyped word was meant to be. Set `typed`, then offer each candidate. */
typedef struct {
    const char *typed;
    const char *best; /* NULL while none is close */
    size_t distance;
} Suggestion;

void consider_spelling(Suggestion *suggestion, const char *candidate);

#endif
