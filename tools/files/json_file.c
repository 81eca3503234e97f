#include "tools/files/json_file.h"

#include <stdlib.h>
#include <string.h>

#include "tools/cli/message.h"
#include "tools/files/file.h"

bool read_json_file(const char *path, json_t **document)
{
    static const char mark[] = "\xef\xbb\xbf";
    Bytes file;
    if (!read_file(path, &file))
        return false;
    const char *text = (const char *)file.data;
    size_t skipped = strncmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
    json_error_t error;
    *document = json_loadb(text + skipped, file.size - skipped, 0, &error);
    free(file.data);
    return *document || fail("%s is not JSON in UTF-8: line %d: %s", path, error.line, error.text);
}
