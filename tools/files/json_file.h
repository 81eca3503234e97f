/* JSON files that users bring. */
#ifndef KARAT_TOOLS_FILES_JSON_FILE_H
#define KARAT_TOOLS_FILES_JSON_FILE_H

#include <jansson.h>
#include <stdbool.h>

/* UTF-8, with or without a byte order mark. Errors name the path. */
bool read_json_file(const char *path, json_t **document);

#endif
