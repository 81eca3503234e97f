/* Moving elements: patches of a tensor to and from gapless floats, and transposition. */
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

typedef uint32_t Word __attribute__((aligned(1), may_alias));
typedef uint32_t FourWords __attribute__((vector_size(16), aligned(1), may_alias));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (__typeof__(a)){__VA_ARGS__})
#endif

INLINE void transpose_square(Word *to, int64_t to_pitch, const Word *from, int64_t from_pitch)
{
    FourWords row[4];
    UNROLLED
    for (int i = 0; i < 4; i++)
        row[i] = *(const FourWords *)(from + i * from_pitch);
    FourWords a = SHUFFLE(row[0], row[1], 0, 4, 1, 5), b = SHUFFLE(row[0], row[1], 2, 6, 3, 7);
    FourWords c = SHUFFLE(row[2], row[3], 0, 4, 1, 5), d = SHUFFLE(row[2], row[3], 2, 6, 3, 7);
    *(FourWords *)to = SHUFFLE(a, c, 0, 1, 4, 5);
    *(FourWords *)(to + to_pitch) = SHUFFLE(a, c, 2, 3, 6, 7);
    *(FourWords *)(to + 2 * to_pitch) = SHUFFLE(b, d, 0, 1, 4, 5);
    *(FourWords *)(to + 3 * to_pitch) = SHUFFLE(b, d, 2, 3, 6, 7);
}

static void transpose_part(Word *to, int64_t to_pitch, const Word *from, int64_t from_pitch,
                           int64_t rows, int64_t columns)
{
    int64_t whole_rows = rows / 4 * 4, whole_columns = columns / 4 * 4;
    for (int64_t i = 0; i < whole_rows; i += 4)
        for (int64_t j = 0; j < whole_columns; j += 4)
            transpose_square(to + j * to_pitch + i, to_pitch, from + i * from_pitch + j,
                             from_pitch);
    for (int64_t j = whole_columns; j < columns; j++)
        for (int64_t i = 0; i < whole_rows; i++)
            to[j * to_pitch + i] = from[i * from_pitch + j];
    for (int64_t i = whole_rows; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            to[j * to_pitch + i] = from[i * from_pitch + j];
}

enum { LINE_WORDS = CACHE_LINE / WORD_BYTES };

/* Pitches are often powers of two, and such rows push each other out of the cache. So each line is
 * read, and written, whole and once. Meanwhile it asks for the lines that are so far ahead. */
INLINE void transpose_lines(Word *to, int64_t to_pitch, const Word *from, int64_t from_pitch,
                            int64_t to_ahead, int64_t from_ahead)
{
    Word square[LINE_WORDS * LINE_WORDS];
#ifdef HAS_ZIP /* a vector is a line, and four perfect shuffles transpose them */
    Vector lines[5][LANES];
    UNROLLED
    for (int i = 0; i < LANES; i++) {
        __builtin_prefetch(from + i * from_pitch + from_ahead, 0, 2);
        lines[0][i] = load(from + i * from_pitch);
    }
    UNROLLED
    for (int round = 0; round < 4; round++)
        UNROLLED
    for (int i = 0; i < LANES; i++)
        lines[round + 1][i] = zip(lines[round][i / 2], lines[round][(i + LANES) / 2], i % 2);
    UNROLLED
    for (int64_t i = 0; i < LANES; i++)
        store(square + i * LANES, lines[4][i]);
#else
    for (int64_t i = 0; i < LINE_WORDS; i += 4)
        UNROLLED
    for (int64_t j = 0; j < LINE_WORDS; j += 4) {
        __builtin_prefetch(from + (i + j / 4) * from_pitch + from_ahead, 0, 2);
        transpose_square(square + j * LINE_WORDS + i, LINE_WORDS, from + i * from_pitch + j,
                         from_pitch);
    }
#endif
    UNROLLED
    for (int64_t j = 0; j < LINE_WORDS; j++) {
        __builtin_prefetch(to + j * to_pitch + to_ahead, 0, 2);
        UNROLLED
        for (int64_t i = 0; i < LINE_WORDS; i += LANES)
            store(to + j * to_pitch + i, load(square + j * LINE_WORDS + i));
    }
}

void KERNEL(transpose)(void *to, int64_t to_pitch, const void *from, int64_t from_pitch,
                       int64_t rows, int64_t columns)
{
    Word *y = to;
    const Word *x = from;
    int64_t high = rows / LINE_WORDS, wide = columns / LINE_WORDS, ahead = (int64_t)2 * LINE_WORDS;

    /* The squares follow the rows that lie further apart. */
    bool down = to_pitch > from_pitch;
    for (int64_t outer = 0; outer < (down ? wide : high); outer++)
        for (int64_t inner = 0; inner < (down ? high : wide); inner++) {
            int64_t i = (down ? inner : outer) * LINE_WORDS,
                    j = (down ? outer : inner) * LINE_WORDS;
            transpose_lines(y + j * to_pitch + i, to_pitch, x + i * from_pitch + j, from_pitch,
                            down ? ahead : ahead * to_pitch, down ? ahead * from_pitch : ahead);
        }
    int64_t i = high * LINE_WORDS, j = wide * LINE_WORDS;
    transpose_part(y + j * to_pitch, to_pitch, x + j, from_pitch, i, columns - j);
    transpose_part(y + i, to_pitch, x + i * from_pitch, from_pitch, rows - i, columns);
}

typedef uint8_t SixteenBytes __attribute__((vector_size(16), aligned(1), may_alias));

/* Four perfect shuffles transpose a square of 16 bytes. */
INLINE void transpose_byte_square(char *to, int64_t to_pitch, const char *from, int64_t from_pitch)
{
    SixteenBytes rows[5][16];
    UNROLLED
    for (int i = 0; i < 16; i++)
        rows[0][i] = *(const SixteenBytes *)(from + i * from_pitch);
    UNROLLED
    for (int round = 0; round < 4; round++)
        UNROLLED
    for (int64_t i = 0; i < 8; i++) {
        SixteenBytes a = rows[round][i], b = rows[round][i + 8];
        rows[round + 1][2 * i] =
            SHUFFLE(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        rows[round + 1][2 * i + 1] =
            SHUFFLE(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    }
    UNROLLED
    for (int i = 0; i < 16; i++)
        *(SixteenBytes *)(to + i * to_pitch) = rows[4][i];
}

/* The last square of a side steps back to stay whole. */
void KERNEL(transpose_bytes)(void *to, int64_t to_pitch, const void *from, int64_t from_pitch,
                             int64_t rows, int64_t columns)
{
    for (int64_t down = 0; down < rows; down += BYTE_SQUARE)
        for (int64_t across = 0; across < columns; across += BYTE_SQUARE) {
            int64_t i = min_int(down, rows - BYTE_SQUARE),
                    j = min_int(across, columns - BYTE_SQUARE);
            transpose_byte_square((char *)to + j * to_pitch + i, to_pitch,
                                  (const char *)from + i * from_pitch + j, from_pitch);
        }
}

/* With constant sizes, the compiler finds the shuffles. */
#define INTERLEAVE_THREE(Element)                                  \
    _Pragma("omp simd") for (int64_t i = 0; i < length; i++)       \
    {                                                              \
        ((Element *)to)[3 * i] = ((const Element *)first)[i];      \
        ((Element *)to)[3 * i + 1] = ((const Element *)second)[i]; \
        ((Element *)to)[3 * i + 2] = ((const Element *)third)[i];  \
    }

void KERNEL(interleave_three)(void *to, const char *const *rows, int64_t length, int64_t size)
{
    const void *first = rows[0], *second = rows[1], *third = rows[2];
    if (size == 1) {
        INTERLEAVE_THREE(uint8_t)
    } else if (size == 2) {
        INTERLEAVE_THREE(int16_t)
    } else {
        INTERLEAVE_THREE(float)
    }
}
