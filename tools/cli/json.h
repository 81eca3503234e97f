/* JSON output, through jansson. These make the values that it would refuse. */
#ifndef KARAT_TOOLS_CLI_JSON_H
#define KARAT_TOOLS_CLI_JSON_H

#include <jansson.h>
#include <stdint.h>

/* Any bytes: text that is not UTF-8 is spelled as on the terminal. NULL gives null. */
json_t *json_text(const char *text);
json_t *json_texts(const char *const *texts, size_t count);

/* JSON has no NaN or infinity: they give null. */
json_t *json_finite(double value);

/* A list of sizes, with null for an open one. A rank of -1 gives null. */
json_t *json_shape(int rank, const int64_t *dims);

/* Writes the document to standard output and releases it. */
void print_json(json_t *document);

#endif
