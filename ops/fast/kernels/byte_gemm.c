/* Products of bytes on an x86 without VNNI. Its instruction adds two products in 16 bits, which can
 * saturate, but not if their two inputs add up to at most 256. After a ReLU, nearly all pairs do.
 * So the tiles use that instruction, and start from corrections for the few words that may. */
#include "ops/fast/kernels/declarations.h"

#ifdef HAS_SATURATING_PRODUCTS

#define WORD_KIND WORD_QUAD
#define TILES_NEED_CORRECTIONS

/* Beyond one in so many, correcting the large words costs more than the instruction saves. */
enum { WORDS_FOR_EACH_LARGE = 16, MOST_LARGE_WORDS = 4096 };

/* The words of A that have a pair over 256, by row. */
typedef struct {
    Gemm gemm; /* first, so that the kernel's pointer to it leads back here */
    int starts[MOST_BLOCK_ROWS + 1];
    struct {
        int32_t value, index;
    } words[MOST_LARGE_WORDS + LANES];
} CorrectedGemm;

INLINE Vector add_words(Vector sums, Vector a, Vector b)
{
    return (Vector)add_quads_saturating((Ints)sums, (Ints)a, (Ints)b);
}

INLINE bool needs_corrections(const Gemm *p, int64_t row, int64_t count)
{
    const int *starts = ((const CorrectedGemm *)p)->starts;
    return starts[row + count] > starts[row];
}

/* `weights` are those of a whole panel, and `width` is in vectors. */
static void find_corrections(Vector *sums, int64_t width, const Gemm *p, const char *weights,
                             int64_t row)
{
    const CorrectedGemm *list = (const CorrectedGemm *)p;
    for (int64_t v = 0; v < width; v++) {
        Ints exact = {0}, saturated = {0};
        for (int i = list->starts[row]; i < list->starts[row + 1]; i++) {
            Ints a = list->words[i].value + (Ints){0};
            Ints w = (Ints)load(weights + (list->words[i].index * width + v) * sizeof(Vector));
            exact = add_quads_apart(exact, a, w);
            saturated = add_quads_saturating(saturated, a, w);
        }
        sums[v] = (Vector)((Bits)exact - (Bits)saturated);
    }
}

#include "ops/fast/kernels/gemm.h"

INLINE void list_large(CorrectedGemm *list, int *count, Bits words, int64_t index)
{
    Bits pairs = (words & 0x00ff00ff) + (words >> 8 & 0x00ff00ff);
    for (unsigned lanes = true_lanes(((pairs + 0x00ff00ff) & 0x02000200) != 0); lanes;
         lanes &= lanes - 1) {
        list->words[*count].value = (int32_t)words[__builtin_ctz(lanes)];
        list->words[(*count)++].index = (int32_t)(index + __builtin_ctz(lanes));
    }
}

/* Returns false if there are too many. */
static bool list_large_words(CorrectedGemm *list)
{
    const Gemm *p = &list->gemm;
    int64_t whole = p->row_bytes / WORD_BYTES, words = divide_up(p->row_bytes, WORD_BYTES);
    int64_t most = min_int(p->rows * p->taps * words / WORDS_FOR_EACH_LARGE, MOST_LARGE_WORDS);
    int count = list->starts[0] = 0;
    for (int64_t row = 0; row < p->rows; list->starts[++row] = count)
        for (int64_t tap = 0; tap < p->taps; tap++) {
            const char *a =
                p->pointers ? p->pointers[tap * p->rows + row] : p->a + row * p->a_pitch;
            for (int64_t i = 0; i < whole && count <= most; i += LANES)
                list_large(list, &count,
                           (Bits)load_up_to((const float *)(a + i * WORD_BYTES), whole - i),
                           tap * words + i);
            if (words > whole && count <= most)
                list_large(list, &count,
                           (Bits)load_some((const float *)(a + p->row_bytes - WORD_BYTES), 1),
                           tap * words + whole);
        }
    return count <= most;
}

static void corrected_gemm(const Gemm *gemm)
{
    CorrectedGemm list;
    list.gemm = *gemm;
    if (gemm->rows > 1 && list_large_words(&list))
        run_gemm(&list.gemm);
    else
        KERNEL(split_byte_gemm)(gemm);
}

void KERNEL(add_byte_kernels)(Kernels *kernels)
{
    kernels->gemm[WORD_QUAD] = corrected_gemm;
    kernels->narrow_gemm[WORD_QUAD] = KERNEL(narrow_split_byte_gemm);
    kernels->quad_type = TYPE_UINT8;
    kernels->quads_saturate = true;
}

#endif
