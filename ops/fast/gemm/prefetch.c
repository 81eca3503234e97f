#include "ops/fast/gemm/prefetch.h"

bool worth_prefetching(int64_t rows, int64_t row_bytes)
{
    return rows * row_bytes >= cache_budgets()->whole;
}

static void add_run(PrefetchList *ahead, const char *first, int64_t step, int64_t count)
{
    if (ahead->count < MOST_PREFETCH_RUNS)
        ahead->runs[ahead->count++] = (CacheLines){first, step, count};
}

void prefetch_add(PrefetchList *ahead, const void *first, int64_t bytes, int64_t pitch,
                  int64_t rows)
{
    if (rows <= 0)
        return;
    if (pitch - bytes < max_int(CACHE_LINE, bytes / 4)) { /* the gaps are not worth skipping */
        bytes += (rows - 1) * pitch;
        rows = 1;
    }
    int64_t lines = divide_up(bytes, CACHE_LINE);
    for (int64_t i = 0; i < min_int(lines, rows); i++)
        if (lines < rows)
            add_run(ahead, (const char *)first + i * CACHE_LINE, pitch, rows);
        else
            add_run(ahead, (const char *)first + i * pitch, CACHE_LINE, lines);
}

static void add_matrix(PrefetchList *ahead, const void *data, Type type, int64_t start,
                       int64_t columns, int64_t pitch, int64_t rows)
{
    int64_t size = (int64_t)type_size(type);
    prefetch_add(ahead, (const char *)data + start * size, columns * size, pitch * size, rows);
}

void prefetch_add_outputs(PrefetchList *ahead, const Epilogue *epilogue, int64_t pixel,
                          int64_t step, int64_t rows, int64_t column, int64_t columns)
{
    if (epilogue->residual)
        add_matrix(ahead, epilogue->residual, epilogue->residual_type,
                   pixel * epilogue->residual_pitch + column, columns,
                   step * epilogue->residual_pitch, rows);
    add_matrix(ahead, epilogue->output, epilogue->type, pixel * epilogue->pitch + column, columns,
               step * epilogue->pitch, rows);
}

PrefetchList *prefetch_spread(PrefetchList *ahead, int64_t tiles)
{
    int64_t lines = 0;
    for (int i = 0; i < ahead->count; i++)
        lines += ahead->runs[i].count;
    ahead->lines_per_tile = divide_up(lines, max_int(tiles, 1));
    return lines > 0 ? ahead : NULL;
}
