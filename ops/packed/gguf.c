/* A GGUF block holds a few scales and a small code for each weight. Each function below gives
 * element `i` of the block at `b`, in float32 and in the order of operations that ONNX specifies.
 * The comment above it lists the fields of the block, each after its offset in bytes. */
#include "ops/packed/gguf.h"

#include <math.h>
#include <string.h>

#include "core/minifloat.h"
#include "ops/packed/codebooks.h"

static uint32_t little_endian(const uint8_t *bytes, int count)
{
    uint32_t number = 0;
    for (int k = 0; k < count; k++)
        number |= (uint32_t)bytes[k] << 8 * k;
    return number;
}

static float half(const uint8_t *bytes)
{
    return (float)minifloat_decode(TYPE_FLOAT16, little_endian(bytes, 2));
}

/* Field `i`, of `bits` bits. The fields fill the lowest bits of `run` bytes, then the next bits of
 * the same bytes, so that one vector shift uncovers `run` neighbours. Full bytes start a new run.
 */
static int field(const uint8_t *bytes, int bits, int run, int i)
{
    int per_byte = 8 / bits;
    return bytes[i / (run * per_byte) * run + i % run] >> (i / run % per_byte * bits) &
           ((1 << bits) - 1);
}

/* ---- One scale for a block */

/* 0 scale, 2 signs */
static float q1_0(const uint8_t *b, int i)
{
    return field(b + 2, 1, 1, i) ? half(b) : -half(b);
}

/* 0 scale, 2 codes; and so for q4_0 and q8_0 */
static float q2_0(const uint8_t *b, int i)
{
    return half(b) * (float)(field(b + 2, 2, 1, i) - 1);
}

static float q4_0(const uint8_t *b, int i)
{
    return half(b) * (float)(field(b + 2, 4, 16, i) - 8);
}

static float q8_0(const uint8_t *b, int i)
{
    return half(b) * (float)(int8_t)b[2 + i];
}

/* 0 scale, 2 least value, 4 codes */
static float q4_1(const uint8_t *b, int i)
{
    return half(b) * (float)field(b + 4, 4, 16, i) + half(b + 2);
}

/* 0 the fifth bits, 4 the low four */
static int five_bits(const uint8_t *codes, int i)
{
    return field(codes, 1, 1, i) << 4 | field(codes + 4, 4, 16, i);
}

/* 0 scale, 2 codes */
static float q5_0(const uint8_t *b, int i)
{
    return half(b) * (float)(five_bits(b + 2, i) - 16);
}

/* 0 scale, 2 least value, 4 codes */
static float q5_1(const uint8_t *b, int i)
{
    return half(b) * (float)five_bits(b + 4, i) + half(b + 2);
}

/* 0 scale, 2 a sum that only dot products use, 4 codes */
static float q8_1(const uint8_t *b, int i)
{
    return half(b) * (float)(int8_t)b[4 + i];
}

/* 0 scale as a float32, 4 codes, 260 sums */
static float q8_k(const uint8_t *b, int i)
{
    uint32_t bits = little_endian(b, 4);
    float scale;
    memcpy(&scale, &bits, sizeof scale);
    return scale * (float)(int8_t)b[4 + i];
}

/* 0, 32 and 48 runs of codes, 52 scale. A byte is a fraction of 256, and its first five digits in
 * base 3 are codes. */
static float tq1_0(const uint8_t *b, int i)
{
    enum { DIGITS = 5 };
    static const int powers_of_3[DIGITS] = {1, 3, 9, 27, 81};
    int start = i < 32 * DIGITS ? 0 : i < 48 * DIGITS ? 32 : 48;
    int run = start == 0 ? 32 : start == 32 ? 16 : 4, place = i - start * DIGITS;
    uint8_t fraction = (uint8_t)(b[start + place % run] * powers_of_3[place / run]);
    int digit = fraction * 3 / 256;
    return half(b + 52) * (float)(digit - 1);
}

/* 0 codes, 64 scale */
static float tq2_0(const uint8_t *b, int i)
{
    return half(b + 64) * (float)(field(b, 2, 32, i) - 1);
}

/* ---- The K formats: each 16 or 32 weights have a small scale, which the block's multiplies */

/* 0 small scales and offsets, 16 codes, 80 scale, 82 scale of the offsets */
static float q2_k(const uint8_t *b, int i)
{
    float scale = half(b + 80) * (float)(b[i / 16] & 15);
    return scale * (float)field(b + 16, 2, 32, i) - half(b + 82) * (float)(b[i / 16] >> 4);
}

/* 0 high bits, 32 low bits, 96 and 104 low and high bits of the small scales, 108 scale */
static float q3_k(const uint8_t *b, int i)
{
    int small = field(b + 104, 2, 4, i / 16) << 4 | field(b + 96, 4, 8, i / 16);
    int code = field(b, 1, 32, i) << 2 | field(b + 32, 2, 32, i);
    return half(b + 108) * (float)(small - 32) * (float)(code - 4);
}

/* 0 scale, 2 scale of the offsets, 4 eight small scales and offsets of 6 bits. The first four of
 * each have a byte. The others have half a byte from 12 on, and the top two bits of those bytes. */
static float scale_and_offset(const uint8_t *b, int i, int code)
{
    int part = i / 32, k = part % 4;
    int small = part < 4 ? b[4 + k] & 63 : (b[4 + k] >> 6) << 4 | (b[12 + k] & 15);
    int offset = part < 4 ? b[8 + k] & 63 : (b[8 + k] >> 6) << 4 | b[12 + k] >> 4;
    return half(b) * (float)small * (float)code - half(b + 2) * (float)offset;
}

/* 0 scales, 16 codes */
static float q4_k(const uint8_t *b, int i)
{
    return scale_and_offset(b, i, field(b + 16, 4, 32, i));
}

/* 0 scales, 16 high bits, 48 low bits */
static float q5_k(const uint8_t *b, int i)
{
    return scale_and_offset(b, i, field(b + 16, 1, 32, i) << 4 | field(b + 48, 4, 32, i));
}

/* 0 low bits, 128 high bits, 192 small scales, 208 scale */
static float q6_k(const uint8_t *b, int i)
{
    int code = field(b + 128, 2, 32, i) << 4 | field(b, 4, 64, i);
    return half(b + 208) * (float)(int8_t)b[192 + i / 16] * (float)(code - 32);
}

/* ---- Codes of 4 bits that choose among uneven levels */

static const float iq4_levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                     1,    13,   25,  38,  53,  69,  89,  113};

/* Twice the values of float4e2m1, with no minus zero. */
static const float fp4_levels[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

/* 0 scale, 2 codes */
static float iq4_nl(const uint8_t *b, int i)
{
    return half(b) * iq4_levels[field(b + 2, 4, 16, i)];
}

/* 0 scale, 2 and 4 high and low bits of the small scales, 8 codes */
static float iq4_xs(const uint8_t *b, int i)
{
    int small = field(b + 2, 2, 1, i / 32) << 4 | field(b + 4, 4, 1, i / 32);
    return half(b) * (float)(small - 32) * iq4_levels[field(b + 8, 4, 16, i)];
}

/* 0 the exponent of the scale, 1 codes */
static float mxfp4(const uint8_t *b, int i)
{
    return ldexpf(0.5F, b[0] - 127) * fp4_levels[field(b + 1, 4, 16, i)];
}

/* 0 four scales, as float8e4m3fn with no sign and with NaN for 0, 4 codes */
static float nvfp4(const uint8_t *b, int i)
{
    int exponent = b[i / 16] >> 3 & 15, mantissa = b[i / 16] & 7;
    float scale = b[i / 16] == 127 ? 0
                  : exponent == 0  ? ldexpf((float)mantissa, -9)
                                   : ldexpf((float)(8 + mantissa), exponent - 10);
    return scale / 2 * fp4_levels[field(b + 4, 4, 8, i)];
}

/* ---- The IQ formats: one index chooses 8 or 4 weights together, from a codebook.
 * Eight weights are a row here, and four rows a part. */

static float iq1_level(int index, bool lowered, int i)
{
    static const float levels[] = {0, 1, -1};
    return levels[iq1_s_codebook[index] >> 2 * (i % 8) & 3] + (lowered ? -0.125F : 0.125F);
}

static float iq2_level(uint16_t entry, int i)
{
    static const float levels[] = {8, 25, 43};
    return levels[entry >> 2 * (i % 8) & 3];
}

static float sign_in(uint32_t signs, int i)
{
    return signs >> i % 8 & 1 ? -1 : 1;
}

/* Seven signs of a row are stored, and the eighth makes the number of minuses even. */
static float even_sign_in(uint32_t signs, int i)
{
    return sign_in((signs & 127) | (uint32_t)__builtin_parity(signs & 127) << 7, i);
}

/* 0 scale, 2 low bits of the indices, 34 a word for each part: their high bits, a small scale, and
 * the direction of a shift */
static float iq1_s(const uint8_t *b, int i)
{
    int row = i / 8, word = (int)little_endian(b + 34 + 2 * (i / 32), 2);
    int index = (word >> 3 * (row % 4) & 7) << 8 | b[2 + row];
    return half(b) * (float)(2 * (word >> 12 & 7) + 1) * iq1_level(index, word >> 15, i);
}

/* 0 low bits of the indices, 32 their high bits and the shifts, 48 four words, each with four small
 * scales and a quarter of the bits of the scale */
static float iq1_m(const uint8_t *b, int i)
{
    uint32_t scale = 0;
    for (int k = 0; k < 4; k++)
        scale |= little_endian(b + 48 + 2 * k, 2) >> 12 << 4 * k;
    int small = (int)little_endian(b + 48 + 2 * (i / 64), 2) >> 3 * (i / 16 % 4) & 7;
    int high = field(b + 32, 4, 1, i / 8);
    return (float)minifloat_decode(TYPE_FLOAT16, scale) * (float)(2 * small + 1) *
           iq1_level((high & 7) << 8 | b[i / 8], high >> 3, i);
}

static float iq2_scale(const uint8_t *b, int small)
{
    return half(b) * (0.5F + (float)small) * 0.25F;
}

/* 0 scale, 2 for each part four indices, and a word of signs that ends with a small scale */
static float iq2_xxs(const uint8_t *b, int i)
{
    const uint8_t *part = b + 2 + 8 * (i / 32);
    uint32_t word = little_endian(part + 4, 4);
    int row = i / 8 % 4;
    return iq2_scale(b, (int)(word >> 28)) * iq2_level(iq2_xxs_codebook[part[row]], i) *
           even_sign_in(word >> 7 * row, i);
}

/* 0 scale, 2 a word of index and signs for each row, 66 small scales */
static float iq2_xs(const uint8_t *b, int i)
{
    uint32_t word = little_endian(b + 2 + 2 * (i / 8), 2);
    return iq2_scale(b, field(b + 66, 4, 1, i / 16)) * iq2_level(iq2_xs_codebook[word & 511], i) *
           even_sign_in(word >> 9, i);
}

/* 0 scale, 2 low bits of the indices, 34 signs, 66 high bits, 74 small scales */
static float iq2_s(const uint8_t *b, int i)
{
    int index = field(b + 66, 2, 1, i / 8) << 8 | b[2 + i / 8];
    return iq2_scale(b, field(b + 74, 4, 1, i / 16)) * iq2_level(iq2_s_codebook[index], i) *
           sign_in(b[34 + i / 8], i);
}

/* 0 scale, 2 indices, 66 for each part a word of signs that ends with a small scale */
static float iq3_xxs(const uint8_t *b, int i)
{
    static const float levels[] = {4, 12, 20, 28, 36, 44, 52, 62};
    uint32_t word = little_endian(b + 66 + 4 * (i / 32), 4);
    float scale = half(b) * (0.5F + (float)(word >> 28)) * 0.5F;
    return scale * levels[iq3_xxs_codebook[b[2 + i / 4]] >> 4 * (i % 4) & 7] *
           even_sign_in(word >> 7 * (i / 8 % 4), i);
}

/* 0 scale, 2 low bits of the indices, 66 high bits, 74 signs, 106 small scales */
static float iq3_s(const uint8_t *b, int i)
{
    static const float levels[] = {1, 3, 5, 7, 9, 11, 13, 15};
    int index = field(b + 66, 1, 1, i / 4) << 8 | b[2 + i / 4];
    float scale = half(b) * (float)(2 * field(b + 106, 4, 1, i / 32) + 1);
    return scale * levels[iq3_s_codebook[index] >> 4 * (i % 4) & 7] * sign_in(b[74 + i / 8], i);
}

#define FORMAT(function, block_elements, block_bytes)                                    \
    {                                                                                    \
        .name = "gguf:" #function, .elements = (block_elements), .bytes = (block_bytes), \
        .decode = (function)                                                             \
    }

static const BlockFormat formats[] = {
    FORMAT(q1_0, 128, 18),  FORMAT(q2_0, 64, 18),     FORMAT(q4_0, 32, 18),
    FORMAT(q4_1, 32, 20),   FORMAT(q5_0, 32, 22),     FORMAT(q5_1, 32, 24),
    FORMAT(q8_0, 32, 34),   FORMAT(q8_1, 32, 36),     FORMAT(tq1_0, 256, 54),
    FORMAT(tq2_0, 256, 66), FORMAT(q2_k, 256, 84),    FORMAT(q3_k, 256, 110),
    FORMAT(q4_k, 256, 144), FORMAT(q5_k, 256, 176),   FORMAT(q6_k, 256, 210),
    FORMAT(q8_k, 256, 292), FORMAT(iq4_nl, 32, 18),   FORMAT(iq4_xs, 256, 136),
    FORMAT(mxfp4, 32, 17),  FORMAT(nvfp4, 64, 36),    FORMAT(iq1_s, 256, 50),
    FORMAT(iq1_m, 256, 56), FORMAT(iq2_xxs, 256, 66), FORMAT(iq2_xs, 256, 74),
    FORMAT(iq2_s, 256, 82), FORMAT(iq3_xxs, 256, 98), FORMAT(iq3_s, 256, 110),
};

const BlockFormat *gguf_format(const char *name)
{
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    return NULL;
}
