/* Element types, and the one place where numbers pass from one type to another. */
#ifndef KARAT_CORE_TYPES_H
#define KARAT_CORE_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Numbered as in ONNX. In memory, a type under 8 bits takes a whole byte for each element:
 * int4 and int2 as int8_t, uint4 and uint2 as uint8_t, float4 and float6 in the low bits. */
typedef enum {
    TYPE_UNDEFINED = 0,
    TYPE_FLOAT32 = 1,
    TYPE_UINT8 = 2,
    TYPE_INT8 = 3,
    TYPE_UINT16 = 4,
    TYPE_INT16 = 5,
    TYPE_INT32 = 6,
    TYPE_INT64 = 7,
    TYPE_STRING = 8,
    TYPE_BOOL = 9,
    TYPE_FLOAT16 = 10,
    TYPE_FLOAT64 = 11,
    TYPE_UINT32 = 12,
    TYPE_UINT64 = 13,
    TYPE_COMPLEX64 = 14,
    TYPE_COMPLEX128 = 15,
    TYPE_BFLOAT16 = 16,
    TYPE_FLOAT8E4M3FN = 17,
    TYPE_FLOAT8E4M3FNUZ = 18,
    TYPE_FLOAT8E5M2 = 19,
    TYPE_FLOAT8E5M2FNUZ = 20,
    TYPE_UINT4 = 21,
    TYPE_INT4 = 22,
    TYPE_FLOAT4E2M1 = 23,
    TYPE_FLOAT8E8M0 = 24,
    TYPE_UINT2 = 25,
    TYPE_INT2 = 26,
    TYPE_FLOAT6E2M3 = 27,
    TYPE_FLOAT6E3M2 = 28,
    TYPE_COUNT,

    /* Values that are not tensors: see tensor.h. */
    TYPE_SEQUENCE = 62,
    TYPE_NONE = 63
} Type;

typedef uint64_t TypeSet;
#define TYPE_BIT(type) ((TypeSet)1 << (type))
#define TYPES_FLOAT                                                             \
    (TYPE_BIT(TYPE_FLOAT64) | TYPE_BIT(TYPE_FLOAT32) | TYPE_BIT(TYPE_FLOAT16) | \
     TYPE_BIT(TYPE_BFLOAT16))
#define TYPES_SMALL_FLOAT                                                                      \
    (TYPE_BIT(TYPE_FLOAT8E4M3FN) | TYPE_BIT(TYPE_FLOAT8E4M3FNUZ) | TYPE_BIT(TYPE_FLOAT8E5M2) | \
     TYPE_BIT(TYPE_FLOAT8E5M2FNUZ) | TYPE_BIT(TYPE_FLOAT4E2M1) | TYPE_BIT(TYPE_FLOAT8E8M0) |   \
     TYPE_BIT(TYPE_FLOAT6E2M3) | TYPE_BIT(TYPE_FLOAT6E3M2))
#define TYPES_SIGNED                                                                            \
    (TYPE_BIT(TYPE_INT64) | TYPE_BIT(TYPE_INT32) | TYPE_BIT(TYPE_INT16) | TYPE_BIT(TYPE_INT8) | \
     TYPE_BIT(TYPE_INT4) | TYPE_BIT(TYPE_INT2))
#define TYPES_UNSIGNED                                                       \
    (TYPE_BIT(TYPE_UINT64) | TYPE_BIT(TYPE_UINT32) | TYPE_BIT(TYPE_UINT16) | \
     TYPE_BIT(TYPE_UINT8) | TYPE_BIT(TYPE_UINT4) | TYPE_BIT(TYPE_UINT2))
#define TYPES_INTEGER (TYPES_SIGNED | TYPES_UNSIGNED)
#define TYPES_NUMBER (TYPES_FLOAT | TYPES_INTEGER)
#define TYPES_BOOL TYPE_BIT(TYPE_BOOL)
#define TYPES_TENSOR (TYPES_NUMBER | TYPES_SMALL_FLOAT | TYPES_BOOL) /* all that Karat can hold */
#define TYPES_VALUE (TYPES_TENSOR | TYPE_BIT(TYPE_SEQUENCE) | TYPE_BIT(TYPE_NONE))

/* `type` may be any number, such as one from a file. */
static inline bool type_in(int64_t type, TypeSet set)
{
    return type >= 0 && type <= TYPE_NONE && (set >> type & 1);
}

static inline bool type_is_float(Type type)
{
    return type_in(type, TYPES_FLOAT | TYPES_SMALL_FLOAT);
}

const char *type_name(Type type); /* "float32"; "unknown" for a number that is no type */
size_t type_size(Type type);      /* bytes in memory; 0 outside TYPES_TENSOR */
int type_bits(Type type);         /* bits in a file */

/* The least and the greatest finite value. */
double type_lowest(Type type);
double type_highest(Type type);

/* Converts `count` elements as Cast does without saturation. The arrays may be unaligned.
 *
 *   to a float           rounded once, to nearest even; overflow gives infinity, or NaN in a type
 *                        without one (float4 and float6, with neither, saturate); every NaN becomes
 *                        the one quiet NaN, unless the type stays the same
 *   float to integer     truncated towards zero and saturated; NaN gives 0
 *   integer to integer   the low bits are kept
 *   to bool              anything but zero is true
 */
void convert_elements(Type to, void *destination, Type from, const void *source, int64_t count);

/* As convert_elements from float64, which also turns each NaN of a float64 result into the one
 * quiet NaN. `destination` may be `source`. */
void round_elements(Type to, void *destination, const double *source, int64_t count);

/* The value that `x` has after being stored in `type`. */
double round_to_type(Type type, double x);

#endif
