/* NEON on 64-bit ARM: 32 registers of 4 floats. See vector.h. */
#include <arm_neon.h>

enum { LANES = 4, TILE_VECTORS = 4 };
DECLARE_VECTORS(LANES);

INLINE Vector multiply_add(Vector a, Vector b, Vector c)
{
    return vfmaq_f32(c, a, b);
}
INLINE Vector minimum(Vector a, Vector b)
{
    return vbslq_f32(vcltq_f32(a, b), a, b);
}
INLINE Vector maximum(Vector a, Vector b)
{
    return vbslq_f32(vcgtq_f32(a, b), a, b);
}
INLINE Vector square_root(Vector x)
{
    return vsqrtq_f32(x);
}

INLINE Vector load_some(const float *from, int count)
{
    return (Vector){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

INLINE void store_some(float *to, Vector v, int count)
{
    to[0] = v[0];
    if (count > 1)
        to[1] = v[1];
    if (count > 2)
        to[2] = v[2];
}

INLINE uint8x8_t load_four_bytes(const void *from)
{
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return vcreate_u8(word);
}

INLINE Ints load_uint8(const void *from)
{
    return (Ints)vmovl_u16(vget_low_u16(vmovl_u8(load_four_bytes(from))));
}
INLINE Ints load_int8(const void *from)
{
    return vmovl_s16(vget_low_s16(vmovl_s8((int8x8_t)load_four_bytes(from))));
}
INLINE Ints load_int16(const void *from)
{
    return vmovl_s16(vld1_s16(from));
}
INLINE Vector load_float16(const void *from)
{
    return vcvt_f32_f16((float16x4_t)vld1_u16(from));
}

INLINE void store_int16(void *to, Ints v)
{
    vst1_s16(to, vmovn_s32(v));
}
INLINE void store_float16(void *to, Vector v)
{
    vst1_u16(to, (uint16x4_t)vcvt_f16_f32(v));
}

INLINE void store_bytes(void *to, Ints v)
{
    int8x8_t bytes = vmovn_s16(vcombine_s16(vmovn_s32(v), vmovn_s32(v)));
    memcpy(to, &bytes, LANES);
}

INLINE Vector swap_lanes(Vector v, int distance)
{
    return distance == 2 ? vextq_f32(v, v, 2) : vrev64q_f32(v);
}

/* The instruction looks among 64 entries, and gives 0 for any other index. */
INLINE Bits look_up_bytes(const uint8_t *table, Bits bytes)
{
    uint8x16_t found = {0};
    UNROLLED
    for (int first = 0; first < 256; first += 64) {
        const uint8_t *at = table + first;
        uint8x16x4_t entries = {
            {vld1q_u8(at), vld1q_u8(at + 16), vld1q_u8(at + 32), vld1q_u8(at + 48)}};
        found |= vqtbl4q_u8(entries, (uint8x16_t)bytes - (uint8_t)first);
    }
    return (Bits)found;
}

INLINE Vector add_floats(Vector sums, Vector a, Vector b)
{
    return multiply_add(a, b, sums);
}

INLINE Ints add_pairs(Ints sums, Ints a, Ints b)
{
    int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
    int32x4_t products =
        vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
    return (Ints)((Bits)sums + (Bits)products);
}

#ifdef KERNEL_DOT
#define QUAD_TYPE TYPE_INT8
INLINE Ints add_quads(Ints sums, Ints a, Ints b)
{
    return vdotq_s32(sums, (int8x16_t)a, (int8x16_t)b);
}
#endif
