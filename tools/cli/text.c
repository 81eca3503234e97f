#include "tools/cli/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

static void *or_exit(void *memory)
{
    if (!memory) {
        fputs("karat: out of memory\n", stderr);
        exit(2);
    }
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return or_exit(calloc(count ? count : 1, size ? size : 1));
}

void *grow_list(void *items, size_t count, size_t size)
{
    /* The capacity is the next power of two, so it need not be stored. */
    if ((count & (count - 1)) == 0)
        items = or_exit(reallocarray(items, count ? 2 * count : 1, size));
    memset((char *)items + count * size, 0, size);
    return items;
}

char *vformat_text(const char *format, va_list arguments)
{
    char *text;
    return or_exit(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *format_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = vformat_text(format, arguments);
    va_end(arguments);
    return text;
}

void append_text(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *tail = vformat_text(format, arguments);
    va_end(arguments);
    char *joined = format_text("%s%s", *text ? *text : "", tail);
    free(tail);
    free(*text);
    *text = joined;
}

/* The marks that switch the direction of writing count as printable, yet reorder a line. */
static bool is_harmless(wchar_t character)
{
    bool directional = (character >= 0x202a && character <= 0x202e) ||
                       (character >= 0x2066 && character <= 0x2069);
    return iswprint((wint_t)character) && !directional;
}

char *printable(const char *text)
{
    size_t left = strlen(text);
    char *result = allocate(left + 1, strlen("\\xff")), *end = result;
    while (left > 0) {
        wchar_t character;
        size_t length = mbrtowc(&character, text, left, &(mbstate_t){0});
        if (length <= left && is_harmless(character)) {
            end = mempcpy(end, text, length);
        } else {
            length = 1;
            end += sprintf(end, "\\x%02x", (unsigned char)*text);
        }
        text += length;
        left -= length;
    }
    return result;
}

const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

ShapeText shape_text(int rank, const int64_t *dims)
{
    ShapeText shape = {"scalar"};
    size_t used = 0;
    for (int i = 0; i < rank && used < sizeof shape.text; i++) {
        char size[24] = "?";
        if (dims[i] >= 0)
            snprintf(size, sizeof size, "%" PRId64, dims[i]);
        used += snprintf(shape.text + used, sizeof shape.text - used, "%s%s", i ? "x" : "", size);
    }
    return shape;
}

void strings_add(Strings *strings, const char *text)
{
    *APPEND(strings->items, strings->count) = format_text("%s", text);
}

bool strings_contain(Strings strings, const char *text)
{
    for (size_t i = 0; i < strings.count; i++)
        if (strcmp(strings.items[i], text) == 0)
            return true;
    return false;
}

void strings_release(Strings *strings)
{
    for (size_t i = 0; i < strings->count; i++)
        free(strings->items[i]);
    free(strings->items);
    *strings = (Strings){0};
}

/* The fewest insertions, deletions and replacements that turn `a` into `b`, case aside. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t length = strlen(b);
    size_t *row = allocate(length + 1, sizeof *row);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            bool same = tolower((unsigned char)*a) == tolower((unsigned char)b[j - 1]);
            size_t replace = diagonal + !same;
            size_t skip = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
            diagonal = row[j];
            row[j] = replace < skip ? replace : skip;
        }
    }
    size_t distance = row[length];
    free(row);
    return distance;
}

void consider_spelling(Suggestion *suggestion, const char *candidate)
{
    size_t distance = edit_distance(suggestion->typed, candidate);
    bool close = distance <= 2 && 2 * distance <= strlen(suggestion->typed);
    if (close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
