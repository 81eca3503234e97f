/* AVX2 with FMA: 16 registers of 8 floats. See vector.h. */
#include <immintrin.h>

enum { LANES = 8, TILE_VECTORS = 2 };
DECLARE_VECTORS(LANES);

INLINE Vector multiply_add(Vector a, Vector b, Vector c)
{
    return _mm256_fmadd_ps(a, b, c);
}
INLINE Vector minimum(Vector a, Vector b)
{
    return _mm256_min_ps(a, b);
}
INLINE Vector maximum(Vector a, Vector b)
{
    return _mm256_max_ps(a, b);
}
INLINE Vector square_root(Vector x)
{
    return _mm256_sqrt_ps(x);
}

INLINE __m256i lane_mask(int count)
{
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

INLINE Vector load_some(const float *from, int count)
{
    return _mm256_maskload_ps(from, lane_mask(count));
}

/* The masked store takes dozens of cycles on AMD. */
INLINE void store_some(float *to, Vector v, int count)
{
    __m128 rest = _mm256_castps256_ps128(v);
    if (count & 4) {
        _mm_storeu_ps(to, rest);
        rest = _mm256_extractf128_ps(v, 1);
    }
    if (count & 2) {
        _mm_storeu_si64(to + (count & 4), _mm_castps_si128(rest));
        rest = _mm_movehl_ps(rest, rest);
    }
    if (count & 1)
        _mm_store_ss(to + (count & 6), rest);
}

INLINE Ints load_uint8(const void *from)
{
    return (Ints)_mm256_cvtepu8_epi32(_mm_loadu_si64(from));
}
INLINE Ints load_int8(const void *from)
{
    return (Ints)_mm256_cvtepi8_epi32(_mm_loadu_si64(from));
}
INLINE Ints load_int16(const void *from)
{
    return (Ints)_mm256_cvtepi16_epi32(_mm_loadu_si128(from));
}
INLINE Vector load_float16(const void *from)
{
    return _mm256_cvtph_ps(_mm_loadu_si128(from));
}

INLINE __m128i pack_int16(Ints v)
{
    return _mm_packs_epi32(_mm256_castsi256_si128((__m256i)v),
                           _mm256_extracti128_si256((__m256i)v, 1));
}

INLINE void store_int16(void *to, Ints v)
{
    _mm_storeu_si128(to, pack_int16(v));
}

INLINE void store_bytes(void *to, Ints v)
{
    __m128i low_bytes = _mm_setr_epi8(0, 2, 4, 6, 8, 10, 12, 14, 0, 0, 0, 0, 0, 0, 0, 0);
    _mm_storeu_si64(to, _mm_shuffle_epi8(pack_int16(v), low_bytes));
}

INLINE void store_float16(void *to, Vector v)
{
    _mm_storeu_si128(to, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

INLINE Vector swap_lanes(Vector v, int distance)
{
    return distance == 4   ? _mm256_permute2f128_ps(v, v, 1)
           : distance == 2 ? _mm256_permute_ps(v, 0x4e)
                           : _mm256_permute_ps(v, 0xb1);
}

/* A shuffle looks among 16 entries, and gives 0 for an index whose top bit is set. Adding 0x70 with
 * saturation sets that bit in every index but 0 to 15. */
INLINE Bits look_up_bytes(const uint8_t *table, Bits bytes)
{
    __m256i indices = (__m256i)bytes, found = _mm256_setzero_si256();
    UNROLLED
    for (int64_t first = 0; first < 256; first += 16) {
        __m256i entries =
            _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(table + first)));
        found |= _mm256_shuffle_epi8(entries, _mm256_adds_epu8(indices, _mm256_set1_epi8(0x70)));
        indices = _mm256_sub_epi8(indices, _mm256_set1_epi8(16));
    }
    return (Bits)found;
}

/* These sums are written as assembly so that each stays in its register: left to itself, GCC
 * reorders an unrolled loop and runs out of them. */
INLINE Vector add_floats(Vector sums, Vector a, Vector b)
{
    __asm__("vfmadd231ps %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
    return sums;
}

INLINE Ints add_pairs(Ints sums, Ints a, Ints b)
{
    __m256i products = _mm256_madd_epi16((__m256i)a, (__m256i)b);
    __asm__("vpaddd %1, %0, %0" : "+x"(sums) : "x"(products));
    return sums;
}

#define HAS_SATURATING_PRODUCTS

INLINE unsigned true_lanes(Ints mask)
{
    return (unsigned)_mm256_movemask_ps((Vector)mask);
}

/* The ones stay in memory, since there is no register left for them. */
INLINE Ints add_quads_saturating(Ints sums, Ints a, Ints b)
{
    static const Ints ones = {0x10001, 0x10001, 0x10001, 0x10001,
                              0x10001, 0x10001, 0x10001, 0x10001};
    Ints products;
    __asm__("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
            : "+x"(sums), "=x"(products)
            : "x"(a), "x"(b), "m"(ones));
    return sums;
}

#ifdef KERNEL_DOT
#define HAS_PAIR_PRODUCTS

INLINE Ints add_pairs_at_once(Ints sums, Ints a, Ints b)
{
    __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
    return sums;
}

#define QUAD_TYPE TYPE_UINT8
INLINE Ints add_quads(Ints sums, Ints a, Ints b)
{
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
    return sums;
}
#endif
