#include "tools/formats/name_map.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/message.h"
#include "tools/formats/json_file.h"

static bool has_name(const TheirDump *dump, const char *name)
{
    for (size_t i = 0; i < dump->count; i++)
        if (strcmp(dump->items[i].name, name) == 0)
            return true;
    return false;
}

static char *trimmed(const char *start, const char *end)
{
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    return format_text("%.*s", (int)(end - start), start);
}

/* Names may hold equals signs, so each is tried. A file may map more than this dump holds. */
static bool map_pair(const char *pair, bool must_be_dumped, const TheirDump *dump, karat_diff *diff)
{
    bool ok = fail("\"%s\" is not THEIRS=OURS%s", pair, must_be_dumped ? ", nor a file" : "");
    for (const char *sign = strchr(pair, '='); sign && !ok; sign = strchr(sign + 1, '=')) {
        char *theirs = trimmed(pair, sign), *ours = trimmed(sign + 1, strchr(sign, '\0'));
        ok = (!must_be_dumped || has_name(dump, theirs) ||
              fail("the dump has no tensor \"%s\" (their name comes first)", theirs)) &&
             check(karat_diff_map(diff, theirs, ours));
        free(theirs);
        free(ours);
    }
    return ok;
}

static bool map_lines(const char *text, const TheirDump *dump, karat_diff *diff)
{
    bool ok = true;
    for (size_t number = 1; ok && *text; number++) {
        const char *end = text + strcspn(text, "\r\n");
        char *line = trimmed(text, end);
        ok = !*line || *line == '#' || map_pair(line, false, dump, diff) ||
             failed_in("line %zu", number);
        free(line);
        text = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
    }
    return ok;
}

static bool map_object(Bytes bytes, karat_diff *diff)
{
    json_t *object;
    bool ok = parse_json(bytes, 0, &object);
    for (void *at = json_object_iter(object); ok && at; at = json_object_iter_next(object, at)) {
        const char *theirs = json_object_iter_key(at);
        const char *ours = json_string_value(json_object_iter_value(at));
        ok = ours ? check(karat_diff_map(diff, theirs, ours))
                  : fail("the value of \"%s\" is not a name", theirs);
    }
    json_decref(object);
    return ok;
}

static bool map_file(Bytes bytes, const TheirDump *dump, karat_diff *diff)
{
    const char *text = text_of(bytes);
    if (memchr(bytes.data, '\0', bytes.size))
        return fail("it is not text in UTF-8");
    return text[strspn(text, " \t\r\n")] == '{' ? map_object(bytes, diff)
                                                : map_lines(text, dump, diff);
}

bool apply_map(const char *option, const TheirDump *dump, karat_diff *diff)
{
    Bytes bytes = {0};
    bool ok = path_exists(option) ? read_file(option, &bytes) && map_file(bytes, dump, diff)
                                  : map_pair(option, true, dump, diff);
    free(bytes.data);
    return ok || failed_in("--map %s", option);
}
