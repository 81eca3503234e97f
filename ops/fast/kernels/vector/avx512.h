/* AVX-512: 32 registers of 16 floats. See vector.h, and avx2.h for why some is assembly. */
#include <immintrin.h>

enum { LANES = 16, TILE_VECTORS = 4 };
DECLARE_VECTORS(LANES);

INLINE Vector multiply_add(Vector a, Vector b, Vector c)
{
    return _mm512_fmadd_ps(a, b, c);
}
INLINE Vector minimum(Vector a, Vector b)
{
    return _mm512_min_ps(a, b);
}
INLINE Vector maximum(Vector a, Vector b)
{
    return _mm512_max_ps(a, b);
}
INLINE Vector square_root(Vector x)
{
    return _mm512_sqrt_ps(x);
}

INLINE __mmask16 lane_mask(int count)
{
    return (__mmask16)((1U << count) - 1);
}
INLINE Vector load_some(const float *from, int count)
{
    return _mm512_maskz_loadu_ps(lane_mask(count), from);
}
INLINE void store_some(float *to, Vector v, int count)
{
    _mm512_mask_storeu_ps(to, lane_mask(count), v);
}

INLINE Ints load_uint8(const void *from)
{
    return (Ints)_mm512_cvtepu8_epi32(_mm_loadu_si128(from));
}
INLINE Ints load_int8(const void *from)
{
    return (Ints)_mm512_cvtepi8_epi32(_mm_loadu_si128(from));
}
INLINE Ints load_int16(const void *from)
{
    return (Ints)_mm512_cvtepi16_epi32(_mm256_loadu_si256(from));
}
INLINE Vector load_float16(const void *from)
{
    return _mm512_cvtph_ps(_mm256_loadu_si256(from));
}

INLINE void store_int16(void *to, Ints v)
{
    _mm256_storeu_si256(to, _mm512_cvtepi32_epi16((__m512i)v));
}
INLINE void store_bytes(void *to, Ints v)
{
    _mm_storeu_si128(to, _mm512_cvtepi32_epi8((__m512i)v));
}

#define HAS_ROW_OF_BYTES

/* store_bytes for TILE_VECTORS neighbouring vectors of integers. */
INLINE void store_row_of_bytes(void *to, const Vector *v)
{
    __m512i low = _mm512_set1_epi16(0xff);
    __m512i bytes = _mm512_packus_epi16(_mm512_packs_epi32((__m512i)v[0], (__m512i)v[1]) & low,
                                        _mm512_packs_epi32((__m512i)v[2], (__m512i)v[3]) & low);
    __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    _mm512_storeu_si512(to, _mm512_permutexvar_epi32(order, bytes));
}

INLINE void store_float16(void *to, Vector v)
{
    _mm256_storeu_si256(to, _mm512_maskz_cvtps_ph(0xffff, v, _MM_FROUND_TO_NEAREST_INT));
}

INLINE Vector swap_lanes(Vector v, int distance)
{
    return distance == 8   ? _mm512_shuffle_f32x4(v, v, 0x4e)
           : distance == 4 ? _mm512_shuffle_f32x4(v, v, 0xb1)
           : distance == 2 ? _mm512_permute_ps(v, 0x4e)
                           : _mm512_permute_ps(v, 0xb1);
}

#define HAS_ZIP

/* The first or the second half of the lanes of a and b, in turns. */
INLINE Vector zip(Vector a, Vector b, int half)
{
    Ints turns = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    return _mm512_permutex2var_ps(a, (__m512i)(turns + half * LANES / 2), b);
}

/* For indices in 16-bit lanes. A permutation finds the pair of entries among 64, so two cover all.
 */
INLINE __m512i look_up_words(const uint8_t *table, __m512i indices)
{
    __m512i pair = _mm512_srli_epi16(indices, 1), halves[2];
    UNROLLED
    for (int64_t i = 0; i < 2; i++)
        halves[i] = _mm512_permutex2var_epi16(_mm512_loadu_si512(table + 128 * i), pair,
                                              _mm512_loadu_si512(table + 128 * i + 64));
    __m512i found = _mm512_mask_blend_epi16(_mm512_test_epi16_mask(indices, _mm512_set1_epi16(128)),
                                            halves[0], halves[1]);
    return _mm512_mask_srli_epi16(found, _mm512_test_epi16_mask(indices, _mm512_set1_epi16(1)),
                                  found, 8);
}

INLINE Bits look_up_bytes(const uint8_t *table, Bits bytes)
{
    __m512i low = look_up_words(table, (__m512i)bytes);
    __m512i high = look_up_words(table, _mm512_srli_epi16((__m512i)bytes, 8));
    return ((Bits)low & 0x00ff00ff) | (Bits)_mm512_slli_epi16(high, 8);
}

INLINE Vector add_floats(Vector sums, Vector a, Vector b)
{
    __asm__("vfmadd231ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
}

INLINE Ints add_pairs(Ints sums, Ints a, Ints b)
{
    __m512i products = _mm512_madd_epi16((__m512i)a, (__m512i)b);
    __asm__("vpaddd %1, %0, %0" : "+v"(sums) : "v"(products));
    return sums;
}

#define HAS_SATURATING_PRODUCTS

INLINE unsigned true_lanes(Ints mask)
{
    return _mm512_movepi32_mask((__m512i)mask);
}

INLINE Ints add_quads_saturating(Ints sums, Ints a, Ints b)
{
    return add_pairs(sums, (Ints)_mm512_maddubs_epi16((__m512i)a, (__m512i)b),
                     (Ints)_mm512_set1_epi16(1));
}

#ifdef KERNEL_DOT
#define HAS_PAIR_PRODUCTS

INLINE Ints add_pairs_at_once(Ints sums, Ints a, Ints b)
{
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
}

#define QUAD_TYPE TYPE_UINT8
#define HAS_BFLOAT_PRODUCTS

INLINE Vector add_bfloat_pairs(Vector sums, Vector a, Vector b)
{
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
}
INLINE Ints add_quads(Ints sums, Ints a, Ints b)
{
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
}
#endif
