#include "ops/fast/gemm/blas.h"

#ifdef KARAT_NO_BLAS

void blas_add_kernels(Kernels *kernels)
{
    (void)kernels;
}

bool blas_multiply_doubles(const DoubleGemm *gemm)
{
    (void)gemm;
    return false;
}

#else

#include <cblas.h>
#include <limits.h>
#include <omp.h>
#include <string.h>

#include "core/system/lock.h"
#include "core/system/room.h"
#include "core/system/threads.h"

extern const Kernels kernels_portable;

enum { NR = 128, GATHERED_FLOATS = 16384 };

/* OpenBLAS maps a 128 MB buffer for each thread that is in it, and retries for ever if it cannot.
 * The whole team may be about to ask. */
static bool room_for_buffer(void)
{
    return room_for_mapping((size_t)threads_at_work() * ((size_t)132 << 20));
}

/* OpenBLAS's pthread build has one thread count for the whole process. It is 1 while any of our
 * threads is inside. */
static void count_callers(int change)
{
    static int callers, programs_threads;
    if (openblas_get_parallel() != OPENBLAS_THREAD)
        return;
    library_lock();
    if (callers == 0) {
        programs_threads = openblas_get_num_threads();
        openblas_set_num_threads(1);
    }
    callers += change;
    if (callers == 0)
        openblas_set_num_threads(programs_threads);
    library_unlock();
}

/* The threads are ours. OpenBLAS would start more, and split its sums differently for each count.
 * Returns what to pass to leave_serial. */
static int keep_serial(void)
{
    int before = omp_get_max_threads();
    omp_set_num_threads(1);
    count_callers(1);
    return before;
}

static void leave_serial(int threads)
{
    count_callers(-1);
    omp_set_num_threads(threads);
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
static void add_gathered_product(float *sums, const Gemm *p, const float *weights, int64_t width)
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

static void blas_gemm(const Gemm *p)
{
    int threads = keep_serial();
    float *sums = p->partial_sums;
    int64_t depth = p->row_bytes / WORD_BYTES;
    for (int64_t column = 0; column < p->columns; column += NR) {
        int64_t count = min_int(p->columns - column, NR),
                width = round_up(count, kernels_portable.lanes);
        const float *weights = (const float *)p->weights + column * p->taps * depth;
        memset(sums, 0, (size_t)(p->rows * width) * sizeof *sums);
        if (p->pointers)
            add_gathered_product(sums, p, weights, width);
        else
            add_product(sums, (const float *)p->a, p->a_pitch / WORD_BYTES, weights, p->rows, depth,
                        width);
        kernels_portable.finish(p->epilogue, &(Sums){.data = sums,
                                                     .pitch = width,
                                                     .rows = p->rows,
                                                     .columns = count,
                                                     .pixels = p->pixels,
                                                     .first_pixel = p->first_pixel,
                                                     .first_column = p->first_column + column});
    }
    leave_serial(threads);
}

void blas_add_kernels(Kernels *kernels)
{
    kernels->gemm[WORD_FLOAT] = blas_gemm;
    kernels->panel_columns[WORD_FLOAT] = NR;
    kernels->uses_blas = true;
}

bool blas_multiply_doubles(const DoubleGemm *p)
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
    leave_serial(threads);
    return true;
}

#endif
