/* Plain C, for any CPU. See vector.h.
 *
 * With KERNEL_AS_AVX512 it has the width, the tiles and the byte products of AVX-512, so that a CPU
 * without those can test all the kernel code that is built on them. */
#include <math.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#ifdef KERNEL_AS_AVX512
enum { LANES = 16, TILE_VECTORS = 4 };
#else
enum { LANES = 4, TILE_VECTORS = 2 };
#endif
DECLARE_VECTORS(LANES);

typedef uint8_t NarrowUint8 __attribute__((vector_size(LANES), aligned(1), may_alias));
typedef int8_t NarrowInt8 __attribute__((vector_size(LANES), aligned(1), may_alias));
typedef int16_t NarrowInt16 __attribute__((vector_size(2 * LANES), aligned(1), may_alias));

INLINE Vector multiply_add(Vector a, Vector b, Vector c)
{
    return a * b + c;
}
INLINE Vector minimum(Vector a, Vector b)
{
    return (Vector)(((a < b) & (Ints)a) | (~(a < b) & (Ints)b));
}
INLINE Vector maximum(Vector a, Vector b)
{
    return (Vector)(((a > b) & (Ints)a) | (~(a > b) & (Ints)b));
}

INLINE Vector square_root(Vector x)
{
    for (int i = 0; i < LANES; i++)
        x[i] = sqrtf(x[i]);
    return x;
}

INLINE Vector load_some(const float *from, int count)
{
    Vector v = {0};
    memcpy(&v, from, (size_t)count * sizeof(float));
    return v;
}

INLINE void store_some(float *to, Vector v, int count)
{
    memcpy(to, &v, (size_t)count * sizeof(float));
}

INLINE Ints load_uint8(const void *from)
{
    return __builtin_convertvector(*(const NarrowUint8 *)from, Ints);
}
INLINE Ints load_int8(const void *from)
{
    return __builtin_convertvector(*(const NarrowInt8 *)from, Ints);
}
INLINE Ints load_int16(const void *from)
{
    return __builtin_convertvector(*(const NarrowInt16 *)from, Ints);
}

INLINE Vector load_float16(const void *from)
{
    Vector v;
    convert_elements(TYPE_FLOAT32, &v, TYPE_FLOAT16, from, LANES);
    return v;
}

INLINE void store_int16(void *to, Ints v)
{
    *(NarrowInt16 *)to = __builtin_convertvector(v, NarrowInt16);
}
INLINE void store_bytes(void *to, Ints v)
{
    *(NarrowUint8 *)to = __builtin_convertvector(v, NarrowUint8);
}
INLINE void store_float16(void *to, Vector v)
{
    convert_elements(TYPE_FLOAT16, to, TYPE_FLOAT32, &v, LANES);
}

INLINE Vector swap_lanes(Vector v, int distance)
{
    Vector swapped = v;
    UNROLLED
    for (int i = 0; i < LANES; i++)
        swapped[i] = v[i ^ distance];
    return swapped;
}

INLINE Bits look_up_bytes(const uint8_t *table, Bits bytes)
{
    uint8_t each[sizeof bytes];
    memcpy(each, &bytes, sizeof each);
    for (size_t i = 0; i < sizeof each; i++)
        each[i] = table[each[i]];
    memcpy(&bytes, each, sizeof each);
    return bytes;
}

INLINE Vector add_floats(Vector sums, Vector a, Vector b)
{
    return multiply_add(a, b, sums);
}

/* The `width` bits of each lane from bit `start` up, as a signed number. */
INLINE Bits signed_field(Ints v, int start, int width)
{
    return (Bits)((Ints)((Bits)v << (32 - start - width)) >> (32 - width));
}

INLINE Ints add_pairs(Ints sums, Ints a, Ints b)
{
#if defined(__SSE2__) && !defined(KERNEL_AS_AVX512)
    /* Every x86-64 has this instruction, and compilers do not find it. */
    return (Ints)((Bits)sums + (Bits)_mm_madd_epi16((__m128i)a, (__m128i)b));
#else
    return (Ints)((Bits)sums + signed_field(a, 0, 16) * signed_field(b, 0, 16) +
                  signed_field(a, 16, 16) * signed_field(b, 16, 16));
#endif
}

#ifdef KERNEL_AS_AVX512
#define HAS_SATURATING_PRODUCTS

INLINE unsigned true_lanes(Ints mask)
{
    unsigned bits = 0;
    for (int i = 0; i < LANES; i++)
        bits |= (unsigned)(mask[i] != 0) << i;
    return bits;
}

INLINE Ints add_quads_saturating(Ints sums, Ints a, Ints b)
{
    for (int start = 0; start < 32; start += 16) {
        Ints pair = (Ints)(((Bits)a >> start & 0xff) * signed_field(b, start, 8) +
                           ((Bits)a >> (start + 8) & 0xff) * signed_field(b, start + 8, 8));
        Ints over = pair > INT16_MAX, under = pair < INT16_MIN;
        sums = (Ints)((Bits)sums +
                      (Bits)((pair & ~(over | under)) | (over & INT16_MAX) | (under & INT16_MIN)));
    }
    return sums;
}
#endif

#ifdef KERNEL_DOT
#define HAS_PAIR_PRODUCTS
#define add_pairs_at_once add_pairs
#define QUAD_TYPE TYPE_UINT8
#define HAS_BFLOAT_PRODUCTS

INLINE Vector add_bfloat_pairs(Vector sums, Vector a, Vector b)
{
    sums += (Vector)((Bits)a & 0xffff0000) * (Vector)((Bits)b & 0xffff0000);
    return sums + (Vector)((Bits)a << 16) * (Vector)((Bits)b << 16);
}
INLINE Ints add_quads(Ints sums, Ints a, Ints b)
{
    for (int start = 0; start < 32; start += 8)
        sums = (Ints)((Bits)sums + ((Bits)a >> start & 0xff) * signed_field(b, start, 8));
    return sums;
}
#endif
