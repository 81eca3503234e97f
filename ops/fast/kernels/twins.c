/* The TwinKernels of one instruction set. The build forbids the compiler to fuse a multiply and an
 * add, so each operation rounds as written. */
#include "ops/twins/twins.h"

#include <math.h>

#include "ops/math/coefficients.h"

#if defined(KERNEL_AVX2)
#include <immintrin.h>
#define TWIN_KERNELS avx2_twins
#define FUSED_MULTIPLY_ADD(a, b, c) _mm256_fmadd_pd(a, b, c)
enum { LANES = 4, TILE_VECTORS = 2 };
#elif defined(KERNEL_AVX512)
#include <immintrin.h>
#define TWIN_KERNELS avx512_twins
#define FUSED_MULTIPLY_ADD(a, b, c) _mm512_fmadd_pd(a, b, c)
enum { LANES = 8, TILE_VECTORS = 4 };
#elif defined(KERNEL_AS_AVX512)
#define TWIN_KERNELS avx512_twins
#define FUSED_MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
enum { LANES = 8, TILE_VECTORS = 4 };
#elif defined(KERNEL_NEON)
#include <arm_neon.h>
#define TWIN_KERNELS neon_twins
#define FUSED_MULTIPLY_ADD(a, b, c) vfmaq_f64(c, a, b)
enum { LANES = 2, TILE_VECTORS = 4 };
#elif defined(KERNEL_WASM)
#define TWIN_KERNELS wasm_twins
#define FUSED_MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
enum { LANES = 2, TILE_VECTORS = 2 };
#endif

#ifdef TWIN_KERNELS /* the portable set has none */

#define INLINE static inline __attribute__((always_inline))

enum { STRIP = LANES * TILE_VECTORS };

typedef double Vector __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
typedef uint64_t Bits __attribute__((vector_size(8 * LANES)));
typedef float Singles __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

INLINE Vector splat(double x)
{
    return x - (Vector){0};
}

/* `mask` is the result of a comparison. */
#define CHOOSE(mask, yes, no) \
    ((Vector)(((Bits)(mask) & (Bits)(yes)) | (~(Bits)(mask) & (Bits)(no))))

/* ---- Moving elements */

INLINE void widen_stretch(double *to, Floats from, const Stretch *stretch)
{
    int64_t i = 0, count = stretch->count, to_step = stretch->to_step,
            from_step = stretch->from_step;
    if (to_step == 1 && from_step == 1 && from.type == TYPE_FLOAT32)
        for (; i + LANES <= count; i += LANES)
            *(Vector *)(to + i) =
                __builtin_convertvector(*(const Singles *)((const float *)from.data + i), Vector);
    else if (to_step == 1 && from_step == 1)
        for (; i + LANES <= count; i += LANES)
            *(Vector *)(to + i) = *(const Vector *)((const double *)from.data + i);

    if (from.type == TYPE_FLOAT32)
        for (; i < count; i++)
            to[i * to_step] = ((const float *)from.data)[i * from_step];
    else
        for (; i < count; i++)
            to[i * to_step] = ((const double *)from.data)[i * from_step];
}

static void widen(double *row, Floats source, const Stretch *stretches, int64_t count)
{
    for (const Stretch *stretch = stretches; stretch < stretches + count; stretch++)
        widen_stretch(row + stretch->to, floats_from(source, stretch->from), stretch);
}

static void store(Floats destination, int64_t step, const double *values, int64_t count)
{
    int64_t i = 0;
    for (; step == 1 && i + LANES <= count; i += LANES) {
        Vector x = *(const Vector *)(values + i);
        x = CHOOSE(x == x, x, splat(NAN));
        if (destination.type == TYPE_FLOAT32)
            *(Singles *)((float *)destination.data + i) = __builtin_convertvector(x, Singles);
        else
            *(Vector *)((double *)destination.data + i) = x;
    }
    for (; i < count; i++) {
        double x = isnan(values[i]) ? NAN : values[i];
        if (destination.type == TYPE_FLOAT32)
            ((float *)destination.data)[i * step] = (float)x;
        else
            ((double *)destination.data)[i * step] = x;
    }
}

/* ---- Products */

static void pack(double *strips, int64_t strip_count, int64_t k, const double *row)
{
    for (int64_t s = 0; s < strip_count; s++) {
#pragma GCC unroll 4
        for (int v = 0; v < TILE_VECTORS; v++)
            ((Vector *)(strips + (s * BLOCK_DEPTH + k) * STRIP))[v] =
                ((const Vector *)(row + s * STRIP))[v];
    }
}

#define EACH_IN_TILE(row, v)                                          \
    _Pragma("GCC unroll 6") for (int row = 0; row < TWIN_ROWS; row++) \
        _Pragma("GCC unroll 4") for (int v = 0; v < TILE_VECTORS; v++)

INLINE void multiply_tile(double *sums, const double *a, const double *strip, int64_t depth,
                          bool fused)
{
    Vector tile[TWIN_ROWS][TILE_VECTORS];
    EACH_IN_TILE(row, v)
    tile[row][v] = ((const Vector *)(sums + row * BLOCK_COLUMNS))[v];
    for (int64_t k = 0; k < depth; k++) {
        EACH_IN_TILE(row, v)
        {
            Vector x = splat(a[row * BLOCK_DEPTH + k]),
                   y = ((const Vector *)(strip + k * STRIP))[v];
            if (fused)
                tile[row][v] = FUSED_MULTIPLY_ADD(x, y, tile[row][v]);
            else
                tile[row][v] += x * y;
        }
    }
    EACH_IN_TILE(row, v)((Vector *)(sums + row * BLOCK_COLUMNS))[v] = tile[row][v];
}

static void multiply(double *sums, const double *a, const double *strips, int64_t strip_count,
                     int64_t depth, bool exact)
{
    for (int64_t s = 0; s < strip_count; s++) {
        if (exact)
            multiply_tile(sums + s * STRIP, a, strips + s * BLOCK_DEPTH * STRIP, depth, true);
        else
            multiply_tile(sums + s * STRIP, a, strips + s * BLOCK_DEPTH * STRIP, depth, false);
    }
}

/* ---- Elementary functions: ops/math/elementary.c, operation for operation */

#define ROUNDER 0x1.8p52
#define POLYNOMIAL(terms, x) polynomial(terms, (int)(sizeof(terms) / sizeof((terms)[0])), x)

INLINE Vector polynomial(const double *terms, int count, Vector x)
{
    Vector square = x * x, even = splat(terms[count - 2]), odd = splat(terms[count - 1]);
#pragma GCC unroll 16
    for (int i = count - 4; i >= 0; i -= 2) {
        even = even * square + terms[i];
        odd = odd * square + terms[i + 1];
    }
    return even + x * odd;
}

INLINE Vector magnitude(Vector x)
{
    return (Vector)((Bits)x & ~(Bits)splat(-0.0));
}

INLINE Vector nearest_integer(Vector x)
{
    return (x + ROUNDER) - ROUNDER;
}

INLINE Vector power_of_two(Vector n)
{
    return (Vector)((Bits)(n + (ROUNDER + 1023)) << 52);
}

INLINE Vector exp_of_sum(Vector x, Vector tail)
{
    Vector n = nearest_integer((x + tail) * M_LOG2E);
    Vector r_high = x - n * LN2_HIGH, r_low = tail - n * LN2_LOW, r = r_high + r_low;
    Vector exp_r = 1 + (r_high + (r_low + r * r * POLYNOMIAL(EXP_TERMS, r)));
    Vector half = nearest_integer(0.5 * n);
    return exp_r * power_of_two(half) * power_of_two(n - half);
}

INLINE Vector vector_exp(Vector x)
{
    x = CHOOSE(x < -746, splat(-746), x);
    x = CHOOSE(x > 710, splat(710), x);
    return exp_of_sum(x, splat(0));
}

INLINE Vector vector_sigmoid(Vector x)
{
    Vector small = vector_exp(-magnitude(x));
    return CHOOSE(x < 0, small, splat(1)) / (1 + small);
}

INLINE Vector vector_erfc(Vector x)
{
    Vector a = magnitude(x);
    Vector near_zero = (1 - x) - x * POLYNOMIAL(ERF_TERMS, x * x);

    Vector large = CHOOSE(a > 27.3, splat(27.3), a), head = (large + 0x1p32) - 0x1p32;
    Vector slow = POLYNOMIAL(ERFC_TERMS, 1 / (1 + large) - 0.25);
    Vector tail = exp_of_sum(-0.625 - head * head, (head - large) * (head + large) + slow) / large;
    return CHOOSE(a < 0.75, near_zero, CHOOSE(x < 0, 2 - tail, tail));
}

INLINE Vector vector_gelu(Vector x)
{
    return 0.5 * x * vector_erfc(-x * M_SQRT1_2);
}

/* With x = 2^n m and m near 1, log(x) = n log(2) + 2 atanh((m - 1) / (m + 1)). */
INLINE Vector vector_rough_log(Vector x)
{
    Bits biased = ((Bits)x + ((Bits)splat(1) - (Bits)splat(M_SQRT1_2))) >> 52;
    Vector n = (Vector)(biased | (Bits)splat(0x1p52)) - (0x1p52 + 1023);
    Vector m = x * power_of_two(-n), s = (m - 1) / (m + 1), square = s * s;
    return n * M_LN2 + 2 * (s + s * square * (1.0 / 3 + square * POLYNOMIAL(LOG_TERMS, square)));
}

/* Two vectors a turn, since one is a long chain of operations that wait for each other. */
#define IN_PLACE(name, function)                                          \
    static void name(double *x, int64_t count)                            \
    {                                                                     \
        for (int64_t i = 0; i < count; i += 2 * LANES) {                  \
            Vector *pair = (Vector *)(x + i);                             \
            Vector first = function(pair[0]), second = function(pair[1]); \
            pair[0] = first;                                              \
            pair[1] = second;                                             \
        }                                                                 \
    }

IN_PLACE(exp_in_place, vector_exp)
IN_PLACE(sigmoid_in_place, vector_sigmoid)
IN_PLACE(gelu_in_place, vector_gelu)
IN_PLACE(rough_log_in_place, vector_rough_log)

const TwinKernels TWIN_KERNELS = {STRIP,
                                  widen,
                                  store,
                                  pack,
                                  multiply,
                                  exp_in_place,
                                  sigmoid_in_place,
                                  gelu_in_place,
                                  rough_log_in_place};

#endif
