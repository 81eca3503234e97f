#include "ops/fast/gemm/blas.h"

#ifdef KARAT_NO_BLAS

void blas_add_kernels(Kernels *kernels)
{
    (void)kernels;
}

bool blas_multiply_doubles(const DoubleProduct *product)
{
    (void)product;
    return false;
}

#else

#include <cblas.h>
#include <limits.h>
#include <omp.h>
#include <string.h>

#include "core/system/room.h"

extern const Kernels kernels_portable;

enum { PANEL_COLUMNS = 128, GATHERED_FLOATS = 16384 };

/* OpenBLAS maps a 128 MB buffer for each thread that is in it, and retries for ever if it cannot.
 * The whole team may be about to ask. */
static bool room_for_buffer(void)
{
    return room_for_mapping((size_t)omp_get_num_threads() * ((size_t)132 << 20));
}

/* The threads are ours. Outside a parallel region OpenBLAS would start as many as OpenMP allows the
 * caller, and split its sums differently for each count. Returns the setting to restore. */
static int keep_serial(void)
{
    int before = omp_get_max_threads();
    omp_set_num_threads(1);
    return before;
}

/* sums (rows, width) += a (rows, depth) b (depth, width) */
static void add_product(float *sums, const float *a, int64_t a_pitch, const float *b, int64_t rows,
                        int64_t depth, int64_t width)
{
    if (a_pitch >= depth && a_pitch <= INT_MAX && room_for_buffer()) {
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, (int)rows, (int)width, (int)depth, 1,
                    a, (int)a_pitch, b, (int)width, 1, sums, (int)width);
        return;
    }
    for (int64_t r = 0; r < rows; r++)
        for (int64_t k = 0; k < depth; k++)
            for (int64_t j = 0; j < width; j++)
                sums[r * width + j] += a[r * a_pitch + k] * b[k * width + j];
}

/* sgemm cannot follow pointers, so the rows are copied side by side, a stretch at a time. */
static void add_gathered_product(float *sums, const Product *p, const float *weights, int64_t width)
{
    float gathered[GATHERED_FLOATS];
    int64_t depth = p->row_bytes / WORD_BYTES, total = p->taps * depth,
            most = GATHERED_FLOATS / p->rows;
    for (int64_t start = 0; start < total; start += most) {
        int64_t length = min_int(total - start, most);
        for (int64_t at = start, count; at < start + length; at += count) {
            count = min_int(depth - at % depth, start + length - at);
            for (int64_t r = 0; r < p->rows; r++)
                memcpy(gathered + r * length + at - start,
                       (const float *)p->pointers[at / depth * p->rows + r] + at % depth,
                       (size_t)count * sizeof(float));
        }
        add_product(sums, gathered, length, weights + start * width, p->rows, length, width);
    }
}

static void blas_product(const Product *p)
{
    int threads = keep_serial();
    float *sums = p->partial_sums;
    int64_t depth = p->row_bytes / WORD_BYTES;
    for (int64_t column = 0; column < p->columns; column += PANEL_COLUMNS) {
        int64_t count = min_int(p->columns - column, PANEL_COLUMNS),
                width = round_up(count, kernels_portable.lanes);
        const float *weights = (const float *)p->weights + column * p->taps * depth;
        memset(sums, 0, (size_t)(p->rows * width) * sizeof *sums);
        if (p->pointers)
            add_gathered_product(sums, p, weights, width);
        else
            add_product(sums, (const float *)p->a, p->a_pitch / WORD_BYTES, weights, p->rows, depth,
                        width);
        kernels_portable.finish(p->epilogue, &(Sums){sums, width, p->rows, count, p->pixels,
                                                     p->first_pixel, p->first_column + column});
    }
    omp_set_num_threads(threads);
}

void blas_add_kernels(Kernels *kernels)
{
    kernels->product[WORD_FLOAT] = blas_product;
    kernels->panel_columns[WORD_FLOAT] = PANEL_COLUMNS;
    kernels->uses_blas = true;
}

bool blas_multiply_doubles(const DoubleProduct *p)
{
    bool a_plain = p->a_column_step == 1 && p->a_row_step >= p->depth;
    bool b_plain = p->b_column_step == 1 && p->b_row_step >= p->columns;
    int64_t a_pitch = a_plain ? p->a_row_step : p->a_column_step;
    int64_t b_pitch = b_plain ? p->b_row_step : p->b_column_step;
    if ((!a_plain && (p->a_row_step != 1 || a_pitch < p->rows)) ||
        (!b_plain && (p->b_row_step != 1 || b_pitch < p->depth)) ||
        max_int(max_int(a_pitch, b_pitch), max_int(p->y_pitch, p->depth)) > INT_MAX ||
        !room_for_buffer())
        return false;
    int threads = keep_serial();
    cblas_dgemm(CblasRowMajor, a_plain ? CblasNoTrans : CblasTrans,
                b_plain ? CblasNoTrans : CblasTrans, (int)p->rows, (int)p->columns, (int)p->depth,
                1, p->a, (int)a_pitch, p->b, (int)b_pitch, 0, p->y, (int)p->y_pitch);
    omp_set_num_threads(threads);
    return true;
}

#endif
