/* Fuzzes import, prepare and run, and the reader of .pb files.
 *
 * Most changes to the bytes of a model only break its protobuf. So three mutations in four decode
 * the model and change one field, which reaches the checks of the operators. */
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "onnx/schema.pb-c.h"
#include "tests/support/exercise.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    exercise_untrusted(bytes, size);
    return 0;
}

/* One number, string, run of bytes or list somewhere in a decoded model. */
typedef struct {
    const ProtobufCFieldDescriptor *field;
    void *value;
    size_t *count; /* only for a whole list, whose pointer is then at `value` */
} Site;

enum { MAX_SITES = 1 << 14 };
static Site sites[MAX_SITES];
static size_t site_count;

/* Decoded messages lie here, so that mutations may share and drop their parts freely. */
static _Alignas(16) char arena[1 << 23];
static size_t arena_used;

static void *arena_allocate(void *context, size_t size)
{
    (void)context;
    size = (size + 15) / 16 * 16;
    if (size > sizeof arena - arena_used)
        return NULL;
    arena_used += size;
    return memset(arena + arena_used - size, 0, size);
}

static void arena_ignore_free(void *context, void *memory)
{
    (void)context, (void)memory;
}

static unsigned random_state;

static size_t below(size_t bound)
{
    return (size_t)rand_r(&random_state) % bound;
}

static size_t element_size(const ProtobufCFieldDescriptor *field)
{
    if (field->type == PROTOBUF_C_TYPE_BYTES)
        return sizeof(ProtobufCBinaryData);
    return field->type == PROTOBUF_C_TYPE_INT32 || field->type == PROTOBUF_C_TYPE_FLOAT ? 4 : 8;
}

static void add_site(Site site)
{
    if (site_count < MAX_SITES)
        sites[site_count++] = site;
}

static void find_sites(ProtobufCMessage *message)
{
    for (unsigned f = 0; message && f < message->descriptor->n_fields; f++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[f];
        char *values = (char *)message + field->offset;
        void *quantifier = (char *)message + field->quantifier_offset;
        size_t count = field->quantifier_offset == 0 || *(protobuf_c_boolean *)quantifier;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = *(size_t *)quantifier;
            if (count > 0)
                add_site((Site){field, values, quantifier});
            values = *(char **)values;
        }
        for (size_t i = 0; i < count; i++) {
            void *value = values + i * element_size(field);
            if (field->type == PROTOBUF_C_TYPE_MESSAGE)
                find_sites(*(ProtobufCMessage **)value);
            else if (field->type != PROTOBUF_C_TYPE_STRING || **(char **)value)
                add_site((Site){field, value, NULL});
        }
    }
}

static int64_t awkward_integer(int64_t old)
{
    static const int64_t extremes[] = {INT64_MAX,        INT64_MIN,        INT32_MAX,
                                       INT32_MIN,        (int64_t)1 << 32, (int64_t)1 << 20,
                                       (int64_t)1 << 39, (int64_t)1 << 62, 65};
    switch (below(4)) {
    case 0:
        return extremes[below(sizeof extremes / sizeof *extremes)];
    case 1:
        return (int64_t)((uint64_t)old + below(3) - 1);
    case 2:
        return (int64_t)below(28);
    default:
        return (int64_t)below(5) - 2;
    }
}

static float awkward_float(void)
{
    static const float values[] = {0, -1, 0.5f, 3, 1e-30f, 1e9f, -1e30f, INFINITY, NAN};
    return values[below(sizeof values / sizeof *values)];
}

/* Raw data does not say here what it holds, so guess. */
static void mutate_bytes(ProtobufCBinaryData *bytes)
{
    if (bytes->len >= 8 && below(2)) {
        int64_t value = awkward_integer(0);
        memcpy(bytes->data + below(bytes->len / 8) * 8, &value, 8);
    } else if (bytes->len >= 4) {
        float value = awkward_float();
        memcpy(bytes->data + below(bytes->len / 4) * 4, &value, 4);
    }
}

/* Drops an element, or repeats one. */
static void mutate_list(Site site)
{
    size_t size = element_size(site.field), count = *site.count, index = below(count);
    char *old = *(char **)site.value, *changed = arena_allocate(NULL, (count + 1) * size);
    if (!changed)
        return;
    size_t kept = below(2) ? index : index + 1, resumed = kept == index ? index + 1 : index;
    memcpy(changed, old, kept * size);
    memcpy(changed + kept * size, old + resumed * size, (count - resumed) * size);
    *(char **)site.value = changed;
    *site.count = kept + count - resumed;
}

/* Another operator, nothing, or another string of the same field: this rewires nodes. */
static const char *other_string(Site site)
{
    if (strcmp(site.field->name, "op_type") == 0)
        return karat_operator(below(karat_operator_count()))->name;
    for (int tries = below(8) ? 100 : 0; tries > 0; tries--) {
        Site other = sites[below(site_count)];
        if (other.field == site.field && !other.count)
            return *(char **)other.value;
    }
    return "";
}

/* Often changes every equal number in the same field too: sizes and types that must agree then
 * still do, and the change gets past the checks. */
static void set_integer(Site site, int64_t value)
{
    size_t size = element_size(site.field);
    int64_t old = 0;
    memcpy(&old, site.value, size);
    memcpy(site.value, &value, size);
    for (size_t i = below(2) ? site_count : 0; i < site_count; i++)
        if (sites[i].field == site.field && !sites[i].count &&
            memcmp(sites[i].value, &old, size) == 0)
            memcpy(sites[i].value, &value, size);
}

static void mutate(Site site)
{
    ProtobufCType type = site.field->type;
    if (site.count)
        mutate_list(site);
    else if (type == PROTOBUF_C_TYPE_STRING)
        *(const char **)site.value = other_string(site);
    else if (type == PROTOBUF_C_TYPE_BYTES)
        mutate_bytes(site.value);
    else if (type == PROTOBUF_C_TYPE_FLOAT)
        *(float *)site.value = awkward_float();
    else if (type == PROTOBUF_C_TYPE_INT32)
        set_integer(site, (int64_t)below(28)); /* an element type, mostly */
    else
        set_integer(site, awkward_integer(*(int64_t *)site.value));
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    random_state = seed;
    arena_used = site_count = 0;
    ProtobufCAllocator allocator = {arena_allocate, arena_ignore_free, NULL};
    Onnx__Model *model = below(4) ? onnx__model__unpack(&allocator, size, bytes) : NULL;
    if (model)
        find_sites(&model->base);
    if (site_count == 0)
        return LLVMFuzzerMutate(bytes, size, capacity);

    /* Names are most of the sites, and the least rewarding: draw again. */
    Site site = sites[below(site_count)];
    if (site.field->type == PROTOBUF_C_TYPE_STRING)
        site = sites[below(site_count)];
    mutate(site);
    return onnx__model__get_packed_size(model) <= capacity ? onnx__model__pack(model, bytes) : size;
}
