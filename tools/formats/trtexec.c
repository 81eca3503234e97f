/* What TensorRT's trtexec writes. --exportOutput gives
 *
 *     [{"name": "scores", "dimensions": "1x3", "values": [0.123457, nan, -inf]}]
 */
#include <ctype.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/message.h"
#include "tools/formats/json_file.h"
#include "tools/formats/theirs.h"
#include "tools/model/shapes.h"

enum { PRINTED_DIGITS = 6 }; /* the default of a C++ stream */

/* The length of a nan or an inf, in any of the C library's spellings; otherwise 0. */
static size_t bare_number_length(const char *text)
{
    int letter = tolower((unsigned char)text[*text == '-']);
    if (letter != 'n' && letter != 'i')
        return 0;
    char *end;
    (void)strtod(text, &end);
    return (size_t)(end - text);
}

/* From TensorRT 10.4, "values" may begin "Final shape is 1x2 reported by the output allocator." */
static size_t remark_length(const char *text)
{
    static const char start[] = "Final shape is ", end[] = "allocator.";
    const char *found = strncmp(text, start, strlen(start)) == 0 ? strstr(text, end) : NULL;
    return found && (size_t)(found - text) < strcspn(text, "\n")
               ? (size_t)(found - text) + strlen(end)
               : 0;
}

/* Returns the size of the result, and writes it unless `quoted` is NULL. */
static size_t copy_with_quotes(Bytes bytes, unsigned char *quoted)
{
    const char *text = (const char *)bytes.data;
    size_t size = 0;
    bool in_string = false;
    for (size_t at = 0; at < bytes.size;) {
        if (!in_string && text[at] == 'F' && remark_length(text + at)) {
            at += remark_length(text + at);
            continue;
        }
        size_t bare = in_string ? 0 : bare_number_length(text + at);
        size_t escape = in_string && text[at] == '\\' && at + 1 < bytes.size;
        size_t length = bare ? bare : 1 + escape;
        in_string ^= text[at] == '"';
        if (quoted && bare)
            quoted[size] = quoted[size + 1 + length] = '"';
        if (quoted)
            memcpy(quoted + size + (bare > 0), text + at, length);
        size += bare ? length + 2 : length;
        at += length;
    }
    return size;
}

Bytes quote_bare_numbers(Bytes bytes)
{
    Bytes quoted = {.size = copy_with_quotes(bytes, NULL)};
    quoted.data = allocate(quoted.size + 1, 1);
    copy_with_quotes(bytes, quoted.data);
    return quoted;
}

static bool read_dimensions(const char *text, size_t count, Shape *shape)
{
    bool is_scalar = strcmp(text, "") == 0 || strcmp(text, "()") == 0;
    if (!parse_sizes(is_scalar ? "scalar" : text, shape))
        return fail("the dimensions \"%s\" are not sizes such as 1x3x224x224", text);
    double product = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        product *= (double)shape->dims[axis];
    return product == (double)count ||
           fail("it has %zu values, and the dimensions %s take %.0f", count, text, product);
}

static bool read_value(json_t *value, double *number)
{
    const char *word = json_string_value(value);
    bool is_bare = word && *word && bare_number_length(word) == strlen(word);
    *number = is_bare ? strtod(word, NULL) : json_number_value(value);
    return is_bare || json_is_number(value);
}

static bool read_values(json_t *entry, const char *name, TheirDump *dump)
{
    const char *dimensions;
    json_t *values;
    Shape shape;
    karat_tensor *tensor;
    if (!unpack_json(entry, "{ss}", "dimensions", &dimensions) ||
        !json_list(entry, "values", &values) ||
        !read_dimensions(dimensions, json_array_size(values), &shape) ||
        !check(karat_tensor_create(KARAT_FLOAT64, shape.rank, shape.dims, &tensor)))
        return false;
    add_dumped(dump, name, tensor)->digits = PRINTED_DIGITS;
    double *numbers = karat_tensor_data(tensor);
    for (size_t i = 0; i < json_array_size(values); i++)
        if (!read_value(json_array_get(values, i), &numbers[i]))
            return fail("value %zu is not a number", i);
    return true;
}

bool read_trtexec(json_t *document, TheirDump *dump)
{
    for (size_t i = 0; i < json_array_size(document); i++) {
        json_t *entry = json_array_get(document, i);
        const char *name;
        if (!unpack_json(entry, "{ss}", "name", &name))
            return failed_in("entry %zu", i);
        if (!read_values(entry, name, dump))
            return failed_in("tensor \"%s\"", name);
    }
    return true;
}

void strip_binding_suffix(char *stem)
{
    for (size_t at = strlen(stem); at-- > 1;)
        if (fnmatch(".@(input|output).*([0-9.]).[a-zA-Z]*([a-zA-Z0-9])", stem + at, FNM_EXTMATCH) ==
            0) {
            stem[at] = '\0';
            return;
        }
}
