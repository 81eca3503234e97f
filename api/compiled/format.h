/* The layout of a compiled model: a header, a table of sections, and the sections in that order.
 * docs/compiled-models.md specifies it. Stored files depend on every number here. */
#ifndef KARAT_API_COMPILED_FORMAT_H
#define KARAT_API_COMPILED_FORMAT_H

#include "api/internal.h"

#define COMPILED_SIGNATURE "\x89KARAT\r\n"
enum { COMPILED_VERSION = 1, COMPILED_ALIGNMENT = 64 };

typedef struct {
    char signature[8];
    uint64_t checksum; /* of the rest of the header, and the table */
    uint32_t version;
    uint32_t section_count;
    uint64_t file_size;
    char build[32]; /* the name of the writer; no other build uses its packed weights */
} CompiledHeader;

typedef enum {
    /* These two kinds lie end to end, and together are the ONNX file. */
    SECTION_GRAPH = 1,
    SECTION_WEIGHTS = 2, /* one large tensor */

    SECTION_LOCATION = 3, /* the name, with its terminator, of the file in the next section */
    SECTION_EXTERNAL = 4,
    SECTION_PACKED = 5
} SectionKind;

typedef struct {
    uint64_t kind;
    uint64_t offset, size;
    uint64_t checksum;
    uint64_t identity; /* of packed weights; otherwise 0 */
} Section;

_Static_assert(sizeof(CompiledHeader) == 64 && sizeof(Section) == 40, "the stored layout");
_Static_assert(COMPILED_ALIGNMENT % CACHE_LINE == 0, "packed weights are used where they lie");

/* The version and a hash of the source, as in "0.1.0+3fa9c2e17b04": see mk/parts/build_name.mk. */
extern const char compiled_build_name[32];

uint64_t compiled_checksum(Span bytes);

/* The table follows the header in memory, here as in the file. */
static inline const Section *compiled_sections(const CompiledHeader *header)
{
    return (const Section *)(header + 1);
}

static inline size_t compiled_table_end(size_t section_count)
{
    return sizeof(CompiledHeader) + section_count * sizeof(Section);
}

uint64_t compiled_header_checksum(const CompiledHeader *header);
bool compiled_has_signature(Span bytes);

/* Narrows model->file from a compiled model to the ONNX file in it, and supplies the external data
 * and the packed weights. */
Status compiled_open(karat_model *model);

#endif
