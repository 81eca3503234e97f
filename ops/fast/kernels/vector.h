/* The vectors of the instruction set that this file is being compiled for. Arithmetic, comparisons
 * and shifts are C's operators, by the vector extension of GCC and Clang. Each header in vector/
 * gives the few things that those cannot say:
 *
 *     LANES, TILE_VECTORS      floats in a vector; vectors across a product's tile
 *     multiply_add(a, b, c)    a * b + c
 *     minimum, maximum         give their second argument if either is NaN
 *     square_root
 *     swap_lanes               lane i gets lane i ^ distance, for a constant power of two
 *     load_some, store_some    the first `count` lanes; the others load as 0
 *     load_uint8 ...           LANES narrow elements, widened; store_bytes ... the reverse
 *     look_up_bytes            replaces each byte of a vector by its entry in a table of 256
 *     add_floats               multiply_add, for the sums of a product
 *     add_pairs, add_quads     sums += the dot products of the int16 or bytes in each lane
 */
#ifndef KARAT_OPS_FAST_KERNELS_VECTOR_H
#define KARAT_OPS_FAST_KERNELS_VECTOR_H

#include <string.h>

#include "ops/fast/kernels.h"

/* Compilers take many minutes over unrolled kernels that hold a sanitizer's checks, or emulate. */
#ifdef __has_feature
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define KERNEL_SANITIZED
#endif
#endif

#if defined(KERNEL_SANITIZED) || defined(KERNEL_AS_AVX512)
#define INLINE static inline __attribute__((unused))
#define UNROLLED
#else
#define INLINE static inline __attribute__((always_inline))

/* Before a loop with a constant count, so that the arrays that it indexes can live in registers. */
#ifdef __clang__
/* Given a number, Clang unrolls before inlining has made the count constant, and leaves a loop. */
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 32")
#endif
#endif

/* The build defines KERNEL_SUFFIX, so that each instruction set has functions of its own. */
#ifndef KERNEL_SUFFIX
#define KERNEL_SUFFIX portable
#endif
#define JOIN_NAMES(a, b) a##_##b
#define JOIN_EXPANDED(a, b) JOIN_NAMES(a, b)
#define KERNEL(name) JOIN_EXPANDED(name, KERNEL_SUFFIX)

#define DECLARE_VECTORS(lanes)                                      \
    typedef float Vector __attribute__((vector_size(4 * (lanes)))); \
    typedef int32_t Ints __attribute__((vector_size(4 * (lanes)))); \
    typedef uint32_t Bits __attribute__((vector_size(4 * (lanes))))

#if defined(KERNEL_AVX512)
#include "ops/fast/kernels/vector/avx512.h"
#elif defined(KERNEL_AVX2)
#include "ops/fast/kernels/vector/avx2.h"
#elif defined(KERNEL_NEON)
#include "ops/fast/kernels/vector/neon.h"
#elif defined(KERNEL_WASM)
#include "ops/fast/kernels/vector/wasm.h"
#else
#include "ops/fast/kernels/vector/portable.h"
#endif

INLINE Vector splat(float x)
{
    return x - (Vector){0}; /* subtracting +0 changes nothing, not even -0 */
}

INLINE Vector load(const void *from)
{
    Vector v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void store(void *to, Vector v)
{
    memcpy(to, &v, sizeof v);
}

#ifdef HAS_SATURATING_PRODUCTS
/* With one input of each pair at a time, the instruction cannot saturate. */
INLINE Ints add_quads_apart(Ints sums, Ints a, Ints b)
{
    sums = add_quads_saturating(sums, a & 0x00ff00ff, b);
    return add_quads_saturating(sums, (Ints)((Bits)a & 0xff00ff00), b);
}
#endif

/* 2 * LANES uint8, widened to int16. */
INLINE Ints load_byte_pairs(const void *from)
{
#if defined(KERNEL_AVX512)
    return (Ints)_mm512_cvtepu8_epi16(_mm256_loadu_si256(from));
#elif defined(KERNEL_AVX2)
    return (Ints)_mm256_cvtepu8_epi16(_mm_loadu_si128(from));
#else
    Ints both = load_int16(from);
    return (both & 0xff) | (both & 0xff00) << 8;
#endif
}

/* Lane i gets lane order[i]. */
INLINE Vector permute_lanes(Vector v, Ints order)
{
#if defined(KERNEL_AVX512)
    return _mm512_permutexvar_ps((__m512i)order, v);
#elif defined(KERNEL_AVX2)
    return _mm256_permutevar8x32_ps(v, (__m256i)order);
#elif defined(KERNEL_NEON)
    return (Vector)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)(order * 0x04040404 + 0x03020100));
#else
    Vector result = v;
    UNROLLED
    for (int i = 0; i < LANES; i++)
        result[i] = v[order[i]];
    return result;
#endif
}

/* `count` may be anything above 0. */
INLINE Vector load_up_to(const float *from, int64_t count)
{
    return count >= LANES ? load(from) : load_some(from, (int)count);
}

INLINE void store_up_to(float *to, Vector v, int64_t count)
{
    if (count >= LANES)
        store(to, v);
    else
        store_some(to, v, (int)count);
}

/* The first `count` bytes, which are fewer than a vector has; the others load as 0. */
INLINE Vector load_some_bytes(const void *from, int64_t count)
{
#ifdef KERNEL_AVX512
    return (Vector)_mm512_maskz_loadu_epi8((UINT64_C(1) << count) - 1, from);
#else
    Vector v = {0};
    memcpy(&v, from, (size_t)count);
    return v;
#endif
}

INLINE void store_some_bytes(void *to, Vector v, int64_t count)
{
#ifdef KERNEL_AVX512
    _mm512_mask_storeu_epi8(to, (UINT64_C(1) << count) - 1, (__m512i)v);
#else
    memcpy(to, &v, (size_t)count);
#endif
}

INLINE float *row_at(const Patch *floats, int64_t row)
{
    return (float *)floats->data + row * floats->row_step;
}

/* `mask` is the result of a comparison. */
INLINE Vector choose(Ints mask, Vector yes, Vector no)
{
    return (Vector)((mask & (Ints)yes) | (~mask & (Ints)no));
}

INLINE Ints lane_numbers(void)
{
    static const int32_t order[MOST_LANES] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (Ints)load(order);
}

INLINE Ints first_lanes(int64_t count)
{
    return lane_numbers() < (int32_t)min_int(count, LANES);
}

INLINE Vector absolute(Vector x)
{
    return (Vector)((Ints)x & INT32_MAX);
}

INLINE Vector clamp(Vector x, float lowest, float highest) /* lets a NaN through */
{
    return minimum(splat(highest), maximum(splat(lowest), x));
}

/* Unlike `maximum`, a NaN on either side wins. */
INLINE Vector maximum_or_nan(Vector a, Vector b)
{
    return choose(a != a, a, maximum(a, b));
}

/* x / divisor, given its `inverse`. The product alone can miss an exact quotient by a last bit. A
 * fused multiply-add finds the remainder exactly, and correcting by it costs less than dividing. */
INLINE Vector finite_quotient(Vector x, Vector divisor, Vector inverse)
{
#if defined(KERNEL_AVX512) || defined(KERNEL_AVX2) || defined(KERNEL_NEON)
    Vector estimate = x * inverse;
    return multiply_add(multiply_add(-estimate, divisor, x), inverse, estimate);
#else
    (void)inverse;
    return x / divisor;
#endif
}

INLINE Vector to_floats(Ints x)
{
    return __builtin_convertvector(x, Vector);
}

INLINE Ints to_ints(Vector whole)
{
    return __builtin_convertvector(whole, Ints);
}

/* A float this large has no fraction, so adding it rounds to the nearest integer, ties to even,
 * and leaves that integer in the low bits. For |x| < 2^22. */
#define ROUNDING_SHIFT 0x1.8p23F

typedef float Quarter __attribute__((vector_size(16)));

/* Of lanes that are not NaN. */
INLINE float largest_lane(Vector v)
{
    UNROLLED
    for (int level = 1; level <= __builtin_ctz(LANES); level++)
        v = maximum(v, swap_lanes(v, LANES >> level));
    return v[0];
}

/* Four vectors of indices, from 0 to 255, fill the bytes of one. */
INLINE void look_up_four(const uint8_t *table, Ints *q)
{
    Bits entries = look_up_bytes(table, (Bits)(q[0] | q[1] << 8 | q[2] << 16) | (Bits)q[3] << 24);
    UNROLLED
    for (int i = 0; i < 4; i++)
        q[i] = (Ints)(entries >> 8 * i & 0xff);
}

INLINE float sum_of_lanes(Vector v)
{
    Quarter parts[LANES / 4], total;
    memcpy(parts, &v, sizeof v);
    total = parts[0];
    UNROLLED
    for (int i = 1; i < LANES / 4; i++)
        total += parts[i];
    return (total[0] + total[2]) + (total[1] + total[3]);
}

#endif
