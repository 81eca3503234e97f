/* Vectors of floats to and from the types in which tensors are stored. */
#ifndef KARAT_OPS_FAST_KERNELS_ELEMENTS_H
#define KARAT_OPS_FAST_KERNELS_ELEMENTS_H

#include "ops/fast/kernels/vector.h"

INLINE int64_t size_of(Type type)
{
    return type == TYPE_FLOAT32 || type == TYPE_INT32                            ? 4
           : type == TYPE_FLOAT16 || type == TYPE_BFLOAT16 || type == TYPE_INT16 ? 2
                                                                                 : 1;
}

INLINE Vector load_as(Type type, const void *from)
{
    if (type == TYPE_FLOAT32)
        return load(from);
    if (type == TYPE_FLOAT16)
        return load_float16(from);
    if (type == TYPE_BFLOAT16)
        return (Vector)((Bits)load_int16(from) << 16);
    if (type == TYPE_INT32)
        return to_floats((Ints)load(from));
    return to_floats(type == TYPE_INT16  ? load_int16(from)
                     : type == TYPE_INT8 ? load_int8(from)
                                         : load_uint8(from));
}

/* The upper half of each float, rounded to the nearest, ties to even. */
INLINE Ints to_bfloats(Vector v)
{
    Bits rounded = (Bits)v + 0x7fff + ((Bits)v >> 16 & 1);
    return (Ints)choose(v == v, (Vector)rounded, splat(__builtin_nanf(""))) >> 16;
}

INLINE void store_as(Type type, void *to, Vector v)
{
    if (type == TYPE_FLOAT32)
        store(to, v);
    else if (type == TYPE_FLOAT16)
        store_float16(to, v);
    else if (type == TYPE_BFLOAT16)
        store_int16(to, to_bfloats(v));
    else if (type == TYPE_INT16)
        store_int16(to, to_ints(v));
    else
        store_bytes(to, to_ints(v));
}

/* `count` may be anything above 0. */
INLINE Vector load_up_to_as(Type type, const void *from, int64_t count)
{
    if (count >= LANES)
        return load_as(type, from);
    if (type == TYPE_FLOAT32)
        return load_some(from, (int)count);
    Vector some = load_some_bytes(from, count * size_of(type));
    return load_as(type, &some);
}

/* Integers, as int16 or as bytes. `count` may be anything above 0. */
INLINE void store_integers(Type type, void *to, Ints q, int64_t count)
{
#ifdef KERNEL_AVX512
    if (count < LANES && type == TYPE_INT16)
        _mm512_mask_cvtepi32_storeu_epi16(to, lane_mask((int)count), (__m512i)q);
    else if (count < LANES)
        _mm512_mask_cvtepi32_storeu_epi8(to, lane_mask((int)count), (__m512i)q);
    if (count < LANES)
        return;
#endif
    char some[sizeof(Vector)];
    if (type == TYPE_INT16)
        store_int16(count < LANES ? some : to, q);
    else
        store_bytes(count < LANES ? some : to, q);
    if (count < LANES)
        memcpy(to, some, (size_t)(count * size_of(type)));
}

#endif
