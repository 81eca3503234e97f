#include "api/vision/labels.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define SPACES " \t\r\n"

enum { NUMBER_SIZE = 21 }; /* the digits of any size_t, and a terminator */

/* ---- Metadata: {0: 'person', 1: "king's guard"}, {"0": "caf\u00e9"} or ['person'] */

/* Writes as UTF-8 the four hexadecimal digits of a \u escape. A lone surrogate has no encoding. */
static char *write_escape(const char *digits, char *out)
{
    unsigned long code = strtoul((char[]){digits[0], digits[1], digits[2], digits[3], 0}, NULL, 16);
    if (code == 0 || (code >= 0xD800 && code < 0xE000))
        code = '?';
    if (code >= 0x800)
        *out++ = (char)(0xE0 | code >> 12);
    if (code >= 0x80)
        *out++ = (char)(code >= 0x800 ? 0x80 | (code >> 6 & 0x3F) : 0xC0 | code >> 6);
    *out++ = (char)(code >= 0x80 ? 0x80 | (code & 0x3F) : code);
    return out;
}

/* Unquotes in place the string at `*cursor`, and moves past it. NULL if it has no end. */
static const char *take_string(char **cursor)
{
    char quote = **cursor, *start = *cursor, *out = start, *in = start + 1;
    while (*in != quote) {
        if (in[0] == '\\' && in[1] == 'u' && strspn(in + 2, "0123456789abcdefABCDEF") >= 4) {
            out = write_escape(in + 2, out);
            in += 6;
            continue;
        }
        in += *in == '\\';
        if (!*in)
            return NULL;
        *out++ = *in++;
    }
    *out = 0;
    *cursor = in + 1;
    return start;
}

/* Returns the number of names, or 0 unless they are numbered from 0 without a gap. */
static size_t parse_names(char *text, const char **names, size_t capacity)
{
    size_t count = 0, index = 0;
    while (*text) {
        if (isdigit((unsigned char)*text)) {
            index = strtoul(text, &text, 10);
        } else if (*text == '\'' || *text == '"') {
            const char *string = take_string(&text);
            if (string && text[strspn(text, SPACES)] == ':') {
                index = isdigit((unsigned char)*string) ? strtoul(string, NULL, 10) : capacity;
            } else if (string && index < capacity) {
                names[index++] = string;
                count++;
            } else {
                return 0;
            }
        } else {
            text++;
        }
    }
    for (size_t i = 0; i < count; i++)
        if (!names[i])
            return 0;
    return count;
}

static Status labels_from_text(Pool *pool, const char *stored, size_t length, Labels *labels)
{
    size_t capacity = length / 2; /* each name has two quotes */
    char *text;
    const char **names;
    TRY_ALLOCATE(text, pool_string(pool, stored, length));
    TRY_ALLOCATE(names, pool_allocate(pool, capacity, sizeof *names));
    *labels = (Labels){names, parse_names(text, names, capacity), "the model's metadata"};
    return STATUS_OK;
}

Status labels_from_metadata(Pool *pool, const karat_model *model, Labels *labels)
{
    *labels = (Labels){0};
    const char *stored = karat_model_metadata(model, "names");
    return stored ? labels_from_text(pool, stored, strlen(stored), labels) : STATUS_OK;
}

Status keypoint_names_from_metadata(Pool *pool, const karat_model *model, Labels *labels)
{
    *labels = (Labels){0};
    const char *stored = karat_model_metadata(model, "kpt_names");
    const char *list = stored ? strchr(stored, '[') : NULL;
    return list ? labels_from_text(pool, list, strcspn(list, "]"), labels) : STATUS_OK;
}

/* ---- A name on each line */

Status labels_from_settings(Pool *pool, Settings settings, Labels *labels)
{
    const char *line = setting_text(settings, "labels");
    if (!line)
        return STATUS_OK;
    if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        line += strlen(BYTE_ORDER_MARK);

    const char **names = NULL;
    size_t count = 0;
    while (line[strspn(line, SPACES)]) {
        line += strspn(line, " \t");
        size_t length = strcspn(line, "\r\n"), kept = length;
        while (kept && strchr(SPACES, line[kept - 1]))
            kept--;
        if (!kept)
            return fail(STATUS_BAD_INPUT,
                        "line %zu of --labels is blank: name that class, or delete the line",
                        count + 1);
        TRY_ALLOCATE(names, pool_grow(pool, names, count, sizeof *names));
        TRY_ALLOCATE(names[count], pool_string(pool, line, kept));
        count++;
        line += length;
        line += strspn(line, "\r");
        line += *line == '\n';
    }
    if (!count)
        return fail(STATUS_BAD_INPUT, "--labels has no names");
    *labels = (Labels){names, count, "--labels"};
    return STATUS_OK;
}

Status labels_from_numbers(Pool *pool, size_t count, Labels *labels)
{
    const char **names;
    char *digits;
    TRY_ALLOCATE(names, pool_allocate(pool, count, sizeof *names));
    TRY_ALLOCATE(digits, pool_allocate(pool, count, NUMBER_SIZE));
    for (size_t i = 0; i < count; i++, digits += NUMBER_SIZE) {
        snprintf(digits, NUMBER_SIZE, "%zu", i);
        names[i] = digits;
    }
    *labels = (Labels){names, count, NULL};
    return STATUS_OK;
}

Status labels_by_coco_id(Pool *pool, Labels *labels)
{
    static const int unused[] = {0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83, COCO_IDS};
    const char **names;
    TRY_ALLOCATE(names, pool_allocate(pool, COCO_IDS, sizeof *names));
    for (int id = 0, skipped = 0; id < COCO_IDS; id++) {
        skipped += id == unused[skipped];
        names[id] = id == unused[skipped - 1] ? "N/A" : COCO_LABELS.names[id - skipped];
    }
    *labels = (Labels){names, COCO_IDS, "COCO's ids"};
    return STATUS_OK;
}

Status labels_complete(Pool *pool, size_t class_count, const Labels *usual, Labels *labels)
{
    if (labels->count == 0 && class_count == usual->count)
        *labels = *usual;
    if (labels->count == 0)
        return labels_from_numbers(pool, class_count, labels);
    if (labels->count != class_count)
        return fail(STATUS_BAD_INPUT,
                    "the model has %zu classes, but there are %zu names in %s (--labels takes one "
                    "name on each line)",
                    class_count, labels->count, labels->source);
    return STATUS_OK;
}
