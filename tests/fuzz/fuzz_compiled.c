/* Fuzzes the reader of compiled models, and runs on whatever packed weights it accepts. */
#include "api/compiled/format.h"
#include "tests/support/exercise.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    exercise_untrusted(bytes, size);
    return 0;
}

/* Anyone can compute a checksum, so the reader must be safe when they are all right. */
static void repair_checksums(CompiledHeader *header, size_t size)
{
    if (size < sizeof *header || compiled_table_end(header->section_count) > size)
        return;
    Section *sections = (Section *)compiled_sections(header);
    for (size_t i = 0; i < header->section_count; i++)
        if (sections[i].offset <= size && sections[i].size <= size - sections[i].offset)
            sections[i].checksum = compiled_checksum(
                (Span){(const uint8_t *)header + sections[i].offset, sections[i].size});
    header->file_size = size;
    header->checksum = compiled_header_checksum(header);
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    /* Mostly in place, and often in the header and the table, where each byte counts. */
    enum { TABLE_BYTES = 400 };
    if (seed % 4 == 0 || size <= TABLE_BYTES)
        size = LLVMFuzzerMutate(bytes, size, capacity);
    else if (seed % 4 == 1)
        LLVMFuzzerMutate(bytes, TABLE_BYTES, TABLE_BYTES);
    else
        LLVMFuzzerMutate(bytes + seed / 4 % (size - 8), 8, 8);
    if (seed % 17 != 0)
        repair_checksums((CompiledHeader *)bytes, size); /* libFuzzer's buffer is from malloc */
    return size;
}
