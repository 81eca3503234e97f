#include "tools/formats/json_file.h"

#include <stdlib.h>
#include <string.h>

#include "tools/cli/message.h"

const char *text_of(Bytes bytes)
{
    static const char mark[] = "\xef\xbb\xbf";
    const char *text = (const char *)bytes.data;
    return strncmp(text, mark, strlen(mark)) == 0 ? text + strlen(mark) : text;
}

bool parse_json(Bytes bytes, size_t flags, json_t **document)
{
    const char *text = text_of(bytes);
    json_error_t error;
    *document = json_loadb(text, bytes.size - (size_t)(text - (const char *)bytes.data),
                           flags | JSON_REJECT_DUPLICATES, &error);
    return *document || fail("it is not JSON in UTF-8: line %d: %s", error.line, error.text);
}

bool read_json_file(const char *path, json_t **document)
{
    Bytes file;
    if (!read_file(path, &file))
        return false;
    bool ok = parse_json(file, 0, document) || failed_in("%s", path);
    free(file.data);
    return ok;
}

bool unpack_json(json_t *value, const char *format, ...)
{
    if (!value)
        return fail("it is missing");
    json_error_t error;
    va_list arguments;
    va_start(arguments, format);
    int result = json_vunpack_ex(value, &error, 0, format, arguments);
    va_end(arguments);
    return result == 0 || fail("%s", error.text);
}

bool json_list(json_t *object, const char *key, json_t **list)
{
    *list = json_object_get(object, key);
    return json_is_array(*list) || fail("\"%s\" is missing, or is not a list", key);
}
