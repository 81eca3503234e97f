/* Transposing words and bytes, and interleaving the colours of an image. */
#include "ops/fast/kernels/declarations.h"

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
#define INTERLEAVE_THREE(Element)                                                           \
    static void interleave_##Element(void *to, const void *a, const void *b, const void *c, \
                                     int64_t length)                                        \
    {                                                                                       \
        _Pragma("omp simd") for (int64_t i = 0; i < length; i++)                            \
        {                                                                                   \
            ((Element *)to)[3 * i] = ((const Element *)a)[i];                               \
            ((Element *)to)[3 * i + 1] = ((const Element *)b)[i];                           \
            ((Element *)to)[3 * i + 2] = ((const Element *)c)[i];                           \
        }                                                                                   \
    }
INTERLEAVE_THREE(uint8_t)
INTERLEAVE_THREE(int16_t)
INTERLEAVE_THREE(float)

void KERNEL(interleave_three)(void *to, const char *const *rows, int64_t length, int64_t size)
{
    (size == 1   ? interleave_uint8_t
     : size == 2 ? interleave_int16_t
                 : interleave_float)(to, rows[0], rows[1], rows[2], length);
}
