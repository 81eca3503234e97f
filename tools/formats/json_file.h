/* JSON files that users bring. */
#ifndef KARAT_TOOLS_FORMATS_JSON_FILE_H
#define KARAT_TOOLS_FORMATS_JSON_FILE_H

#include <jansson.h>

#include "tools/formats/file.h"

/* UTF-8, with or without a byte order mark. Errors name the path. */
bool read_json_file(const char *path, json_t **document);

/* The text of a file, after the byte order mark that editors on Windows add. */
const char *text_of(Bytes bytes);

/* `flags` are those of json_loadb. */
bool parse_json(Bytes bytes, size_t flags, json_t **document);

/* As json_unpack. `value` may be NULL, which fails. */
bool unpack_json(json_t *value, const char *format, ...);

/* The member `key`, which must be a list. */
bool json_list(json_t *object, const char *key, json_t **list);

#endif
