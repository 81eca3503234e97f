/* Weights of 2, 4 or 8 bits, which stay that small in memory. */
#include "ops/fast/kernels/declarations.h"

enum { GROUP = 8, SUMS = 4 }; /* rows taken at a time; independent sums */

/* Row `k` of the group whose bytes start at `codes`. */
INLINE Vector code_of(int bits, const uint8_t *codes, int k)
{
    int shift = k * bits % 8;
    Ints field = load_uint8(codes + k * bits / 8 * LANES) >> shift;
    return to_floats(shift + bits == 8 ? field : field & ((1 << bits) - 1));
}

INLINE void unpack(int bits, float *y, int64_t pitch, const NBitsStrip *strip)
{
    const uint8_t *data = strip->data;
    for (int64_t start = 0; start < strip->depth; start += strip->block_size) {
        Vector scale = load(data), zero_point = load(data + sizeof(Vector));
        int64_t end = min_int(start + strip->block_size, strip->depth);
        data += 2 * sizeof(Vector);
        for (int64_t first = start; first < end; first += GROUP, data += bits * LANES)
            UNROLLED
        for (int k = 0; k < GROUP; k++) {
            if (first + k < end)
                store(y + (first + k) * pitch, (code_of(bits, data, k) - zero_point) * scale);
        }
    }
}

INLINE void multiply(int bits, float *y, const float *row, const NBitsStrip *strip)
{
    const uint8_t *data = strip->data;
    Vector total = splat(0);
    for (int64_t start = 0; start < strip->depth; start += strip->block_size) {
        Vector scale = load(data), zero_point = load(data + sizeof(Vector)), sums[SUMS] = {0};
        int64_t end = min_int(start + strip->block_size, strip->depth);
        data += 2 * sizeof(Vector);
        for (int64_t first = start; first < end; first += GROUP, data += bits * LANES)
            UNROLLED
        for (int k = 0; k < GROUP; k++) {
            sums[k % SUMS] = multiply_add(code_of(bits, data, k) - zero_point,
                                          splat(row[first + k]), sums[k % SUMS]);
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

void KERNEL(row_times_strip)(float *y, const float *row, const NBitsStrip *strip)
{
    if (strip->bits == 2)
        multiply(2, y, row, strip);
    else if (strip->bits == 4)
        multiply(4, y, row, strip);
    else
        multiply(8, y, row, strip);
}
