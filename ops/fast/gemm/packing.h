/* Packing weights into the order in which a product reads them (see Gemm), and cutting a product
 * into blocks for the caches and the threads. */
#ifndef KARAT_OPS_FAST_GEMM_PACKING_H
#define KARAT_OPS_FAST_GEMM_PACKING_H

#include "ops/fast/kernels.h"

typedef float UnalignedFloat __attribute__((aligned(1))); /* as weights in a mapped file may be */

/* A matrix of floats, whole numbers if it is to be packed as integers. Its element is
 *
 *     source[tap_offsets[tap] + k * depth_step + column * column_step]
 *
 * With `joined` above 1, that many neighbouring taps count as one, with the depth of them all. */
typedef struct {
    const Kernels *kernels;
    WordKind kind;
    bool narrow;     /* for the narrow kernels */
    Type short_type; /* see Gemm */
    int64_t columns, taps, depth, joined;
    int64_t column_step, depth_step;
    const int64_t *tap_offsets; /* NULL for a single tap */
} Packing;

static inline int64_t element_bytes(WordKind kind)
{
    static const int bytes[WORD_KINDS] = {
        [WORD_FLOAT] = 4, [WORD_PAIR] = 2, [WORD_QUAD] = 1, [WORD_BFLOAT] = 2};
    return bytes[kind];
}

static inline int64_t elements_per_word(WordKind kind)
{
    return WORD_BYTES / element_bytes(kind);
}

/* Gemm.taps and Gemm.row_bytes. */
int64_t packed_taps(const Packing *packing);
int64_t packed_row_bytes(const Packing *packing);

/* Whether the narrow kernels can take this matrix, and would be faster. */
bool suits_narrow_kernel(const Packing *packing);

size_t packed_bytes(const Packing *packing);
int64_t packed_panels(const Packing *packing);
void pack_panel(const Packing *packing, void *packed, const UnalignedFloat *source, int64_t panel);
void pack_matrix(const Packing *packing, void *packed, const UnalignedFloat *source);

/* The weights from `column` on, which starts a panel; and for integers, the sum of each column. */
const void *packed_columns(const Packing *packing, const void *packed, int64_t column);
const int32_t *packed_column_sums(const Packing *packing, const void *packed);

/* A Gemm of these weights from `column` on. The rows and the output are left to fill in. */
Gemm gemm_of(const Packing *packing, const void *packed, int64_t column, int64_t columns);
void run_gemm(const Packing *packing, const Gemm *gemm);

/* About how many tiles the kernel runs for it. */
int64_t gemm_tiles(const Packing *packing, const Gemm *gemm);

/* What starting and finishing a sum costs, as a length of K. */
enum { OVERHEAD_WORDS = 16 };

/* A task computes `rows` by `columns` sums. */
typedef struct {
    int64_t rows, columns;
    int64_t row_blocks, column_blocks;
    bool columns_outermost; /* so that the threads share out the weights, not the inputs */
    int64_t cost;           /* of a task, in cycles */
    size_t partial_bytes;   /* for Gemm.partial_sums */
} Blocks;

static inline bool goes_to_blas(const Packing *packing)
{
    return packing->kernels->uses_blas && packing->kind == WORD_FLOAT;
}

/* With OpenBLAS the blocks decide the bits, so they must not follow the thread count. */
static inline int threads_for_blocks(const Packing *packing, int threads)
{
    return goes_to_blas(packing) ? 2 : threads;
}

/* For `count` products of this size, each with weights of its own. */
Blocks choose_blocks(const Packing *packing, int64_t rows, int64_t count, int threads);

typedef struct {
    int64_t product, row, column; /* where the block starts */
} BlockPlace;

BlockPlace block_place(const Blocks *blocks, int64_t count, int64_t task);

#endif
