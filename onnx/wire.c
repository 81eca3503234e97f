#include "onnx/wire.h"

#include <string.h>

#include "onnx/limits.h"

enum {
    WIRE_VARINT = 0,
    WIRE_64_BITS = 1,
    WIRE_DELIMITED = 2,
    WIRE_GROUP_START = 3,
    WIRE_GROUP_END = 4,
    WIRE_32_BITS = 5
};

enum {
    LENGTH_BYTES = 5, /* lengths in the slim copy are padded, so that they can be filled in later */
    FIELD_COST = 48   /* about what protobuf-c allocates for a field, its contents aside */
};

typedef struct {
    Span input;
    uint8_t *slim; /* NULL while measuring */
    size_t slim_size;
    size_t structure_bytes; /* an estimate of the decoded size */
} Pass;

typedef struct {
    uint64_t number;
    int wire_type;
    Span whole, contents;
} Field;

static bool read_varint(const uint8_t **at, const uint8_t *end, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 64 && *at < end; shift += 7) {
        uint8_t byte = *(*at)++;
        *value |= (uint64_t)(byte & 127) << shift;
        if (byte < 128)
            return true;
    }
    return false;
}

static Status fail_at_end(const Pass *pass, const uint8_t *start, const uint8_t *end)
{
    size_t offset = (size_t)(start - pass->input.data);
    REQUIRE(end != pass->input.data + pass->input.size,
            "the data is cut short: it ends at byte %zu, inside a field that starts at byte %zu",
            pass->input.size, offset);
    return fail(STATUS_INVALID, "the field at byte %zu runs past the end of its message", offset);
}

/* Reads the tag at `start` and its value, in a message that stops at `end`. The tags that start and
 * end a group have no value. */
static Status read_record(const Pass *pass, const uint8_t *start, const uint8_t *end, Field *field)
{
    size_t offset = (size_t)(start - pass->input.data);
    const uint8_t *at = start;
    uint64_t tag, size = 0;
    bool whole = read_varint(&at, end, &tag);
    field->number = tag >> 3;
    field->wire_type = tag & 7;

    if (field->wire_type == WIRE_VARINT) {
        uint64_t ignored;
        whole = whole && read_varint(&at, end, &ignored);
    } else if (field->wire_type == WIRE_DELIMITED) {
        whole = whole && read_varint(&at, end, &size);
    } else if (field->wire_type != WIRE_GROUP_START && field->wire_type != WIRE_GROUP_END) {
        REQUIRE(field->wire_type == WIRE_32_BITS || field->wire_type == WIRE_64_BITS,
                "no protobuf field starts at byte %zu", offset);
        size = field->wire_type == WIRE_32_BITS ? 4 : 8;
    }
    REQUIRE(field->number > 0 && tag <= UINT32_MAX, "no protobuf field starts at byte %zu", offset);

    if (!whole || size > (size_t)(end - at))
        return fail_at_end(pass, start, end);
    field->contents = (Span){at, size};
    field->whole = (Span){start, (size_t)(at - start) + size};
    return STATUS_OK;
}

/* A field is one record, or a group: all the fields up to an end tag of the same number. ONNX
 * declares no group, but the tool that wrote the file may have added its own. */
static Status read_field(const Pass *pass, const uint8_t *start, const uint8_t *end, int depth,
                         Field *field)
{
    *field = (Field){0};
    TRY(read_record(pass, start, end, field));
    if (field->wire_type != WIRE_GROUP_START)
        return STATUS_OK;
    if (depth >= MAX_MESSAGE_DEPTH)
        return fail(STATUS_LIMIT, "protobuf groups are nested too deeply: the limit is %d levels",
                    MAX_MESSAGE_DEPTH);

    Field member;
    do {
        if (start + field->whole.size == end)
            return fail_at_end(pass, start, end);
        TRY(read_field(pass, start + field->whole.size, end, depth + 1, &member));
        field->whole.size += member.whole.size;
    } while (member.wire_type != WIRE_GROUP_END);
    REQUIRE(member.number == field->number, "the group at byte %zu ends with the tag of another",
            (size_t)(start - pass->input.data));
    return STATUS_OK;
}

static bool wire_type_fits(const ProtobufCFieldDescriptor *declared, int wire_type)
{
    if (wire_type == WIRE_GROUP_START)
        return false;
    bool repeated = declared->label == PROTOBUF_C_LABEL_REPEATED;
    if (wire_type == WIRE_DELIMITED && repeated)
        return true; /* any list of numbers may be packed */
    switch (declared->type) {
    case PROTOBUF_C_TYPE_BYTES: /* a list of runs of floats may hold single floats too */
        return repeated ? wire_type != WIRE_VARINT : wire_type == WIRE_DELIMITED;
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return wire_type == WIRE_DELIMITED;
    case PROTOBUF_C_TYPE_FLOAT:
        return wire_type == WIRE_32_BITS;
    default:
        return wire_type == WIRE_VARINT;
    }
}

static void emit(Pass *pass, const void *bytes, size_t size)
{
    if (pass->slim)
        memcpy(pass->slim + pass->slim_size, bytes, size);
    pass->slim_size += size;
}

/* Writes the tag of a delimited field and leaves room for its length. Returns where the contents
 * start, for end_field. */
static size_t begin_field(Pass *pass, uint64_t number)
{
    for (uint64_t tag = number << 3 | WIRE_DELIMITED; tag; tag >>= 7)
        emit(pass, &(uint8_t){(tag & 127) | (tag > 127 ? 128 : 0)}, 1);
    pass->slim_size += LENGTH_BYTES;
    return pass->slim_size;
}

static void end_field(Pass *pass, size_t start)
{
    size_t length = pass->slim_size - start;
    for (int i = 0; pass->slim && i < LENGTH_BYTES; i++, length >>= 7)
        pass->slim[start - LENGTH_BYTES + i] = (length & 127) | (i < LENGTH_BYTES - 1 ? 128 : 0);
}

static Status slim_message(Pass *pass, const ProtobufCMessageDescriptor *type, Span bytes,
                           int depth)
{
    if (depth > MAX_MESSAGE_DEPTH)
        return fail(STATUS_LIMIT,
                    "graphs or types are nested too deeply: the limit is %d levels of subgraphs",
                    MAX_NESTING);
    pass->structure_bytes += type->sizeof_message;

    for (size_t done = 0; done < bytes.size;) {
        Field field;
        TRY(read_field(pass, bytes.data + done, bytes.data + bytes.size, depth, &field));
        REQUIRE(field.wire_type != WIRE_GROUP_END, "no protobuf field starts at byte %zu",
                (size_t)(field.whole.data - pass->input.data));
        done += field.whole.size;
        const ProtobufCFieldDescriptor *declared =
            protobuf_c_message_descriptor_get_field(type, (unsigned)field.number);
        if (!declared)
            continue;
        REQUIRE(wire_type_fits(declared, field.wire_type),
                "the field at byte %zu cannot be the %s of an ONNX %s",
                (size_t)(field.whole.data - pass->input.data), declared->name, type->short_name);

        pass->structure_bytes += FIELD_COST;
        if (pass->structure_bytes > (size_t)MAX_STRUCTURE_MIB << 20)
            return fail(STATUS_LIMIT,
                        "too many nodes, names and attributes: they pass the limit of %d MiB",
                        MAX_STRUCTURE_MIB);

        if (declared->type == PROTOBUF_C_TYPE_MESSAGE) {
            size_t start = begin_field(pass, field.number);
            TRY(slim_message(pass, declared->descriptor, field.contents, depth + 1));
            end_field(pass, start);
        } else if (declared->type == PROTOBUF_C_TYPE_BYTES) {
            size_t start = begin_field(pass, field.number);
            emit(pass, &field.contents, sizeof field.contents);
            end_field(pass, start);
        } else {
            emit(pass, field.whole.data, field.whole.size);
        }
    }
    return STATUS_OK;
}

/* protobuf-c's memory. It must be zeroed, because protobuf-c walks half-built messages after a
 * failure; and bounded, because a message that is given many times is copied at each merge. */
typedef struct {
    Pool *pool;
    size_t budget;
    Status status;
} Arena;

static void *arena_allocate(void *context, size_t size)
{
    Arena *arena = context;
    if (size > arena->budget) {
        arena->status = fail(STATUS_LIMIT, "decoding passes the limit for data of this size");
        return NULL;
    }
    arena->budget -= size;
    void *memory = pool_allocate(arena->pool, size, 1);
    if (!memory)
        arena->status = STATUS_NO_MEMORY;
    return memory;
}

static void arena_ignore_free(void *context, void *memory)
{
    (void)context;
    (void)memory;
}

static Status unpack(const ProtobufCMessageDescriptor *type, const Pass *pass, Pool *pool,
                     ProtobufCMessage **message)
{
    /* One byte of a packed list can become an int64_t. */
    Arena arena = {pool, 2 * pass->structure_bytes + sizeof(int64_t) * pass->slim_size, STATUS_OK};
    ProtobufCAllocator allocator = {arena_allocate, arena_ignore_free, &arena};
    *message = protobuf_c_message_unpack(type, &allocator, pass->slim_size, pass->slim);
    TRY(arena.status);
    REQUIRE(*message, "a list of numbers is malformed");
    return STATUS_OK;
}

Status wire_decode(const ProtobufCMessageDescriptor *type, Span input, Pool *pool,
                   ProtobufCMessage **message)
{
    Pass measured = {.input = input};
    TRY(slim_message(&measured, type, input, 0));
    if (measured.slim_size > INT32_MAX)
        return fail(STATUS_LIMIT, "the names and lists of integers pass protobuf's limit of 2 GiB");

    Pass pass = {.input = input};
    TRY_ALLOCATE(pass.slim, memory_allocate(measured.slim_size, 1));
    Status status = slim_message(&pass, type, input, 0);
    if (status == STATUS_OK)
        status = unpack(type, &pass, pool, message);
    memory_free(pass.slim);
    return status;
}

Span wire_span(ProtobufCBinaryData field)
{
    Span span = {0};
    if (field.len == sizeof span)
        memcpy(&span, field.data, sizeof span);
    return span;
}

Status wire_encode(const ProtobufCMessage *message, void **bytes, size_t *size)
{
    *size = protobuf_c_message_get_packed_size(message);
    if (*size > INT32_MAX)
        return fail(STATUS_LIMIT, "%zu bytes pass protobuf's limit of 2 GiB", *size);
    TRY_ALLOCATE(*bytes, memory_allocate(*size, 1));
    protobuf_c_message_pack(message, *bytes);
    return STATUS_OK;
}
