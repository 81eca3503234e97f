/* The vector kernels. Each is written once in kernels/, over kernels/vector.h, and compiled for
 * each instruction set. They know nothing of graphs or threads: drivers hand them blocks of work.
 * No kernel reads or writes past the end of a tensor. */
#ifndef KARAT_OPS_FAST_KERNELS_H
#define KARAT_OPS_FAST_KERNELS_H

#include "core/cache_budgets.h"
#include "core/system/machine.h"
#include "core/tensor.h"

/* ---- Activations */

typedef enum {
    ACTIVATION_NONE,
    ACTIVATION_CLIP,         /* x, kept between a and b */
    ACTIVATION_LEAKY,        /* x < 0 ? a x : x */
    ACTIVATION_SILU,         /* x sigmoid(a x) */
    ACTIVATION_GELU,         /* x (1 + erf(a x)) / 2, for a > 0 */
    ACTIVATION_GELU_TANH,    /* x sigmoid(a x + b x^3) */
    ACTIVATION_HARD_SWISH,   /* x clip(a x + b, 0, 1) */
    ACTIVATION_HARD_SIGMOID, /* clip(a x + b, 0, 1) */
    ACTIVATION_SIGMOID,
    ACTIVATION_TANH,
    ACTIVATION_SOFTPLUS
} ActivationKind;

typedef struct {
    ActivationKind kind;
    float a, b;
} FusedActivation;

/* Whether it is so cheap that it never needs a pass of its own. */
static inline bool is_at_most_a_clip(const FusedActivation *activation)
{
    return activation->kind == ACTIVATION_NONE || activation->kind == ACTIVATION_CLIP;
}

/* q = clip(round(x / scale) + zero_point, lowest, highest) */
typedef struct {
    float scale, zero_point, lowest, highest;
    float nan; /* what DO_QUANTIZE makes of a NaN */
} Quantizer;

/* A round trip through bytes. The quantizer gives 0 to 255, and the table, if there is one, turns
 * that into another such number q. The result is (q - zero_point) * scale + bias. */
typedef struct {
    Quantizer quantizer;
    const uint8_t *table;
    float zero_point, scale;
    const float *bias; /* by column, as that of an Epilogue; or NULL */
} Rounding;

enum { MOST_ROUNDINGS = 2 }; /* a MatMul has one before its bias, and one after */

/* What becomes of each sum before it is stored, in this order. The output is a matrix with a row
 * for each pixel and a column for each channel. */
typedef struct {
    /* By column, readable for a whole vector past the last; or NULL. A scale comes with a bias. */
    const float *scale, *bias;

    const Rounding *roundings;
    int rounding_count;

    /* NULL, or floats; or integers, which the scale and zero point of `residual_quantizer`
     * dequantise.
     */
    const void *residual;
    Type residual_type;
    Quantizer residual_quantizer;
    int64_t residual_pitch;
    bool residual_last; /* it is added after the activation, not before */

    FusedActivation activation;

    /* float32, int8, uint8 or int16, through the quantizer unless its scale is 0; or int32, the
     * bare sums. */
    Type type;
    Quantizer quantizer;
    const uint8_t
        *table;       /* or NULL. The quantizer then gives its index, and its entry is stored, */
    int table_offset; /* plus this */
    void *output;
    int64_t pitch;
} Epilogue;

/* Sums that have their scale and bias, and wait in memory for the rest of the epilogue. Row r goes
 * to row pixels[r] of the output; or, without them, to row first_pixel + r. */
typedef struct {
    float *data;
    int64_t pitch, rows, columns; /* the pitch covers whole vectors */
    const int64_t *pixels;
    int64_t first_pixel, first_column;
} Sums;

/* ---- Prefetching. The CPU's own runs only a few lines ahead of the reading, so on a large tensor
 * moving and multiplying would take turns. A driver lists the cache lines of its next block, and
 * each tile of this block's products asks for a few of them. */

typedef struct {
    const char *first;
    int64_t step, count;
} CacheLines;

enum { MOST_PREFETCH_RUNS = 96 };

typedef struct {
    CacheLines runs[MOST_PREFETCH_RUNS];
    int count, next;
    int64_t lines_per_tile;
} PrefetchList;

/* ---- GEMM */

/* The GEMM, C[M, N] = A[M, K] B[K, N]: M is `rows`, N is `columns`, and K is `taps` x words. A may
 * be reached through pointers (indirect convolution), and B is packed in panels NR wide. The
 * micro-kernel makes MR x NR sums. A word is 4 bytes of K, of one of these kinds. */
typedef enum {
    WORD_FLOAT,
    WORD_PAIR,   /* two int16, summed into an int32 */
    WORD_QUAD,   /* four bytes, summed into an int32: Kernels.quad_type times int8 */
    WORD_BFLOAT, /* two bfloat16, summed into a float32 */
    WORD_KINDS
} WordKind;

enum {
    WORD_BYTES = 4,
    MR = 6,             /* the most rows whose sums leave AVX2 enough registers for the operands */
    NARROW_COLUMNS = 3, /* up to here, lanes along K waste less than lanes along N */
    MOST_LANES = 16
};

/* out[row][column] = sum over taps and words of a[tap][row][word] * weights[tap][word][column]
 *
 * The weights are packed in panels of Kernels.panel_columns, each [tap][word][column]; the last is
 * narrower, padded to whole vectors. For the narrow kernels they are [column][tap][word], with the
 * words padded to whole vectors. If `row_bytes` is no multiple of a word, the last word is the last
 * four bytes of the row, and the weights are zero where it overlaps the one before. */
typedef struct {
    int64_t rows, columns, taps, row_bytes;

    /* Row r of tap t starts at pointers[t * rows + r]; or, without them, at a + r * a_pitch. */
    const void *const *pointers;
    const char *a;
    int64_t a_pitch;   /* in bytes */
    const void *zeros; /* or NULL. A tile may skip a tap at which all its pointers equal this. */

    const void *weights;
    const void *next_weights; /* those of the next call, to prefetch; or NULL */
    PrefetchList *prefetch;   /* or NULL */
    const int32_t *initial;   /* what each column's integer sum starts from; or NULL */
    void *partial_sums;       /* scratch for all the sums, in whole tiles and panels */

    /* If it is float16 or bfloat16, each float of the weights is stored so, and there is one tap.
     * `widened` then has room for KC rows of a panel. */
    Type short_type;
    float *widened;

    /* Row r goes to row pixels[r] of the output; or, without them, to row first_pixel + r. */
    const Epilogue *epilogue;
    const int64_t *pixels;
    int64_t first_pixel, first_column;
} Gemm;

/* A long sum is taken in chunks of KC words, so that what each reads stays in the cache. */
enum { KC = 512 };

/* The most of MC and NC. Their sums fit in the second-level cache. */
enum { MOST_BLOCK_ROWS = 192, MOST_BLOCK_COLUMNS = 512 };

/* A product of one row takes this many panels at a time. */
enum { ROW_PANELS = 4 };

typedef void GemmKernel(const Gemm *gemm);

/* ---- Winograd: see winograd.c. The transformed arrays are [position][tile][channel]. */

/* Along each of its two axes, a tile has 2 or 4 outputs of a kernel 2 or 3 wide. A stride of 2 goes
 * with a kernel of 3. It has as many positions as it reads inputs. */
typedef struct {
    int outputs, kernel, stride;
} WinogradTile;

enum { MOST_TILE_SIDE = 9 };

static inline int tile_side(WinogradTile form)
{
    return (form.outputs - 1) * form.stride + form.kernel;
}

typedef struct {
    WinogradTile form;
    int64_t tiles, words;               /* of a pixel */
    int64_t position_pitch, tile_pitch; /* in words; the tile pitch covers whole vectors */
    float *data;
} TileBlock;

/* Integer weights are transformed to whole multiples of the true values, and the output transform
 * takes the factor out again. Along each axis it is 2 to this power, times 3 for 4 outputs. */
static inline int tile_factor_twos(WinogradTile form)
{
    return form.kernel == 3 && form.stride == 1 ? form.outputs - 1 : form.outputs / 4;
}

/* Where the `rows` by `columns` outputs of a tile go. */
typedef struct {
    int64_t pixels[4 * 4];
    int rows, columns;
} TilePlace;

typedef struct {
    const TilePlace *places;
    int64_t first_column;
    int64_t skip; /* pixels between neighbours in a row of a tile */
    const Epilogue *epilogue;
} TileOutput;

/* ---- Windows over channels-last pixels */

enum { DEPTHWISE_PIXELS = 7 }; /* outputs in a block; it divides the usual widths from 7 to 224 */

/* One row of outputs: x reads pointers[r * span + x * stride + k] for each of `kernel_rows` r and
 * `kernel_width` k. The span covers at least DEPTHWISE_PIXELS outputs. Each vector of channels
 * has what its sums start from, and then its weights as [r][input of the group][k][lane].
 * depthwise_has_kernel says which widths and strides exist. A group has no more inputs than
 * outputs, and a vector holds whole groups. */
typedef struct {
    const void *const *pointers;
    int64_t span, kernel_rows, kernel_width, stride;
    int64_t pixels, channels, group_inputs, group_outputs;
    const float *weights;
    const Epilogue *epilogue;
    int64_t first_pixel;
} DepthwiseRow;

static inline bool depthwise_has_kernel(int64_t width, int64_t stride)
{
    return ((width == 3 || width == 5) && stride <= 2) ||
           ((width == 1 || width == 7) && stride == 1);
}

/* Pixel p reads pointers[t * pixels + p] for each tap t. */
typedef struct {
    const void *const *pointers;
    int64_t taps, pixels, channels;
    Type type; /* of the input: float32, int8, uint8 or int16 */
    void *output;
    int64_t pitch;
} PoolBlock;

/* ---- Elementwise */

typedef enum {
    DO_ADD,
    DO_SUBTRACT,
    DO_MULTIPLY,
    DO_DIVIDE,
    DO_MAXIMUM,
    DO_MINIMUM,
    DO_PRELU,
    DO_POWER,
    DO_REMAINDER, /* as fmod */
    DO_LESS,      /* these three give 0 or 1 */
    DO_AT_MOST,
    DO_EQUAL,
    DO_MULTIPLY_ADD, /* x y + z */
    DO_SELECT,       /* x != 0 ? y : z */
    DO_ACTIVATION,
    DO_QUANTIZE,
    DO_DEQUANTIZE, /* (x - zero_point) scale */
    DO_LOOK_UP,    /* table[x - lowest] + zero_point */
    DO_NEGATE,
    DO_ABS,
    DO_SQRT,
    DO_RECIPROCAL,
    DO_EXP,
    DO_LOG,
    DO_SIN,
    DO_COS,
    DO_FLOOR,
    DO_CEIL,
    DO_ROUND,
    DO_SIGN,
    DO_ERF,
    DO_ATAN,
    DO_IS_NAN,
    DO_IS_INFINITE,
    DO_TAN, /* these six call the C library for each element */
    DO_SINH,
    DO_COSH,
    DO_ASINH,
    DO_ACOSH,
    DO_ATANH,
    DO_AND, /* these three are bitwise, and only for integers */
    DO_OR,
    DO_XOR
} Operation;

/* Whether Kernels.combine_integers has it, for int64, int32 or bool. */
static inline bool combines_integers(Operation operation, Type type)
{
    bool numeric = operation == DO_ADD || operation == DO_SUBTRACT || operation == DO_MULTIPLY ||
                   operation == DO_MAXIMUM || operation == DO_MINIMUM || operation == DO_LESS ||
                   operation == DO_AT_MOST;
    return operation == DO_AND || operation == DO_OR || operation == DO_XOR ||
           operation == DO_EQUAL || (numeric && type != TYPE_BOOL);
}

typedef struct {
    Operation operation;
    int operands[3]; /* slots, which only the driver understands */
    FusedActivation activation;
    Quantizer quantizer;
    const uint8_t *table;
} Instruction;

/* `rows` by `length` elements of float32, float16, bfloat16, bool, int8, uint8 or int16; or, to
 * load, int32.
 */
typedef struct {
    void *data;
    Type type;
    int64_t rows, length, row_step, step;
} Patch;

typedef struct {
    int64_t begin, end;
} KeyRange;

enum { MOST_MASKS = 2 }; /* a shifted window has a bias and a mask */

/* y = exp(factor x + masks - the largest such in the row), all in gapless rows of floats. */
typedef struct {
    Patch x, y, masks[MOST_MASKS]; /* those that are left out, at the end, have no data */
    float factor;
    const KeyRange *seen; /* for each row, outside which y is 0; or NULL */
    float *largest;       /* gets that of each row, unless it is NULL */
    float *totals;        /* gets the sum of each row */
} ScoreRows;

enum { BYTE_SQUARE = 16 };

enum { MOST_RUNNING_SUMS = 512 }; /* columns at a time */

/* Up to this many, reading a matrix once for each row costs less than packing it. */
enum { FEW_ROWS = 4 };

typedef struct {
    int64_t length;
    const float *scale, *bias; /* either may be NULL */
    float epsilon;
    bool centred;
} RowNorm;

typedef struct {
    float lowest, highest; /* of those that are numbers */
    bool has_nan;
} Extremes;

/* ---- Weights of 2, 4 or 8 bits */

/* A vector of columns. For each block of `block_size` rows it has a vector of scales, one of zero
 * points unless they are all in the middle of the range, and then vectors of words. Each word holds
 * 32 / bits rows, the first lowest. */
typedef struct {
    const uint8_t *data;
    int bits;
    bool has_zero_points;
    int64_t depth, block_size;
} NBitsStrip;

/* A code is used where it lies in its word, so its element of the row is divided by the value of
 * that place. The code at the top is shifted down, since its highest bit would count as a sign. */
static inline int nbits_place(int bits, int64_t row)
{
    int place = (int)(row * bits % 32);
    return place + bits == 32 ? 0 : place;
}

/* ---- The kernels of one instruction set */

typedef struct {
    int lanes;
    int panel_columns[WORD_KINDS];
    bool uses_blas; /* for floats; then the bits depend on how a product is cut into blocks */
    GemmKernel *gemm[WORD_KINDS], *narrow_gemm[WORD_KINDS];
    Type quad_type;
    bool quads_saturate; /* they are exact all the same, but fast only if most inputs are small */

    /* For floats and for pairs; that for quads makes pairs of uint8. Input (i, j) of a tile is at
     * pointers[(i * side + j) * tiles + tile]. Integers have `zero` taken off. */
    void (*winograd_input[WORD_KINDS])(const TileBlock *block, const void *const *pointers,
                                       int32_t zero);
    void (*winograd_output[WORD_KINDS])(const TileBlock *block, const TileOutput *output);

    /* The whole epilogue, from the scale on. It uses the sums as scratch. */
    void (*finish)(const Epilogue *epilogue, const Sums *sums);

    void (*depthwise)(const DepthwiseRow *row);
    void (*max_pool)(const PoolBlock *block);
    /* Gives floats, with a count for each pixel. Unless its scale is 0, `source` dequantises. */
    void (*average_pool)(const PoolBlock *block, const float *counts, Quantizer source);

    /* y = the sum over t of weights[t] * rows[t], each of `length` floats. */
    void (*blend)(float *y, const float *const *rows, const float *weights, int64_t taps,
                  int64_t length);

    /* To and from gapless floats. Integers are stored from floats that are whole and in range. */
    void (*load)(float *to, const Patch *from);
    void (*store)(const Patch *to, const float *from);
    void (*execute)(const Instruction *instruction, float *y, const float *const *x, int64_t count);

    /* Between gapless rows of bytes. Indices and entries count from the lowest value of a type. */
    void (*translate)(const Patch *to, const Patch *from, const uint8_t *table);
    /* to[3 * i + c] = rows[c][i], for elements of 1, 2 or 4 bytes. */
    void (*interleave_three)(void *to, const char *const *rows, int64_t length, int64_t size);

    /* z = x (operation) y, into gapless rows. */
    void (*combine_integers)(Operation operation, const Patch *z, const Patch *x, const Patch *y);
    /* As convert_elements, between two of float32, int64, int32 and bool. */
    void (*cast)(Type to, void *z, Type from, const void *x, int64_t length);

    /* to[j * to_pitch + i] = from[i * from_pitch + j], for any 4-byte elements. */
    void (*transpose)(void *to, int64_t to_pitch, const void *from, int64_t from_pitch,
                      int64_t rows, int64_t columns);
    /* Likewise for bytes, with both sides at least BYTE_SQUARE. */
    void (*transpose_bytes)(void *to, int64_t to_pitch, const void *from, int64_t from_pitch,
                            int64_t rows, int64_t columns);

    void (*exponentials)(const ScoreRows *rows);
    /* In place, each by its divisor. With `spare_zero`, a divisor of 0 gives zeros. */
    void (*divide_rows)(const Patch *rows, const float *divisors, bool spare_zero);
    void (*scale_row)(float *y, const float *x, float factor, int64_t length);
    void (*normalize_row)(float *y, const float *x, const RowNorm *norm);
    float (*sum_row)(const float *x, int64_t length);

    float (*sum_squares)(const float *x, int64_t length, float centre); /* of x - centre */
    /* y[j] = the sum of column j, over `divisor`. With `centres`, that of the squares of its
     * differences from centres[j]. */
    void (*sum_columns)(float *y, const Patch *x, const float *centres, float divisor);
    /* Down each column, in float64. y has the shape and the steps of x. */
    void (*running_sums)(float *y, const Patch *x);
    /* A few rows times a matrix that is not packed. All three have gapless rows of floats.
     *
     *     dot_rows      y[r][j] = the sum over k of x[r][k] * matrix[j][k]
     *     blend_rows    y[r][k] = the sum over j of x[r][j] * matrix[j][k] */
    void (*dot_rows)(const Patch *y, const Patch *x, const Patch *matrix);
    void (*blend_rows)(const Patch *y, const Patch *x, const Patch *matrix);

    Extremes (*extremes)(const float *x, int64_t length);
    int64_t (*find)(const float *x, int64_t length, float value); /* the first that equals it */

    /* y[j] = the largest, or the least, of x[i * pitch + j] over i. A NaN wins. */
    void (*extreme_columns)(float *y, const float *x, int64_t pitch, int64_t rows, int64_t columns,
                            bool least);

    /* The weights as floats, `pitch` apart. */
    void (*unpack_strip)(float *y, int64_t pitch, const NBitsStrip *strip);
    /* Their product with one row, given in whole blocks and by nbits_place, and the sum of each
     * block of it as it was. */
    void (*row_times_strip)(float *y, const float *row, const float *block_sums,
                            const NBitsStrip *strip);
} Kernels;

const Kernels *kernels_for(Isa isa);

#endif
