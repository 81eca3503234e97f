#include "api/compiled/format.h"

#include <string.h>

/* Each step is a bijection, so a change within one word always changes the result. */
static uint64_t absorb(uint64_t sum, uint64_t word)
{
    sum = (sum ^ word) * 0x9E3779B97F4A7C15u;
    return sum ^ sum >> 32;
}

uint64_t compiled_checksum(Span bytes)
{
    uint64_t sum = bytes.size, word;
    size_t at = 0;
    for (; bytes.size - at >= sizeof word; at += sizeof word) {
        memcpy(&word, bytes.data + at, sizeof word);
        sum = absorb(sum, word);
    }
    for (; at < bytes.size; at++)
        sum = absorb(sum, bytes.data[at]);
    return sum;
}

uint64_t compiled_header_checksum(const CompiledHeader *header)
{
    size_t start = offsetof(CompiledHeader, version);
    return compiled_checksum(
        (Span){(const uint8_t *)header + start, compiled_table_end(header->section_count) - start});
}

bool compiled_has_signature(Span bytes)
{
    /* Without the line ending, so that a file mangled as text is still known for what it was. */
    size_t length = strlen(COMPILED_SIGNATURE) - strlen("\r\n");
    return bytes.size >= length && memcmp(bytes.data, COMPILED_SIGNATURE, length) == 0;
}
