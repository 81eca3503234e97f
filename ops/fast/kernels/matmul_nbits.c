/* Weights of 2, 4 or 8 bits, which stay that small in memory. */
#include "ops/fast/kernels/declarations.h"

enum { SUMS = 4 }; /* independent ones, to hide the latency of a multiply-add */

/* Reads the start of a block, and steps `data` past it. */
INLINE void read_parameters(const NBitsStrip *strip, const uint8_t **data, Vector *scale,
                            Vector *zero_point)
{
    *scale = load(*data);
    *zero_point = strip->has_zero_points ? load(*data + sizeof(Vector))
                                         : splat((float)(1 << (strip->bits - 1)));
    *data += (1 + strip->has_zero_points) * sizeof(Vector);
}

INLINE void unpack(int bits, float *y, int64_t pitch, const NBitsStrip *strip)
{
    const uint8_t *data = strip->data;
    for (int64_t start = 0; start < strip->depth; start += strip->block_size) {
        Vector scale, zero_point;
        int64_t end = min_int(start + strip->block_size, strip->depth);
        read_parameters(strip, &data, &scale, &zero_point);
        for (int64_t first = start; first < end; first += 32 / bits, data += sizeof(Vector)) {
            Bits words = (Bits)load(data);
            UNROLLED
            for (int k = 0; k < 32 / bits; k++) {
                Ints code = (Ints)(words >> k * bits & ((1U << bits) - 1));
                if (first + k < end)
                    store(y + (first + k) * pitch, (to_floats(code) - zero_point) * scale);
            }
        }
    }
}

/* The sum of (code - zero_point) x is that of code x, less the zero point times the sum of x. */
INLINE void multiply(int bits, float *y, const float *row, const float *block_sums,
                     const NBitsStrip *strip)
{
    const int64_t ahead = 1024; /* bytes: enough to cover the latency of memory */
    const uint8_t *data = strip->data;
    Vector total = splat(0);
    for (int64_t start = 0; start < strip->depth; start += strip->block_size) {
        Vector scale, zero_point, sums[SUMS] = {0};
        __builtin_prefetch(data + ahead);
        read_parameters(strip, &data, &scale, &zero_point);
        sums[0] = -zero_point * *block_sums++;
        for (int64_t done = 0; done < strip->block_size;
             done += 32 / bits, data += sizeof(Vector)) {
            Bits words = (Bits)load(data);
            __builtin_prefetch(data + ahead);
            UNROLLED
            for (int k = 0; k < 32 / bits; k++, row++) {
                int place = nbits_place(bits, k);
                Ints code = (Ints)(words >> (k * bits - place) & ((1U << bits) - 1) << place);
                sums[k % SUMS] = multiply_add(to_floats(code), splat(*row), sums[k % SUMS]);
            }
        }
        total = multiply_add((sums[0] + sums[1]) + (sums[2] + sums[3]), scale, total);
    }
    store(y, total);
}

void KERNEL(unpack_strip)(float *y, int64_t pitch, const NBitsStrip *strip)
{
    if (strip->bits == 2)
        unpack(2, y, pitch, strip);
    else if (strip->bits == 4)
        unpack(4, y, pitch, strip);
    else
        unpack(8, y, pitch, strip);
}

void KERNEL(row_times_strip)(float *y, const float *row, const float *block_sums,
                             const NBitsStrip *strip)
{
    if (strip->bits == 2)
        multiply(2, y, row, block_sums, strip);
    else if (strip->bits == 4)
        multiply(4, y, row, block_sums, strip);
    else
        multiply(8, y, row, block_sums, strip);
}
