/* The facts about each element type. */
#include "core/types.h"

#include <float.h>

typedef struct {
    const char *name;
    int bits; /* 0 for a type that Karat cannot hold */
    double lowest, highest;
} TypeFacts;

static const TypeFacts table[TYPE_NONE + 1] = {
    [TYPE_UNDEFINED] = {"undefined", 0, 0, 0},
    [TYPE_FLOAT64] = {"float64", 64, -DBL_MAX, DBL_MAX},
    [TYPE_FLOAT32] = {"float32", 32, -FLT_MAX, FLT_MAX},
    [TYPE_FLOAT16] = {"float16", 16, -65504, 65504},
    [TYPE_BFLOAT16] = {"bfloat16", 16, -0x1.fep127, 0x1.fep127},
    [TYPE_FLOAT8E4M3FN] = {"float8e4m3fn", 8, -448, 448},
    [TYPE_FLOAT8E4M3FNUZ] = {"float8e4m3fnuz", 8, -240, 240},
    [TYPE_FLOAT8E5M2] = {"float8e5m2", 8, -57344, 57344},
    [TYPE_FLOAT8E5M2FNUZ] = {"float8e5m2fnuz", 8, -57344, 57344},
    [TYPE_FLOAT8E8M0] = {"float8e8m0", 8, 0x1p-127, 0x1p127},
    [TYPE_FLOAT6E2M3] = {"float6e2m3", 6, -7.5, 7.5},
    [TYPE_FLOAT6E3M2] = {"float6e3m2", 6, -28, 28},
    [TYPE_FLOAT4E2M1] = {"float4e2m1", 4, -6, 6},
    [TYPE_INT64] = {"int64", 64, (double)INT64_MIN, (double)INT64_MAX},
    [TYPE_INT32] = {"int32", 32, INT32_MIN, INT32_MAX},
    [TYPE_INT16] = {"int16", 16, INT16_MIN, INT16_MAX},
    [TYPE_INT8] = {"int8", 8, INT8_MIN, INT8_MAX},
    [TYPE_INT4] = {"int4", 4, -8, 7},
    [TYPE_INT2] = {"int2", 2, -2, 1},
    [TYPE_UINT64] = {"uint64", 64, 0, (double)UINT64_MAX},
    [TYPE_UINT32] = {"uint32", 32, 0, UINT32_MAX},
    [TYPE_UINT16] = {"uint16", 16, 0, UINT16_MAX},
    [TYPE_UINT8] = {"uint8", 8, 0, UINT8_MAX},
    [TYPE_UINT4] = {"uint4", 4, 0, 15},
    [TYPE_UINT2] = {"uint2", 2, 0, 3},
    [TYPE_BOOL] = {"bool", 8, 0, 1},
    [TYPE_STRING] = {"string", 0, 0, 0},
    [TYPE_COMPLEX64] = {"complex64", 0, 0, 0},
    [TYPE_COMPLEX128] = {"complex128", 0, 0, 0},
    [TYPE_SEQUENCE] = {"sequence", 0, 0, 0},
    [TYPE_NONE] = {"none", 0, 0, 0},
};

static const TypeFacts *facts(Type type)
{
    static const TypeFacts unknown = {"unknown", 0, 0, 0};
    return (unsigned)type <= TYPE_NONE && table[type].name ? &table[type] : &unknown;
}

const char *type_name(Type type)
{
    return facts(type)->name;
}

size_t type_size(Type type)
{
    return (size_t)(facts(type)->bits + 7) / 8;
}

int type_bits(Type type)
{
    return facts(type)->bits;
}

double type_lowest(Type type)
{
    return facts(type)->lowest;
}

double type_highest(Type type)
{
    return facts(type)->highest;
}
