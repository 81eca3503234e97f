/* A file is a magic string, a version, the length of a header, the header and the elements.
 * The header is a Python literal:
 *
 *     {'descr': '<f4', 'fortran_order': False, 'shape': (1, 3, 224, 224), }
 */
#include "tools/formats/npy.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/message.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors in memory are little-endian");

static const char MAGIC[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof MAGIC - 1, VERSION_SIZE = 2 };

static const struct {
    karat_type type;
    const char *code;
} type_codes[] = {
    {KARAT_FLOAT16, "f2"}, {KARAT_FLOAT32, "f4"}, {KARAT_FLOAT64, "f8"}, {KARAT_BOOL, "b1"},
    {KARAT_INT8, "i1"},    {KARAT_INT16, "i2"},   {KARAT_INT32, "i4"},   {KARAT_INT64, "i8"},
    {KARAT_UINT8, "u1"},   {KARAT_UINT16, "u2"},  {KARAT_UINT32, "u4"},  {KARAT_UINT64, "u8"},
};

typedef struct {
    karat_type type;
    bool big_endian, fortran_order;
    int rank;
    int64_t dims[KARAT_MAX_RANK];
} Header;

/* ---- The header */

static bool malformed(void)
{
    return fail("its .npy header is malformed");
}

static void skip_spaces(const char **at)
{
    *at += strspn(*at, " \t\r\n");
}

static bool take(const char **at, const char *token)
{
    skip_spaces(at);
    if (strncmp(*at, token, strlen(token)) != 0)
        return false;
    *at += strlen(token);
    return true;
}

/* Items are set apart by commas, and the last may have one too. */
static bool take_comma(const char **at, char closer)
{
    return take(at, ",") || **at == closer || malformed();
}

/* A string that is too long for `text` is cut. */
static bool take_string(const char **at, char *text, size_t size)
{
    if (!take(at, "'") && !take(at, "\""))
        return malformed();
    const char *end = strchr(*at, (*at)[-1]);
    if (!end)
        return malformed();
    snprintf(text, size, "%.*s", (int)(end - *at), *at);
    *at = end + 1;
    return true;
}

static bool take_type(const char **at, Header *header)
{
    char descr[16];
    if (take(at, "["))
        return fail("it holds records with named fields, and a tensor holds plain numbers");
    if (!take_string(at, descr, sizeof descr))
        return false;
    header->big_endian = descr[0] == '>';
    const char *code = descr + (strspn(descr, "<>|=") > 0);
    for (size_t i = 0; i < LENGTH(type_codes); i++) {
        header->type = type_codes[i].type;
        if (strcmp(code, type_codes[i].code) == 0)
            return true;
    }
    switch (code[0]) {
    case 'O':
        return fail("it holds pickled Python objects, which are refused: save an array of numbers");
    case 'S':
    case 'U':
        return fail("it holds strings, which Karat does not support");
    case 'c':
        return fail("it holds complex numbers, which Karat does not support");
    case 'V':
        return fail("its elements have no stated type, as when NumPy saves bfloat16 or float8: "
                    "save them as float32");
    default:
        return fail("its element type \"%s\" is not supported", descr);
    }
}

static bool take_shape(const char **at, Header *header)
{
    if (!take(at, "("))
        return malformed();
    for (header->rank = 0; !take(at, ")");) {
        if (header->rank == KARAT_MAX_RANK)
            return fail("it has more than %d dimensions", KARAT_MAX_RANK);
        char *end;
        errno = 0;
        header->dims[header->rank++] = strtoll(*at, &end, 10);
        if (!isdigit((unsigned char)**at) || errno != 0)
            return malformed();
        *at = end + (*end == 'L'); /* Python 2 wrote 3L */
        if (!take_comma(at, ')'))
            return false;
    }
    return true;
}

static bool take_order(const char **at, Header *header)
{
    header->fortran_order = take(at, "True");
    return header->fortran_order || take(at, "False") || malformed();
}

static bool parse_header(const char *at, Header *header)
{
    static const struct {
        const char *key;
        bool (*take_value)(const char **at, Header *header);
    } fields[] = {{"descr", take_type}, {"fortran_order", take_order}, {"shape", take_shape}};

    unsigned seen = 0;
    if (!take(&at, "{"))
        return malformed();
    while (!take(&at, "}")) {
        char key[16];
        if (!take_string(&at, key, sizeof key) || !take(&at, ":"))
            return malformed();
        size_t field = 0;
        while (field < LENGTH(fields) && strcmp(key, fields[field].key) != 0)
            field++;
        if (field == LENGTH(fields) || (seen & 1U << field))
            return malformed();
        if (!fields[field].take_value(&at, header) || !take_comma(&at, '}'))
            return false;
        seen |= 1U << field;
    }
    skip_spaces(&at);
    return (seen == (1U << LENGTH(fields)) - 1 && !*at) || malformed();
}

/* `*start` receives the offset of the elements. */
static bool read_header(const unsigned char *bytes, size_t size, Header *header, size_t *start)
{
    if (!is_npy(bytes, size))
        return fail(size ? "it is not a .npy file" : "it is empty");
    if (size < MAGIC_SIZE + VERSION_SIZE + sizeof(uint32_t))
        return fail("it is cut short, inside its header");
    int version = bytes[MAGIC_SIZE], minor = bytes[MAGIC_SIZE + 1];
    if (version < 1 || version > 3 || minor != 0)
        return fail("it has version %d.%d of the .npy format, and Karat reads 1.0, 2.0 and 3.0",
                    version, minor);

    uint32_t length = 0;
    size_t length_size = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
    size_t text_start = MAGIC_SIZE + VERSION_SIZE + length_size;
    memcpy(&length, bytes + MAGIC_SIZE + VERSION_SIZE, length_size);
    if (length > size - text_start)
        return fail("it is cut short, inside its header");
    *start = text_start + length;

    char *text = allocate((size_t)length + 1, 1);
    memcpy(text, bytes + text_start, length);
    bool ok = strlen(text) == length ? parse_header(text, header) : malformed();
    free(text);
    return ok;
}

/* ---- The elements */

/* Comes before any allocation, so that a few bytes cannot ask for gigabytes. */
static bool check_size(const Header *header, size_t available)
{
    double needed = (double)karat_type_size(header->type); /* exact for any that could fit */
    for (int i = 0; i < header->rank; i++)
        needed *= (double)header->dims[i];
    if (needed == (double)available)
        return true;
    return fail("%s: %s %s takes %.0f bytes, and it has %zu",
                needed > (double)available ? "it is cut short" : "it holds more than one array",
                karat_type_name(header->type), shape_text(header->rank, header->dims).text, needed,
                available);
}

/* In the file the first index runs fastest, and in the tensor the last. */
static void copy_from_fortran_order(const Header *header, const unsigned char *from,
                                    unsigned char *to, int64_t count)
{
    size_t size = karat_type_size(header->type);
    for (int64_t i = 0; i < count; i++) {
        int64_t rest = i, target = 0;
        for (int axis = 0; axis < header->rank; axis++) {
            target = target * header->dims[axis] + rest % header->dims[axis];
            rest /= header->dims[axis];
        }
        memcpy(to + target * size, from + i * size, size);
    }
}

static void swap_bytes(unsigned char *data, int64_t count, size_t size)
{
    for (int64_t i = 0; i < count; i++, data += size)
        for (size_t low = 0, high = size - 1; low < high; low++, high--) {
            unsigned char byte = data[low];
            data[low] = data[high];
            data[high] = byte;
        }
}

void fill_from_bytes(karat_tensor *tensor, const unsigned char *bytes)
{
    unsigned char *data = karat_tensor_data(tensor);
    size_t size = karat_tensor_bytes(tensor);
    if (karat_tensor_type(tensor) == KARAT_BOOL)
        for (size_t i = 0; i < size; i++)
            data[i] = bytes[i] != 0;
    else if (size > 0 && data != bytes)
        memcpy(data, bytes, size);
}

bool is_npy(const void *bytes, size_t size)
{
    return size >= MAGIC_SIZE && memcmp(bytes, MAGIC, MAGIC_SIZE) == 0;
}

bool npy_decode(const void *bytes, size_t size, karat_tensor **tensor)
{
    Header header = {0};
    size_t start;
    *tensor = NULL;
    if (!read_header(bytes, size, &header, &start) || !check_size(&header, size - start) ||
        !check(karat_tensor_create(header.type, header.rank, header.dims, tensor)))
        return false;

    const unsigned char *elements = (const unsigned char *)bytes + start;
    unsigned char *data = karat_tensor_data(*tensor);
    if (header.fortran_order) {
        copy_from_fortran_order(&header, elements, data, karat_tensor_count(*tensor));
        elements = data;
    }
    fill_from_bytes(*tensor, elements);
    if (header.big_endian)
        swap_bytes(data, karat_tensor_count(*tensor), karat_type_size(header.type));
    return true;
}

/* ---- Writing */

static int append(void *stream, const void *bytes, size_t size)
{
    fwrite(bytes, 1, size, stream);
    return 0;
}

bool npy_write(FILE *stream, const karat_tensor *tensor)
{
    return check(karat_tensor_write_npy(tensor, 0, append, stream));
}
