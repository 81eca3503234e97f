#include "tools/cli/json.h"

#include <math.h>
#include <stdlib.h>

#include "tools/cli/message.h"

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    json_t *string = json_string(text);
    if (!string) {
        char *spelled = printable(text);
        string = json_string(spelled);
        free(spelled);
    }
    return string;
}

json_t *json_texts(const char *const *texts, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_text(texts[i]));
    return list;
}

json_t *json_finite(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_shape(int rank, const int64_t *dims)
{
    if (rank < 0)
        return json_null();
    json_t *shape = json_array();
    for (int i = 0; i < rank; i++)
        json_array_append_new(shape, dims[i] < 0 ? json_null() : json_integer(dims[i]));
    return shape;
}

void print_json(json_t *document)
{
    end_progress();
    /* ASCII is harmless on a terminal, and 15 digits print 0.1 as 0.1. */
    json_dumpf(document, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    putchar('\n');
    json_decref(document);
}
