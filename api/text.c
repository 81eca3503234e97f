#include "api/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static bool make_room(Text *text, size_t more)
{
    if (text->length + more < text->capacity)
        return true;
    size_t capacity = 2 * text->length + more + 1;
    char *larger = pool_allocate(text->pool, capacity, 1);
    if (!larger)
        return false;
    if (text->length)
        memcpy(larger, text->data, text->length);
    text->data = larger;
    text->capacity = capacity;
    return true;
}

static void add_formatted(Text *text, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    text->failed = text->failed || length < 0 || !make_room(text, (size_t)length);
    if (text->failed)
        return;
    (void)vsnprintf(text->data + text->length, (size_t)length + 1, format, arguments);
    text->length += (size_t)length;
}

#define ADD_ARGUMENTS(text, format)             \
    do {                                        \
        va_list arguments;                      \
        va_start(arguments, format);            \
        add_formatted(text, format, arguments); \
        va_end(arguments);                      \
    } while (0)

void text_add(Text *text, const char *format, ...)
{
    ADD_ARGUMENTS(text, format);
}

/* The length of the UTF-8 character at `string`, or 0 if there is none. Names are opaque bytes. */
static int character_length(const char *string, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)string;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8)
        return 0;
    int length = 2 + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
    *code &= 0x7FU >> length;
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3FU);
    }
    bool surrogate = *code >= 0xD800 && *code < 0xE000;
    return *code < least[length] || *code > 0x10FFFF || surrogate ? 0 : length;
}

bool is_utf8(const char *string)
{
    uint32_t code;
    for (int length; *string; string += length)
        if (!(length = character_length(string, &code)))
            return false;
    return true;
}

/* With those that turn the direction of the text that follows. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x202A && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
}

void text_line(Text *text, const char *format, ...)
{
    ADD_ARGUMENTS(text, format);
    for (size_t at = text->line_start; at < text->length;) {
        uint32_t code;
        int length = character_length(text->data + at, &code);
        if (length && !is_control(code))
            at += (size_t)length;
        else
            text->data[at++] = '?';
    }
    text_add(text, "\n");
    text->line_start = text->length;
}

void text_add_json(Text *text, const char *string)
{
    text_add(text, "\"");
    while (*string) {
        uint32_t code;
        int length = character_length(string, &code);
        if (!length || is_control(code) || code == '"' || code == '\\')
            text_add(text, "\\u%04x", length ? code : 0xFFFD);
        else
            text_add(text, "%.*s", length, string);
        string += length ? length : 1;
    }
    text_add(text, "\"");
}

Status text_finish(const Text *text, const char **result)
{
    *result = text->data && !text->failed ? text->data : "";
    return text->failed ? STATUS_NO_MEMORY : STATUS_OK;
}

Status lines_add(Lines *lines, Pool *pool, const char *format, ...)
{
    Text text = {.pool = pool};
    ADD_ARGUMENTS(&text, format);
    const char **items;
    TRY_ALLOCATE(items, pool_grow(pool, lines->items, lines->count, sizeof *items));
    lines->items = items;
    TRY(text_finish(&text, &items[lines->count]));
    lines->count++;
    return STATUS_OK;
}

char *pool_format(Pool *pool, const char *format, ...)
{
    Text text = {.pool = pool};
    ADD_ARGUMENTS(&text, format);
    return text.failed ? NULL : text.data;
}
