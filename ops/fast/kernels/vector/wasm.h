/* WebAssembly's SIMD128: 4 floats, and no fused multiply-add. See vector.h.
 *
 * It is portable.h, but for the functions that are renamed out of the way here. */
#include <wasm_simd128.h>

#define minimum portable_minimum
#define maximum portable_maximum
#define square_root portable_square_root
#define load_some portable_load_some
#define store_some portable_store_some
#define load_uint8 portable_load_uint8
#define load_int8 portable_load_int8
#define load_int16 portable_load_int16
#define store_int16 portable_store_int16
#define store_bytes portable_store_bytes
#define add_pairs portable_add_pairs
#include "ops/fast/kernels/vector/portable.h"
#undef minimum
#undef maximum
#undef square_root
#undef load_some
#undef store_some
#undef load_uint8
#undef load_int8
#undef load_int16
#undef store_int16
#undef store_bytes
#undef add_pairs

/* These two instructions give their first operand if either is NaN. */
INLINE Vector minimum(Vector a, Vector b)
{
    return (Vector)wasm_f32x4_pmin((v128_t)b, (v128_t)a);
}
INLINE Vector maximum(Vector a, Vector b)
{
    return (Vector)wasm_f32x4_pmax((v128_t)b, (v128_t)a);
}
INLINE Vector square_root(Vector x)
{
    return (Vector)wasm_f32x4_sqrt((v128_t)x);
}

/* A memcpy of unknown length would leave the module for the engine's own. */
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

INLINE Ints load_uint8(const void *from)
{
    return wasm_u32x4_extend_low_u16x8(wasm_u16x8_extend_low_u8x16(wasm_v128_load32_zero(from)));
}
INLINE Ints load_int8(const void *from)
{
    return wasm_i32x4_extend_low_i16x8(wasm_i16x8_extend_low_i8x16(wasm_v128_load32_zero(from)));
}
INLINE Ints load_int16(const void *from)
{
    return wasm_i32x4_load16x4(from);
}

INLINE void store_int16(void *to, Ints v)
{
    v128_t packed = wasm_i16x8_shuffle(v, v, 0, 2, 4, 6, 0, 2, 4, 6);
    memcpy(to, &packed, LANES * sizeof(int16_t));
}
INLINE void store_bytes(void *to, Ints v)
{
    v128_t packed = wasm_i8x16_shuffle(v, v, 0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12);
    memcpy(to, &packed, LANES);
}

INLINE Ints add_pairs(Ints sums, Ints a, Ints b)
{
    return wasm_i32x4_add(sums, wasm_i32x4_dot_i16x8(a, b));
}
