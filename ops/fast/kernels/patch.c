/* Patches of a tensor: to and from gapless floats, and through a table of bytes. */
#include "ops/fast/kernels/declarations.h"
#include "ops/fast/kernels/elements.h"

INLINE void load_rows(Type type, float *to, Patch patch)
{
    const int64_t size = size_of(type);
    for (int64_t r = 0; r < patch.rows; r++, to += patch.length) {
        const char *row = (const char *)patch.data + r * patch.row_step * size;
        int64_t i = 0;
        for (; patch.step == 1 && i + LANES <= patch.length; i += LANES)
            store(to + i, load_as(type, row + i * size));
        if (patch.step == 1 && i < patch.length) {
            int64_t rest = patch.length % LANES;
            store_up_to(to + i, load_up_to_as(type, row + i * size, rest), rest);
            continue;
        }
        for (; type == TYPE_FLOAT32 && patch.step == 0 && i + LANES <= patch.length; i += LANES)
            store(to + i, splat(*(const float *)row));
        for (; type == TYPE_FLOAT32 && i < patch.length; i++)
            to[i] = ((const float *)row)[i * patch.step];
        for (; i < patch.length; i += LANES) {
            char gathered[sizeof(Vector)] = {0};
            for (int64_t j = 0; j < min_int(patch.length - i, LANES); j++)
                memcpy(gathered + j * size, row + (i + j) * patch.step * size, (size_t)size);
            store_up_to(to + i, load_as(type, gathered), patch.length - i);
        }
    }
}

INLINE void store_rows(Type type, Patch patch, const float *from)
{
    const int64_t size = size_of(type);
    for (int64_t r = 0; r < patch.rows; r++, from += patch.length) {
        char *row = (char *)patch.data + r * patch.row_step * size;
        int64_t i = 0;
        for (; patch.step == 1 && i + LANES <= patch.length; i += LANES)
            store_as(type, row + i * size, load(from + i));
        if (patch.step == 1 && i < patch.length && (size == 1 || type == TYPE_INT16)) {
            int64_t rest = patch.length % LANES;
            store_integers(type, row + i * size, to_ints(load_up_to(from + i, rest)), rest);
            continue;
        }
        for (; type == TYPE_FLOAT32 && i < patch.length; i++)
            ((float *)row)[i * patch.step] = from[i];
        for (; i < patch.length; i += LANES) {
            char narrowed[sizeof(Vector)];
            store_as(type, narrowed, load_up_to(from + i, patch.length - i));
            for (int64_t j = 0; j < min_int(patch.length - i, LANES); j++)
                memcpy(row + (i + j) * patch.step * size, narrowed + j * size, (size_t)size);
        }
    }
}

/* Rows that follow one another are one long row. */
static Patch joined(const Patch *patch)
{
    if (patch->row_step != patch->length * patch->step)
        return *patch;
    return (Patch){.data = patch->data,
                   .type = patch->type,
                   .rows = 1,
                   .length = patch->rows * patch->length,
                   .step = patch->step};
}

void KERNEL(load_patch)(float *to, const Patch *from)
{
    if (from->type == TYPE_FLOAT32)
        load_rows(TYPE_FLOAT32, to, joined(from));
    else if (from->type == TYPE_FLOAT16)
        load_rows(TYPE_FLOAT16, to, joined(from));
    else if (from->type == TYPE_BFLOAT16)
        load_rows(TYPE_BFLOAT16, to, joined(from));
    else if (from->type == TYPE_INT32)
        load_rows(TYPE_INT32, to, joined(from));
    else if (from->type == TYPE_INT16)
        load_rows(TYPE_INT16, to, joined(from));
    else if (from->type == TYPE_INT8)
        load_rows(TYPE_INT8, to, joined(from));
    else
        load_rows(TYPE_UINT8, to, joined(from));
}

void KERNEL(store_patch)(const Patch *to, const float *from)
{
    if (to->type == TYPE_FLOAT32)
        store_rows(TYPE_FLOAT32, joined(to), from);
    else if (to->type == TYPE_FLOAT16)
        store_rows(TYPE_FLOAT16, joined(to), from);
    else if (to->type == TYPE_BFLOAT16)
        store_rows(TYPE_BFLOAT16, joined(to), from);
    else if (to->type == TYPE_INT16)
        store_rows(TYPE_INT16, joined(to), from);
    else
        store_rows(TYPE_UINT8, joined(to), from);
}

void KERNEL(translate)(const Patch *to, const Patch *from, const uint8_t *table)
{
    const Patch y = *to, x = *from;
    const uint32_t signs = 0x80808080, before = x.type == TYPE_INT8 ? signs : 0,
                   after = y.type == TYPE_INT8 ? signs : 0;
    const int64_t rest = x.length % (int64_t)sizeof(Vector), whole = x.length - rest;
    for (int64_t r = 0; r < x.rows; r++) {
        const char *source = (const char *)x.data + r * x.row_step;
        char *row = (char *)y.data + r * y.row_step;
        for (int64_t i = 0; i < whole; i += sizeof(Vector))
            store(row + i, (Vector)(look_up_bytes(table, (Bits)load(source + i) ^ before) ^ after));
        if (rest > 0) {
            Bits last = (Bits)load_some_bytes(source + whole, rest) ^ before;
            store_some_bytes(row + whole, (Vector)(look_up_bytes(table, last) ^ after), rest);
        }
    }
}
