/* Elementwise operators on integers and truth values, which float32 would not hold, or would hold
 * slowly. They are plain loops, which the compiler turns into this instruction set's vectors. */
#include <math.h>

#include "ops/fast/kernels/declarations.h"

// NOLINTBEGIN(bugprone-branch-clone): the check does not look inside OpenMP's loops

/* Signed arithmetic wraps, as in `exact`, so it is done without the sign. */
#define ARITHMETIC(a, sign, b) ((uint64_t)(a)sign(uint64_t)(b))

#define ROW(To, From, x_step, y_step, formula)                                         \
    _Pragma("omp simd") for (int64_t i = 0; i < length; i++)                           \
    {                                                                                  \
        From a = ((const From *)x)[i * (x_step)], b = ((const From *)y)[i * (y_step)]; \
        ((To *)z)[i] = (To)(formula);                                                  \
    }

/* Most often both operands are gapless, or the second is one number. */
#define BINARY(operation, To, From, formula)       \
    case operation:                                \
        if (x_step == 1 && y_step == 1) {          \
            ROW(To, From, 1, 1, formula)           \
        } else if (x_step == 1 && y_step == 0) {   \
            ROW(To, From, 1, 0, formula)           \
        } else {                                   \
            ROW(To, From, x_step, y_step, formula) \
        }                                          \
        break

#define BITWISE(From)                  \
    BINARY(DO_AND, From, From, a &b);  \
    BINARY(DO_OR, From, From, a | b);  \
    BINARY(DO_XOR, From, From, a ^ b); \
    BINARY(DO_EQUAL, uint8_t, From, a == b)

#define NUMERIC(From)                                     \
    BITWISE(From);                                        \
    BINARY(DO_ADD, From, From, ARITHMETIC(a, +, b));      \
    BINARY(DO_SUBTRACT, From, From, ARITHMETIC(a, -, b)); \
    BINARY(DO_MULTIPLY, From, From, ARITHMETIC(a, *, b)); \
    BINARY(DO_MAXIMUM, From, From, a > b ? a : b);        \
    BINARY(DO_MINIMUM, From, From, a < b ? a : b);        \
    BINARY(DO_LESS, uint8_t, From, a < b);                \
    BINARY(DO_AT_MOST, uint8_t, From, a <= b)

#define ROW_FUNCTION(name, cases)                                                                \
    static void name(Operation operation, void *z, const void *x, int64_t x_step, const void *y, \
                     int64_t y_step, int64_t length)                                             \
    {                                                                                            \
        switch (operation) {                                                                     \
            cases;                                                                               \
        default:                                                                                 \
            break;                                                                               \
        }                                                                                        \
    }

ROW_FUNCTION(combine_int64, NUMERIC(int64_t))
ROW_FUNCTION(combine_int32, NUMERIC(int32_t))
ROW_FUNCTION(combine_bool, BITWISE(uint8_t))

static void *row_of(const Patch *patch, int64_t row)
{
    return (char *)patch->data + row * patch->row_step * (int64_t)type_size(patch->type);
}

void KERNEL(combine_integers)(Operation operation, const Patch *z, const Patch *x, const Patch *y)
{
    for (int64_t r = 0; r < z->rows; r++)
        (x->type == TYPE_INT64   ? combine_int64
         : x->type == TYPE_INT32 ? combine_int32
                                 : combine_bool)(operation, row_of(z, r), row_of(x, r), x->step,
                                                 row_of(y, r), y->step, z->length);
}

/* ---- Cast, as convert_elements has it */

#define CAST(to_type, To, From, formula)                         \
    if (to == (to_type)) {                                       \
        _Pragma("omp simd") for (int64_t i = 0; i < length; i++) \
        {                                                        \
            From a = ((const From *)x)[i];                       \
            ((To *)z)[i] = (To)(formula);                        \
        }                                                        \
    }

#define CASTS_OF_INTEGER(From)         \
    CAST(TYPE_FLOAT32, float, From, a) \
    CAST(TYPE_INT64, int64_t, From, a) \
    CAST(TYPE_INT32, int32_t, From, a) \
    CAST(TYPE_BOOL, uint8_t, From, a != 0)

/* Compilers keep a conversion that may not fit out of vectors, so this one is spelled out. */
INLINE Ints saturated_ints(Vector x)
{
    Ints fits = absolute(x) < 0x1p31F;
    return (fits & to_ints(choose(fits, x, splat(0)))) | ((x >= 0x1p31F) & INT32_MAX) |
           ((x <= -0x1p31F) & INT32_MIN);
}

static void cast_floats(Type to, void *z, const float *x, int64_t length)
{
    CAST(TYPE_BOOL, uint8_t, float, a != 0)
    for (int64_t i = 0; to == TYPE_INT32 && i < length; i += LANES)
        store_up_to((float *)z + i, (Vector)saturated_ints(load_up_to(x + i, length - i)),
                    length - i);
    if (to != TYPE_INT64)
        return;
    Extremes found = KERNEL(extremes)(x, length);
    if (!found.has_nan && found.lowest > -0x1p31F && found.highest < 0x1p31F) {
        CAST(TYPE_INT64, int64_t, float, (int32_t)a)
        return;
    }
    for (int64_t i = 0; i < length; i++)
        ((int64_t *)z)[i] = fabsf(x[i]) < 0x1p63F ? (int64_t)x[i]
                            : x[i] > 0            ? INT64_MAX
                            : x[i] < 0            ? INT64_MIN
                                                  : 0;
}

void KERNEL(cast)(Type to, void *z, Type from, const void *x, int64_t length)
{
    if (from == TYPE_FLOAT32) {
        cast_floats(to, z, x, length);
    } else if (from == TYPE_INT64) {
        CASTS_OF_INTEGER(int64_t)
    } else if (from == TYPE_INT32) {
        CASTS_OF_INTEGER(int32_t)
    } else {
        CASTS_OF_INTEGER(uint8_t)
    }
}

// NOLINTEND(bugprone-branch-clone)
